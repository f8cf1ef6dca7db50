"""Write an SDK's view of a reply as the body that a server would have sent.

What an SDK adds (unset fields) is removed, and what it drops (the envelope, the framing) is supplied in its sound form,
so that neither becomes a fault.
"""

import re
from typing import Any

from iqprobe.core.errors import BadInput
from iqprobe.core.jsontext import encode_json
from iqprobe.core.paths import as_dict, as_list, as_text, dig
from iqprobe.inputs.printed.langchain import from_langchain, is_langchain_reply
from iqprobe.inputs.printed.syntax import OMITTED, has_omissions
from iqprobe.wire.protocols import PROTOCOLS, protocol_of

Document = dict[str, Any]

_ARGUMENTS = ("arguments", "args", "input")  # the model chose everything inside these
_CALLS = ("tool_calls", "function", "function_call", "functionCall")
_OUTPUT = ("choices", "candidates", "output", "message", "delta", "content", "parts", "text", "name", "id", *_CALLS)
_ENDING_EVENTS = ("content_block_stop", "message_stop")  # too plain to show their protocol by themselves
_OMITTED_FIX = "Print it again in full: response.model_dump_json() in Python, or JSON.stringify(response) in Node."


def as_reply(value: Any) -> Document | None:
    """A whole reply, or one event of a stream, under its protocol's own names."""
    if is_langchain_reply(value):
        return from_langchain(value)
    if not (protocol_of(value) or dig(value, "type") in _ENDING_EVENTS):
        return None
    is_snake_case = "usage_metadata" in value or "finish_reason" in as_dict(dig(value, "candidates", 0))
    document: Document = _camel_case(value) if is_snake_case and "candidates" in value else value
    return document


def reply_around(part: Any) -> Document | None:
    """The reply that holds a choice, a message, a call or a list of calls, each of which people print alone."""
    if dig(part, "message", "role") == "assistant" and "finish_reason" in part:
        return {"choices": [part]}
    if _is_one_call(part):
        part = [part]
    if dig(part, 0, "function", "name") is not None and "arguments" in part[0]["function"]:
        part = {"role": "assistant", "tool_calls": part}
    elif any(dig(block, "type") == "tool_use" for block in as_list(part)):
        part = {"role": "assistant", "content": part}
    elif any(dig(item, "type") == "function_call" for item in as_list(part)):
        return {"object": "response", "status": "completed", "output": part}
    if dig(part, "role") != "assistant" or not part.keys() & {"content", "tool_calls"}:
        return None
    if blocks := as_list(part.get("content")):
        has_call = any(dig(block, "type") == "tool_use" for block in blocks)
        return {"type": "message", "stop_reason": "tool_use" if has_call else "end_turn", **part}
    call = dig(part, "tool_calls", 0)
    if isinstance(dig(call, "function", "arguments"), dict) and "type" not in call:
        return {"message": part, "done": True, "done_reason": "stop"}  # Ollama's
    return {"choices": [{"message": part}]}


def _is_one_call(part: Any) -> bool:
    """A call that the model itself writes as JSON has no id."""
    has_id = dig(part, "id") or dig(part, "call_id")
    return bool(has_id) and dig(part, "type") in ("function", "function_call", "tool_use")


def event_around(delta: Any) -> Document:
    """The event that holds a delta, or the fragments of calls in one."""
    if isinstance(delta, list) or "function" in delta:
        delta = {"tool_calls": as_list(delta) or [delta]}
    return {"choices": [{"index": 0, "delta": delta}]}


def is_event(document: Document) -> bool:
    """Whether it can only be a part of a stream. The last event of Ollama or Gemini looks like a whole reply."""
    if "choices" in document:
        choice = as_dict(dig(document, "choices", 0))
        return not choice.get("message") and ("delta" in choice or as_text(document.get("object")).endswith("chunk"))
    if "candidates" in document:
        return isinstance(first := dig(document, "candidates", 0), dict) and not first.get("finishReason")
    return document.get("done") is False or document.get("type") not in (None, "message")


def continues(events: list[Document], document: Document) -> bool:
    """Whether a document belongs to the stream that began with these events."""
    last = events[-1]
    if "choices" in last:
        is_another = dig(last, "choices", 0, "finish_reason") or not last["choices"]
        return is_event(document) and not (is_another and document.get("id") != last.get("id"))
    if "type" in last:
        return is_event(document) and last["type"] not in ("message_stop", "response.completed")
    return is_event(last) and protocol_of(document) is protocol_of(last)


def reply_body(document: Document) -> bytes:
    """Raises BadInput if the printer left out a part that the verdict needs."""
    choices = as_list(document.get("choices"))
    return encode_json(_cleaned(document | {"choices": [*map(_finished, choices)]} if choices else document))


def stream_body(events: list[Document]) -> bytes:
    lines = [(as_text(event.get("type")), encode_json(_cleaned(event))) for event in events]
    if protocol_of(events[0]) is PROTOCOLS["ollama"]:
        return b"".join(line + b"\n" for _, line in lines)
    if any(dig(event, "choices", 0, "finish_reason") for event in events):
        lines.append(("", b"[DONE]"))
    return b"".join((f"event: {name}\n".encode() if name else b"") + b"data: " + line + b"\n\n" for name, line in lines)


def _finished(choice: Any) -> Any:
    """An SDK prints an empty finish reason as None. If the field is absent, the person left it out."""
    if not isinstance(choice, dict):
        return choice
    return {"index": 0, "finish_reason": "tool_calls" if dig(choice, "message", "tool_calls") else "stop", **choice}


def _cleaned(value: Any, key: str = "") -> Any:
    if key in _ARGUMENTS:
        if has_omissions(value):
            raise _left_out(key)
        return value
    if isinstance(value, list):
        if OMITTED in value and key in _OUTPUT:
            raise _left_out(key)
        return [_cleaned(item, key) for item in value if item is not OMITTED]
    if not isinstance(value, dict):
        return value
    if "..." in value and key in _CALLS:
        raise _left_out(key)
    for name in (*_OUTPUT, *_ARGUMENTS):
        if value.get(name) is OMITTED:
            raise _left_out(name)
    return {name: _cleaned(inner, name) for name, inner in value.items() if inner is not None and inner is not OMITTED}


def _left_out(key: str) -> BadInput:
    return BadInput(f"the reply was printed without all of its {key!r}, so it can't be judged", _OMITTED_FIX)


def _camel_case(value: Any) -> Any:
    """google-genai renames Gemini's fields."""
    if isinstance(value, list):
        return [_camel_case(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        re.sub(r"_([a-z])", lambda letter: letter[1].upper(), key): inner if key in _ARGUMENTS else _camel_case(inner)
        for key, inner in value.items()
    }
