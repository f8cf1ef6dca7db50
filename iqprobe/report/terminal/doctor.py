"""Doctor's checks as they end, then the verdict, the evidence and the change to make."""

from collections.abc import AsyncIterator
from contextlib import ExitStack

from iqprobe.probes.doctor.diagnosis import Check, Diagnosis
from iqprobe.probes.doctor.step import CheckStep
from iqprobe.report.terminal.results import BADGES, show_findings
from iqprobe.report.terminal.screen import Screen, count
from iqprobe.servers.gateways.known import gateway_named
from iqprobe.servers.known import server_named

_STATUS = {
    "pass": ("pass", "green"),
    "fail": ("FAIL", "bold red"),
    "skipped": ("skip", "dim"),
    "inconclusive": ("open", "bold yellow"),
}
_TITLE_WIDTH = 29


async def show_progress(screen: Screen, events: AsyncIterator[CheckStep | Check]) -> None:
    with ExitStack() as spinner:
        async for event in events:
            spinner.close()
            if isinstance(event, Check):
                show_check(screen, event)
            else:
                spinner.enter_context(Screen(stderr=True).waiting(event.title))


def show_check(screen: Screen, check: Check) -> None:
    word, style = _STATUS[check.status]
    title = f"  {check.title:<{_TITLE_WIDTH}} "
    detail_style = "dim" if check.status in ("pass", "skipped") else style
    screen.line((word, style), title, (check.detail, detail_style), hang=len(word + title))
    screen.file.flush()


def show_stored_diagnosis(screen: Screen, diagnosis: Diagnosis) -> None:
    """What doctor showed when it ran."""
    show_reached_checks(screen, diagnosis)
    show_diagnosis(screen, diagnosis)


def show_reached_checks(screen: Screen, diagnosis: Diagnosis) -> None:
    for check in diagnosis.checks:
        if check.status != "skipped" or check.detail:
            show_check(screen, check)


def show_diagnosis(screen: Screen, diagnosis: Diagnosis) -> None:
    show_verdict(screen, diagnosis, ready="tool calls work here, through the second turn")
    screen.line()
    if diagnosis.verdict == "ready":
        _show_coverage(screen, diagnosis)
    show_facts(screen, diagnosis, str(diagnosis.protocol))
    if diagnosis.failure:
        screen.field("Archived", diagnosis.failure, wrap=False)


def _show_coverage(screen: Screen, diagnosis: Diagnosis) -> None:
    screen.field("Covers", "small requests. To test what a coding agent sends, add --agent NAME or --agent all.")
    if diagnosis.left_out:
        names = ", ".join(diagnosis.left_out)
        screen.field("Left out", f"the checks {names}. Run doctor without --quick before you rely on the endpoint.")
    for label, is_ruled_out in (("Not for", True), ("Doubtful", False)):
        outlooks = [outlook for outlook in diagnosis.agent_outlooks if outlook.is_ruled_out is is_ruled_out]
        for number, outlook in enumerate(outlooks):
            screen.field("" if number else label, f"{outlook.agent}: {outlook.reason}")


def show_verdict(screen: Screen, diagnosis: Diagnosis, ready: str) -> None:
    """`ready` says what the verdict READY means."""
    cause = diagnosis.cause
    screen.line()
    screen.line((diagnosis.verdict.upper(), BADGES[diagnosis.exit_status][1]), "  ", _headline(diagnosis, ready))
    others = [finding for finding in diagnosis.findings if finding is not cause]
    if cause:
        screen.line()
        screen.line((f"{cause.code}:", "bold red"), f" {cause.message}")
        for number, evidence in enumerate(diagnosis.evidence):
            screen.field("" if number else "Evidence", evidence)
        if diagnosis.alternative:
            screen.field("Or else", diagnosis.alternative)
        screen.field("Fix", (cause.fix, "bold"))
        if others:
            screen.line()
        for finding in others:
            screen.line((f"{finding.code}:", "red" if finding.is_error else "yellow"), f" {finding.message}")
    else:
        show_findings(screen, others)


def _headline(diagnosis: Diagnosis, ready: str) -> str:
    if diagnosis.verdict == "ready":
        statuses = [check.status for check in diagnosis.checks]
        untold = f", {statuses.count('skipped')} skipped" if "skipped" in statuses else ""
        return f"{ready} ({count(statuses.count('pass'), 'check')} passed{untold})"
    if diagnosis.verdict == "broken" and diagnosis.cause:
        at_fault = diagnosis.upstream.at_fault if diagnosis.upstream else None
        if at_fault == "gateway":
            return f"the fault is in {gateway_named(diagnosis.gateway).title}, and not in the server behind it"
        return diagnosis.cause.where + (", and not in the gateway" if at_fault else "")
    return "the test could not be finished"


def show_facts(screen: Screen, diagnosis: Diagnosis, protocols: str) -> None:
    for label, works in (("Works", True), ("Doesn't", False), ("Unclear", None)):
        if names := [ability.name for ability in diagnosis.abilities if ability.works is works]:
            screen.field(label, ", ".join(names))
            if works is False and (note := gateway_named(diagnosis.gateway).dropping_note):
                screen.field("", (note, "dim"))
    server = " ".join(filter(None, [server_named(diagnosis.server).title, diagnosis.server_version]))
    if tested := " on ".join(filter(None, [diagnosis.model, server])):
        through = f", through {gateway_named(diagnosis.gateway).title}" if diagnosis.gateway else ""
        screen.field("Tested", f"{tested}{through}, {protocols}")
    if upstream := diagnosis.upstream:
        screen.field("Upstream", ", ".join(filter(None, [upstream.url, upstream.model, upstream.protocol])))
    used, usage = [count(diagnosis.requests, "request")], diagnosis.usage
    if usage.prompt_tokens:
        used.append(f"{usage.prompt_tokens:,} tokens in, {usage.completion_tokens:,} out")
    screen.field("Used", ", ".join([*used, f"{diagnosis.seconds:.1f} s"]))
    if diagnosis.run:
        screen.field("Run", diagnosis.run, wrap=False)
