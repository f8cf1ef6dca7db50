"""The changes that a server or transformers makes to a message before a template sees it."""

from typing import Any

from iqprobe.core.jsontext import parse_json
from iqprobe.core.paths import as_list, dig

Message = dict[str, Any]
REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
# Roles under which some templates expect a tool's result.
OTHER_RESULT_ROLES = ("ipython", "function", "observation", "tool_response", "tool_results")


def with_parsed_arguments(message: Message) -> Message:
    calls = as_list(message.get("tool_calls"))
    return message | {"tool_calls": [_parsed_call(call) for call in calls]} if calls else message


def _parsed_call(call: Any) -> Any:
    text = dig(call, "function", "arguments")
    if not isinstance(text, str):
        return call
    try:
        return call | {"function": call["function"] | {"arguments": parse_json(text.strip() or "{}")}}
    except ValueError:
        return call


def as_transformers_passes(message: Message) -> Message:
    """Null fields are left out, and reasoning is given under the names that templates read."""
    message = {key: value for key, value in message.items() if value is not None}
    reasoning = next((message[key] for key in REASONING_KEYS if key in message), None)
    return message if reasoning is None else {"thinking": reasoning, **message, "reasoning_content": reasoning}


def with_reasoning(message: Message, reasoning: str) -> Message:
    """An assistant's message gets this reasoning if it has none."""
    if message.get("role") != "assistant" or any(message.get(key) for key in REASONING_KEYS):
        return message
    return message | dict.fromkeys(REASONING_KEYS, reasoning)


def without_null_content(message: Message) -> Message:
    return message | {"content": ""} if message.get("content") is None else message


def has_text_parts(message: Message) -> bool:
    """Whether the content is a list that holds only text. An image can't be turned into a string."""
    content = message.get("content")
    return isinstance(content, list) and all(isinstance(dig(part, "text"), str) for part in content)


def with_joined_parts(message: Message) -> Message:
    """vLLM and llama.cpp both put a line break between the parts."""
    if not has_text_parts(message):
        return message
    return message | {"content": "\n".join(part["text"] for part in message["content"])}


def with_content_as_parts(message: Message) -> Message:
    text = message.get("content")
    return message | {"content": [{"type": "text", "text": text}]} if isinstance(text, str) else message
