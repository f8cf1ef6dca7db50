"""What a protocol reads from a response, before anything is judged or repaired."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from iqprobe.core.finding import Finding
from iqprobe.core.paths import FieldPath

Stop = Literal["stop", "length", "calls", "filter"]


@dataclass(slots=True)
class Event:
    """One parsed event of a stream, and the bytes of its data. It may stand for a run of events that only add text."""

    data: Any
    start: int
    end: int
    name: str = ""
    merged: Sequence[tuple[str, int, int]] = ()  # for such a run: each event's text, start and end


# The pieces of one streamed value, each with the event that carried it.
Fragments = list[tuple[Any, Event]]


@dataclass(slots=True)
class WireCall:
    """A call as the server sent it: any field may be missing or of the wrong type."""

    at: FieldPath
    id: Any
    name: Any
    arguments: Any
    id_at: FieldPath | None  # None where the protocol needs no id
    name_at: FieldPath
    arguments_at: FieldPath
    as_text: bool  # the protocol carries arguments as JSON text
    open: bool = False  # the stream broke off while more of it could have followed
    damaged: bool = False  # an unreadable event may have held part of it
    cut: bool = False  # the token limit ended it, and the server closed the object
    is_placeholder: bool = False  # the stream opened the call with {}, and no arguments followed
    namespace: str | None = None  # "" if it names none; None where the protocol has no namespaces


@dataclass(slots=True)
class Reply:
    protocol: str | None = None
    stream: bool = False
    document: Any = None  # the parsed body, or a stream's assembled form
    has_message: bool = False
    text: str | None = None
    text_at: FieldPath | None = None
    reasoning: str | None = None
    reasoning_at: FieldPath | None = None
    other_output: bool = False  # a refusal, audio, an image or a server-side tool: not text, yet not empty
    model_text: bool = False  # the model's own output, where a call in the text is normal
    calls: list[WireCall] = field(default_factory=list)
    custom_calls: list[WireCall] = field(default_factory=list)  # their `arguments` are free text
    stop: Stop | None = None
    stop_at: FieldPath | None = None
    calls_set_stop: bool = False  # the protocol has a finish reason for calls
    broke_off: bool = False  # the stream ended early, or with an error
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    error: str | None = None  # the server's own message
    error_at: FieldPath | None = None
    findings: list[Finding] = field(default_factory=list)  # faults of framing and of the protocol's own rules
    origins: dict[FieldPath, Fragments] = field(default_factory=dict)  # where a stream's values came from
    # For a text that was joined from several parts: each part's place and length.
    joined: dict[FieldPath, list[tuple[FieldPath, int]]] = field(default_factory=dict)
    first_output: Event | None = None  # set where the last event repeats everything, so `origins` can't show it
    pending: bool = False  # the server is still working on the turn, and expects to be asked again
    either_mode: bool = False  # the bytes could be a whole body or a stream of one event
    found_tools: list[Any] = field(default_factory=list)  # declarations that a server-side search loaded
    others: list["Reply"] = field(default_factory=list)  # the choices after the first

    def set_text(self, parts: list[tuple[FieldPath, str]], empty_at: FieldPath) -> None:
        self.text, self.text_at = self._join(parts) if parts else (None, empty_at)

    def set_reasoning(self, parts: list[tuple[FieldPath, str]]) -> None:
        if any(text for _, text in parts):
            self.reasoning, self.reasoning_at = self._join(parts)

    def _join(self, parts: list[tuple[FieldPath, str]]) -> tuple[str, FieldPath]:
        if len(parts) > 1:
            self.joined[parts[0][0]] = [(at, len(text)) for at, text in parts]
        return "".join(text for _, text in parts), parts[0][0]

    def fail(self, message: str, at: FieldPath) -> None:
        """Note an error that the server put inside a reply."""
        self.error, self.error_at, self.broke_off = self.error or message, self.error_at or at, True

    def choice(self, position: int) -> "Reply":
        """Where to read a choice into: this reply for the first, and a new one for each of the others."""
        if position == 0:
            return self
        other = Reply(self.protocol, self.stream, self.document, broke_off=self.broke_off)
        other.findings, other.origins, other.joined = self.findings, self.origins, self.joined
        self.others.append(other)
        return other
