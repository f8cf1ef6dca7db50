"""JSON that imitates an API's or an agent framework's form of a call, such as `{"tool_calls": [...]}`.

No model is trained to write these, so no server has a parser for them. Models write them when the prompt does not show
their own syntax.
"""

from typing import Any

from iqprobe.core.literal import LiteralError, Parsed, read_whole
from iqprobe.dialects.pieces import TextCall
from iqprobe.dialects.rows import Dialect

ENVELOPE = Dialect("json-envelope", "object", "{body}", weak=True)

_CALL_KEYS = ("tool_calls", "tool_call", "toolCalls", "function_calls", "function_call", "functionCall", "tool_use")
_NAME_KEYS = ("name", "tool", "tool_name", "function", "function_name", "action", "recipient_name")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "params", "input", "tool_input", "tool_args", "action_input")
_ID_KEYS = ("call_id", "tool_call_id", "id")
_HARMLESS_KEYS = frozenset({*_ID_KEYS, "type", "index", "status", "thought", "reasoning"})


def read_envelope(parsed: Parsed, start: int) -> list[TextCall]:
    """The calls in a JSON value, or none if any part of it is not a call. Each call spans the whole value."""
    value = parsed.value
    call_key = _first_key(value, _CALL_KEYS)
    if call_key:
        value = value[call_key]
    calls = []
    for entry in value if isinstance(value, list) else [value]:
        found = _read_entry(entry)
        if found is None:
            return []
        call_id, name, args = found
        repairs = [repair.what for repair in parsed.repairs]
        call = TextCall(start, parsed.end, ENVELOPE, name, args, repairs, call_id, weak=True, bad_json=bool(repairs))
        call.may_be_example, call.is_labelled = True, bool(call_key)
        calls.append(call)
    return calls


def _read_entry(entry: Any) -> tuple[str | None, str, dict[str, Any]] | None:
    """A call's id, name and arguments."""
    if not isinstance(entry, dict):
        return None
    if isinstance(entry.get("function"), dict):
        entry = {key: value for key, value in entry.items() if key != "function"} | entry["function"]
    name_key, arguments_key = _first_key(entry, _NAME_KEYS), _first_key(entry, _ARGUMENT_KEYS)
    if not (name_key and arguments_key) or entry.keys() - _HARMLESS_KEYS - {name_key, arguments_key}:
        return None
    name, args, call_id = entry[name_key], entry[arguments_key], entry.get(_first_key(entry, _ID_KEYS))
    if isinstance(args, str):  # as OpenAI's API writes them
        try:
            args = read_whole(args).value
        except LiteralError:
            return None
    if not (name and isinstance(name, str) and isinstance(args, dict)):
        return None
    return call_id if isinstance(call_id, str) else None, name, args


def _first_key(value: Any, keys: tuple[str, ...]) -> str:
    return next((key for key in keys if key in value), "") if isinstance(value, dict) else ""
