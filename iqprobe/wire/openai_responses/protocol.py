"""OpenAI Responses."""

from collections.abc import Iterator
from typing import Any

from iqprobe.core.paths import FieldPath, as_count, as_dict, as_list, as_text, dig
from iqprobe.core.reply import Event, Reply, Stop, WireCall
from iqprobe.core.request_view import PastCall, RequestView, Turn
from iqprobe.schemas.tools import Tool
from iqprobe.wire.chat_style import JSON_FORMATS, SYSTEM_ROLES, image_of, modernised, parts_text, read_choice, renamed
from iqprobe.wire.deltas import DeltaReader
from iqprobe.wire.echo import Part, assistant_message, restore_parts
from iqprobe.wire.events import Frames
from iqprobe.wire.openai_responses.items import FINAL_EVENTS
from iqprobe.wire.protocol import Protocol, event_type, note_stop
from iqprobe.wire.tool_format import CHAT_TOOLS, ToolFormat

_PENDING = ("queued", "in_progress", "cancelled")
_STOPS: dict[str, Stop] = dict.fromkeys(("completed", "incomplete", *_PENDING), "stop")
_ROLES = (*SYSTEM_ROLES, "user", "assistant")
_DECLARING_ITEMS = ("tool_search_output", "additional_tools")


def _is_own_built_in(tool: Tool) -> bool:
    return tool.shape != "nested" and bool(as_text(tool.declaration.get("type"))) and not tool.has_versioned_type


class OpenAIResponses(Protocol):
    name = "openai-responses"
    prompt_key = "input"
    route_pattern = "/responses"
    message_path = "output"
    tool_format = ToolFormat(
        "flat",
        '{"type": "function", "name", "parameters"}',
        options=("strict", "defer_loading"),
        defaults={"strict": False},  # only this protocol takes a tool as strict unless it is told otherwise
        needs_schema=True,
        needs_type=True,
        provider=CHAT_TOOLS.provider,
        restrictions=CHAT_TOOLS.restrictions,
        owns_built_in=_is_own_built_in,
    )
    result_form = 'Send each result as {"type": "function_call_output", "call_id": ID, "output": TEXT}.'
    repeated_fields = (
        *("tools", "tool_choice", "instructions", "text", "reasoning", "max_output_tokens", "max_tool_calls"),
        *("temperature", "top_p", "metadata", "previous_response_id", "prompt_cache_key", "user"),
    )

    def route(self, model: str, stream: bool) -> str:
        return "/responses"

    def build(self, payload: dict[str, Any]) -> dict[str, Any]:
        if "messages" not in payload:
            return payload
        request = modernised(payload)
        messages, earlier = request.pop("messages"), request.get("input")
        items = [{"role": "user", "content": earlier}] if isinstance(earlier, str) else as_list(earlier)
        is_list = isinstance(messages, list)
        request["input"] = [*items, *(item for entry in messages for item in _items(entry))] if is_list else messages
        request |= renamed(request, {"max_tokens": "max_output_tokens"})
        if "tools" in request:
            request["tools"] = self.tool_format.from_chat(request["tools"])
        if isinstance(request.get("tool_choice"), dict) and (choice := read_choice(request["tool_choice"])):
            named = [{"type": "function", "name": name} for name in choice.names]
            allowed = {"type": "allowed_tools", "mode": choice.mode, "tools": named}
            request["tool_choice"] = named[0] if len(named) == 1 and choice.mode == "required" else allowed
        if effort := renamed(request, {"reasoning_effort": "effort"}):
            request["reasoning"] = effort | as_dict(request.get("reasoning"))
        if isinstance(request.get("response_format"), dict):
            shape = dict(request.pop("response_format"))
            request["text"] = {"format": as_dict(shape.pop("json_schema", None)) | shape} | as_dict(request.get("text"))
        return request

    def asked(self, request: dict[str, Any]) -> RequestView:
        view = RequestView(request.get("tools"), protocol=self.name, stream=request.get("stream") is True)
        view.limit = as_count(request.get("max_output_tokens"))
        if choice := read_choice(request.get("tool_choice")):
            view.choice, view.forced_names = choice
        for key, role in (("instructions", "system"), ("input", "user")):
            if text := as_text(request.get(key)):
                view.turns.append(Turn(role, (key,), text))
        items = [as_dict(item) for item in as_list(request.get("input"))]
        _read_items(items, view)
        kinds = {as_text(item.get("type")) for item in items}
        view.stored_conversation = as_text(dig(request, "conversation", "id") or request.get("conversation")) or None
        view.continues = as_text(request.get("previous_response_id")) or view.stored_conversation
        view.server_state = any(request.get(key) for key in ("previous_response_id", "conversation", "prompt"))
        view.server_state |= bool(kinds & {"item_reference", "compaction"})
        searches = any(dig(tool, "type") == "tool_search" for tool in as_list(view.tools))
        view.hidden_tools = bool(request.get("prompt")) or (view.server_state and searches)
        view.may_trim = request.get("truncation") == "auto" or "compaction" in kinds or "context_management" in request
        view.wants_json = dig(request, "text", "format", "type") in JSON_FORMATS
        return view

    def recognises(self, document: dict[str, Any]) -> bool:
        named = (as_text(document.get(key)).partition(".")[0] for key in ("object", "type"))
        return "response" in named or (isinstance(document.get("output"), list) and "status" in document)

    def delta_reader(self) -> DeltaReader:
        from iqprobe.wire.openai_responses.deltas import read_delta

        return read_delta

    def ends_stream(self, event: Event) -> bool:
        return event_type(event) in FINAL_EVENTS

    def assemble(self, frames: Frames, reply: Reply, root: FieldPath) -> dict[str, Any]:
        from iqprobe.wire.openai_responses.stream import assemble_events

        return assemble_events(frames, reply, root)

    def read(self, document: dict[str, Any], reply: Reply, root: FieldPath) -> None:
        reply.prompt_tokens = as_count(dig(document, "usage", "input_tokens"))
        reply.completion_tokens = as_count(dig(document, "usage", "output_tokens"))
        status = document.get("status")
        if status == "failed":
            reply.fail(as_text(dig(document, "error", "message")) or 'status is "failed"', (*root, "status"))
        reply.pending = status in _PENDING and not reply.stream
        reply.has_message = isinstance(document.get("output"), list) or reply.pending
        if not reply.has_message:
            return
        _read_output(as_list(document.get("output")), reply, (*root, "output"))
        if document.get("object") != "response.compaction":
            note_stop(reply, status, _STOPS, (*root, "status"))
        reason = dig(document, "incomplete_details", "reason")
        if status == "incomplete" or reason:
            reply.stop = "filter" if reason == "content_filter" else "length"

    def echo(self, document: dict[str, Any]) -> dict[str, Any]:
        return assistant_message(self.reply_of(document), ("output",))


def _items(message: Any) -> Iterator[Any]:
    role, content = dig(message, "role"), dig(message, "content")
    if role == "tool":
        yield {"type": "function_call_output", "call_id": message.get("tool_call_id"), "output": _content(content)}
    elif role == "assistant":
        text = parts_text(content)
        said = [{"type": "message", "role": role, "content": [{"type": "output_text", "text": text}]}] if text else []
        yield from restore_parts(message, OpenAIResponses.name, said, _call_item)
    else:
        yield {"role": role, "content": _content(content)} if role else message


def _content(content: Any) -> Any:
    return [_part(part) for part in content] if isinstance(content, list) else content


def _part(part: Any) -> Any:
    if image := image_of(part):
        return {"type": "input_image", "image_url": image.url, "detail": dig(part, "image_url", "detail") or "auto"}
    if dig(part, "type") == "file":
        return {"type": "input_file", **as_dict(part.get("file"))}
    return part | {"type": "input_text"} if dig(part, "type") == "text" else part


def _call_item(call: Any, kept: Part | None) -> Part:
    return (kept or {}) | {"type": "function_call", "call_id": dig(call, "id"), **as_dict(dig(call, "function"))}


def _read_items(items: list[dict[str, Any]], view: RequestView) -> None:
    """Neighbouring items of the assistant's make one turn, as they would in Chat."""
    turns = view.turns
    for index, item in enumerate(items):
        at, kind, role = ("input", index), as_text(item.get("type")), as_text(item.get("role"))
        call_id = as_text(item.get("call_id") or item.get("tool_call_id")) or None
        if kind in _DECLARING_ITEMS:
            view.found_tools += as_list(item.get("tools"))
        elif kind == "function_call_output":
            turns.append(Turn("tool", at, parts_text(item.get("output")), result_id=call_id))
        elif role and role != "assistant":
            turns.append(Turn(role, at, parts_text(item.get("content")), result_id=call_id))
            turns[-1].odd_role = None if role in _ROLES else role
        elif role or kind in ("function_call", "reasoning"):
            if not turns or turns[-1].role != "assistant":
                turns.append(Turn("assistant", at, ""))
            turn = turns[-1]
            if kind == "reasoning":
                turn.has_reasoning = True
                turn.reasoning += parts_text(item.get("content") or item.get("summary")) or ""
            elif kind == "function_call":
                name, arguments = as_text(item.get("name")), item.get("arguments")
                turn.calls.append(PastCall(call_id, name, arguments, at, (*at, "arguments")))
            elif text := parts_text(item.get("content")):
                turn.text = (turn.text or "") + text
            elif not turn.text:
                turn.text = text


def _read_output(output: list[Any], reply: Reply, output_at: FieldPath) -> None:
    texts: list[tuple[FieldPath, str]] = []
    thoughts: list[tuple[FieldPath, str]] = []
    for index, item in enumerate(map(as_dict, output)):
        at, kind = (*output_at, index), item.get("type")
        if kind == "function_call":
            reply.calls.append(_wire_call(item, "arguments", at))
        elif kind == "custom_tool_call":
            reply.custom_calls.append(_wire_call(item, "input", at))
            reply.other_output = True
        elif kind == "reasoning":
            thoughts += _texts(item, "content", at) or _texts(item, "summary", at)
        elif kind == "message":
            texts += _texts(item, "content", at)
            reply.other_output |= any("text" not in as_dict(part) for part in as_list(item.get("content")))
        elif kind:
            reply.other_output = True
            reply.found_tools += as_list(item.get("tools")) if kind in _DECLARING_ITEMS else []
    reply.set_text(texts, output_at)
    reply.set_reasoning(thoughts)


def _wire_call(item: dict[str, Any], key: str, at: FieldPath) -> WireCall:
    places = (*at, "call_id"), (*at, "name"), (*at, key)
    namespace = as_text(item.get("namespace"))
    return WireCall(at, item.get("call_id"), item.get("name"), item.get(key), *places, True, namespace=namespace)


def _texts(item: dict[str, Any], key: str, at: FieldPath) -> list[tuple[FieldPath, str]]:
    if isinstance(item.get(key), str):
        return [((*at, key), item[key])]
    parts = enumerate(map(as_dict, as_list(item.get(key))))
    return [((*at, key, index, "text"), part["text"]) for index, part in parts if isinstance(part.get("text"), str)]
