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
    strays: dict[int | None, list[tuple[Turn, bool]]] = defaultdict(list)  # by the turn whose calls they follow
    calling_turn = None
    for index, turn in enumerate(request_view.turns):
        for call in reversed(turn.calls):
            waiting.add(call, index)
            made.add(call.id)
        if turn.role == "assistant":
            calling_turn = index
        if turn.role != "tool":
            continue
        answered = _take_call(turn, waiting, request_view)
        if answered is None:
            strays[calling_turn].append((turn, turn.result_id in made))
        elif request_view.needs_ids and answered.id and not turn.result_id and turn.odd_role is None:
            message = f"the result of {clip(answered.name, 80)} does not give its call's id"
            yield Finding("HISTORY_UNPAIRED", message, request_at=turn.at)
    unanswered = []
    for call, index in waiting.calls.values():
        if strays.get(index):
            yield wrong_result_id(strays[index].pop()[0], call.name, call.id)
        else:
            unanswered.append((call, index))
    if not request_view.server_state:
        yield from (_result_without_call(*stray) for results in strays.values() for stray in results)
    yield from _calls_without_result(unanswered, request_view)


def _calls_without_result(calls: list[tuple[PastCall, int]], request_view: RequestView) -> Iterator[Finding]:
    misplaced = set()
    for call, index in calls:
        following = request_view.turns[index + 1] if index + 1 < len(request_view.turns) else None
        if following is None or not _holds_result(following, call):
            named = f"{clip(call.name, 80)} ({clip(call.id, 80)})" if call.id else clip(call.name, 80)
            yield Finding("HISTORY_UNPAIRED", f"the call to {named} has no result", request_at=call.at)
        elif index not in misplaced and following.odd_role is None:
            misplaced.add(index)
            message = f"the result of {clip(call.name, 80)} is sent as a plain {following.role} message"
            fix = PROTOCOLS[request_view.protocol].result_form
            yield Finding("HISTORY_WRONG_ROLE", message, request_at=following.at, fix=fix)


def _take_call(result: Turn, waiting: _UnansweredCalls, request_view: RequestView) -> PastCall | None:
    """The call that a result answers, which then no longer waits."""
    if result.result_id and (call := waiting.take("id", result.result_id)):
        return call
    if request_view.needs_ids and result.result_id:
        return None
    call = waiting.take("name", result.result_name)
    if call is None and not (result.result_name and PROTOCOLS[request_view.protocol].results_need_name):
        return waiting.take("any")
    return call


def wrong_result_id(result: Turn, call_name: str, call_id: str | None) -> Finding:
    """For a result that fits no call, where the turn before it has a call that no result fits."""
    if result.result_id and (call_id or not result.result_name):
        expected = f"the id {clip(call_id, 80)!r}" if call_id else "no id"
        message = (
            f"a result has the wrong id: it gives {clip(result.result_id, 80)!r}, "
            f"and the call to {clip(call_name, 80)} has {expected}"
        )
        fix = "Give each result the id of the call that it answers, exactly as that call has it."
    elif result.result_name:
        message = (
            f"a result has the wrong name: it gives {clip(result.result_name, 80)!r}, "
            f"and the call is to {clip(call_name, 80)}"
        )
        fix = "Give each result the name of the call that it answers."
    else:
        message, fix = f"the result of {clip(call_name, 80)} does not give its call's id", ""
    return Finding("HISTORY_UNPAIRED", message, request_at=result.at, fix=fix)


def _result_without_call(result: Turn, was_made: bool) -> Finding:
    named = f" for {clip(name, 80)!r}" if (name := result.result_id or result.result_name) else ""
    if was_made and result.result_id:
        message = f"there is a second result{named}"
    else:
        message = f"a result{named} has no call before it: the assistant's turn is missing from the history"
    return Finding("HISTORY_UNPAIRED", message, request_at=result.at)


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
