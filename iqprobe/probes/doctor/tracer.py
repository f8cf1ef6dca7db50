"""Does one part of a request reach the model? There are three ways to tell, and none is always there or always right.

The rendered prompt shows what the template does, but not what a gateway does. The token count shows both, unless a
gateway made it up. If the model repeats a random value, that is proof; if it does not, it may only be a weak model.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from iqprobe.core.result import Result
from iqprobe.probes.doctor.client import DoctorClient
from iqprobe.probes.doctor.diagnosis import Check, failed, gateway_fault
from iqprobe.probes.doctor.inspector import ServerInspector
from iqprobe.probes.doctor.shared_tasks import together
from iqprobe.probes.doctor.token_counts import Counts, Growth, TokenCounter, prompt_tokens
from iqprobe.prompts import conversations
from iqprobe.prompts.conversations import FILLER, FILLER_WORDS, message
from iqprobe.prompts.detectors import Presence, find_parts
from iqprobe.prompts.parts import USER, RequestPart, by_conversation, with_texts
from iqprobe.prompts.unguessable import repeats

_GATEWAY = "a gateway removes it before the server sees it; run doctor on the server itself to tell"
_ECHO_TRIES = 2  # a small model gets some values wrong

Status = Literal[
    "arrives",
    "likely",  # only a count says so, and a gateway may have made that count
    "unknown",
    "doubted",  # the model does not repeat a value from it, and nothing else shows
    "dropped",
]


@dataclass(frozen=True, slots=True)
class Trace:
    part: RequestPart
    status: Status = "unknown"
    evidence: tuple[str, ...] = ()
    summary: str = ""  # the best sign that it arrives
    run: str | None = None
    presence: Presence | None = None  # in the rendered prompt
    growth: Growth | None = None

    @property
    def arrives(self) -> bool:
        return self.status == "arrives"

    @property
    def is_rendered(self) -> bool | None:
        return self.presence.is_present if self.presence else None

    @property
    def is_from_server(self) -> bool:
        """Whether the server itself did the rendering."""
        return bool(self.presence and self.presence.prompt.run)

    def noting(self, line: str) -> "Trace":
        return replace(self, evidence=(*self.evidence, line))

    def passed(self) -> Check:
        return Check("pass", self.summary, self.run)

    def failed(self) -> Check:
        """The check for a part that is dropped, in the layer that the evidence points at."""
        finding = self.part.finding()
        if self.is_rendered and self.is_from_server:
            return failed(gateway_fault(finding, self.part.what), self.run, *self.evidence)
        if self.is_rendered:
            alternative = f"the server uses another template than the one given, or {_GATEWAY}"
        elif self.presence:
            alternative = None
        elif self.growth == "flat":
            alternative = _GATEWAY
        else:
            alternative = f"the model sees it and ignores it, or {_GATEWAY}"
        return failed(finding, self.run, *self.evidence, alternative=alternative)


class Echo(NamedTuple):
    is_repeated: bool
    result: Result


def first_dropped(traces: Sequence[Trace]) -> Check | None:
    return next((trace.failed() for trace in traces if trace.status == "dropped"), None)


class Tracer:
    def __init__(self, client: DoctorClient, inspector: ServerInspector, counter: TokenCounter) -> None:
        self._client, self._inspector, self._counter = client, inspector, counter

    async def trace(self, part: RequestPart, *, suspected: bool = False) -> Trace:
        """Check the rendered prompt, then the token count, then the model's answer, until one is conclusive.

        `suspected` says that a reply has already gone wrong.
        """
        (trace,) = await self._rendered([part])
        if trace.is_rendered is False and trace.is_from_server:
            return replace(trace, status="dropped")
        trace = await self._counted(trace)
        if trace.is_rendered and trace.growth != "flat":
            return replace(trace, status="arrives")
        # A gateway with a real tokenizer passes every test of its count, so a suspected part needs more than that.
        if trace.growth == "grows" and (self._counter.is_exact or (not suspected and await self._counter.is_trusted())):
            return replace(trace, status="arrives")
        return await self._settle_by_echo(trace, suspected)

    async def trace_details(self, parts: Sequence[RequestPart]) -> list[Trace]:
        """A cheaper trace: the rendered prompt or a trusted count decides, and without either nothing is concluded."""
        traces = {trace.part: trace for trace in await self._rendered(parts)}
        for part, trace in traces.items():
            if trace.presence:
                traces[part] = replace(trace, status="arrives" if trace.is_rendered else "dropped")
        unrendered = [part for part, trace in traces.items() if not trace.presence]
        if unrendered and not await self._inspector.server_renders() and await self._counter.is_trusted():
            for group in await together(*map(self._count_group, by_conversation(unrendered))):
                traces |= {trace.part: trace for trace in group}
        return await together(*map(self._confirmed, traces.values()))

    async def echo(self, part: RequestPart) -> Echo:
        """Whether the model repeats a random value from that part."""
        return await self._client.tasks.once(("echo", part.what), lambda: self._ask_to_repeat(part))

    async def _rendered(self, parts: Sequence[RequestPart]) -> list[Trace]:
        found, traces = await find_parts(self._inspector, parts), []
        for part in parts:
            if presence := found.get(part):
                line = f"{part.what} is {'in' if presence.is_present else 'missing from'} {presence.prompt.title}"
                traces.append(
                    Trace(part, "unknown", (line,), "it is in the rendered prompt", presence.prompt.run, presence)
                )
            else:
                traces.append(Trace(part))
        return traces

    async def _count_group(self, parts: list[RequestPart]) -> list[Trace]:
        """Lengthen all the parts at once. Only if the count does not grow by the sum are they tried one by one."""
        prose = [part for part in parts if not part.is_identifier]
        proven: list[Trace] = []
        if len(prose) > 1:
            counts = await self._counter.compare(prose[0].with_text(""), with_texts(dict.fromkeys(prose, FILLER)))
            if counts and counts.added == len(prose) * (await self._counter.filler_tokens() or 0):
                proven = [Trace(part, "arrives", run=counts.run, growth="grows") for part in prose]
                parts = [part for part in parts if part.is_identifier]
        statuses: dict[Growth | None, Status] = {"grows": "arrives", "flat": "dropped", None: "unknown"}
        singly = await together(*(self._counted(Trace(part)) for part in parts))
        return proven + [replace(trace, status=statuses[trace.growth]) for trace in singly]

    async def _counted(self, trace: Trace) -> Trace:
        part, counter = trace.part, self._counter
        if not (trace.is_from_server or await counter.filler_tokens()):
            return trace
        counts = await counter.compare(part.with_text(""), part.with_text(FILLER))
        if counts is None or counts.growth is None:
            return trace
        if counts.growth == "flat" and not await self._would_have_grown(part, counts):
            return trace
        trace = replace(trace, growth=counts.growth)
        if trace.is_rendered and counts.growth == "grows":
            return trace
        change = f"{counts.before} → {counts.after}"
        trace = trace.noting(f"{FILLER_WORDS} more words in {part.what}: {change} prompt tokens")
        return replace(trace, run=counts.run, summary=f"{FILLER_WORDS} more words: {change} tokens")

    async def _would_have_grown(self, part: RequestPart, flat: Counts) -> bool:
        """A full context, a count of uncached tokens, and a count that skips this kind of part all look flat too."""
        counter, request = self._counter, part.with_text("")
        messages = request["messages"]
        if any("tool_calls" in each for each in messages) and not await counter.covers_tools():
            return False
        if part.plainer and (await self._counted(Trace(part.plainer))).growth != "grows":
            return False
        if await counter.recount(part.with_text(FILLER)) != flat.after:
            return False
        last = max(index for index, each in enumerate(messages) if each["role"] == "user")
        longer = [*messages[:last], message("user", messages[last]["content"] + FILLER), *messages[last + 1 :]]
        counts = await counter.compare(request, request | {"messages": longer})
        if counts and counts.growth == "flat" and last < len(messages) - 1:
            # A history that counts no more than its first turn has lost its question too.
            first_turn = prompt_tokens(await counter.send(conversations.control(FILLER))) or 0
            return bool(await counter.filler_tokens()) and flat.before <= first_turn
        return counts is not None and counts.growth == "grows"

    async def _confirmed(self, trace: Trace) -> Trace:
        """Only the server's own rendering outranks the model repeating a value."""
        if trace.status != "dropped" or trace.is_from_server or not trace.part.echo_request:
            return trace
        return await self._echoed(trace)

    async def _settle_by_echo(self, trace: Trace, suspected: bool) -> Trace:
        if trace.part.echo_request and (trace := await self._echoed(trace)).arrives:
            return trace
        if trace.growth == "flat" or trace.is_rendered is False:
            return replace(trace, status="dropped")
        if (await self.echo(trace.part)).result.reply.has_message and (await self.echo(USER)).is_repeated:
            if trace.growth:
                trace = trace.noting("a gateway may have made up that count")
            trace = trace.noting("the model does repeat such a value from the user's message")
            return replace(trace, status="dropped" if suspected else "doubted")
        if trace.growth:
            return replace(trace, status="arrives" if await self._counter.is_trusted() else "likely")
        return trace

    async def _echoed(self, trace: Trace) -> Trace:
        is_repeated, result = await self.echo(trace.part)
        if is_repeated:
            trace = replace(trace, status="arrives", run=result.run, summary="the model repeats a random value")
            return trace.noting(f"the model repeats a random value from {trace.part.what}")
        trace = replace(trace, run=trace.run or result.run)
        return trace.noting(f"the model does not repeat a random value from {trace.part.what}")

    async def _ask_to_repeat(self, part: RequestPart) -> Echo:
        assert part.echo_request
        client = self._client
        for attempt in range(_ECHO_TRIES):
            value = client.random_value(f"{part.what} {attempt}")
            result = await client.experiment(client.payload(part.echo_request(value)))
            if repeats(result, value) or not result.reply.has_message or result.reply.stop == "length":
                break
        return Echo(repeats(result, value), result)
