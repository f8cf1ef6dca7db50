"""One turn of a conversation in a line or two, for a report."""

from iqprobe.checks.conversation.records import last_assistant_turn
from iqprobe.checks.conversation.tracker import read_request
from iqprobe.core.exchange import Exchange
from iqprobe.core.jsontext import clip, dump_json
from iqprobe.core.request_view import Turn
from iqprobe.core.result import Result
from iqprobe.store.stored_run import TurnSummary

_WIDTH = 160


def summarise_turn(exchange: Exchange, result: Result) -> TurnSummary | None:
    """Give it the masked exchange: a key that has been cut short could no longer be recognised."""
    request_view = read_request(exchange, result)
    if not (request_view and result.conversation and result.turn):
        return None
    reply = ", ".join(f"{call.name} {dump_json(call.args)}" for call in result.calls) or result.text or ""
    sent, codes = _latest_input(request_view.turns), tuple(dict.fromkeys(found.code for found in result.findings))
    return TurnSummary(result.conversation, result.turn, _line(sent), _line(reply), result.reply.prompt_tokens, codes)


def _latest_input(turns: list[Turn]) -> str:
    """The results if there are any, and else the user's last message. What surrounds them is often a reminder."""
    last = last_assistant_turn(turns)
    latest = turns if last is None else turns[last + 1 :]
    if results := [turn.text or "" for turn in latest if turn.role == "tool"]:
        return ("Result: " if len(results) == 1 else "Results: ") + " | ".join(results)
    return next((f"User: {turn.text or ''}" for turn in reversed(latest) if turn.role == "user"), "")


def _line(text: str) -> str:
    return clip(" ".join(text.split()), _WIDTH)
