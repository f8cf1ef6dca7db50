"""Whether a reply's calls come back in the next request as they came."""

from collections.abc import Iterator
from typing import Any

from iqprobe.checks.conversation.records import ComparableCall, Continuation, comparable
from iqprobe.checks.history import wrong_result_id
from iqprobe.core.code import Level
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip, dump_json
from iqprobe.core.paths import dig
from iqprobe.core.request_view import PastCall, decoded
from iqprobe.schemas.tools import tools_by_name

_ENCODE_ONCE = "Send the arguments back as they came. They are JSON already, so do not encode them again."
_JOIN_PIECES = "When you read a stream, join all the pieces of a call's arguments, each of them once."
_NAME_ONCE = "When you read a stream, take a call's name once. Do not append it each time that an event repeats it."


def check_returned_calls(continuation: Continuation) -> Iterator[Finding]:
    earlier = continuation.earlier
    if not (earlier.calls and earlier.is_answered):
        return
    if continuation.request_view.continues:
        yield from _check_result_ids(continuation)
        return
    returned = [call for turn in continuation.new_turns for call in turn.calls]
    pairs = _pair_up(earlier.calls, returned)
    # Without an id in common, the history may be one that the client wrote itself, such as an example.
    is_same_reply = any(back.id == sent.id for sent, back in pairs)
    # A client is right to repair a faulty call, to leave it out, or to empty its arguments.
    must_be_unchanged = is_same_reply and earlier.is_sound
    for sent, back in pairs:
        if not earlier.is_sound and back.name == sent.name and not decoded(back.arguments):
            continue
        finding = _changed_name(sent, back) or _changed_arguments(sent, back, continuation.request_view.tools)
        if finding and (finding.is_error or must_be_unchanged):
            yield finding
    if must_be_unchanged and len(returned) < len(earlier.calls):
        message = f"turn {earlier.turn} made {len(earlier.calls)} calls, and the history has {len(returned)} of them"
        fix = 'Send every call back, with a result for each. To get one at a time, send "parallel_tool_calls": false.'
        yield Finding("HISTORY_CALL_CHANGED", message, request_at=returned[0].at, level="warning", fix=fix)


def _pair_up(sent: list[ComparableCall], returned: list[PastCall]) -> list[tuple[ComparableCall, PastCall]]:
    """By id, then by content, then by name, and the rest by their order."""
    waiting = dict(enumerate(sent))
    unpaired = list(zip(returned, comparable(returned), strict=True))
    pairs = []
    for fields in (("id", "name", "arguments"), ("id",), ("name", "arguments"), ("name",), ()):
        positions: dict[tuple[Any, ...], list[int]] = {}
        for position, call in reversed(waiting.items()):
            if call.id or fields != ("id",):
                positions.setdefault(tuple(getattr(call, field) for field in fields), []).append(position)
        rest = []
        for back, call in unpaired:
            if matches := positions.get(tuple(getattr(call, field) for field in fields)):
                pairs.append((waiting.pop(matches.pop()), back))
            else:
                rest.append((back, call))
        unpaired = rest
    return pairs


def _changed_name(sent: ComparableCall, back: PastCall) -> Finding | None:
    if back.name == sent.name:
        return None
    message = f"the call to {clip(sent.name, 80)} came back with the name {clip(back.name, 80)!r}"
    if not back.name:
        return Finding("HISTORY_CALL_CHANGED", message, request_at=back.at)
    if _is_repeated(sent.name, back.name):
        return Finding("HISTORY_CALL_CHANGED", message, request_at=back.at, fix=_NAME_ONCE)
    return Finding("HISTORY_CALL_CHANGED", message, request_at=back.at, level="warning")


def _is_repeated(part: str, text: str) -> bool:
    return len(text) > len(part) and not text.replace(part, "")


def _changed_arguments(sent: ComparableCall, back: PastCall, tools: Any) -> Finding | None:
    def changed(how: str, fix: str = "", *, is_damage: bool = True) -> Finding:
        message = f"the arguments of the call to {clip(sent.name, 80)} came back {how}"
        level: Level = "error" if is_damage else "warning"
        return Finding("HISTORY_CALL_CHANGED", message, request_at=back.arguments_at, level=level, fix=fix)

    original, value = decoded(sent.arguments), decoded(back.arguments)
    if not isinstance(original, dict):
        return None
    if isinstance(value, str) and value != back.arguments:
        return changed(f"encoded twice: {clip(back.arguments, 80)}", _ENCODE_ONCE)
    if not isinstance(value, dict):
        return changed(f"broken, though the model wrote a JSON object: {clip(str(back.arguments), 80)}", _JOIN_PIECES)
    lost = [key for key in original if not _keeps(original[key], value.get(key))]
    if lost:
        lost = _declared(lost, sent.name, tools)
    if not lost:
        return None
    # The model's values are not quoted. They may hold a key, which is masked only in the exchange that has it.
    keys = clip(", ".join(map(repr, lost)), 80)
    if not value:
        return changed(f"empty, though the model gave {keys}")
    if any(isinstance(inner, str) and decoded(inner) == original for inner in value.values()):
        return changed(f"encoded twice: {clip(dump_json(value), 80)}", _ENCODE_ONCE)
    # An agent may tidy a value, and a person may edit a call before approving it.
    return changed(f"with {keys} changed or missing", is_damage=False)


def _declared(keys: list[str], name: str, tools: Any) -> list[str]:
    """A client that validates arguments may strip those that the tool does not list."""
    tool = tools_by_name(tools).get(name)
    properties = dig(tool.schema, "properties") if tool else None
    return [key for key in keys if key in properties] if isinstance(properties, dict) else keys


def _keeps(original: Any, value: Any) -> bool:
    """Clients add defaults, drop empty values, trim text, and convert a value to its declared type."""
    if original == value or original is None or (value is None and original in ("", [], {})):
        return True
    if isinstance(original, dict) and isinstance(value, dict):
        return all(_keeps(inner, value.get(key)) for key, inner in original.items())
    if isinstance(original, list) and isinstance(value, list):
        return len(original) == len(value) and all(map(_keeps, original, value))
    if isinstance(original, str) and isinstance(value, str):
        return original.split() == value.split() or _differs_by_a_folder(original, value)
    return value is not None and bool(decoded(original) == decoded(value))


def _differs_by_a_folder(one: str, other: str) -> bool:
    """Agents make a path absolute or relative, and take a needless `cd FOLDER &&` off the start of a command."""
    shorter, longer = sorted((one, other), key=len)
    return bool(shorter) and longer.endswith(shorter) and longer.removesuffix(shorter).endswith(("/", "\\", "&& "))


def _check_result_ids(continuation: Continuation) -> Iterator[Finding]:
    """When the server holds the history, only the earlier reply shows which ids the results must give."""
    unanswered = {call.id: call for call in continuation.earlier.calls}
    known = {*unanswered, *(call.id for turn in continuation.new_turns for call in turn.calls)}
    for result in continuation.results:
        unanswered.pop(result.result_id, None)
    strays = [result for result in continuation.results if result.result_id not in known]
    for result, call in zip(strays, unanswered.values(), strict=False):
        yield wrong_result_id(result, call.name, call.id)
