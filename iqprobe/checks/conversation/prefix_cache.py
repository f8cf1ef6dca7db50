"""History that changes near its beginning, so that the server must read the whole prompt again at each turn."""

from collections.abc import Iterator

from iqprobe.checks.conversation.records import Continuation, ExchangeRecord
from iqprobe.core.finding import Finding
from iqprobe.core.paths import format_path
from iqprobe.wire.chat_style import SYSTEM_ROLES

# One change is normal: a compaction, a change of mode, or a tool that was loaded.
_CHANGES_IN_A_ROW = 2


def check_prefix(continuation: Continuation, record: ExchangeRecord) -> Iterator[Finding]:
    """Counts the change on `record`, and warns once in a conversation."""
    earlier, request_view = continuation.earlier, continuation.request_view
    before, now = earlier.request, continuation.hashes
    record.has_prefix_warning = earlier.has_prefix_warning
    if record.has_prefix_warning or record.model != earlier.model or request_view.server_state:
        return
    if now.tools != before.tools:
        is_needless = now.tools_in_any_order == before.tools_in_any_order
        change = "the tools are in another order than" if is_needless else "the tools are not the same as"
        at = request_view.tools_at
    elif (index := _first_changed_turn(continuation)) is not None:
        turn = request_view.turns[index]
        is_needless = turn.role in SYSTEM_ROLES and _only_digits_differ(continuation, index)
        change = f"{format_path(turn.at)} is not the same as"
        if is_needless:
            change = "a number in the system prompt, such as the time, is not the same as"
        at = turn.at
    else:
        return
    record.prefix_changes = earlier.prefix_changes + 1
    if is_needless or record.prefix_changes >= _CHANGES_IN_A_ROW:
        record.has_prefix_warning = True
        message = f"{change} in turn {earlier.turn}, so a prefix cache can't reuse anything from there on"
        yield Finding("PREFIX_CACHE_DEFEATED", message, request_at=at)


def _first_changed_turn(continuation: Continuation) -> int | None:
    before, now = continuation.earlier.request, continuation.hashes
    pairs = zip(before.prefixes[: before.settled_turns], now.prefixes, strict=False)
    return next((index for index, (old, new) in enumerate(pairs) if old != new), None)


def _only_digits_differ(continuation: Continuation, index: int) -> bool:
    is_leading = all(turn.role in SYSTEM_ROLES for turn in continuation.request_view.turns[:index])
    return (
        is_leading and continuation.hashes.system_without_digits == continuation.earlier.request.system_without_digits
    )
