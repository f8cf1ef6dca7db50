"""Short ways to read the doctor's JSON object."""

READY = ("ready", None, None)


def outcome(report):
    cause = report["cause"] or {}
    return report["verdict"], cause.get("code"), cause.get("layer")


def expected(profile):
    """The outcome that a lab profile must have."""
    verdict = "ready" if profile.cause is None else "inconclusive" if profile.layer == "client" else "broken"
    return verdict, profile.cause, profile.layer


def statuses(report):
    return {check["name"]: check["status"] for check in report["checks"]}
