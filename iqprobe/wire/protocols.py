"""The protocols that iqprobe speaks."""

from typing import Any

from iqprobe.wire.openai_chat import OpenAIChat
from iqprobe.wire.protocol import Protocol

CHAT = OpenAIChat()
PROTOCOLS: dict[str, Protocol] = {protocol.name: protocol for protocol in (CHAT,)}


def protocol_of(document: Any) -> Protocol | None:
    if not isinstance(document, dict):
        return None
    return next((protocol for protocol in PROTOCOLS.values() if protocol.recognises(document)), None)
