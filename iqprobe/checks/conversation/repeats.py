"""A model that makes the same calls over and over, and learns nothing from their results."""

from collections.abc import Iterator

from iqprobe.checks.conversation.records import Continuation, ExchangeRecord
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip

# An agent may well try something two or three times, or wait that long for a job to end.
_REPEATS = 4
_LONGEST_CYCLE = 3  # turns


def latest_rounds(continuation: Continuation) -> tuple[tuple[int, int], ...]:
    """The hashes of the calls and of their results in each of the latest turns, since the last answer in text."""
    earlier, results = continuation.earlier, continuation.results
    if not (earlier.calls and results):
        return ()
    latest = earlier.content, hash(tuple(result.text for result in results))
    return (*earlier.rounds, latest)[-_REPEATS * _LONGEST_CYCLE :]


def check_repeats(record: ExchangeRecord) -> Iterator[Finding]:
    """Polling whose results change is progress, so it is not reported."""
    for length in range(1, _LONGEST_CYCLE + 1):
        cycle = record.rounds[-length:]
        if cycle and record.rounds[-length * _REPEATS :] == cycle * _REPEATS and cycle[0][0] == record.content:
            names = clip(", ".join(dict.fromkeys(call.name for call in record.calls)), 80)
            pattern = "in a row" if length == 1 else f"in a cycle of {length} turns"
            message = (
                f"the model calls {names} again, after it made the same call and got the same result "
                f"at least {_REPEATS} times {pattern}"
            )
            yield Finding("CALL_REPEATED", message)
            return
