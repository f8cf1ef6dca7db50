"""The protocols that iqprobe speaks."""

import re
from typing import Any

from iqprobe.core.errors import BadInput
from iqprobe.wire.anthropic.protocol import Anthropic
from iqprobe.wire.gemini.protocol import Gemini
from iqprobe.wire.ollama.protocol import Ollama
from iqprobe.wire.openai_chat.protocol import OpenAIChat
from iqprobe.wire.openai_responses.protocol import OpenAIResponses
from iqprobe.wire.protocol import Protocol

CHAT = OpenAIChat()
PROTOCOLS: dict[str, Protocol] = {
    protocol.name: protocol for protocol in (CHAT, OpenAIResponses(), Anthropic(), Ollama(), Gemini())
}


def protocol_named(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise BadInput(f"{name!r} is not a protocol that iqprobe knows", f"Choose from {', '.join(PROTOCOLS)}.")
    return PROTOCOLS[name]


def protocol_of(document: Any) -> Protocol | None:
    """The protocol of a response body, or of one event of a stream."""
    if not isinstance(document, dict):
        return None
    return next((protocol for protocol in PROTOCOLS.values() if protocol.recognises(document)), None)


def protocol_of_route(path: str) -> Protocol | None:
    return next((p for p in PROTOCOLS.values() if re.search(p.route_pattern + "/?$", path)), None)


def protocol_of_request(request: dict[str, Any], replied_in: str | None = None) -> Protocol:
    """The protocol that a request is written in. It is Chat unless the request's shape shows another.

    Several protocols have `messages`, so the reply's protocol decides if the request could be in it.
    """
    replied = PROTOCOLS.get(replied_in or "")
    if replied and (replied.prompt_key in request or not any(p.prompt_key in request for p in PROTOCOLS.values())):
        return replied
    return next((protocol for protocol in PROTOCOLS.values() if protocol.recognises_request(request)), CHAT)
