"""From a response's bytes to a Reply, with the protocol detected from the bytes."""

from bisect import bisect
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip, dump_json, type_name
from iqprobe.core.paths import FieldPath, dig
from iqprobe.core.reply import Event, Reply
from iqprobe.wire.deltas import DeltaReader
from iqprobe.wire.errors import find_error, looks_like_error
from iqprobe.wire.events import Frames
from iqprobe.wire.framing import read_frames
from iqprobe.wire.protocol import Protocol, report_once
from iqprobe.wire.protocols import CHAT, PROTOCOLS, protocol_of

_WRAPPERS: tuple[FieldPath, ...] = ((), ("data",), ("result",), ("response",), ("body",), ("data", "result"))


def read_reply(body: bytes, *, failed: bool = False, sent_as: str | None = None) -> Reply:
    """`failed` says that the status was an error. `sent_as` names the protocol if the bytes don't. Raises OverLimit."""
    frames = read_frames(body, _find_reader)
    reply = Reply(sent_as, frames.stream, frames.document, findings=frames.findings)
    if not (frames.stream or frames.parsed):
        return reply
    protocol, root = _detect((event.data for event in frames.events) if frames.stream else [frames.document])
    is_known = protocol is not None
    if protocol:
        reply.protocol = protocol.name
    protocol = protocol or PROTOCOLS.get(sent_as or "", CHAT)
    late = _take_late_events(protocol, frames, root) if frames.stream else []
    if frames.stream:
        _assemble(protocol, frames, reply, root)
        # Only for what a server sent: a script may save a stream's events in any framing.
        if sent_as == protocol.name and protocol.sse not in (None, frames.sse) and frames.events:
            message = "events lack their `data:` prefix" if protocol.sse else "the stream is SSE, not lines of JSON"
            report_once(reply, "SSE_MALFORMED", message, frames.events[0])
    elif error := find_error(frames.document, failed=failed or (not is_known and looks_like_error(frames.document))):
        reply.error, reply.error_at = error
    if isinstance(document := dig(reply.document, *root), dict):
        protocol.read(document, reply, root)
    if late:
        _check_late_events(protocol, late, reply, root)
    for choice in (reply, *reply.others):
        _mark_unsafe_calls(frames, choice)
        reply.error, reply.error_at = reply.error or choice.error, reply.error_at or choice.error_at
    _check_envelope(protocol, reply, root, len(body), sent_as or "")
    return reply


def _detect(documents: Iterable[Any]) -> tuple[Protocol | None, FieldPath]:
    for document in documents:
        for root in _WRAPPERS:
            if protocol := protocol_of(dig(document, *root) if root else document):
                return protocol, root
    return None, ()


def _find_reader(data: Any) -> DeltaReader | None:
    protocol = protocol_of(data)
    return protocol.delta_reader() if protocol else None


def _take_late_events(protocol: Protocol, frames: Frames, root: FieldPath) -> list[Event]:
    """Remove and return the events after the stream's end marker, if they hold part of the reply.

    A late count of tokens is harmless, and a late error still explains the reply, so those alone stay.
    """
    end = len(frames.events) if frames.done_after is None else frames.done_after
    for index, event in enumerate(_unwrapped(frames.events[:end], root)):
        if protocol.ends_stream(event):
            end = index + 1
            break
    late = frames.events[end:]
    if not late:
        return []
    reply = _read_events(protocol, late, root)
    if reply.error or not (_output(reply) or reply.stop):
        return []
    frames.events = frames.events[:end]
    return late


def _check_late_events(protocol: Protocol, events: list[Event], reply: Reply, root: FieldPath) -> None:
    late = _read_events(protocol, events, root)
    # Some servers send their final event twice, which loses nothing.
    lost = sorted({kind for kind, _ in _output(late) - _output(reply)})
    if late.stop and not reply.stop:
        lost.append("the finish reason")
    if not lost:
        return
    message = f"{' and '.join(lost)} came after the stream's end marker, where clients stop reading"
    reply.findings.append(Finding("STREAM_AFTER_DONE", message, span=(events[0].start, events[0].end)))
    if reply.calls and any(not call.name for call in late.calls):
        reply.calls[-1].open = reply.calls[-1].damaged = True  # the rest of its arguments came too late


def _read_events(protocol: Protocol, events: list[Event], root: FieldPath) -> Reply:
    reply = Reply(protocol.name, stream=True)
    _assemble(protocol, Frames(stream=True, events=events), reply, root)
    protocol.read(dig(reply.document, *root), reply, root)
    return reply


def _output(reply: Reply) -> set[tuple[str, str]]:
    """Each text, reasoning and call in a reply, with the words that name its kind."""
    output = set()
    for choice in (reply, *reply.others):
        output |= {("a call", dump_json([call.id, call.name, call.arguments])) for call in choice.calls}
        output |= {(kind, text) for kind, text in (("text", choice.text), ("reasoning", choice.reasoning)) if text}
    return output


def _unwrapped(events: list[Event], root: FieldPath) -> list[Event]:
    return [replace(event, data=dig(event.data, *root)) for event in events] if root else events


def _assemble(protocol: Protocol, frames: Frames, reply: Reply, root: FieldPath) -> None:
    failure = None
    for event in frames.events:
        if error := find_error(event.data, failed=event.name == "error"):
            reply.error, reply.error_at, reply.broke_off, failure = error[0], ("error",), True, event
            reply.origins["error",] = [(dig(event.data, *error[1]), event)]
            break
    wrapped = frames.events
    frames.events = _unwrapped(wrapped, root)
    document = protocol.assemble(frames, reply, root)
    if root:
        # Places are looked up in the events as they came.
        originals = {event.start: event for event in wrapped}
        for at, fragments in reply.origins.items():
            reply.origins[at] = [(piece, originals[event.start]) for piece, event in fragments]
    for key in reversed(root):
        document = {str(key): document}
    if failure and not document.get("error"):
        document["error"] = dig(failure.data, "error") or failure.data
    reply.document = document


def _mark_unsafe_calls(frames: Frames, reply: Reply) -> None:
    for call in reply.calls:
        call.open = call.open or reply.broke_off
        opening, fragments = reply.origins.get(call.at), reply.origins.get(call.arguments_at)
        if not opening or fragments is None:
            continue  # it came whole
        begins, ends = opening[0][1].start, (fragments or opening)[-1][1].start
        if (lost := bisect(frames.lost, begins)) < len(frames.lost):
            call.open, call.damaged = True, frames.lost[lost] < ends
        if call.open and (names := reply.origins.get(call.name_at)) and names[-1][1].start > ends:
            call.damaged = True  # the name was still arriving


def _check_envelope(protocol: Protocol, reply: Reply, root: FieldPath, size: int, sent_as: str) -> None:
    if reply.error:
        return
    if reply.stream and reply.broke_off:
        message = "the stream ends before its final event"
        reply.findings.append(Finding("STREAM_TRUNCATED", message, span=(max(size - 1, 0), size)))
        if not reply.has_message:
            return
    if root:
        reply.findings.append(Finding("ENVELOPE_WRAPPED", f"the reply is inside {'.'.join(map(str, root))!r}", root))
        reply.findings[-1].span = (0, size) if reply.stream else None
    if not reply.has_message or (root and not reply.stream):
        document = reply.document
        found = f"top-level keys: {clip(str(list(document)))}" if isinstance(document, dict) else None
        message = f"no {protocol.message_path}; {found or f'the body is a JSON {type_name(document)}'}"
        reply.findings.append(Finding("NO_MESSAGE_PATH", message, span=(0, size)))
    elif sent_as in PROTOCOLS and sent_as != protocol.name:
        message = f"no {PROTOCOLS[sent_as].message_path}: the request was {sent_as}, and the reply is {protocol.name}"
        fix = f"Check the URL's route. `iqprobe doctor --protocol {protocol.name}` tests the protocol of this reply."
        reply.findings.append(Finding("NO_MESSAGE_PATH", message, span=(0, size), fix=fix))
