"""Find the exchange that a request continues, among the latest ones."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

from iqprobe.checks.conversation.records import (
    Continuation,
    ExchangeRecord,
    RequestHashes,
    comparable,
    content_hash,
    last_assistant_turn,
    turn_hash,
)
from iqprobe.core import limits
from iqprobe.core.request_view import RequestView, Turn

# Some servers give every call the same id, and a load test repeats one conversation, so a key can have many records.
_CANDIDATES_PER_KEY = 256

Key = tuple[str, int | str]


class ExchangeIndex:
    """Forgets the oldest exchanges once they take more than the memory limit."""

    def __init__(self) -> None:
        self._by_key: dict[Key, deque[ExchangeRecord]] = {}
        self._oldest_first: deque[tuple[ExchangeRecord, set[Key]]] = deque()
        self._size = 0

    def add(self, record: ExchangeRecord, server_ids: list[str]) -> None:
        """`server_ids` are those by which a later request can ask the server to go on from this reply."""
        keys: set[Key] = {("history", record.request.history), ("content", record.content)}
        keys.update(("call", call.id) for call in record.calls if call.id)
        keys.update(("server", server_id) for server_id in server_ids)
        for key in keys:
            self._by_key.setdefault(key, deque()).append(record)
        self._oldest_first.append((record, keys))
        self._size += record.size
        while self._size > limits.CONVERSATION_MEMORY_BYTES:
            self._forget_oldest()

    def _forget_oldest(self) -> None:
        record, keys = self._oldest_first.popleft()
        self._size -= record.size
        for key in keys:
            self._by_key[key].popleft()
            if not self._by_key[key]:
                del self._by_key[key]

    def _newest(self, key: Key) -> Iterator[ExchangeRecord]:
        return islice(reversed(self._by_key.get(key, ())), _CANDIDATES_PER_KEY)

    def failed_attempt(self, hashes: RequestHashes) -> ExchangeRecord | None:
        """An exchange with the same history that got no whole reply, and that has not been tried again yet."""
        attempts = self._newest(("history", hashes.history))
        return next((record for record in attempts if not (record.is_answered or record.is_continued)), None)

    def continuation(self, request_view: RequestView, hashes: RequestHashes) -> Continuation | None:
        if request_view.continues:
            earlier = next(self._newest(("server", request_view.continues)), None)
            return Continuation(earlier, request_view, hashes, 0) if earlier else None
        ranked = list(self._candidates(request_view, hashes))
        if not ranked:
            return None
        _, earlier, start = max(ranked, key=lambda candidate: candidate[0])
        return Continuation(earlier, request_view, hashes, start)

    def _candidates(
        self, request_view: RequestView, hashes: RequestHashes
    ) -> Iterator[tuple[tuple[int, ...], ExchangeRecord, int]]:
        """Each with its rank, and the turn at which its reply would be.

        No sign decides alone. Clients rewrite ids and old turns, servers repeat ids, and models repeat answers.
        """
        turns = request_view.turns
        last = last_assistant_turn(turns)
        position = len(turns) if last is None else last
        ids = _call_ids(turns[position:] or turns)
        calls = [] if last is None else comparable(turns[last].calls)
        content = None if last is None else content_hash(turns[last].text, calls)
        names = {call.name for call in calls}
        turn_before = turn_hash(turns[position - 1]) if position else None

        keys: list[Key] = [*self._history_keys(turns, hashes), *(("call", call_id) for call_id in ids)]
        if content is not None:
            keys.append(("content", content))
        for record in dict.fromkeys(record for key in keys for record in self._newest(key)):
            earlier, length = record.request, len(record.request.prefixes)
            same_id = any(call.id in ids for call in record.calls)
            same_content = record.content == content
            same_history = hashes.extends(earlier) and _holds_one_reply(turns, length, record)
            same_context = earlier.last_turn == turn_before or earlier.first_question == hashes.first_question
            if same_history or same_id + same_content + same_context >= 2:
                same_name = any(call.name in names for call in record.calls)
                signs = same_history + same_id + same_content + same_context
                rank = (signs, same_id, same_history, same_name, record.is_answered, not record.is_continued)
                yield rank, record, length if same_history else _start_of_reply(turns, position, record)

    def _history_keys(self, turns: list[Turn], hashes: RequestHashes) -> list[Key]:
        """The longest known history that this one goes on from, with a reply or a result."""
        for length in reversed(range(1, len(turns))):
            key = ("history", hashes.prefixes[length - 1])
            if turns[length].role in ("assistant", "tool") and key in self._by_key:
                return [key]
        return []


def _call_ids(turns: list[Turn]) -> dict[str, None]:
    """In order, so that the outcome does not depend on the process's hash seed."""
    ids = [call.id for turn in turns for call in turn.calls] + [turn.result_id for turn in turns]
    return dict.fromkeys(filter(None, ids))


def _holds_one_reply(turns: list[Turn], start: int, record: ExchangeRecord) -> bool:
    """Whether the turns from `start` hold only one reply. A client may give each part of it a turn of its own."""
    most_turns = len(record.calls) + 1
    replies = (turns[index] for index in range(start, len(turns)) if turns[index].role == "assistant")
    found = list(islice(replies, most_turns + 1))
    return len(found) <= 1 or (len(found) <= most_turns and sum(len(turn.calls) for turn in found) <= len(record.calls))


def _start_of_reply(turns: list[Turn], last: int, record: ExchangeRecord) -> int:
    """Where the history's copy of a reply begins, given the turn in which it ends."""
    missing = len(record.calls) - sum(len(turn.calls) for turn in turns[last : last + 1])
    ids, start = {call.id for call in record.calls}, last
    for index in reversed(range(last)):
        turn = turns[index]
        if missing <= 0 or (turn.role != "tool" and not (turn.calls and turn.calls[0].id in ids)):
            break
        if turn.calls:
            start, missing = index, missing - len(turn.calls)
    return start
