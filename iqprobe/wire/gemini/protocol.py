"""Gemini's native `generateContent`."""

import re
from typing import Any
from urllib.parse import quote, unquote

from iqprobe.core.paths import FieldPath, as_count, as_dict, as_list, as_text, dig
from iqprobe.core.reply import Reply, Stop, WireCall
from iqprobe.core.request_view import RequestView
from iqprobe.wire.echo import assistant_message
from iqprobe.wire.events import Frames
from iqprobe.wire.gemini.request import TOOLS, read_request, write_request
from iqprobe.wire.protocol import Protocol, note_stop

_FILTERS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "LANGUAGE", "MODEL_ARMOR")
_IMAGE_FILTERS = ("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION")
_STOPS: dict[str, Stop] = {
    **dict.fromkeys(("STOP", "OTHER", "IMAGE_OTHER", "NO_IMAGE"), "stop"),
    **dict.fromkeys(_FILTERS + _IMAGE_FILTERS, "filter"),
    **dict.fromkeys(("ESCALATION", "PUP_LIMITED_DISABLED"), "filter"),
    **dict.fromkeys(("MAX_TOKENS", "CONTINUATION"), "length"),
}
_FAILURES = (
    "MALFORMED_FUNCTION_CALL",
    "MALFORMED_RESPONSE",
    "UNEXPECTED_TOOL_CALL",
    "TOO_MANY_TOOL_CALLS",
    "MISSING_THOUGHT_SIGNATURE",
)
# Vertex sends an enum's number if the client asks for that.
_NUMBERED = dict(enumerate(("STOP", "MAX_TOKENS", "SAFETY", "RECITATION", "OTHER", *_FILTERS[2:5], _FAILURES[0]), 1))
_STREAM_URL = re.compile(r":streamGenerateContent|[?&]alt=sse")
_TEXT_KEYS = frozenset({"text", "thought", "thoughtSignature"})


class Gemini(Protocol):
    name = "gemini"
    prompt_key = "contents"
    route_pattern = r"/models/([^/]+):(?:generateContent|streamGenerateContent)"
    message_path = "candidates[0].content"
    tool_format = TOOLS
    result_form = "Send the results as functionResponse parts of one user content."
    results_need_name = True
    usage_key = "usageMetadata"
    model_in_body = False
    version = "/v1beta"
    stream_in_body = False
    sse = None
    key_header = "x-goog-api-key"

    def roots(self, path: str) -> list[str]:
        return super().roots(path.removesuffix("/models").removesuffix("/openai"))

    def route(self, model: str, stream: bool) -> str:
        method = "streamGenerateContent?alt=sse" if stream else "generateContent"
        return f"/models/{quote(model.removeprefix('models/'), safe='@')}:{method}"

    def routed_model(self, path: str) -> str | None:
        route = re.search(self.route_pattern, path)
        return unquote(route[1]) if route else None

    def url_asks_for_stream(self, url: str) -> bool | None:
        return bool(_STREAM_URL.search(url)) if self.routed_model(url) else None

    def listed_models(self, document: Any) -> list[str]:
        return [
            as_text(entry.get("name")).removeprefix("models/")
            for entry in map(as_dict, as_list(dig(document, "models")))
            if entry.get("name")
            and "generateContent" in as_list(entry.get("supportedGenerationMethods", ["generateContent"]))
        ]

    def model_list(self, models: list[str]) -> dict[str, Any]:
        return {"models": [{"name": f"models/{model.removeprefix('models/')}"} for model in models]}

    def build(self, payload: dict[str, Any]) -> dict[str, Any]:
        request = {key: value for key, value in payload.items() if key not in ("model", "stream")}
        return write_request(request) if "messages" in request else request

    def with_model(self, request: dict[str, Any], model: str) -> dict[str, Any]:
        return {key: value for key, value in request.items() if key not in ("model", "stream")}

    def asked(self, request: dict[str, Any]) -> RequestView:
        return read_request(request)

    def recognises(self, document: dict[str, Any]) -> bool:
        return "candidates" in document or "promptFeedback" in document or "usageMetadata" in document

    def assemble(self, frames: Frames, reply: Reply, root: FieldPath) -> dict[str, Any]:
        from iqprobe.wire.gemini.stream import assemble_parts

        return assemble_parts(frames, reply, root)

    def read(self, document: dict[str, Any], reply: Reply, root: FieldPath) -> None:
        usage = as_dict(document.get("usageMetadata"))
        reply.prompt_tokens = as_count(usage.get("promptTokenCount"))
        counts = [as_count(usage.get(key)) for key in ("candidatesTokenCount", "thoughtsTokenCount")]
        reply.completion_tokens = sum(filter(None, counts)) if any(counts) else None
        candidates = as_list(document.get("candidates"))
        for position, into in enumerate([reply.choice(position) for position in range(len(candidates))]):
            _read_candidate(as_dict(candidates[position]), into, (*root, "candidates", position))
        if not candidates and dig(document, "promptFeedback", "blockReason"):
            reply.has_message, reply.stop = True, "filter"
            reply.text_at = reply.stop_at = (*root, "promptFeedback", "blockReason")

    def echo(self, document: dict[str, Any]) -> dict[str, Any]:
        return assistant_message(self.reply_of(document), ("candidates", 0, "content", "parts"))


def _read_candidate(candidate: dict[str, Any], reply: Reply, at: FieldPath) -> None:
    reason = candidate.get("finishReason")
    reply.has_message = bool(reason) or isinstance(candidate.get("content"), dict)
    if not reply.has_message:
        return
    reason = _NUMBERED.get(reason, reason) if type(reason) is int else reason
    if reason in _FAILURES:
        detail = as_text(candidate.get("finishMessage"))
        reply.fail(f"finishReason is {reason}" + (f": {detail}" if detail else ""), (*at, "finishReason"))
    note_stop(reply, reason, _STOPS, (*at, "finishReason"))
    texts: list[tuple[FieldPath, str]] = []
    thoughts: list[tuple[FieldPath, str]] = []
    for index, part in enumerate(map(as_dict, as_list(dig(candidate, "content", "parts")))):
        part_at = (*at, "content", "parts", index)
        if isinstance(call := part.get("functionCall"), dict):
            reply.calls.append(_wire_call(call, (*part_at, "functionCall")))
        elif isinstance(part.get("text"), str):
            (thoughts if part.get("thought") else texts).append(((*part_at, "text"), part["text"]))
        elif part.keys() - _TEXT_KEYS:
            reply.other_output = True
    reply.set_text(texts, (*at, "content"))
    reply.set_reasoning(thoughts)


def _wire_call(call: dict[str, Any], at: FieldPath) -> WireCall:
    id_at = (*at, "id") if call.get("id") else None
    sent = WireCall(at, call.get("id"), call.get("name"), call.get("args"), id_at, (*at, "name"), (*at, "args"), False)
    sent.cut = call.get("willContinue") is True
    return sent
