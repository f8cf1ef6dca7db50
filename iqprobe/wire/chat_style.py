"""The chat-style payload that serves for every protocol, and the pieces that take it apart."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple

from iqprobe.core.jsontext import dump_json, json_or_none
from iqprobe.core.paths import FieldPath, as_dict, as_list, as_text, dig
from iqprobe.core.request_view import Choice, PastCall, Turn

SYSTEM_ROLES = ("system", "developer")
REASONING_KEYS = ("reasoning_content", "reasoning")
# Every field of a message in which some server keeps reasoning, whether readable, signed or encrypted.
ALL_REASONING_KEYS = (
    *REASONING_KEYS,
    *("thinking", "reasoning_text", "reasoning_details", "thinking_blocks", "reasoning_items", "reasoning_opaque"),
)
JSON_FORMATS = ("json_object", "json_schema")
_ROLES = (*SYSTEM_ROLES, "user", "assistant", "tool")
_DATA_URL = re.compile(r"data:([^;,]*);base64,")
_CHOICES: dict[str, Choice] = {"auto": "auto", "none": "none", "required": "required", "any": "required"}


class ToolChoice(NamedTuple):
    mode: Choice
    names: tuple[str, ...] = ()


class Image(NamedTuple):
    url: str
    media_type: str | None  # set, with `data`, if the URL holds the image
    data: str | None


def parts_text(content: Any) -> str | None:
    """The text of a content field, which may be a string or a list of parts."""
    if isinstance(content, list):
        return "".join(as_text(part) or as_text(dig(part, "text")) for part in content)
    return content if content is None or isinstance(content, str) else dump_json(content)


def with_flat_text(message: Any) -> Any:
    """A message whose parts are all text, with those joined into one string as vLLM and llama.cpp join them."""
    parts = dig(message, "content")
    if not isinstance(parts, list) or any(dig(part, "type") != "text" for part in parts):
        return message
    return message | {"content": "\n".join(as_text(part.get("text")) for part in parts)}


def image_of(part: Any) -> Image | None:
    if dig(part, "type") != "image_url":
        return None
    url = as_text(dig(part, "image_url", "url") or dig(part, "image_url"))
    inline = _DATA_URL.match(url)
    return Image(url, inline[1], url[inline.end() :]) if inline else Image(url, None, None)


def read_choice(choice: Any) -> ToolChoice | None:
    """A `tool_choice` in Chat's or Responses' spelling. None if it is neither, or is about a built-in tool."""
    kind = dig(choice, "type")
    if kind == "allowed_tools":
        allowed = as_dict(choice.get("allowed_tools")) or choice
        names = tuple(filter(None, map(_named, as_list(allowed.get("tools")))))
        return ToolChoice("required" if allowed.get("mode") == "required" else "auto", names)
    if kind in (None, "function") and (name := _named(choice)):
        return ToolChoice("required", (name,))
    return ToolChoice(_CHOICES[choice]) if as_text(choice) in _CHOICES else None


def _named(entry: Any) -> str:
    return as_text(dig(entry, "function", "name") or dig(entry, "name"))


def as_object(arguments: Any) -> Any:
    """Arguments for a protocol that carries an object. Broken ones stay as they are."""
    value = json_or_none(arguments) if isinstance(arguments, str) else None
    return value if isinstance(value, dict) else arguments


def renamed(fields: dict[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    """Take the named fields out, and give those that are set under their new names."""
    return {new: value for old, new in names.items() if (value := fields.pop(old, None)) is not None}


def modernised(payload: dict[str, Any]) -> dict[str, Any]:
    """A copy with one spelling of each thing: `max_tokens`, a list of stops, and tools in place of functions."""
    request = dict(payload)
    request.pop("stream_options", None)  # the other protocols always report usage
    request |= renamed(request, {"max_completion_tokens": "max_tokens"})
    if isinstance(request.get("stop"), str):
        request["stop"] = [request["stop"]]
    if "tools" not in request and isinstance(request.get("functions"), list):
        request["tools"] = [{"type": "function", "function": function} for function in request.pop("functions")]
        request |= renamed(request, {"function_call": "tool_choice"})
    if isinstance(request.get("messages"), list):
        request["messages"] = list(_without_legacy_calls(request["messages"]))
    return request


def _without_legacy_calls(messages: list[Any]) -> Iterator[Any]:
    waiting = None
    for index, message in enumerate(messages):
        if isinstance(dig(message, "function_call"), dict) and not message.get("tool_calls"):
            message, waiting = dict(message), f"call{index:05}"
            message["tool_calls"] = [{"id": waiting, "type": "function", "function": message.pop("function_call")}]
        elif waiting and dig(message, "role") == "function":
            message, waiting = message | {"role": "tool", "tool_call_id": waiting}, None
        yield message


def in_call_order(messages: list[Any]) -> Iterator[tuple[Any, str]]:
    """Each message, and for a result the name of its tool. Results come in the order of their calls.

    Protocols without ids match results by name and order, so any other order would swap them.
    """
    calls: dict[str, tuple[int, str]] = {}

    def answered(result: dict[str, Any]) -> tuple[int, str]:
        return calls.get(as_text(result.get("tool_call_id")), (len(calls), as_text(result.get("name"))))

    for are_results, run in groupby(messages, lambda message: dig(message, "role") == "tool"):
        if are_results:
            yield from ((result, answered(result)[1]) for result in sorted(run, key=answered))
            continue
        for message in run:
            if made := as_list(dig(message, "tool_calls")):
                calls = {as_text(dig(call, "id")): (position, _named(call)) for position, call in enumerate(made)}
            yield message, ""


def read_turns(request: dict[str, Any], *, arguments_as_text: bool = True) -> list[Turn]:
    messages = map(as_dict, as_list(request.get("messages")))
    return [_read_turn(message, ("messages", index), arguments_as_text) for index, message in enumerate(messages)]


def _read_turn(message: dict[str, Any], at: FieldPath, arguments_as_text: bool) -> Turn:
    content = message.get("content")
    turn = Turn(as_text(message.get("role")), at, parts_text(content))
    turn.result_id = as_text(message.get("tool_call_id")) or None
    turn.result_name = as_text(message.get("tool_name") or message.get("name")) or None
    turn.has_reasoning = "</think>" in (turn.text or "")
    for key in ALL_REASONING_KEYS:
        if key in message and message[key] is not None:
            turn.has_reasoning, turn.reasoning = True, turn.reasoning or as_text(message[key])
    if isinstance(content, list):
        turn.has_reasoning |= any(dig(part, "type") == "thinking" for part in content)
    if turn.role == "function" or (turn.result_id and turn.role not in ("tool", "assistant")):
        turn.role, turn.odd_role = "tool", turn.role
    elif turn.role not in _ROLES:
        turn.odd_role = turn.role
    if made := as_list(message.get("tool_calls")):
        for index, call in enumerate(map(as_dict, made)):
            turn.calls.append(_read_call(call, (*at, "tool_calls", index), arguments_as_text))
            turn.has_reasoning |= bool(call.get("extra_content"))
    elif (function := message.get("function_call")) and (name := as_text(dig(function, "name"))):
        call_at = (*at, "function_call")
        turn.calls.append(PastCall(None, name, function.get("arguments"), call_at, (*call_at, "arguments")))
    return turn


def _read_call(call: dict[str, Any], at: FieldPath, arguments_as_text: bool) -> PastCall:
    function = as_dict(call.get("function"))
    is_custom = call.get("type") == "custom"  # free text, with no arguments to read
    name = as_text(dig(call, "custom", "name") if is_custom else function.get("name"))
    call_id, arguments_at = as_text(call.get("id")) or None, (*at, "function", "arguments")
    return PastCall(call_id, name, function.get("arguments"), at, arguments_at, arguments_as_text)
