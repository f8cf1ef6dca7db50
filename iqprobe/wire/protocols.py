"""The protocols that iqprobe speaks."""

from typing import Any

from iqprobe.wire.anthropic import Anthropic
from iqprobe.wire.gemini import Gemini
from iqprobe.wire.ollama import Ollama
from iqprobe.wire.openai_chat import OpenAIChat
from iqprobe.wire.openai_responses import OpenAIResponses
from iqprobe.wire.protocol import Protocol

CHAT = OpenAIChat()
PROTOCOLS: dict[str, Protocol] = {
    protocol.name: protocol for protocol in (CHAT, OpenAIResponses(), Anthropic(), Ollama(), Gemini())
}


def protocol_of(document: Any) -> Protocol | None:
    """The protocol of a response body, or of one event of a stream."""
    if not isinstance(document, dict):
        return None
    return next((protocol for protocol in PROTOCOLS.values() if protocol.recognises(document)), None)


def protocol_of_request(request: dict[str, Any], replied_in: str | None = None) -> Protocol:
    """Several protocols have `messages`, so the reply's protocol decides where the request could be in it."""
    replied = PROTOCOLS.get(replied_in or "")
    if replied and (replied.prompt_key in request or not any(p.prompt_key in request for p in PROTOCOLS.values())):
        return replied
    return next((protocol for protocol in PROTOCOLS.values() if protocol.owns(request)), CHAT)
