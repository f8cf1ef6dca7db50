"""Anthropic Messages."""

from collections.abc import Mapping
from typing import Any, ClassVar

from iqprobe.core.paths import FieldPath, as_count, as_dict, as_text
from iqprobe.core.reply import Event, Reply, Stop, WireCall
from iqprobe.core.request_view import RequestView
from iqprobe.wire.anthropic import recognition
from iqprobe.wire.anthropic.request import NAME, THINKING_BLOCKS, TOOLS, read_request, write_request
from iqprobe.wire.deltas import DeltaReader
from iqprobe.wire.echo import assistant_message
from iqprobe.wire.events import Frames
from iqprobe.wire.protocol import Protocol, event_type, note_stop

_PAUSES = ("pause_turn", "compaction", "server_timeout")
_STOPS: dict[str, Stop] = {
    **dict.fromkeys(("end_turn", "stop_sequence", *_PAUSES), "stop"),
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded"), "length"),
    "tool_use": "calls",
    "refusal": "filter",
}
_EVENTS = ("message", "message_start", "message_delta", "content_block_start", "content_block_delta")


class Anthropic(Protocol):
    name = NAME
    prompt_key = "messages"
    route_pattern = "/messages"
    message_path = "content"
    tool_format = TOOLS
    result_form = "Send the results as tool_result blocks, at the start of one user message."
    key_header = "x-api-key"
    headers: ClassVar[Mapping[str, str]] = {"anthropic-version": "2023-06-01"}

    def route(self, model: str, stream: bool) -> str:
        return "/messages"

    def is_native(self, request: dict[str, Any]) -> bool:
        return recognition.is_native(request)

    def recognises_request(self, request: dict[str, Any]) -> bool:
        return recognition.is_recognisable(request)

    def build(self, payload: dict[str, Any]) -> dict[str, Any]:
        return payload if self.is_native(payload) else write_request(payload)

    def asked(self, request: dict[str, Any]) -> RequestView:
        return read_request(request)

    def recognises(self, document: dict[str, Any]) -> bool:
        return document.get("type") in _EVENTS or ("stop_reason" in document and "content" in document)

    def delta_reader(self) -> DeltaReader:
        from iqprobe.wire.anthropic.deltas import read_delta

        return read_delta

    def ends_stream(self, event: Event) -> bool:
        return event_type(event) == "message_stop"

    def assemble(self, frames: Frames, reply: Reply, root: FieldPath) -> dict[str, Any]:
        from iqprobe.wire.anthropic.stream import assemble_blocks

        return assemble_blocks(frames, reply, root)

    def read(self, document: dict[str, Any], reply: Reply, root: FieldPath) -> None:
        usage = as_dict(document.get("usage"))
        if (fresh := as_count(usage.get("input_tokens"))) is not None:
            cached = (usage.get(key) for key in ("cache_read_input_tokens", "cache_creation_input_tokens"))
            reply.prompt_tokens = fresh + sum(as_count(count) or 0 for count in cached)
        reply.completion_tokens = as_count(usage.get("output_tokens"))
        if not isinstance(blocks := document.get("content"), list):
            return
        reply.has_message = reply.calls_set_stop = True
        reason = document.get("stop_reason")
        if reason == "schema_enforcement_failed":
            reply.fail(f"stop_reason is {reason!r}", (*root, "stop_reason"))
        note_stop(reply, reason, _STOPS, (*root, "stop_reason"))
        reply.other_output, reply.pending = reason == "refusal", reason in _PAUSES
        _read_blocks(blocks, reply, (*root, "content"))

    def echo(self, document: dict[str, Any]) -> dict[str, Any]:
        return assistant_message(self.reply_of(document), ("content",))


def _read_blocks(blocks: list[Any], reply: Reply, blocks_at: FieldPath) -> None:
    texts: dict[str, list[tuple[FieldPath, str]]] = {"text": [], "thinking": []}
    for index, block in enumerate(map(as_dict, blocks)):
        at, kind = (*blocks_at, index), as_text(block.get("type"))
        if kind == "tool_use":
            # A stream's input stays text when its fragments don't add up to an object.
            as_json_text = reply.stream and isinstance(block.get("input"), str)
            places = (*at, "id"), (*at, "name"), (*at, "input")
            call = WireCall(at, block.get("id"), block.get("name"), block.get("input"), *places, as_json_text)
            call.cut = reply.stop == "length" and not reply.stream and index == len(blocks) - 1
            call.is_placeholder = reply.stream and not call.arguments and call.arguments_at not in reply.origins
            reply.calls.append(call)
        elif kind in texts:
            texts[kind].append(((*at, kind), as_text(block.get(kind))))
        elif kind and kind not in THINKING_BLOCKS:
            reply.other_output = True
    reply.set_text(texts["text"], blocks_at)
    reply.set_reasoning(texts["thinking"])
