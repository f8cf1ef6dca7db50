"""The request's history: one result for each call, the right roles, and calls sent back as they came."""

import re
from collections import defaultdict
from collections.abc import Iterator
from json import JSONDecodeError

from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip, parse_json, type_name
from iqprobe.core.request_view import PastCall, RequestView, Turn
from iqprobe.wire.protocols import PROTOCOLS

_RESULT_OPENING = re.compile(
    r"""\s*(?:\{\s*["']|\[\s*\{|[<\[(]?(?:tool|function)[ _](?:call[ _])?(?:result|response|output)|observation:"""
    r"""|result(?: of|:)|工具.{0,4}(?:结果|返回))""",
    re.IGNORECASE,
)


class _UnansweredCalls:
    """Calls that have no result yet, by position. A result answers the latest that it fits."""

    def __init__(self) -> None:
        self.calls: dict[int, tuple[PastCall, int]] = {}
        self._stacks: dict[tuple[str, str | None], list[int]] = defaultdict(list)
        self._count = 0

    def add(self, call: PastCall, turn: int) -> None:
        self._count += 1
        self.calls[self._count] = call, turn
        for key in (("id", call.id), ("name", call.name), ("any", None)):
            self._stacks[key].append(self._count)

    def take(self, by: str, value: str | None = None) -> PastCall | None:
        stack = self._stacks[by, value]
        while stack:
            if (position := stack.pop()) in self.calls:
                return self.calls.pop(position)[0]
        return None


def pairing_faults(request_view: RequestView) -> Iterator[Finding]:
    waiting, made = _UnansweredCalls(), set()
    for index, turn in enumerate(request_view.turns):
        for call in reversed(turn.calls):
            waiting.add(call, index)
            made.add(call.id)
        if turn.role == "tool" and (message := _unmatched(turn, waiting, request_view, turn.result_id in made)):
            yield Finding("HISTORY_UNPAIRED", message, request_at=turn.at)
    misplaced = set()
    for call, index in waiting.calls.values():
        following = request_view.turns[index + 1] if index + 1 < len(request_view.turns) else None
        if following is None or not _holds_result(following, call):
            named = f"{clip(call.name, 80)} ({clip(call.id, 80)})" if call.id else clip(call.name, 80)
            yield Finding("HISTORY_UNPAIRED", f"the call to {named} has no result", request_at=call.at)
        elif index not in misplaced and following.odd_role is None:
            misplaced.add(index)
            message = f"the result of {clip(call.name, 80)} is sent as a plain {following.role} message"
            fix = PROTOCOLS[request_view.protocol].result_form
            yield Finding("HISTORY_WRONG_ROLE", message, request_at=following.at, fix=fix)


def _unmatched(result: Turn, waiting: _UnansweredCalls, request_view: RequestView, was_made: bool) -> str | None:
    """Mark the result's call as answered, or say why there is none."""
    if result.result_id and waiting.take("id", result.result_id):
        return None
    if not (request_view.needs_ids and result.result_id):
        call = waiting.take("name", result.result_name)
        if call is None and not (result.result_name and PROTOCOLS[request_view.protocol].results_need_name):
            call = waiting.take("any")
        if call:
            lacks_id = request_view.needs_ids and call.id and result.odd_role is None
            return f"the result of {clip(call.name, 80)} does not give its call's id" if lacks_id else None
    if request_view.server_state:
        return None
    named = f" for {clip(name, 80)!r}" if (name := result.result_id or result.result_name) else ""
    if was_made and result.result_id:
        return f"there is a second result{named}"
    return f"a result{named} has no call before it: the assistant's turn is missing from the history"


def _holds_result(turn: Turn, call: PastCall) -> bool:
    """Whether the message after a call is its result under another role, and not a user who interrupted."""
    opening = (turn.text or "")[:300]
    mentions = (call.id and len(call.id) > 3 and call.id in opening) or (call.name and opening.startswith(call.name))
    return turn.role != "tool" and bool(turn.odd_role or turn.result_id or mentions or _RESULT_OPENING.match(opening))


def role_faults(request_view: RequestView) -> Iterator[Finding]:
    is_legacy = request_view.tools_at == ("functions",) or any(
        call.at[-1] == "function_call" and call.as_text for turn in request_view.turns for call in turn.calls
    )
    for turn in request_view.turns:
        if turn.odd_role is None or (is_legacy and turn.odd_role == "function"):
            continue
        if turn.role in ("tool", "function"):
            message = f"a result has the role {clip(turn.odd_role, 40)!r}"
            fix = PROTOCOLS[request_view.protocol].result_form
        else:
            message, fix = f"{request_view.protocol} has no role {clip(turn.odd_role, 40)!r}", ""
        yield Finding("HISTORY_WRONG_ROLE", message, request_at=turn.at, fix=fix)


def argument_faults(request_view: RequestView) -> Iterator[Finding]:
    for turn in request_view.turns:
        for call in turn.calls:
            if reason := _bad_arguments(call):
                message = f"the arguments of the past call to {clip(call.name, 80)} are {reason}"
                fix = "" if call.as_text else "Send the arguments back as an object, not as JSON text."
                yield Finding("HISTORY_BAD_ARGUMENTS", message, request_at=call.arguments_at, level="warning", fix=fix)


def _bad_arguments(call: PastCall) -> str | None:
    arguments = call.arguments
    if arguments is None or (not call.as_text and isinstance(arguments, dict)):
        return None
    if not (call.as_text and isinstance(arguments, str)):
        return f"a JSON {type_name(arguments)}, not {'JSON text' if call.as_text else 'an object'}"
    try:
        parse_json(arguments)
    except JSONDecodeError:
        return f"not JSON: {clip(arguments, 80)!r}"
    return None


def turn_without_reasoning(request_view: RequestView) -> Turn | None:
    """The first turn of the tool loop in progress, if none of that loop's turns has its reasoning.

    Providers drop reasoning from before the user's last message, and a model need not think at each step.
    """
    first = None
    for turn in reversed(request_view.turns):
        if turn.role == "user" and first:
            break
        if turn.has_reasoning or (turn.role == "user" and turn is request_view.turns[-1]):
            return None
        first = turn if turn.calls else first
    return first
