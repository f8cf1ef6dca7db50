"""What every protocol provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from iqprobe.core.asked import Asked
from iqprobe.core.paths import FieldPath
from iqprobe.core.reply import Reply
from iqprobe.wire.framing import Frames


class Protocol(ABC):
    """Builds a request and reads a reply. No method raises on a body of the wrong shape."""

    name: ClassVar[str]
    prompt_key: ClassVar[str]  # the request's field for the conversation
    message_path: ClassVar[str]  # where a reply's message belongs
    version: ClassVar[str] = "/v1"  # the path that a bare host gets
    models_route: ClassVar[str] = "/models"
    key_header: ClassVar[str] = "Authorization"
    headers: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def route(self, model: str, stream: bool) -> str:
        """The path after `version`, with any query."""

    @abstractmethod
    def build(self, payload: dict[str, Any]) -> dict[str, Any]:
        """This protocol's request for a chat-style payload."""

    def with_model(self, request: dict[str, Any], model: str) -> dict[str, Any]:
        return {**request, "model": model}

    @abstractmethod
    def asked(self, request: dict[str, Any]) -> Asked:
        """What a request in this protocol asks for."""

    @abstractmethod
    def recognises(self, document: dict[str, Any]) -> bool:
        """Whether a body, or an event of a stream, is this protocol's."""

    @abstractmethod
    def assemble(self, frames: Frames, reply: Reply, root: FieldPath) -> dict[str, Any]:
        """The body that the events add up to. Notes stream faults, `broke_off` and `origins` on the reply."""

    @abstractmethod
    def read(self, document: dict[str, Any], reply: Reply, root: FieldPath) -> None:
        """Fill in the reply from a body or an assembled stream. `root` is the path of any wrapper around it."""

    @abstractmethod
    def echo(self, document: dict[str, Any]) -> dict[str, Any]:
        """The reply as a chat-style assistant message, from which `build` restores all that the next turn needs."""
