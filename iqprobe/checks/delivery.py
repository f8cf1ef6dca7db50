"""Did a reply arrive at all: how the exchange ended, its status, and the server's own error."""

from collections.abc import Iterator

from iqprobe.checks.case import Case
from iqprobe.core.exchange import Exchange
from iqprobe.core.finding import Finding
from iqprobe.core.paths import dig

_ENDINGS = {
    "connect_failed": "CONNECT_FAILED",
    "timed_out": "TIMED_OUT",
    "over_limit": "OVER_LIMIT",
    "interrupted": "INTERRUPTED",
    "unfinished": "INTERRUPTED",
    "cut": "BODY_CUT",
    "undecodable": "BAD_ENCODING",
}
# DeepSeek reports overload as the finish reason of a reply that looks normal otherwise.
_OVERLOAD_FINISH_REASON = "insufficient_system_resource"


def check_ending(exchange: Exchange) -> Finding | None:
    if code := _ENDINGS.get(exchange.ending):
        return Finding(code, exchange.detail or "the recording was stopped before the reply ended")
    return None


def check_rejection(case: Case) -> Iterator[Finding]:
    reply = case.reply
    if (case.exchange.status or 200) >= 300 or reply.error or not reply.has_message:
        from iqprobe.checks.error_reply import check_error_reply  # most replies need none of its tables

        yield from check_error_reply(case)
    elif reply.stop_at and dig(reply.document, *reply.stop_at) == _OVERLOAD_FINISH_REASON:
        yield Finding("UNAVAILABLE", f"the server ended the reply with {_OVERLOAD_FINISH_REASON}", reply.stop_at)
