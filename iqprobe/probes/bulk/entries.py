"""What is kept of each try: its result, and the measurements that rates are made from."""

import hashlib
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from iqprobe.core.errors import BadInput
from iqprobe.core.paths import as_count, as_text, dig
from iqprobe.core.reply import Reply
from iqprobe.core.result import Result
from iqprobe.probes.bulk.plan import Try
from iqprobe.store.journal import JOURNAL, Entry, read_journal

_INVALID_CALL = ("ARG_", "ARGS_", "BAD_ARGUMENTS", "UNKNOWN_TOOL", "CALL_NAME_MISSING")


class Sample(NamedTuple):
    """The part of an entry that is counted."""

    number: int
    request: str
    tested: bool
    ok: bool
    levels: dict[str, str]  # by code; an error if any finding of that code is
    triggered: bool
    schema_valid: bool | None
    seconds: float | None
    first_token: float | None
    tokens: tuple[int | None, int | None]
    retries: int

    @classmethod
    def of(cls, entry: Entry) -> "Sample":
        findings = sorted(entry["findings"], key=lambda finding: finding["level"] == "error")
        seconds, first_token = (None if entry[key] is None else float(entry[key]) for key in ("seconds", "first_token"))
        return cls(
            int(entry["number"]),
            as_text(entry["request_id"]),
            entry["tested"] is True,
            entry["ok"] is True,
            {str(finding["code"]): str(finding["level"]) for finding in findings},
            entry["triggered"] is True,
            None if entry["schema_valid"] is None else entry["schema_valid"] is True,
            seconds,
            first_token,
            (as_count(entry["usage"]["prompt_tokens"]), as_count(entry["usage"]["completion_tokens"])),
            int(entry["retries"]),
        )


def finished_entries(folder: Path, total: int) -> Iterator[tuple[int, Entry, Sample]]:
    """The tries that were tested, with their offsets in the journal. The others are still to be done."""
    seen = bytearray(total + 1)
    for offset, entry in read_journal(folder):
        try:
            sample = Sample.of(entry)
        except (KeyError, TypeError, ValueError):
            raise BadInput(f"{folder / JOURNAL}: the line at byte {offset} is not a result") from None
        if sample.tested and 0 < sample.number <= total and not seen[sample.number]:
            seen[sample.number] = True
            yield offset, entry, sample


def entry_of(attempt: Try, result: Result, *, sent: bool) -> Entry:
    reply, headers = result.reply, result.exchange.headers if result.exchange else {}
    triggered = reply.stop == "calls" if reply.calls_set_stop else bool(reply.calls)
    cache_says = f"{headers.get('x-cache', '')} {headers.get('cf-cache-status', '')}"
    return result.to_dict() | {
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
        "cache_hit": "hit" in cache_says.lower() or headers.get("age", "0") != "0",
    }


def _calls_validate(result: Result) -> bool | None:
    """None if a schema could not be used. A repaired call is not a valid one, whatever level its finding has."""
    places = [call.at for call in result.reply.calls]
    for finding in result.findings:
        at = finding.at or ()
        if finding.code.startswith(_INVALID_CALL) and any(at[: len(place)] == place for place in places):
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
