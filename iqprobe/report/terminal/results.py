"""A result on the terminal: the verdict, then the evidence, then the next step."""

from collections.abc import Iterable, Sequence

from iqprobe.core.catalog import CATALOG
from iqprobe.core.exchange import BARE_BODY, UNKNOWN_FORM
from iqprobe.core.finding import Finding, problems
from iqprobe.core.jsontext import clip, dump_json
from iqprobe.core.result import Result
from iqprobe.probes.landing import Landing, ProbeOutcome
from iqprobe.report.excerpt import excerpt
from iqprobe.report.terminal.screen import Screen, count
from iqprobe.servers.gateways.known import gateway_named
from iqprobe.servers.known import SERVERS
from iqprobe.store.masking import mask_stream

BADGES = {0: ("PASS", "bold green"), 1: ("FAIL", "bold red"), 2: ("UNTESTED", "bold yellow")}
SHOWN_CALLS = 20


def show_result(screen: Screen, result: Result, *, named: bool = False) -> None:
    """`named` puts the source in the first line, for commands that take several inputs."""
    source = f"{result.source}: " if named and result.source else ""
    screen.line(BADGES[result.exit_status], "  ", (source, "bold"), _headline(result))
    show_result_body(screen, result)


def show_named_result(screen: Screen, result: Result) -> None:
    show_result(screen, result, named=True)


def show_probe(screen: Screen, outcome: ProbeOutcome, rerun_flags: list[str]) -> None:
    screen.line(BADGES[outcome.exit_status], "  ", _headline(outcome.result))
    show_result_body(screen, outcome.result, outcome.landing)
    suggest_rerun(screen, outcome.result, rerun_flags)


def suggest_rerun(screen: Screen, result: Result, flags: list[str]) -> None:
    if result.failure:
        screen.line()
        screen.line("After a change, run it again:")
        screen.command("iqprobe", "rerun", result.failure, *flags)


def show_result_body(screen: Screen, result: Result, landing: Sequence[Landing] = ()) -> None:
    """Everything below the headline."""
    show_findings(screen, result.findings, result.exchange.body if result.exchange else b"")
    if result.exchange or result.run:
        screen.line()
    _show_content(screen, result)
    _show_landing(screen, [part for part in landing if part.call <= SHOWN_CALLS])
    _show_syntax(screen, result)
    _show_facts(screen, result)


def show_findings(screen: Screen, findings: Iterable[Finding], body: bytes = b"", *, spaced: bool = True) -> None:
    grouped = problems(findings)
    if grouped:
        body = mask_stream(body)  # now, since an excerpt may begin or end in the middle of a key
    for problem in grouped:
        if spaced:
            screen.line()
        for finding in problem:
            screen.line((f"{finding.code}:", "bold red" if finding.is_error else "bold yellow"), f" {finding.message}")
        cause = problem[0]
        if not cause.untested:
            screen.line((_place(problem), "dim"), indent=2)
        placed = next((finding for finding in problem if finding.span), cause)
        if not cause.untested and (shown := excerpt(body, placed, screen.width - 5)):
            screen.line(("| ", "dim"), shown.before, (shown.marked, "red"), shown.after, indent=2, wrap=False)
            screen.line(("| ", "dim"), (shown.underline, "red"), indent=2, wrap=False)
        if cause.fix != CATALOG["BAD_INPUT"].fix:
            screen.line(("Fix: ", "bold"), cause.fix, indent=2, hang=5)


def _place(problem: list[Finding]) -> str:
    cause = problem[0]
    level = "error" if any(finding.is_error for finding in problem) else "warning"
    places = [f"at {cause.path}" if cause.at else "", f"request's {cause.request_path}" if cause.request_at else ""]
    kind = f"{level} in an unknown layer" if cause.is_layer_unknown else f"{cause.layer} {level}"
    return ", ".join(filter(None, [kind, *places]))


def _headline(result: Result) -> str:
    if not result.tested:
        return "could not test"
    if result.origin == UNKNOWN_FORM:
        return "the file is in no form that iqprobe knows"
    if lead := result.lead:
        return lead.where
    came = "text" if result.kind == "text" else "a reply"
    if result.calls:
        came = count(len(result.calls), "tool call")
    warnings = f", with {count(len(result.findings), 'warning')}" if result.findings else ""
    return f"{came} came back{warnings}"


def _show_content(screen: Screen, result: Result) -> None:
    if result.reasoning:
        screen.field("Reasoning", (clip(result.reasoning.strip(), 140), "dim"))
    if result.text and result.text.strip():
        screen.field("Prose" if result.kind == "tool_calls" else "Text", clip(result.text.strip(), 400))
    for call in result.calls[:SHOWN_CALLS]:
        notes = [f"found in text as {call.dialect}"] if call.dialect else []
        notes += [f"repaired: {', '.join(call.repairs)}"] if call.repairs else []
        screen.field("Call", (call.name, "bold"), f" {clip(dump_json(call.args), 400)}")
        if notes:
            screen.field("", ("; ".join(notes), "yellow"))
    if len(result.calls) > SHOWN_CALLS:
        screen.field("", f"and {len(result.calls) - SHOWN_CALLS} more calls")


def _show_landing(screen: Screen, landing: list[Landing]) -> None:
    widest = max((len(part.path or "") for part in landing), default=0)
    for number, part in enumerate(landing):
        path = (part.path or "").ljust(widest)
        screen.field("" if number else "Landed at", (path, "cyan"), f"  {part.type}", wrap=False)


def _show_syntax(screen: Screen, result: Result) -> None:
    if dialect := result.dialect:
        screen.field("Syntax", f"{dialect.name}, as written by {', '.join(dialect.families)}")
        for server, flags in dialect.flags.items():
            screen.field("", f"{SERVERS[server].title}: {flags}")


def _show_facts(screen: Screen, result: Result) -> None:
    if facts := _reply_facts(result):
        screen.field("Reply", ", ".join(facts))
    if result.origin and result.origin not in (BARE_BODY, UNKNOWN_FORM):
        rebuilt = "the body was rebuilt from it" if result.origin.is_rebuilt else ""
        screen.field("Read as", ", ".join(filter(None, [result.origin.form, result.origin.place, rebuilt])))
    if result.skipped and result.kind == "tool_calls":
        hint = "; --request FILE supplies them" if "tools" in result.skipped else ""
        screen.field("Skipped", f"checks of the {' and the '.join(result.skipped)}{hint}")
    if result.conversation:
        screen.field("Part of", result.place_in_traffic)
    if result.run:
        screen.field("Run", result.run, wrap=False)
    if result.failure and result.failure != result.source:
        screen.field("Archived", result.failure, wrap=False)


def _reply_facts(result: Result) -> list[str]:
    exchange, reply = result.exchange, result.reply
    if not (exchange and exchange.status):
        return []
    facts = []
    server = SERVERS.get(result.server or "")
    if exchange.model or server:
        facts.append(" on ".join(filter(None, [exchange.model, server.title if server else None])))
    if result.gateway:
        facts.append(f"through {gateway_named(result.gateway.name).title}")
    if result.protocol:
        facts.append(f"{result.protocol} stream" if result.stream else result.protocol)
    if exchange.status != 200:
        facts.append(f"HTTP {exchange.status}")
    if exchange.seconds is not None:
        facts.append(f"{exchange.seconds:.2f} s")
    if reply.prompt_tokens is not None and reply.completion_tokens is not None:
        facts.append(f"{reply.prompt_tokens} tokens in, {reply.completion_tokens} out")
    return facts
