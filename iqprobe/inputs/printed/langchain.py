"""LangChain's AIMessage as a chat reply. LangChain gives every provider's reply this one shape."""

from typing import Any

from iqprobe.core.jsontext import dump_json
from iqprobe.core.paths import as_dict, as_list, as_text, dig
from iqprobe.inputs.printed.syntax import has_omissions

_REASON_KEYS = ("finish_reason", "stop_reason", "done_reason")
_CHUNK_METADATA = {*_REASON_KEYS, "model_name", "model_provider", "system_fingerprint", "service_tier"}
_RAN_OUT = ("length", "max_tokens")


def is_langchain_reply(value: Any) -> bool:
    """A user's or a tool's message has the same metadata, but it is empty, and it has no list of calls."""
    if not isinstance(value, dict) or not value.keys() & {"additional_kwargs", "response_metadata"}:
        return False
    return "content" in value and bool(
        "tool_calls" in value or value.get("response_metadata") or _raw_calls(value) or _is_chunk(value)
    )


def from_langchain(message: dict[str, Any]) -> dict[str, Any]:
    is_chunk = _is_chunk(message)
    parsed = [*as_list(message.get("tool_calls")), *as_list(message.get("invalid_tool_calls"))]
    listed = as_list(message.get("tool_call_chunks")) if is_chunk else parsed
    calls = _raw_calls(message) or [_chat_call(call) for call in listed]
    output = {
        "role": "assistant",
        "content": _text(message["content"]),
        "reasoning_content": dig(message, "additional_kwargs", "reasoning_content"),
        "tool_calls": calls or None,
    }
    choice: dict[str, Any] = {"index": 0, "delta" if is_chunk else "message": output}
    if _reason(message) in _RAN_OUT:
        choice["finish_reason"] = "length"
    elif _reason(message) == "tool_calls":
        choice["finish_reason"] = "tool_calls"
    elif is_chunk and _reason(message):
        choice["finish_reason"] = "tool_calls" if calls or _reason(message) == "tool_use" else "stop"
    metadata = as_dict(message.get("response_metadata"))
    return {"id": message.get("id"), "model": metadata.get("model_name") or metadata.get("model"), "choices": [choice]}


def _is_chunk(message: dict[str, Any]) -> bool:
    """str() hides the class. A whole reply has a count of tokens, or else both its output and its finish reason."""
    if "tool_call_chunks" in message or message.get("type") == "AIMessageChunk":
        return True
    metadata = as_dict(message.get("response_metadata"))
    if not as_text(message.get("id")).startswith(("run", "lc_run")) or metadata.keys() - _CHUNK_METADATA:
        return False
    has_calls = message.get("tool_calls") or message.get("invalid_tool_calls") or _raw_calls(message)
    return not (has_calls or (_reason(message) and message["content"]))


def _reason(message: dict[str, Any]) -> str:
    return next(filter(None, (as_text(dig(message, "response_metadata", key)) for key in _REASON_KEYS)), "").lower()


def _raw_calls(message: dict[str, Any]) -> list[Any]:
    return as_list(dig(message, "additional_kwargs", "tool_calls"))


def _text(content: Any) -> Any:
    if isinstance(content, list):
        return "".join(as_text(part) or as_text(dig(part, "text")) for part in content)
    return content


def _chat_call(call: Any) -> Any:
    if not isinstance(call, dict):
        return call
    arguments = call.get("args")  # text, if LangChain could not parse it
    if isinstance(arguments, dict) and not has_omissions(arguments):
        arguments = dump_json(arguments)
    function = {"name": call.get("name"), "arguments": arguments}
    return {"index": call.get("index"), "id": call.get("id"), "type": "function", "function": function}
