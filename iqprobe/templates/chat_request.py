"""The user's request, in the chat form that a template takes."""

from pathlib import Path
from typing import Any, NamedTuple

from iqprobe.core.errors import BadInput
from iqprobe.templates.messages import without_null_content
from iqprobe.templates.render import chat_messages
from iqprobe.wire.protocols import CHAT, protocol_of_request


class ChatRequest(NamedTuple):
    body: dict[str, Any]
    converted_from: str | None = None  # the protocol that it was written in, if that is not Chat

    @property
    def notes(self) -> list[str]:
        if not self.converted_from:
            return []
        return [
            f"The request is in the {self.converted_from} protocol, so it is converted to a chat request, as a server "
            "does. Paths such as messages[0] refer to the converted request."
        ]


def load_chat_request(path: Path) -> ChatRequest:
    """From a request in any protocol, a failure file, or a run."""
    from iqprobe.inputs.payload import load_payload  # most audits have no request, and need none of the readers

    payload = load_payload(path)
    request = as_chat_request(payload.request, payload.protocol)
    try:
        chat_messages(request.body)
    except BadInput as error:
        raise BadInput(f"{path}: {error}", error.fix) from None
    return request


def as_chat_request(request: dict[str, Any], protocol_name: str | None = None) -> ChatRequest:
    protocol = protocol_of_request(request, protocol_name)
    if protocol is CHAT:
        return ChatRequest(request)
    body = protocol.to_chat(request)
    body["messages"] = [without_null_content(message) for message in body["messages"]]
    if "chat_template_kwargs" in request:
        body["chat_template_kwargs"] = request["chat_template_kwargs"]
    return ChatRequest(body, protocol.name)
