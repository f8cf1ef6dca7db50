"""A loop's turns as they come, and how it ended."""

from typing import Any

from iqprobe.core.jsontext import clip, dump_json
from iqprobe.core.result import Result
from iqprobe.report.terminal.results import BADGES, show_findings
from iqprobe.report.terminal.screen import Screen, count

_SHOWN_CALLS = 20


def show_turn(screen: Screen, result: Result) -> None:
    history = result.extra["history"]
    size = f"{'about ' * history['estimated']}{count(history['context_tokens'], 'token')}"
    trimmed = f", {count(history['trimmed'], 'old result')} trimmed" if history["trimmed"] else ""
    screen.line(
        (f"{'Turn ' + str(result.extra['turn']):<10}", "bold"),
        f"{count(history['messages'], 'message')}, {size}{trimmed}",
    )
    if history["result_role"]:
        screen.field("History", _history(history))
    for call in result.calls[:_SHOWN_CALLS]:
        found = f"  found in text as {call.dialect}" if call.dialect else ""
        screen.field("Call", (call.name, "bold"), f" {clip(dump_json(call.args), 200)}", (found, "yellow"))
    if result.kind == "text":
        screen.field("Text", clip((result.text or "").strip(), 400))
    show_findings(screen, result.findings, result.exchange.body if result.exchange else b"", spaced=False)
    if result.extra.get("sent_back"):
        screen.field("Next", "the reason goes back to the model")
    screen.line()
    screen.file.flush()


def _history(history: dict[str, Any]) -> str:
    kept = "call kept" if history["call_kept"] else "call missing"
    paired = f"{count(history['results'], 'result')} for {count(history['calls'], 'call')}"
    rendered = {True: " (rendered)", False: " (not rendered)", None: ""}[history["role_rendered"]]
    return f"{kept}, {paired}, role {history['result_role']}{rendered}"


def show_ending(screen: Screen, last: Result, summary: dict[str, Any]) -> None:
    if last.ok:
        headline = f"answered in {count(summary['turns'], 'turn')}"
        headline += ", using the result's random value" * bool(summary["result_used"])
        headline += f", after recovering from {', '.join(summary['recovered'])}" * bool(summary["recovered"])
    else:
        headline = f"turn {summary['turns']} ends the loop with {summary['cause']['code']}"
    screen.line(BADGES[last.exit_status], "  ", headline)
    screen.field("Run", summary["run"], wrap=False)
    if last.failure:
        screen.field("Archived", last.failure, wrap=False)
