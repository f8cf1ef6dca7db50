"""OpenAI Chat Completions, with its legacy `function_call` and the raw completions body."""

from typing import Any

from iqprobe.core.finding import Finding
from iqprobe.core.paths import FieldPath, as_count, as_dict, as_list, as_text, dig
from iqprobe.core.reply import Reply, Stop, WireCall
from iqprobe.core.request_view import RequestView
from iqprobe.wire.chat_style import (
    ALL_REASONING_KEYS,
    JSON_FORMATS,
    REASONING_KEYS,
    modernised,
    parts_text,
    read_choice,
    read_turns,
    with_flat_text,
)
from iqprobe.wire.deltas import DeltaReader
from iqprobe.wire.echo import chat_calls, without_native
from iqprobe.wire.events import Frames
from iqprobe.wire.protocol import Protocol, note_stop
from iqprobe.wire.tool_format import CHAT_TOOLS

_STOPS: dict[str, Stop] = {
    "stop": "stop",
    "length": "length",
    "tool_calls": "calls",
    "function_call": "calls",
    "content_filter": "filter",
    "eos": "stop",  # Together
    "model_length": "length",  # Mistral
}
_FAILED_STOPS = ("error", "abort", "repetition")  # the last two are vLLM's
_NATIVE_LENGTHS = ("length", "max_tokens", "max_output_tokens", "model_length")
_OTHER_OUTPUT = ("refusal", "audio", "images", "executed_tools")
# OpenAI's field for asking for JSON, and those that vLLM and llama.cpp add.
_JSON_FIELDS = frozenset({"response_format", "guided_json", "json_schema", "structured_outputs"})
_ECHOED_IF_SET = ("extra_content", "refusal")


class OpenAIChat(Protocol):
    name = "openai-chat"
    prompt_key = "messages"
    route_pattern = "/chat/completions"
    message_path = "choices[0].message"
    tool_format = CHAT_TOOLS
    result_form = 'Send each result as {"role": "tool", "tool_call_id": ID, "content": TEXT}.'

    def route(self, model: str, stream: bool) -> str:
        return "/chat/completions"

    def build(self, payload: dict[str, Any]) -> dict[str, Any]:
        messages = payload.get("messages")
        return payload | {"messages": list(map(without_native, messages))} if isinstance(messages, list) else payload

    def is_native(self, request: dict[str, Any]) -> bool:
        return "messages" in request

    def recognises_request(self, request: dict[str, Any]) -> bool:
        return False  # a request is Chat when no other protocol recognises it

    def to_chat(self, request: dict[str, Any]) -> dict[str, Any]:
        request = modernised(self.build(request))
        chat = {"messages": [with_flat_text(message) for message in as_list(request.get("messages"))]}
        if request.get("tools"):
            chat["tools"] = request["tools"]
        return chat

    def asked(self, request: dict[str, Any]) -> RequestView:
        key = "functions" if request.get("functions") and not request.get("tools") else "tools"
        view = RequestView(request.get(key), (key,), stream=request.get("stream") is True, turns=read_turns(request))
        view.limit = as_count(request.get("max_completion_tokens")) or as_count(request.get("max_tokens"))
        choice_key = "function_call" if key == "functions" and "tool_choice" not in request else "tool_choice"
        if choice := read_choice(request.get(choice_key)):
            (view.choice, view.forced_names), view.choice_at = choice, (choice_key,)
        view.found_tools = [tool for entry in as_list(request.get("messages")) for tool in as_list(dig(entry, "tools"))]
        view.may_trim = bool(request.get("transforms") or request.get("truncate_prompt_tokens"))
        view.wants_json = _wants_json(request)
        return view

    def recognises(self, document: dict[str, Any]) -> bool:
        return "choices" in document

    def delta_reader(self) -> DeltaReader:
        from iqprobe.wire.openai_chat.deltas import read_delta

        return read_delta

    def assemble(self, frames: Frames, reply: Reply, root: FieldPath) -> dict[str, Any]:
        from iqprobe.wire.openai_chat.stream import assemble_chunks

        return assemble_chunks(frames, reply, root)

    def read(self, document: dict[str, Any], reply: Reply, root: FieldPath) -> None:
        reply.prompt_tokens = _prompt_tokens(as_dict(document.get("usage")))
        reply.completion_tokens = as_count(dig(document, "usage", "completion_tokens"))
        choices = as_list(document.get("choices"))
        for position, into in enumerate([reply.choice(position) for position in range(len(choices))]):
            _read_choice(as_dict(choices[position]), into, (*root, "choices", position))

    def echo(self, document: dict[str, Any]) -> dict[str, Any]:
        message, reply = as_dict(dig(document, "choices", 0, "message")), self.reply_of(document)
        content = message.get("content") if isinstance(message.get("content"), list) else reply.text
        echoed = {"role": "assistant", "content": content or ""}
        # Even empty or null reasoning goes back: DeepSeek refuses a turn that lacks the field.
        echoed |= {key: message[key] for key in ALL_REASONING_KEYS if key in message}
        echoed |= {key: message[key] for key in _ECHOED_IF_SET if message.get(key)}
        calls = [
            {key: value for key, value in as_dict(dig(document, *sent.at)).items() if sent.id_at and key != "index"}
            | call
            for sent, call in zip(reply.calls, chat_calls(reply), strict=True)
        ]
        calls += [call for call in as_list(message.get("tool_calls")) if dig(call, "type") == "custom"]
        return echoed | {"tool_calls": calls} if calls else echoed


def _wants_json(request: dict[str, Any]) -> bool:
    if _JSON_FIELDS.isdisjoint(request):
        return False
    structured = as_dict(request.get("structured_outputs"))
    schemas = (request.get("guided_json"), request.get("json_schema"), structured.get("json"))
    has_schema = any(schema is not None for schema in schemas)
    return has_schema or bool(structured.get("json_object")) or dig(request, "response_format", "type") in JSON_FORMATS


def _prompt_tokens(usage: dict[str, Any]) -> int | None:
    """Some gateways leave the cached part out of `prompt_tokens`."""
    counted = as_count(usage.get("prompt_tokens"))
    details = as_dict(usage.get("prompt_tokens_details"))
    read = as_count(details.get("cached_tokens") or usage.get("cache_read_input_tokens")) or 0
    written = as_count(details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens")) or 0
    return counted + read + written if counted is not None and read + written > counted else counted


def _read_choice(choice: dict[str, Any], reply: Reply, at: FieldPath) -> None:
    if isinstance(message := choice.get("message"), dict):
        _read_content(message, reply, (*at, "message"))
        _read_calls(message, reply, (*at, "message"))
    elif isinstance(choice.get("text"), str):
        reply.text, reply.text_at, reply.model_text = choice["text"], (*at, "text"), True
    elif not choice.get("error"):
        return
    reply.has_message = reply.calls_set_stop = True
    reason, native = choice.get("finish_reason"), as_text(choice.get("native_finish_reason"))
    if reason in _FAILED_STOPS or choice.get("error") or "MALFORMED_FUNCTION_CALL" in as_text(reason) + native:
        detail = as_text(dig(choice, "error", "message") or choice.get("error")) or native
        reply.fail(detail or f"finish_reason is {reason!r}", (*at, "finish_reason"))
    note_stop(reply, reason, _STOPS, (*at, "finish_reason"))
    if native.lower() in _NATIVE_LENGTHS:
        reply.stop = "length"


def _read_content(message: dict[str, Any], reply: Reply, at: FieldPath) -> None:
    content, content_at = message.get("content"), (*at, "content")
    reply.text, reply.text_at = parts_text(content), content_at
    parts = as_list(content)
    reply.other_output = any(map(message.get, _OTHER_OUTPUT)) or any(
        dig(part, "type") not in (None, "text", "thinking", "reasoning") for part in parts
    )
    if key := next((key for key in REASONING_KEYS if as_text(message.get(key))), None):
        reply.reasoning, reply.reasoning_at = message[key], (*at, key)
    elif thoughts := "".join(parts_text(dig(part, "thinking")) or "" for part in parts):
        reply.reasoning, reply.reasoning_at = thoughts, content_at


def _read_calls(message: dict[str, Any], reply: Reply, at: FieldPath) -> None:
    for index, call in enumerate(map(as_dict, as_list(message.get("tool_calls")))):
        call_at, kind = (*at, "tool_calls", index), call.get("type")
        if kind and kind != "function" and not dig(call, "function", "name"):
            reply.other_output = True  # a custom tool's free text, or a tool that ran on the server
            if kind == "custom":
                custom, custom_at = as_dict(call.get("custom")), (*call_at, "custom")
                places = (*call_at, "id"), (*custom_at, "name"), (*custom_at, "input")
                sent = WireCall(call_at, call.get("id"), custom.get("name"), custom.get("input"), *places, True)
                reply.custom_calls.append(sent)
            continue
        reply.calls.append(_wire_call(call.get("function"), call_at, (*call_at, "function"), call.get("id")))
        if kind != "function":
            reply.findings.append(Finding("CALL_TYPE_MISSING", 'a call lacks "type": "function"', (*call_at, "type")))
    legacy = as_dict(message.get("function_call"))
    if not reply.calls and (legacy.get("name") or legacy.get("arguments")):
        reply.calls.append(_wire_call(legacy, (*at, "function_call"), (*at, "function_call"), None))


def _wire_call(function: Any, at: FieldPath, function_at: FieldPath, call_id: Any) -> WireCall:
    name, arguments = dig(function, "name"), dig(function, "arguments")
    id_at = None if at == function_at else (*at, "id")
    return WireCall(at, call_id, name, arguments, id_at, (*function_at, "name"), (*function_at, "arguments"), True)
