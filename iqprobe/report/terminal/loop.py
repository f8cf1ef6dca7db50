"""A loop's turns as they come, and how it ended."""

from iqprobe.core.jsontext import clip, dump_json
from iqprobe.probes.loop.outcomes import HistoryFacts, LoopSummary, LoopTurn
from iqprobe.report.terminal.results import BADGES, SHOWN_CALLS, show_findings, suggest_rerun
from iqprobe.report.terminal.screen import Screen, count


def show_loop(screen: Screen, outcome: LoopTurn | LoopSummary, rerun_flags: list[str]) -> None:
    if isinstance(outcome, LoopTurn):
        _show_turn(screen, outcome)
    else:
        _show_summary(screen, outcome)
        suggest_rerun(screen, outcome.last, rerun_flags)


def _show_turn(screen: Screen, turn: LoopTurn) -> None:
    result = turn.result
    screen.line((f"Turn {turn.number}".ljust(10), "bold"), _size(turn.history))
    if turn.history.result_role:
        screen.field("History", _latest_round(turn.history))
    for call in result.calls[:SHOWN_CALLS]:
        found = f"  found in text as {call.dialect}" if call.dialect else ""
        screen.field("Call", (call.name, "bold"), f" {clip(dump_json(call.args), 200)}", (found, "yellow"))
    if result.kind == "text":
        screen.field("Text", clip((result.text or "").strip(), 400))
    show_findings(screen, result.findings, result.exchange.body if result.exchange else b"", spaced=False)
    if turn.sent_back:
        screen.field("Next", "the reason goes back to the model")
    screen.line()
    screen.file.flush()


def _size(history: HistoryFacts) -> str:
    tokens = count(history.context_tokens, "token")
    parts = [count(history.messages, "message"), f"about {tokens}" if history.estimated else tokens]
    if history.trimmed:
        parts.append(f"{count(history.trimmed, 'old result')} trimmed")
    return ", ".join(parts)


def _latest_round(history: HistoryFacts) -> str:
    kept = "call kept" if history.call_kept else "call missing"
    paired = f"{count(history.results, 'result')} for {count(history.calls, 'call')}"
    rendered = {True: " (rendered)", False: " (not rendered)", None: ""}[history.role_rendered]
    return f"{kept}, {paired}, role {history.result_role}{rendered}"


def _show_summary(screen: Screen, summary: LoopSummary) -> None:
    screen.line(BADGES[summary.exit_status], "  ", _headline(summary))
    screen.field("Run", summary.run, wrap=False)
    if summary.last.failure:
        screen.field("Archived", summary.last.failure, wrap=False)


def _headline(summary: LoopSummary) -> str:
    turns = len(summary.turns)
    if lead := summary.last.lead:
        return f"turn {turns} ends the loop with {lead.code}"
    if summary.last.kind != "text":
        return f"turn {turns} ends the loop with no answer, and with no error"
    parts = [f"answered in {count(turns, 'turn')}"]
    if summary.result_used:
        parts.append("using the result's random value")
    if summary.recovered:
        parts.append(f"after recovering from {', '.join(summary.recovered)}")
    return ", ".join(parts)
