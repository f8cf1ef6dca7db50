"""An assistant turn as a chat-style message, and back.

The message keeps the protocol's own parts beside the chat-style fields. Where they differ, the chat-style fields win.
So an agent may repair or drop a call, and the signatures and encrypted reasoning around it still go back unchanged.
"""

import zlib
from collections.abc import Callable
from typing import Any

from iqprobe.core.jsontext import dump_json, encode_json
from iqprobe.core.paths import FieldPath, as_dict, as_list, as_text, dig
from iqprobe.core.reply import Reply

NATIVE = "iqprobe_native"
Part = dict[str, Any]


def chat_calls(reply: Reply) -> list[dict[str, Any]]:
    """The reply's calls in Chat's shape. A missing or repeated id is replaced by one that every template accepts."""
    calls: dict[str, dict[str, Any]] = {}
    seed = zlib.crc32(encode_json(reply.document)) if reply.calls else 0
    for position, call in enumerate(reply.calls):
        call_id = as_text(call.id)
        if not call_id.strip() or call_id in calls:
            call_id = f"c{(seed + position) % 2**32:08x}"
        blank = call.arguments is None or (isinstance(call.arguments, str) and not call.arguments.strip())
        arguments = "{}" if blank else as_text(call.arguments) or dump_json(call.arguments)
        function = {"name": as_text(call.name), "arguments": arguments}
        calls[call_id] = {"id": call_id, "type": "function", "function": function}
    return list(calls.values())


def assistant_message(reply: Reply, parts_at: FieldPath | None = None) -> dict[str, Any]:
    """`parts_at` is the list in the reply that holds its text, calls and whatever else must go back."""
    message: dict[str, Any] = {"role": "assistant", "content": reply.text or ""}
    if reply.reasoning:
        message["reasoning_content"] = reply.reasoning
    if calls := chat_calls(reply):
        message["tool_calls"] = calls
    if parts_at is not None:
        depth = len(parts_at)
        ids = {sent.at[depth]: call["id"] for sent, call in zip(reply.calls, calls, strict=True)}
        first = reply.text_at if reply.text is not None else None
        texts = {at[depth] for at, _ in reply.joined.get(first, [(first, 0)])} if first else set()
        parts = [
            {"part": part, "call": ids.get(index), "is_text": index in texts}
            for index, part in enumerate(as_list(dig(reply.document, *parts_at)))
        ]
        message[NATIVE] = {"protocol": reply.protocol, "content": message["content"], "parts": parts}
    return message


def restore_parts(
    message: dict[str, Any], protocol: str, text: list[Any], write_call: Callable[[Any, Part | None], Part]
) -> list[Any]:
    """An assistant message's parts in a protocol. `text` is its content as such parts.

    `write_call` gets a chat-style call, and the part that it came from if there is one.
    """
    native = as_dict(message.get(NATIVE)) if dig(message, NATIVE, "protocol") == protocol else {}
    calls = dict(enumerate(as_list(message.get("tool_calls"))))
    positions = {as_text(dig(call, "id")): position for position, call in calls.items()}
    reworded = not native or native.get("content") != (message.get("content") or "")
    parts: list[Any] = []
    text = text if reworded else []
    for entry in map(as_dict, as_list(native.get("parts"))):
        if entry.get("call") or (reworded and entry.get("is_text")):
            parts += text
            text = []
            if (position := positions.pop(as_text(entry.get("call")), None)) is not None:
                parts.append(write_call(calls.pop(position), as_dict(entry.get("part"))))
        else:
            parts.append(entry.get("part"))
    return parts + text + [write_call(call, None) for call in calls.values()]


def without_native(message: Any) -> Any:
    has_native = isinstance(message, dict) and NATIVE in message
    return {key: value for key, value in message.items() if key != NATIVE} if has_native else message
