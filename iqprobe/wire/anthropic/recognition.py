"""Tell a request in Anthropic's form from a chat-style one. Both keep the conversation in `messages`."""

from typing import Any

from iqprobe.core.paths import as_dict, as_list, dig
from iqprobe.schemas.tools import read_tools
from iqprobe.wire.chat_style import read_choice
from iqprobe.wire.echo import NATIVE

_OWN_FIELDS = ("system", "stop_sequences", "anthropic_version", "output_config", "mcp_servers")
_OWN_CHOICES = ("auto", "any", "tool", "none")
_TOOL_BLOCKS = ("tool_use", "tool_result", "server_tool_use")
_CHAT_FIELDS = (
    *("stream_options", "max_completion_tokens", "stop", "parallel_tool_calls", "response_format", "functions"),
    *("reasoning_effort", "chat_template_kwargs", "frequency_penalty", "presence_penalty", "logprobs", "seed", "n"),
)


def is_native(request: dict[str, Any]) -> bool:
    """For a request that is known to go to an Anthropic route."""
    if _has_chat_history(request):
        return False
    if _has_tool_blocks(request):
        return True
    if _has_chat_fields(request):
        return False
    return _has_own_fields(request) or _has_borrowed_fields(request) or _is_valid_in_both(request)


def is_recognisable(request: dict[str, Any]) -> bool:
    """For a request that could be in any protocol."""
    if "messages" not in request or not is_native(request):
        return False
    if _has_own_fields(request):
        return True
    if _has_chat_fields(request):
        return False  # a chat request whose history is wrongly shaped
    # Anthropic requires `max_tokens`. Without it, this is a chat request whose tools are wrongly shaped.
    return _has_tool_blocks(request) or ("max_tokens" in request and _has_borrowed_fields(request))


def _is_valid_in_both(request: dict[str, Any]) -> bool:
    return request.get("max_tokens") is not None and all(
        dig(message, "role") in ("user", "assistant") and message.keys() == {"role", "content"}
        for message in as_list(request.get("messages"))
    )


def _blocks(request: dict[str, Any]) -> list[dict[str, Any]]:
    contents = (as_list(dig(message, "content")) for message in as_list(request.get("messages")))
    return [as_dict(block) for content in contents for block in content]


def _has_tool_blocks(request: dict[str, Any]) -> bool:
    return any(block.get("type") in _TOOL_BLOCKS for block in _blocks(request))


def _has_own_fields(request: dict[str, Any]) -> bool:
    if any(key in request for key in _OWN_FIELDS) or dig(request, "tool_choice", "type") in _OWN_CHOICES:
        return True
    return any("source" in block or "signature" in block for block in _blocks(request))


def _has_borrowed_fields(request: dict[str, Any]) -> bool:
    """Anthropic's fields that also turn up in chat requests, by mistake or for a gateway to pass on."""
    if any(tool.shape == "anthropic" or tool.has_versioned_type for tool in read_tools(request.get("tools"))):
        return True
    if dig(request, "thinking", "budget_tokens") or dig(request, "thinking", "type") == "adaptive":
        return True
    return any("cache_control" in part for part in (request, *_blocks(request)))


def _has_chat_history(request: dict[str, Any]) -> bool:
    messages = [as_dict(message) for message in as_list(request.get("messages"))]
    if any(message.keys() & {"tool_calls", "function_call", NATIVE} for message in messages):
        return True
    if any(message.get("role") in ("tool", "function") for message in messages):
        return True
    # Claude Code sends system messages too, but only beside a `system` field and after the first message.
    if "system" not in request and dig(messages, 0, "role") in ("system", "developer"):
        return True
    return any(block.get("type") == "image_url" for block in _blocks(request))


def _has_chat_fields(request: dict[str, Any]) -> bool:
    if any(key in request for key in _CHAT_FIELDS) or read_choice(request.get("tool_choice")):
        return True
    return any("function" in as_dict(tool) for tool in as_list(request.get("tools")))
