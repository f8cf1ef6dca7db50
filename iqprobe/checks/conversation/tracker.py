"""Follow the conversations in a series of exchanges."""

from iqprobe.checks.advice import FixContext
from iqprobe.checks.case import Rules
from iqprobe.checks.conversation import growth
from iqprobe.checks.conversation.index import ExchangeIndex
from iqprobe.checks.conversation.prefix_cache import check_prefix
from iqprobe.checks.conversation.records import Continuation, ExchangeRecord, RequestHashes, content_hash, reply_calls
from iqprobe.checks.conversation.repeats import check_repeats, latest_rounds
from iqprobe.checks.conversation.returned_calls import check_returned_calls
from iqprobe.checks.finish import finish
from iqprobe.core.exchange import Exchange
from iqprobe.core.finding import Finding
from iqprobe.core.paths import as_text, dig
from iqprobe.core.request_view import RequestView
from iqprobe.core.result import Result
from iqprobe.wire.protocols import PROTOCOLS, protocol_of_request


class ConversationTracker:
    """Takes judged exchanges in the order in which they happened. `conversations` have been numbered already."""

    def __init__(self, rules: Rules, conversations: int = 0) -> None:
        self._rules, self._conversations = rules, conversations
        self._index = ExchangeIndex()

    def follow(self, result: Result) -> list[Finding]:
        """Give the result its conversation and turn, and add the findings between turns, which are also returned."""
        exchange = result.exchange
        request_view = exchange and (result.request_view or read_request(exchange, result))
        if not (exchange and request_view and request_view.turns):
            return []
        hashes = RequestHashes.of(request_view)
        continuation = self._index.continuation(request_view, hashes)
        result.conversation, result.turn = self._place(continuation, hashes)
        record = _record(result, exchange, request_view, hashes, result.conversation, result.turn)
        findings = _check(continuation, record, result) if continuation else []
        server_ids = as_text(dig(result.reply.document, "id")), request_view.stored_conversation
        self._index.add(record, list(filter(None, server_ids)))
        if findings:
            context = FixContext(result.server, url=exchange.url)
            result.findings = finish([*result.findings, *findings], self._rules, context, result.gateway)
        return findings

    def _place(self, continuation: Continuation | None, hashes: RequestHashes) -> tuple[int, int]:
        """The conversation and the turn. A retry keeps those of the attempt that failed."""
        if continuation:
            return continuation.earlier.conversation, continuation.earlier.turn + 1
        if attempt := self._index.failed_attempt(hashes):
            attempt.is_continued = True
            return attempt.conversation, attempt.turn
        self._conversations += 1
        return self._conversations, 1


def read_request(exchange: Exchange, result: Result) -> RequestView | None:
    if not isinstance(exchange.request, dict):
        return None
    protocol = PROTOCOLS.get(exchange.protocol or "") or protocol_of_request(exchange.request, result.protocol)
    return protocol.asked(exchange.request)


def _record(
    result: Result, exchange: Exchange, request_view: RequestView, hashes: RequestHashes, conversation: int, turn: int
) -> ExchangeRecord:
    reply, calls = result.reply, reply_calls(result.reply)
    is_answered = reply.has_message and not (reply.broke_off or reply.error)
    has_faulty_call = any(call.repairs for call in result.calls) or len(result.calls) != len(calls)
    return ExchangeRecord(
        conversation,
        turn,
        hashes,
        model=exchange.model or as_text(dig(exchange.request, "model")),
        calls=calls,
        content=content_hash(reply.text, calls),
        is_answered=is_answered,
        is_sound=is_answered and not (has_faulty_call or any(found.has_tag("one_call") for found in result.findings)),
        prompt_tokens=growth.lasting_prompt_tokens(result, request_view),
        completion_tokens=reply.completion_tokens,
        writes_only_calls=growth.writes_only_calls(result, calls),
    )


def _check(continuation: Continuation, record: ExchangeRecord, result: Result) -> list[Finding]:
    continuation.earlier.is_continued |= record.is_answered
    record.rounds = latest_rounds(continuation)
    return [
        *check_returned_calls(continuation),
        *growth.check_growth(continuation, record, result),
        *check_repeats(record),
        *check_prefix(continuation, record),
    ]
