"""Do what doctor says to a real server, and test it again."""

from tests.doctor.reading import READY, expected, outcome

# No flag mends these.
_UNMENDABLE_MODELS = ("nemotron-2",)


def check_profile(cli, lab, profile):
    """Doctor names the profile's cause. Where flags can mend it, one restart with the cause's action is enough."""
    report = diagnose(cli, lab, profile)
    assert outcome(report) == expected(profile)
    if report["verdict"] == "broken" and not profile.edits and profile.model not in _UNMENDABLE_MODELS:
        assert_mended(cli, lab, profile, report)


def check_mended(cli, lab, profile):
    assert_mended(cli, lab, profile, diagnose(cli, lab, profile))


def assert_mended(cli, lab, profile, report):
    assert report["verdict"] == "broken" and report["cause"]["action"], report["cause"]
    mended = profile.after(report["cause"]["action"])
    assert outcome(diagnose(cli, lab, mended)) == READY, mended.flags


def diagnose(cli, lab, profile):
    with lab(profile) as url:
        return cli("doctor", "--base-url", url, "--json").json
