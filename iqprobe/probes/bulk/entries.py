"""What is kept of each try: its result, and the measurements that rates are made from."""

import hashlib
from collections.abc import Iterator
from itertools import accumulate

from iqprobe.core.paths import dig
from iqprobe.core.reply import Reply
from iqprobe.core.result import Result
from iqprobe.probes.bulk.plan import Try
from iqprobe.store.journal import Entry


def entry_of(attempt: Try, result: Result, *, sent: bool) -> Entry:
    reply, headers = result.reply, result.exchange.headers if result.exchange else {}
    triggered = reply.stop == "calls" if reply.calls_set_stop else bool(reply.calls)
    cache_status = f"{headers.get('x-cache', '')} {headers.get('cf-cache-status', '')}"
    measurements = {
        "source": attempt.request.source,
        "number": attempt.number,
        "line": attempt.request.line,
        "repeat": attempt.repeat,
        "request_id": attempt.request.key,
        "sent": sent,
        "retries": result.retries,
        "triggered": triggered,
        "schema_valid": _calls_validate(result) if triggered else None,
        "first_token": first_token_seconds(result),
        "reply_id": _reply_id(result),
        "cache_hit": "hit" in cache_status.lower() or headers.get("age", "0") != "0",
    }
    return Entry.from_dict(result.to_dict() | measurements)


def _calls_validate(result: Result) -> bool | None:
    """None if a schema could not be used. A repaired call is not a valid one, whatever level its finding has."""
    places = [call.at for call in result.reply.calls]
    for finding in result.findings:
        at = finding.at or ()
        is_invalid = finding.has_tag("one_call") or finding.code == "CALL_NAME_MISSING"
        if is_invalid and any(at[: len(place)] == place for place in places):
            return False
    if not places or sum(call.dialect is None for call in result.calls) < len(places):
        return False
    return None if any(check.startswith(("schema", "tools")) for check in result.skipped) else True


def first_token_seconds(result: Result) -> float | None:
    """When the first event with text, reasoning or a call had arrived whole. A role or a keep-alive is no output."""
    exchange = result.exchange
    if not (exchange and result.stream and sum(size for _, size in exchange.arrivals) == len(exchange.body)):
        return None  # in a compressed body, an event's place says nothing of when it came
    first = result.reply.first_output
    end = first.end if first else min(_output_ends(result.reply), default=None)
    received = accumulate(size for _, size in exchange.arrivals)
    arrivals = zip(exchange.arrivals, received, strict=True)
    return None if end is None else next((seconds for (seconds, _), size in arrivals if size >= end), None)


def _output_ends(reply: Reply) -> Iterator[int]:
    places = [reply.text_at, reply.reasoning_at, *(at for parts in reply.joined.values() for at, _ in parts)]
    places += [at for call in reply.calls for at in (call.at, call.name_at, call.arguments_at)]
    for at in filter(None, places):
        # A value may have come inside a larger one, such as a whole part.
        around = (at[:length] for length in range(len(at), 0, -1))
        fragments = next((reply.origins[path] for path in around if path in reply.origins), ())
        if (end := next((event.end for piece, event in fragments if piece), None)) is not None:
            yield end


def _reply_id(result: Result) -> str | None:
    """Servers give each reply a new id or time, so the same one with the same content was generated only once."""
    document = result.reply.document
    own = dig(document, "id") or dig(document, "responseId") or dig(document, "created_at")
    if not own:
        return None
    content = [own, result.text, [(call.id, call.name, call.arguments) for call in result.reply.calls]]
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:16]
