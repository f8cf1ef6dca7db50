"""Ollama's native chat route."""

import re
from typing import Any

from iqprobe.core.paths import FieldPath, as_count, as_dict, as_list, as_text, dig
from iqprobe.core.reply import Event, Fragments, Reply, Stop, WireCall
from iqprobe.core.request_view import RequestView
from iqprobe.wire.chat_style import (
    JSON_FORMATS,
    REASONING_KEYS,
    as_object,
    image_of,
    in_call_order,
    modernised,
    parts_text,
    read_choice,
    read_turns,
    renamed,
)
from iqprobe.wire.deltas import DeltaReader
from iqprobe.wire.echo import NATIVE, assistant_message, without_native
from iqprobe.wire.events import Frames
from iqprobe.wire.protocol import Protocol, join_text, note_stop
from iqprobe.wire.tool_format import CHAT_TOOLS, ToolFormat

_STOPS: dict[str, Stop] = {"stop": "stop", "tool_calls": "stop", "length": "length", "load": "stop", "unload": "stop"}
_SAMPLING = ("temperature", "top_p", "top_k", "min_p", "seed", "stop", "presence_penalty", "frequency_penalty")
_OPTIONS = {"max_tokens": "num_predict"} | {name: name for name in _SAMPLING}
_OWN_FIELDS = ("options", "think", "format", "keep_alive")
_CHAT_FIELDS = (
    *_OPTIONS,
    "max_completion_tokens",
    "stream_options",
    "response_format",
    "reasoning_effort",
    "functions",
)
# `build` leaves these in place, so they show a chat request only when the protocol is not known.
_IGNORED_CHAT_FIELDS = ("tool_choice", "parallel_tool_calls", "chat_template_kwargs")
_API_PATH = re.compile(r"/(?:api(?:/chat)?|v1)$")


class Ollama(Protocol):
    name = "ollama"
    prompt_key = "messages"
    route_pattern = "/api/chat"
    message_path = "message"
    tool_format = ToolFormat("nested", CHAT_TOOLS.example)
    result_form = 'Send each result as {"role": "tool", "tool_name": NAME, "content": TEXT}.'
    usage_key = "prompt_eval_count"
    version = ""
    sse = False
    models_route = "/api/tags"

    def roots(self, path: str) -> list[str]:
        return [_API_PATH.sub("", path)]

    def route(self, model: str, stream: bool) -> str:
        return "/api/chat"

    def listed_models(self, document: Any) -> list[str]:
        return [name for entry in as_list(dig(document, "models")) if (name := as_text(dig(entry, "name")))]

    def model_list(self, models: list[str]) -> dict[str, Any]:
        return {"models": [{"name": model, "model": model} for model in models]}

    def is_native(self, request: dict[str, Any]) -> bool:
        messages = [as_dict(message) for message in as_list(request.get("messages"))]
        if any(key in request for key in _CHAT_FIELDS) or _is_chat_history(messages):
            return False
        return any(key in request for key in _OWN_FIELDS) or any(map(_is_own_message, messages))

    def recognises_request(self, request: dict[str, Any]) -> bool:
        return super().recognises_request(request) and not any(key in request for key in _IGNORED_CHAT_FIELDS)

    def build(self, payload: dict[str, Any]) -> dict[str, Any]:
        """`tool_choice` stays in the request. Ollama ignores it, and the reply is judged against it all the same."""
        if self.is_native(payload):
            return payload
        request = modernised(payload)
        if options := renamed(request, _OPTIONS):
            request["options"] = options | as_dict(request.get("options"))
        if isinstance(request.get("messages"), list):
            request["messages"] = [_message(message, name) for message, name in in_call_order(request["messages"])]
        if effort := request.pop("reasoning_effort", None):
            request.setdefault("think", effort != "none" and effort)
        if dig(request, "response_format", "type") in JSON_FORMATS:
            request.setdefault("format", dig(request.pop("response_format"), "json_schema", "schema") or "json")
        if request != payload:
            request.setdefault("stream", False)  # as in Chat; Ollama streams unless it is told not to
        return request

    def asked(self, request: dict[str, Any]) -> RequestView:
        view = RequestView(request.get("tools"), protocol=self.name, stream=request.get("stream") is not False)
        view.limit = as_count(dig(request, "options", "num_predict"))
        view.turns, view.needs_ids = read_turns(request, arguments_as_text=False), False
        if choice := read_choice(request.get("tool_choice")):
            view.choice, view.forced_names = choice
        view.wants_json = bool(request.get("format"))
        return view

    def recognises(self, document: dict[str, Any]) -> bool:
        return isinstance(document.get("done"), bool) and ("message" in document or "created_at" in document)

    def delta_reader(self) -> DeltaReader:
        from iqprobe.wire.ollama.deltas import read_delta

        return read_delta

    def ends_stream(self, event: Event) -> bool:
        return dig(event.data, "done") is True

    def assemble(self, frames: Frames, reply: Reply, root: FieldPath) -> dict[str, Any]:
        document: dict[str, Any] = {}
        message: dict[str, Any] = {}
        texts: dict[str, Fragments] = {}
        calls: list[Any] = []
        at = (*root, "message")
        for event in frames.events:
            document.update(line := as_dict(event.data))
            reply.origins[root] = [(line, event)]
            for key, value in as_dict(line.get("message")).items():
                message[key] = value
                if key in ("content", "thinking") and as_text(value):
                    texts.setdefault(key, []).append((value, event))
            for call in as_list(dig(line, "message", "tool_calls")):
                reply.origins[*at, "tool_calls", len(calls)] = [(call, event)]
                calls.append(call)
        for key, fragments in texts.items():
            message[key], reply.origins[*at, key] = join_text(fragments), fragments
        reply.broke_off = reply.broke_off or document.get("done") is not True
        return document | {"message": message | ({"tool_calls": calls} if calls else {})} if message else document

    def read(self, document: dict[str, Any], reply: Reply, root: FieldPath) -> None:
        reply.prompt_tokens = as_count(document.get("prompt_eval_count"))
        reply.completion_tokens = as_count(document.get("eval_count"))
        if not isinstance(message := document.get("message"), dict):
            return
        at, reason = (*root, "message"), document.get("done_reason", "stop")  # old versions give none
        reply.has_message, reply.either_mode = True, not reply.stream
        reply.other_output = reason in ("load", "unload") or bool(message.get("images"))
        reply.text, reply.text_at = parts_text(message.get("content")), (*at, "content")
        reply.set_reasoning([((*at, "thinking"), as_text(message.get("thinking")))])
        for index, call in enumerate(as_list(message.get("tool_calls"))):
            call_at, function = (*at, "tool_calls", index), as_dict(dig(call, "function"))
            id_at = (*call_at, "id") if dig(call, "id") else None
            sent = dig(call, "id"), function.get("name"), function.get("arguments")
            places = (*call_at, "function", "name"), (*call_at, "function", "arguments")
            reply.calls.append(WireCall(call_at, *sent, id_at, *places, as_text=False))
        if document.get("done") is False and not reply.broke_off:
            reply.stream = reply.broke_off = True  # a stream that ended after its first line
        note_stop(reply, reason, _STOPS, (*root, "done_reason"))

    def echo(self, document: dict[str, Any]) -> dict[str, Any]:
        echoed = assistant_message(self.reply_of(document)) | {NATIVE: {"protocol": self.name}}
        message = as_dict(document.get("message"))
        if "thinking" in message and not message["thinking"]:
            echoed["thinking"] = message["thinking"]  # `build` restores any other from `reasoning_content`
        return echoed


def _is_chat_history(messages: list[dict[str, Any]]) -> bool:
    if any(NATIVE in message or isinstance(message.get("content"), list) for message in messages):
        return True
    # Newer versions of Ollama match results by id too, so an id alone does not show Chat.
    matched_by_id = any("tool_call_id" in message and "tool_name" not in message for message in messages)
    calls = [call for message in messages for call in as_list(message.get("tool_calls"))]
    return matched_by_id and not any(map(_has_object_arguments, calls))


def _is_own_message(message: dict[str, Any]) -> bool:
    if "tool_name" in message or isinstance(dig(message, "images", 0), str):
        return True
    # With an id and a type, a call is one of Chat's whose arguments were decoded by mistake.
    calls = as_list(message.get("tool_calls"))
    return any(_has_object_arguments(call) and not {"id", "type"} <= call.keys() for call in calls)


def _has_object_arguments(call: Any) -> bool:
    return isinstance(dig(call, "function", "arguments"), dict)


def _message(message: Any, tool_name: str) -> Any:
    if not isinstance(message, dict):
        return message
    written = dict(without_native(message))
    written |= renamed(written, dict.fromkeys(REASONING_KEYS, "thinking"))
    if written.get("role") == "developer":
        written["role"] = "system"
    if tool_name:
        written.setdefault("tool_name", tool_name)
    parts = as_list(content := written.get("content"))
    images = [image.data or image.url for image in map(image_of, parts) if image]
    # Any other kind of part is left for the server to refuse.
    if content is None or (parts and all(dig(part, "type") in ("text", "image_url") for part in parts)):
        written |= {"content": parts_text(content) or ""} | ({"images": images} if images else {})
    if isinstance(written.get("tool_calls"), list):
        written["tool_calls"] = [_call(call) for call in written["tool_calls"]]
    return written


def _call(call: Any) -> Any:
    if not isinstance(function := dig(call, "function"), dict):
        return call
    return call | {"function": function | {"arguments": as_object(function.get("arguments"))}}
