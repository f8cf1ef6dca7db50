"""The doctor's ladder as it is climbed, then the verdict, the evidence and the change to make."""

from iqprobe.core.ci_case import CiCase
from iqprobe.probes.doctor.diagnosis import Check, Diagnosis
from iqprobe.report.terminal.results import BADGES, show_findings
from iqprobe.report.terminal.screen import Screen, count
from iqprobe.servers.known import SERVERS

_STATUS = {"pass": ("pass", "green"), "fail": ("FAIL", "bold red"), "skipped": ("skip", "dim")}
_TITLE_WIDTH = 28


def show_check(screen: Screen, check: Check) -> None:
    word, style = _STATUS.get(check.status, ("open", "bold yellow"))
    title = f"  {check.title:<{_TITLE_WIDTH}} "
    screen.line((word, style), title, (check.detail, style if check.lead else "dim"), hang=len(word + title))
    screen.file.flush()


def show_diagnosis(screen: Screen, diagnosis: Diagnosis) -> None:
    deciding, cause = diagnosis.deciding, diagnosis.cause
    screen.line()
    screen.line((diagnosis.verdict.upper(), BADGES[diagnosis.exit_status][1]), "  ", _headline(diagnosis))
    if deciding and cause:
        screen.line()
        screen.line((f"{cause.code}:", "bold red"), f" {cause.message}")
        for number, evidence in enumerate(deciding.evidence):
            screen.field("" if number else "Evidence", evidence)
        if deciding.alternative:
            screen.field("Or else", deciding.alternative)
        screen.field("Fix", (cause.fix, "bold"))
    others = [finding for finding in diagnosis.findings if finding is not cause]
    if cause and others:
        screen.line()
        for finding in others:
            screen.line((f"{finding.code}:", "red" if finding.is_error else "yellow"), f" {finding.message}")
    elif others:
        show_findings(screen, others)
    screen.line()
    _show_facts(screen, diagnosis)


def _headline(diagnosis: Diagnosis) -> str:
    if diagnosis.verdict == "ready":
        return "tool calls work here, through the second turn"
    if diagnosis.verdict == "broken" and diagnosis.cause:
        return f"the fault is in the {diagnosis.cause.layer} layer"
    return "the test could not be finished"


def _show_facts(screen: Screen, diagnosis: Diagnosis) -> None:
    for label, works in (("Works", True), ("Doesn't", False), ("Unclear", None)):
        if names := [ability.name for ability in diagnosis.abilities if ability.works is works]:
            screen.field(label, ", ".join(names))
    server = SERVERS.get(diagnosis.server or "")
    if tested := " on ".join(filter(None, [diagnosis.model, server.title if server else None])):
        screen.field("Tested", f"{tested}, {diagnosis.protocol}")
    tokens = f"{diagnosis.prompt_tokens:,} tokens in, {diagnosis.completion_tokens:,} out, "
    screen.field(
        "Used",
        f"{count(diagnosis.requests, 'request')}, {tokens * bool(diagnosis.prompt_tokens)}",
        f"{diagnosis.seconds:.1f} s",
    )
    screen.field("Run", diagnosis.run or "", wrap=False)
    if (deciding := diagnosis.deciding) and deciding.result and deciding.result.failure:
        screen.field("Archived", deciding.result.failure, wrap=False)


def junit_cases(diagnosis: Diagnosis) -> list[CiCase]:
    """An ability that doesn't work is skipped, since it fails no build."""
    checks = [
        CiCase("iqprobe.doctor", check.name, check.findings, check.title, skipped=check.status != "pass")
        for check in diagnosis.checks
    ]
    return checks + [
        CiCase("iqprobe.doctor", f"optional: {ability.name}", [], ability.detail, skipped=not ability.works)
        for ability in diagnosis.abilities
    ]
