"""Write and read Anthropic's request."""

from collections.abc import Iterator
from typing import Any

from iqprobe.core.paths import FieldPath, as_count, as_dict, as_list, as_text, dig
from iqprobe.core.request_view import Choice, PastCall, RequestView, Turn
from iqprobe.schemas.restrictions import ODD_PROPERTY_NAME, RECURSIVE_STRICT_TOOL, TOP_LEVEL_COMBINER
from iqprobe.wire.chat_style import (
    JSON_FORMATS,
    SYSTEM_ROLES,
    as_object,
    image_of,
    modernised,
    parts_text,
    read_choice,
    renamed,
)
from iqprobe.wire.echo import Part, restore_parts
from iqprobe.wire.tool_format import ToolFormat

NAME = "anthropic"
TOOLS = ToolFormat(
    "anthropic",
    '{"name", "input_schema"}',
    schema_key="input_schema",
    options=("strict", "defer_loading", "cache_control", "input_examples", "allowed_callers", "eager_input_streaming"),
    needs_schema=True,
    provider="Anthropic",
    restrictions=(TOP_LEVEL_COMBINER, ODD_PROPERTY_NAME, RECURSIVE_STRICT_TOOL),
    owns_built_in=lambda tool: tool.has_versioned_type,
)
THINKING_BLOCKS = ("thinking", "redacted_thinking")
# The protocol demands a limit, and every model allows this one.
DEFAULT_LIMIT = 4096

_CHOICES: dict[str, Choice] = {"auto": "auto", "none": "none", "any": "required", "tool": "required"}


def write_request(payload: dict[str, Any]) -> dict[str, Any]:
    request = modernised(payload)
    request |= renamed(request, {"stop": "stop_sequences"})
    if request.get("max_tokens") is None:
        request["max_tokens"] = DEFAULT_LIMIT
    if isinstance(messages := request.get("messages"), list):
        # A request with a `system` of its own is a native one that iqprobe continues, so its messages stay in place.
        moved = SYSTEM_ROLES if "system" not in request or dig(messages, 0, "role") in SYSTEM_ROLES else ()
        if system := [_blocks(message.get("content")) for message in messages if dig(message, "role") in moved]:
            request["system"] = [block for part in (_blocks(request.get("system")), *system) for block in part]
        request["messages"] = _messages([message for message in messages if dig(message, "role") not in moved])
    if "tools" in request:
        request["tools"] = TOOLS.from_chat(request["tools"])
    _set_choice(request)
    if (schema := dig(request, "response_format", "json_schema", "schema")) is not None:
        del request["response_format"]
        shape = {"format": {"type": "json_schema", "schema": schema}}
        request["output_config"] = shape | as_dict(request.get("output_config"))
    return request


def read_request(request: dict[str, Any]) -> RequestView:
    view = RequestView(request.get("tools"), protocol=NAME, stream=request.get("stream") is True)
    view.limit = as_count(request.get("max_tokens"))
    choice = as_dict(request.get("tool_choice"))
    view.choice = _CHOICES.get(as_text(choice.get("type")), "auto")
    view.forced_names = (name,) if (name := as_text(choice.get("name"))) else ()
    if system := parts_text(request.get("system")):
        view.turns.append(Turn("system", ("system",), system))
    messages = [as_dict(message) for message in as_list(request.get("messages"))]
    for index, message in enumerate(messages):
        view.turns += _read_turns(message, ("messages", index))
    kinds = {as_text(dig(block, "type")) for message in messages for block in as_list(message.get("content"))}
    toolsets = (as_text(dig(tool, "type")) for tool in as_list(view.tools))
    view.hidden_tools = any("_toolset_" in kind for kind in toolsets) or "tool_addition" in kinds
    view.may_trim = "context_management" in request or "compaction" in kinds
    output_format = dig(request, "output_config", "format") or request.get("output_format")
    view.wants_json = dig(output_format, "type") in JSON_FORMATS
    return view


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
            content = restore_parts(message, NAME, _blocks(content), _call_block)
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
        turn.has_reasoning |= kind in THINKING_BLOCKS
        turn.reasoning += as_text(block.get("thinking"))
        if kind == "tool_use":
            call_id, name = as_text(block.get("id")) or None, as_text(block.get("name"))
            turn.calls.append(PastCall(call_id, name, block.get("input"), block_at, (*block_at, "input"), False))
        elif kind == "tool_result":
            result_id, odd_role = as_text(block.get("tool_use_id")) or None, None if role == "user" else role
            yield Turn("tool", block_at, parts_text(block.get("content")), result_id=result_id, odd_role=odd_role)
    if not only_results:
        yield turn
