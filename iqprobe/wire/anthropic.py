"""Anthropic Messages."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from iqprobe.core.paths import FieldPath, as_count, as_dict, as_list, as_text, dig
from iqprobe.core.reply import Reply, Stop, WireCall
from iqprobe.core.request_view import Choice, PastCall, RequestView, Turn
from iqprobe.schemas.convert import from_chat_tools
from iqprobe.wire.anthropic_stream import assemble_blocks
from iqprobe.wire.chat_style import SYSTEM_ROLES, as_object, image_of, modernised, parts_text, read_choice, renamed
from iqprobe.wire.echo import NATIVE, Part, assistant_message, restore_parts
from iqprobe.wire.framing import Frames
from iqprobe.wire.protocol import Protocol, note_stop

# The protocol demands a limit, and every model allows this one.
DEFAULT_LIMIT = 4096

_STOPS: dict[str, Stop] = {
    **dict.fromkeys(("end_turn", "stop_sequence", "pause_turn", "compaction"), "stop"),
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded"), "length"),
    "tool_use": "calls",
    "refusal": "filter",
}
_CHOICES: dict[str, Choice] = {"auto": "auto", "none": "none", "any": "required", "tool": "required"}
_EVENTS = ("message", "message_start", "message_delta", "content_block_start", "content_block_delta")
_THOUGHTS = ("thinking", "redacted_thinking")
_CHAT_FIELDS = ("stream_options", "max_completion_tokens", "stop", "parallel_tool_calls", "response_format")


class Anthropic(Protocol):
    name = "anthropic"
    prompt_key = "messages"
    route_pattern = "/messages"
    message_path = "content"
    key_header = "x-api-key"
    headers: ClassVar[Mapping[str, str]] = {"anthropic-version": "2023-06-01"}

    def route(self, model: str, stream: bool) -> str:
        return "/messages"

    def owns(self, request: dict[str, Any]) -> bool:
        messages = [as_dict(message) for message in as_list(request.get("messages"))]
        if any(m.get("role") not in ("user", "assistant") or "tool_calls" in m or NATIVE in m for m in messages):
            return False
        blocks = (dig(block, "type") for message in messages for block in as_list(message.get("content")))
        if any(kind in ("tool_use", "tool_result") for kind in blocks):
            return True
        tools = [as_dict(tool) for tool in as_list(request.get("tools"))]
        chat_style = any(key in request for key in _CHAT_FIELDS) or any("function" in tool for tool in tools)
        chat_style |= read_choice(request.get("tool_choice")) is not None
        return not chat_style and ("system" in request or any("input_schema" in tool for tool in tools))

    def build(self, payload: dict[str, Any]) -> dict[str, Any]:
        if self.owns(payload):
            return payload
        request = modernised(payload)
        request |= renamed(request, {"stop": "stop_sequences"})
        if request.get("max_tokens") is None:
            request["max_tokens"] = DEFAULT_LIMIT
        if isinstance(messages := request.get("messages"), list):
            system = [_blocks(m.get("content")) for m in messages if dig(m, "role") in SYSTEM_ROLES]
            if system:
                request["system"] = [block for part in (_blocks(request.get("system")), *system) for block in part]
            request["messages"] = _messages([m for m in messages if dig(m, "role") not in SYSTEM_ROLES])
        if "tools" in request:
            request["tools"] = from_chat_tools(request["tools"], self.name)
        _set_choice(request)
        if (schema := dig(request, "response_format", "json_schema", "schema")) is not None:
            del request["response_format"]
            shape = {"format": {"type": "json_schema", "schema": schema}}
            request["output_config"] = shape | as_dict(request.get("output_config"))
        return request

    def asked(self, request: dict[str, Any]) -> RequestView:
        asked = RequestView(request.get("tools"), protocol=self.name, stream=request.get("stream") is True)
        asked.limit = as_count(request.get("max_tokens"))
        choice = as_dict(request.get("tool_choice"))
        asked.choice = _CHOICES.get(as_text(choice.get("type")), "auto")
        asked.forced_names = (name,) if (name := as_text(choice.get("name"))) else ()
        if system := parts_text(request.get("system")):
            asked.turns.append(Turn("system", ("system",), system))
        messages = [as_dict(message) for message in as_list(request.get("messages"))]
        for index, message in enumerate(messages):
            asked.turns += _read_turns(message, ("messages", index))
        kinds = {as_text(dig(block, "type")) for message in messages for block in as_list(message.get("content"))}
        toolsets = (as_text(dig(tool, "type")) for tool in as_list(asked.tools))
        asked.hidden_tools = any("_toolset_" in kind for kind in toolsets) or "tool_addition" in kinds
        asked.may_trim = "context_management" in request or "compaction" in kinds
        return asked

    def recognises(self, document: dict[str, Any]) -> bool:
        return document.get("type") in _EVENTS or ("stop_reason" in document and "content" in document)

    def assemble(self, frames: Frames, reply: Reply, root: FieldPath) -> dict[str, Any]:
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
        reply.other_output, reply.pending = reason == "refusal", reason in ("pause_turn", "compaction")
        _read_blocks(blocks, reply, (*root, "content"))

    def echo(self, document: dict[str, Any]) -> dict[str, Any]:
        return assistant_message(self.reading(document), ("content",))


def _set_choice(request: dict[str, Any]) -> None:
    choice = read_choice(request.get("tool_choice"))
    if choice and not choice.names:
        request["tool_choice"] = {"type": "any" if choice.mode == "required" else choice.mode}
    elif choice and len(choice.names) == 1 and choice.mode == "required":
        request["tool_choice"] = {"type": "tool", "name": choice.names[0]}
    if request.pop("parallel_tool_calls", None) is False and request.get("tools"):
        written = request.get("tool_choice") or {"type": "auto"}
        if isinstance(written, dict) and written.get("type") != "none":
            request["tool_choice"] = written | {"disable_parallel_tool_use": True}


def _messages(messages: list[Any]) -> list[Any]:
    """All the results of one turn go in one user message."""
    written: list[Any] = []
    results: list[Any] = []
    for message in messages:
        role, content = dig(message, "role"), dig(message, "content")
        content = _blocks(content) if isinstance(content, list) else content
        if role == "tool":
            if not results:
                written.append({"role": "user", "content": results})
            results.append({"type": "tool_result", "tool_use_id": message.get("tool_call_id"), "content": content})
            continue
        results = []
        if role == "assistant":
            content = restore_parts(message, Anthropic.name, _blocks(content), _call_block)
            # Some servers write an empty text block, which the protocol refuses in a request.
            content = [block for block in content if dig(block, "text") != ""]
        written.append({"role": role, "content": content} if isinstance(message, dict) else message)
    return written


def _blocks(content: Any) -> list[Any]:
    if not isinstance(content, list):
        return [{"type": "text", "text": content}] if content else []
    return [_block(part) for part in content]


def _block(part: Any) -> Any:
    if not (image := image_of(part)):
        return part
    inline = {"type": "base64", "media_type": image.media_type, "data": image.data}
    return {"type": "image", "source": inline if image.data else {"type": "url", "url": image.url}}


def _call_block(call: Any, kept: Part | None) -> Part:
    name, arguments = dig(call, "function", "name"), as_object(dig(call, "function", "arguments"))
    return (kept or {}) | {"type": "tool_use", "id": dig(call, "id"), "name": name, "input": arguments}


def _read_turns(message: dict[str, Any], at: FieldPath) -> Iterator[Turn]:
    role, content = as_text(message.get("role")), message.get("content")
    turn = Turn(role, at, parts_text(content), odd_role=None if role in ("user", "assistant", "system") else role)
    turn.result_id = as_text(message.get("tool_call_id")) or None
    only_results = bool(as_list(content))
    for index, block in enumerate(map(as_dict, as_list(content))):
        block_at, kind = (*at, "content", index), block.get("type")
        only_results &= kind == "tool_result"
        turn.has_reasoning |= kind in _THOUGHTS
        if kind == "tool_use":
            call_id, name = as_text(block.get("id")) or None, as_text(block.get("name"))
            turn.calls.append(PastCall(call_id, name, block.get("input"), block_at, (*block_at, "input"), False))
        elif kind == "tool_result":
            result_id, odd_role = as_text(block.get("tool_use_id")) or None, None if role == "user" else role
            yield Turn("tool", block_at, parts_text(block.get("content")), result_id=result_id, odd_role=odd_role)
    if not only_results:
        yield turn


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
            reply.calls.append(call)
        elif kind in texts:
            texts[kind].append(((*at, kind), as_text(block.get(kind))))
        elif kind and kind not in _THOUGHTS:
            reply.other_output = True
    reply.set_text(texts["text"], blocks_at)
    reply.set_reasoning(texts["thinking"])
