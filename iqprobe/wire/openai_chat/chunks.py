"""The fields of a chunk that the OpenAI SDK's stream helper needs. Clients that join the chunks themselves may not."""

from typing import Any

from iqprobe.core.paths import as_count, as_dict, dig
from iqprobe.core.reply import Event, Reply
from iqprobe.wire.stream_faults import SDK_RAISES, StreamFaults

CHUNK = "chat.completion.chunk"


def check_chunks(events: list[Event], reply: Reply) -> None:
    # With neither field anywhere, this is a stream that someone has shortened, and not what a server sent.
    if reply.error or not any(as_dict(event.data).keys() & {"id", "object"} for event in events):
        return
    faults = StreamFaults(reply)
    for event in events:
        chunk = as_dict(event.data)
        if chunk.get("object") == CHUNK:
            if field := _missing_field(chunk):
                faults.refused(field, f"a chunk lacks `{field}`, {SDK_RAISES}", event)
        elif any(as_dict(dig(chunk, "choices", 0, "delta")).values()):
            message = f'a chunk lacks "object": "{CHUNK}", so the OpenAI SDK\'s stream helper skips it'
            faults.refused("object", message, event)


def _missing_field(chunk: dict[str, Any]) -> str | None:
    if not isinstance(choices := chunk.get("choices"), list):
        return "choices"
    for choice in map(as_dict, choices):
        if as_count(choice.get("index")) is None:
            return "choices[].index"
        if not isinstance(choice.get("delta"), dict):
            return "choices[].delta"
    return None
