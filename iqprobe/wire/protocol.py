"""What every protocol provides."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from iqprobe.core.code import Level
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip, dump_json
from iqprobe.core.paths import FieldPath, as_dict, as_list, as_text, dig
from iqprobe.core.reply import Event, Fragments, Reply, Stop
from iqprobe.core.request_view import RequestView
from iqprobe.wire.deltas import DeltaReader
from iqprobe.wire.events import Frames
from iqprobe.wire.to_chat import chat_messages, chat_tools
from iqprobe.wire.tool_format import ToolFormat

_VERSIONED = re.compile(r"/(v\d\w*|deployments)(/|$)")


class Protocol(ABC):
    """Builds a request and reads a reply. No method raises on a body of the wrong shape."""

    name: ClassVar[str]
    prompt_key: ClassVar[str]  # the request's field for the conversation
    message_path: ClassVar[str]  # where a reply's message belongs
    route_pattern: ClassVar[str]  # matches the end of a URL's path that is this protocol's chat route
    tool_format: ClassVar[ToolFormat]
    result_form: ClassVar[str]  # a sentence that tells the user how to send a tool's result
    results_need_name: ClassVar[bool] = False  # a result's name must be that of its call
    usage_key: ClassVar[str] = "usage"  # the reply's field that holds the count of prompt tokens
    version: ClassVar[str] = "/v1"  # the path that a bare host gets
    models_route: ClassVar[str] = "/models"
    model_in_body: ClassVar[bool] = True  # if not, the route names the model
    stream_in_body: ClassVar[bool] = True  # if not, the route asks for a stream
    repeated_fields: ClassVar[tuple[str, ...]] = ()  # a reply's fields that only repeat the request
    sse: ClassVar[bool | None] = True  # whether its streams are SSE; None if they may be
    key_header: ClassVar[str] = "Authorization"
    headers: ClassVar[Mapping[str, str]] = {}

    def roots(self, path: str) -> list[str]:
        """The paths that a base URL's path may stand for, the likelier first."""
        if route := re.search(self.route_pattern + "$", path):
            return [path[: route.start()]]
        return [path] if _VERSIONED.search(path) else [path + self.version, path]

    @abstractmethod
    def route(self, model: str, stream: bool) -> str:
        """The path after a root, with any query."""

    def listed_models(self, document: Any) -> list[str]:
        return [name for entry in as_list(dig(document, "data") or document) if (name := as_text(dig(entry, "id")))]

    def model_list(self, models: list[str]) -> dict[str, Any]:
        """The body that `listed_models` reads."""
        return {"object": "list", "data": [{"id": model, "object": "model"} for model in models]}

    @abstractmethod
    def build(self, payload: dict[str, Any]) -> dict[str, Any]:
        """This protocol's request for a chat-style payload. One in the protocol's own form stays as written."""

    def routed_model(self, path: str) -> str | None:
        """The model that a full route names."""
        return None

    def url_asks_for_stream(self, url: str) -> bool | None:
        """None if the URL does not say."""
        return None

    def with_model(self, request: dict[str, Any], model: str) -> dict[str, Any]:
        return {**request, "model": model}

    @abstractmethod
    def asked(self, request: dict[str, Any]) -> RequestView:
        """What a request in this protocol asks for."""

    def is_native(self, request: dict[str, Any]) -> bool:
        """Whether a request that is to be sent in this protocol is already in its form, and is not chat-style."""
        return self.prompt_key in request and "messages" not in request

    def recognises_request(self, request: dict[str, Any]) -> bool:
        """Whether a request's shape alone shows that it is this protocol's. This implies `is_native`."""
        return self.prompt_key in request and self.is_native(request)

    def to_chat(self, request: dict[str, Any]) -> dict[str, Any]:
        """The `messages`, and any `tools`, that a server would hand to a chat template for this request."""
        view = self.asked(request)
        chat: dict[str, Any] = {"messages": chat_messages(view.turns)}
        if tools := chat_tools(view.tools) + chat_tools(view.found_tools):
            chat["tools"] = tools
        return chat

    @abstractmethod
    def recognises(self, document: dict[str, Any]) -> bool:
        """Whether a body, or an event of a stream, is this protocol's."""

    def delta_reader(self) -> DeltaReader | None:
        """An optional fast path for long streams. Import it inside this method, since msgspec is slow to import."""
        return None

    def ends_stream(self, event: Event) -> bool:
        """Whether clients stop reading at this event. They always stop at `[DONE]`."""
        return False

    @abstractmethod
    def assemble(self, frames: Frames, reply: Reply, root: FieldPath) -> dict[str, Any]:
        """The body that the events add up to. Notes stream faults, `broke_off` and `origins` on the reply.

        Import the code for it inside this method, since most runs read no stream in this protocol.
        """

    @abstractmethod
    def read(self, document: dict[str, Any], reply: Reply, root: FieldPath) -> None:
        """Fill in the reply from a body or an assembled stream. `root` is the path of any wrapper around it."""

    @abstractmethod
    def echo(self, document: dict[str, Any]) -> dict[str, Any]:
        """The reply as a chat-style assistant message, from which `build` restores all that the next turn needs."""

    def reply_of(self, document: dict[str, Any]) -> Reply:
        reply = Reply(self.name, document=document)
        self.read(document, reply, ())
        return reply


def note_stop(reply: Reply, reason: Any, stops: Mapping[str, Stop], at: FieldPath) -> None:
    reply.stop, reply.stop_at = stops.get(as_text(reason)), at
    if reply.stop is None and not reply.broke_off:
        reply.findings.append(Finding("FINISH_REASON_INVALID", f"{at[-1]} is {clip(dump_json(reason))}", at))


def report_once(reply: Reply, code: str, message: str, event: Event, level: Level | None = None) -> None:
    """A fault of a stream's events, which would otherwise be reported for each of them."""
    if not any(finding.code == code for finding in reply.findings):
        reply.findings.append(Finding(code, message, span=(event.start, event.end), level=level))


def note_ending(reply: Reply, frames: Frames, *, finished: bool, terminated: bool, terminator: str) -> None:
    """A stream is whole if it has a finish reason or its terminator."""
    reply.broke_off = reply.broke_off or not (finished or terminated)
    if finished and not terminated and not reply.error:
        last = frames.events[-1]
        report_once(reply, "STREAM_NO_DONE", f"the stream finished without {terminator}", last)


def event_type(event: Event) -> str:
    return as_text(as_dict(event.data).get("type")) or event.name


def join_text(fragments: Fragments) -> str:
    return "".join([piece for piece, _ in fragments])
