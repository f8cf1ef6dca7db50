"""Measure prompts by the server's token count, and find out how far that count can be trusted.

Some gateways make the count up. It is ignored if it never changes, leaves out the tools, or grows with a call's id.
"""

from typing import Literal, NamedTuple

from iqprobe.core.jsontext import dump_json
from iqprobe.core.result import Result
from iqprobe.probes.doctor.client import DoctorClient, is_refused
from iqprobe.probes.doctor.shared_tasks import together
from iqprobe.prompts import conversations
from iqprobe.prompts.conversations import FILLER, FILLER_WORDS, PastTurn, Request
from iqprobe.prompts.parts import USER, RequestPart
from iqprobe.servers.known import exact_prompt_tokens

_SHORT_LIMITS = (1, 16)  # of output tokens; some servers refuse the first
_LEAST_TOOL_TOKENS = 15  # that the control tool's declaration could take
_CLEAR_DIFFERENCE = 6  # tokens; a smaller one could come from where a text begins and ends
_LONG_ID = "c4x7_q9z2_" * 4

Growth = Literal["grows", "flat"]


class Counts(NamedTuple):
    """The prompt tokens of a request, and of the same request with more text."""

    before: int
    after: int
    run: str | None

    @property
    def added(self) -> int:
        return self.after - self.before

    @property
    def growth(self) -> Growth | None:
        """After adding the filler. None for a change that its words don't explain."""
        if self.added == 0:
            return "flat"
        return "grows" if FILLER_WORDS // 2 <= self.added <= FILLER_WORDS * 8 else None


def prompt_tokens(result: Result) -> int | None:
    return exact_prompt_tokens(result.reply.document) or result.reply.prompt_tokens or None


def lacks_tools(result: Result, with_tools: Result) -> bool:
    """Whether the first prompt is shorter than the second by about a tool's declaration."""
    tokens, others = prompt_tokens(result), prompt_tokens(with_tools)
    return bool(tokens and others and others - tokens >= _LEAST_TOOL_TOKENS)


class TokenCounter:
    def __init__(self, client: DoctorClient, greeting: Result) -> None:
        self._client = client
        self.is_exact = exact_prompt_tokens(greeting.reply.document) is not None

    async def send(self, request: Request) -> Result:
        """Send a request only to learn its length, or whether it is accepted."""
        return await self._send(request, await self.shortest_limit(has_tools="tools" in request))

    async def shortest_limit(self, *, has_tools: bool) -> int:
        """A parser may fail on a call that is cut off, so the limit can differ for requests with tools."""
        request = conversations.control() if has_tools else conversations.greeting(FILLER)
        for limit in _SHORT_LIMITS:
            if not is_refused(await self._send(request, limit)):
                return limit
        return self._client.limit

    async def compare(self, short: Request, long: Request) -> Counts | None:
        first, second = await together(self.send(short), self.send(long))
        before, after = prompt_tokens(first), prompt_tokens(second)
        return Counts(before, after, second.run) if before and after else None

    async def recount(self, request: Request) -> int | None:
        """A fresh count, to see whether the first one was a fluke."""
        return prompt_tokens(await self._client.measure(self._client.payload_of(await self.send(request))))

    async def filler_tokens(self) -> int | None:
        """What the filler adds to a user's message. None if the count does not follow the text."""
        counts = await self.compare(conversations.greeting(), conversations.greeting(FILLER))
        return counts.added if counts and counts.growth == "grows" else None

    async def covers_tools(self) -> bool:
        greeting, control = await together(self.send(conversations.greeting()), self.send(conversations.control()))
        return lacks_tools(greeting, control)

    async def is_trusted(self) -> bool:
        """Whether the count is of the rendered prompt, and not of the messages' text or the request's JSON."""
        if not await self.filler_tokens():
            return False
        if self.is_exact:
            return True
        if not await self.covers_tools():
            return False
        past = PastTurn()
        by_id = await self.compare(past.one_round(), past.one_round(call_id=_LONG_ID))
        return by_id is None or by_id.added == 0

    async def counts_as_damaged(self, part: RequestPart, text: str, *, sound: str, damaged: str) -> str | None:
        """If `text` in that part costs more like `damaged` than like `sound`, the recording that shows it."""
        if not self.is_exact:
            return None
        trials = ((part, text), (USER, sound), (USER, damaged))
        actual, if_sound, if_damaged = await together(
            *(self.compare(place.with_text(""), place.with_text(words)) for place, words in trials)
        )
        if not (actual and if_sound and if_damaged) or if_damaged.added - if_sound.added < _CLEAR_DIFFERENCE:
            return None
        return actual.run if abs(actual.added - if_damaged.added) < abs(actual.added - if_sound.added) else None

    async def _send(self, request: Request, limit: int) -> Result:
        client = self._client
        payload = client.payload(request | {"max_tokens": limit})
        return await client.tasks.once(("count", dump_json(payload.request)), lambda: client.measure(payload))
