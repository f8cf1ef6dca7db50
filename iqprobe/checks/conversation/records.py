"""What is remembered of an exchange. Texts are kept only as hashes, so a long conversation takes little memory."""

import json
from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

from iqprobe.core.paths import as_text
from iqprobe.core.reply import Reply
from iqprobe.core.request_view import PastCall, RequestView, Turn, decoded
from iqprobe.schemas.tools import read_tools
from iqprobe.wire.chat_style import SYSTEM_ROLES

_RECORD_BYTES = 2048  # of a record and its index entries, apart from its history and its calls
_CALL_BYTES = 256


class ComparableCall(NamedTuple):
    """A call in a form that is the same however its JSON was written."""

    id: str | None
    name: str
    arguments: str  # JSON with sorted keys, or the text as it came if that is not JSON

    @classmethod
    def of(cls, call_id: Any, name: Any, arguments: Any) -> "ComparableCall":
        value = decoded(arguments)
        text = value if isinstance(value, str) else json.dumps(value, sort_keys=True, ensure_ascii=False)
        return cls(as_text(call_id) or None, as_text(name), text)


def comparable(calls: Iterable[PastCall]) -> list[ComparableCall]:
    return [ComparableCall.of(call.id, call.name, call.arguments) for call in calls]


def content_hash(text: str | None, calls: list[ComparableCall]) -> int:
    """Of an assistant's turn. Clients rewrite ids, and often drop the text beside a call, so neither counts."""
    if calls:
        return hash(tuple((call.name, call.arguments) for call in calls))
    return hash((text or "").rpartition("</think>")[2].strip())


@dataclass(frozen=True, slots=True)
class RequestHashes:
    prefixes: "array[int]"  # for each turn, the hash of the history up to and including it
    first_question: int | None
    last_turn: int
    settled_turns: int  # how many come before the trailing input, to which clients attach passing reminders
    system_without_digits: int
    tools: int
    tools_in_any_order: int

    @classmethod
    def of(cls, request_view: RequestView) -> "RequestHashes":
        turns = request_view.turns
        hashes = [turn_hash(turn) for turn in turns]
        tools = [hash(repr(tool.declaration)) for tool in read_tools(request_view.tools)]
        leading = next((index for index, turn in enumerate(turns) if turn.role not in SYSTEM_ROLES), len(turns))
        system = "".join(turn.text or "" for turn in turns[:leading]).encode("utf-8", "replace")
        last_reply = last_assistant_turn(turns)
        return cls(
            prefixes=array("q", accumulate(hashes, lambda before, turn: hash((before, turn)))),
            first_question=next((hashes[index] for index, turn in enumerate(turns) if turn.role == "user"), None),
            last_turn=hashes[-1],
            settled_turns=leading if last_reply is None else last_reply + 1,
            system_without_digits=hash(system.translate(None, b"0123456789")),
            tools=hash(tuple(tools)),
            tools_in_any_order=hash(frozenset(tools)),
        )

    @property
    def history(self) -> int:
        return self.prefixes[-1]

    def extends(self, earlier: "RequestHashes") -> bool:
        length = len(earlier.prefixes)
        return len(self.prefixes) > length and self.prefixes[length - 1] == earlier.history


def turn_hash(turn: Turn) -> int:
    if not turn.calls:
        return hash((turn.role, turn.text or ""))
    return hash((turn.text or "", *[(call.name, str(call.arguments)) for call in turn.calls]))


def last_assistant_turn(turns: list[Turn]) -> int | None:
    return next((index for index in reversed(range(len(turns))) if turns[index].role == "assistant"), None)


@dataclass(slots=True, eq=False)
class ExchangeRecord:
    conversation: int
    turn: int
    request: RequestHashes
    model: str | None
    calls: list[ComparableCall]  # of the reply
    content: int  # the reply's `content_hash`
    is_answered: bool  # a whole reply came
    is_sound: bool  # and its calls had no fault
    prompt_tokens: int | None  # None if the next prompt may rightly leave out some of this one
    completion_tokens: int | None
    writes_only_calls: bool  # so the next prompt holds about all of the completion's tokens
    is_continued: bool = False
    rounds: tuple[tuple[int, int], ...] = ()  # the hashes of the calls and the results of each of the latest turns
    has_held_results: bool = False  # the prompt grew by a result, in this turn or an earlier one
    prefix_changes: int = 0  # in how many turns in a row the history's beginning has changed
    has_prefix_warning: bool = False  # in this turn or an earlier one

    @property
    def size(self) -> int:
        """About how many bytes of memory it takes."""
        calls = sum(_CALL_BYTES + sum(len(part or "") for part in call) for call in self.calls)
        return _RECORD_BYTES + self.request.prefixes.itemsize * len(self.request.prefixes) + calls


def reply_calls(reply: Reply) -> list[ComparableCall]:
    return [ComparableCall.of(call.id, call.name, call.arguments) for call in reply.calls]


class Continuation(NamedTuple):
    """A request, as the sequel to an earlier exchange."""

    earlier: ExchangeRecord
    request_view: RequestView
    hashes: RequestHashes
    start: int  # the first turn that the earlier request did not have

    @property
    def new_turns(self) -> list[Turn]:
        return self.request_view.turns[self.start :]

    @property
    def results(self) -> list[Turn]:
        return [turn for turn in self.new_turns if turn.role == "tool"]

    @property
    def keeps_history(self) -> bool:
        return self.hashes.extends(self.earlier.request)
