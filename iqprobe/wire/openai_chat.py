"""OpenAI Chat Completions, with its legacy `function_call` and the raw completions body."""

from typing import Any

from iqprobe.core.asked import Asked, PastCall, Turn
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import dump_json
from iqprobe.core.paths import FieldPath, as_count, as_dict, as_list, as_text, dig
from iqprobe.core.reply import Reply, Stop, WireCall
from iqprobe.wire.chat_stream import assemble_chunks
from iqprobe.wire.framing import Frames
from iqprobe.wire.protocol import Protocol

_STOPS: dict[str, Stop] = {
    "stop": "stop",
    "length": "length",
    "tool_calls": "calls",
    "function_call": "calls",
    "content_filter": "filter",
}
_NATIVE_LENGTHS = ("length", "max_tokens", "max_output_tokens")
_REASONING_KEYS = ("reasoning_content", "reasoning")
_OTHER_OUTPUT = ("refusal", "audio", "images", "executed_tools")


def parts_text(content: Any) -> str | None:
    """The text of a content field, which may be a string or a list of parts."""
    if isinstance(content, list):
        return "".join(as_text(part) or as_text(dig(part, "text")) for part in content)
    return content if content is None or isinstance(content, str) else dump_json(content)


class OpenAIChat(Protocol):
    name = "openai-chat"
    prompt_key = "messages"
    route_pattern = "/chat/completions"
    message_path = "choices[0].message"

    def route(self, model: str, stream: bool) -> str:
        return "/chat/completions"

    def build(self, payload: dict[str, Any]) -> dict[str, Any]:
        return payload

    def asked(self, request: dict[str, Any]) -> Asked:
        key = "functions" if "functions" in request and "tools" not in request else "tools"
        asked = Asked(request.get(key), (key,), stream=request.get("stream") is True)
        asked.limit = as_count(request.get("max_completion_tokens")) or as_count(request.get("max_tokens"))
        choice = request.get("tool_choice", request.get("function_call"))
        if name := as_text(dig(choice, "function", "name") or dig(choice, "name")):
            asked.choice, asked.forced_names = "required", (name,)
        elif choice in ("none", "required", "any"):
            asked.choice = "none" if choice == "none" else "required"
        for index, message in enumerate(map(as_dict, as_list(request.get("messages")))):
            asked.turns.append(_read_turn(message, ("messages", index)))
        return asked

    def recognises(self, document: dict[str, Any]) -> bool:
        return "choices" in document

    def assemble(self, frames: Frames, reply: Reply, root: FieldPath) -> dict[str, Any]:
        return assemble_chunks(frames, reply, root)

    def read(self, document: dict[str, Any], reply: Reply, root: FieldPath) -> None:
        reply.prompt_tokens = as_count(dig(document, "usage", "prompt_tokens"))
        reply.completion_tokens = as_count(dig(document, "usage", "completion_tokens"))
        choice, at = as_dict(dig(document, "choices", 0)), (*root, "choices", 0)
        if isinstance(message := choice.get("message"), dict):
            _read_message(message, reply, (*at, "message"))
        elif isinstance(choice.get("text"), str):
            reply.text, reply.text_at, reply.model_text = choice["text"], (*at, "text"), True
        else:
            return
        reply.has_message = reply.calls_set_stop = True
        _read_finish(choice, reply, at)

    def echo(self, document: dict[str, Any]) -> dict[str, Any]:
        message = as_dict(dig(document, "choices", 0, "message"))
        kept = ("tool_calls", "function_call", *_REASONING_KEYS, "reasoning_details", "extra_content")
        return {"role": "assistant", "content": message.get("content") or ""} | {
            key: message[key] for key in kept if message.get(key)
        }


def _read_turn(message: dict[str, Any], at: FieldPath) -> Turn:
    turn = Turn(as_text(message.get("role")), at, parts_text(message.get("content")))
    turn.result_id = as_text(message.get("tool_call_id")) or None
    turn.has_reasoning = any(message.get(key) for key in (*_REASONING_KEYS, "reasoning_details"))
    for index, call in enumerate(as_list(message.get("tool_calls"))):
        name, arguments = as_text(dig(call, "function", "name")), dig(call, "function", "arguments")
        turn.calls.append(PastCall(as_text(dig(call, "id")) or None, name, arguments, (*at, "tool_calls", index)))
    return turn


def _read_message(message: dict[str, Any], reply: Reply, at: FieldPath) -> None:
    content = message.get("content")
    reply.text, reply.text_at = parts_text(content), (*at, "content")
    reply.other_output = any(message.get(key) for key in _OTHER_OUTPUT)
    if key := next((key for key in _REASONING_KEYS if as_text(message.get(key))), None):
        reply.reasoning, reply.reasoning_at = message[key], (*at, key)
    elif thoughts := "".join(parts_text(dig(part, "thinking")) or "" for part in as_list(content)):
        reply.reasoning, reply.reasoning_at = thoughts, reply.text_at
    for index, call in enumerate(map(as_dict, as_list(message.get("tool_calls")))):
        call_at = (*at, "tool_calls", index)
        if call.get("type") == "custom":  # free text, with no arguments to read
            reply.other_output = True
            continue
        reply.calls.append(_wire_call(call.get("function"), call_at, (*call_at, "function"), call.get("id")))
        if call.get("type") != "function":
            reply.findings.append(Finding("CALL_TYPE_MISSING", 'a call lacks "type": "function"', (*call_at, "type")))
    legacy = as_dict(message.get("function_call"))
    if not reply.calls and (legacy.get("name") or legacy.get("arguments")):
        reply.calls.append(_wire_call(legacy, (*at, "function_call"), (*at, "function_call"), None))


def _wire_call(function: Any, at: FieldPath, function_at: FieldPath, call_id: Any) -> WireCall:
    name, arguments = dig(function, "name"), dig(function, "arguments")
    id_at = None if at == function_at else (*at, "id")
    return WireCall(at, call_id, name, arguments, id_at, (*function_at, "name"), (*function_at, "arguments"), True)


def _read_finish(choice: dict[str, Any], reply: Reply, at: FieldPath) -> None:
    reason = choice.get("finish_reason")
    reply.stop, reply.stop_at = _STOPS.get(as_text(reason)), (*at, "finish_reason")
    if as_text(choice.get("native_finish_reason")).lower() in _NATIVE_LENGTHS:
        reply.stop = "length"
    if reason == "error" or choice.get("error") or "MALFORMED_FUNCTION_CALL" in as_text(reason):
        detail = as_text(dig(choice, "error", "message") or choice.get("native_finish_reason"))
        reply.error = reply.error or detail or f"finish_reason is {reason!r}"
        reply.error_at, reply.broke_off = reply.error_at or reply.stop_at, True
    elif reply.stop is None and not reply.broke_off:
        message = f"finish_reason is {dump_json(reason)}"
        reply.findings.append(Finding("FINISH_REASON_INVALID", message, reply.stop_at))
