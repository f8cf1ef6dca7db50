"""Does one part of a request reach the model? Three witnesses, none of them always there or always right.

The rendered prompt shows the template's work, but not a gateway's. The token count shows both, unless a gateway
made it up. The model repeating an unguessable value is proof, but its silence may be only weakness.
"""

from dataclasses import dataclass, field
from typing import Literal

from iqprobe.core.finding import Finding
from iqprobe.core.result import Result
from iqprobe.probes.doctor import scripts
from iqprobe.probes.doctor.diagnosis import Check, failed
from iqprobe.probes.doctor.remedies import gateway_fault, template_fault
from iqprobe.probes.doctor.scripts import FILLER, FILLER_WORDS, Part, Request
from iqprobe.probes.doctor.visit import Visit
from iqprobe.probes.doctor.window import Window
from iqprobe.prompts.unguessable import repeats, unguessable

MARK = "Zq7mark"
_LEAST_TOOL_TOKENS = 15
_GATEWAY = "a gateway removes it before the server sees it; run doctor on the server itself to tell"
Growth = Literal["grows", "flat"]
Fate = Literal["seen", "counted", "likely", "unknown", "doubted", "dropped"]


@dataclass(slots=True)
class Sighting:
    """`likely` rests on a count that a gateway may have made, and `doubted` only on the model's silence."""

    part: Part
    fate: Fate = "unknown"
    evidence: list[str] = field(default_factory=list)
    brief: str = ""  # the best sign that it arrives
    run: str | None = None
    rendered: bool | None = None
    served: bool = False  # the server did the rendering
    growth: Growth | None = None

    @property
    def is_proven(self) -> bool:
        return self.fate in ("seen", "counted")

    def passed(self) -> Check:
        return Check("pass", self.brief, self.run)


class Sight:
    def __init__(self, visit: Visit, window: Window) -> None:
        self._visit, self._window = visit, window
        self._count_misses_parts = False
        self._echoes: dict[str, tuple[bool, Result]] = {}

    async def look(self, part: Part, *, suspected: bool = False) -> Sighting:
        """Hear as many witnesses as it takes. `suspected` says that a reply has already gone wrong."""
        sighting = await self._render(part)
        if sighting.rendered is False and sighting.served:
            sighting.fate = "dropped"
            return sighting
        await self._count(sighting)
        if sighting.rendered and sighting.growth != "flat":
            sighting.fate = "seen"
        elif sighting.growth == "grows" and await self._count_settles_it(suspected):
            sighting.fate = "counted"
        else:
            await self._ask_back(sighting, suspected)
        return sighting

    async def glance(self, part: Part) -> Sighting:
        """For a detail: one witness will do, and without a sound one nothing is concluded."""
        sighting = await self._render(part)
        if sighting.rendered is not None:
            sighting.fate = "seen" if sighting.rendered else "dropped"
        elif not self._window.is_open and await self.count_is_the_servers():
            await self._count(sighting)
            sighting.fate = "dropped" if sighting.growth == "flat" else "counted" if sighting.growth else "unknown"
        if sighting.fate == "dropped" and not sighting.served and part.ask_back and await self._echo(sighting):
            sighting.fate = "seen"
        return sighting

    def blame(self, sighting: Sighting) -> Check:
        part, server = sighting.part, self._visit.session.server
        finding = Finding(part.code, f"{part.what} never reaches the model", level="error")
        alternative = None
        if sighting.rendered and sighting.served:
            gateway_fault(finding, part.what)
        else:
            template_fault(finding, server, part.need)
            if sighting.rendered:
                alternative = f"the server uses another template than the one given, or {_GATEWAY}"
            elif sighting.rendered is None and sighting.growth == "flat":
                alternative = _GATEWAY
            elif sighting.rendered is None:
                alternative = f"the model sees it and ignores it, or {_GATEWAY}"
        return failed(finding, sighting.run, *sighting.evidence, alternative=alternative)

    async def lengthened(self, short: Request, long: Request) -> tuple[int, int, str | None] | None:
        """The two requests' token counts, and the second one's recording."""
        visit = self._visit
        if (before := visit.tokens(await visit.count(short))) is None:
            return None
        result = await visit.count(long)
        return None if (after := visit.tokens(result)) is None else (before, after, result.run)

    async def counts_text(self) -> bool:
        """Whether a longer message gives a count that is longer by about as much."""
        counts = await self.lengthened(scripts.USER.carry(""), scripts.USER.carry(FILLER))
        return counts is not None and _growth(*counts[:2]) == "grows"

    async def repeats_a_message(self) -> tuple[bool, Result]:
        """The control: can this model repeat a value that is plainly in front of it?"""
        return await self.heard(scripts.USER)

    async def note_tools_seen(self, call: Result) -> None:
        """The model has used a tool. A count that left the tool out was not the model's."""
        visit = self._visit
        if not self._window.is_open and (with_tools := visit.tokens(call)) and await self.counts_text():
            self._count_misses_parts |= not await self._covers_tools(with_tools)

    async def _render(self, part: Part) -> Sighting:
        sighting = Sighting(part)
        if prompt := await self._window.render(part.carry(" " + MARK)):
            sighting.rendered, sighting.served, sighting.run = MARK in prompt.text, bool(prompt.run), prompt.run
            sighting.evidence.append(f"{part.what} is {'in' if sighting.rendered else 'missing from'} {prompt.title}")
            sighting.brief = "it is in the rendered prompt"
        return sighting

    async def _count(self, sighting: Sighting) -> None:
        part = sighting.part
        if self._count_misses_parts or not (self._window.is_open or await self.counts_text()):
            return
        if (counts := await self.lengthened(part.carry(""), part.carry(FILLER))) is None:
            return
        before, after, run = counts
        growth = _growth(before, after)
        if growth is None or (growth == "flat" and not await self._would_have_grown(part, before)):
            return
        sighting.growth = growth
        if not (sighting.rendered and growth == "grows"):
            sighting.run = run
            sighting.evidence.append(f"{FILLER_WORDS} more words in {part.what}: {before} → {after} prompt tokens")
            sighting.brief = f"{FILLER_WORDS} more words: {before} → {after} tokens"

    async def _would_have_grown(self, part: Part, before: int) -> bool:
        """A full context, a constant count and a count of uncached tokens all look flat too."""
        request = part.carry("")
        last = max(index for index, message in enumerate(request["messages"]) if message["role"] == "user")
        request["messages"][last] = scripts.said("user", request["messages"][last]["content"] + FILLER)
        after = self._visit.tokens(await self._visit.count(request))
        if after == before and len(request["messages"]) > last + 1:
            return await self.counts_text() and before <= await self._tokens_of_first_turn()
        return after is not None and _growth(before, after) == "grows"

    async def _tokens_of_first_turn(self) -> int:
        """A history that counts no more than this has lost its question too."""
        return self._visit.tokens(await self._visit.count(scripts.DESCRIPTION.carry(FILLER))) or 0

    async def count_is_the_servers(self) -> bool:
        """A count of the messages' text leaves the tools out. One of the request's JSON takes in a call's id."""
        if self._count_misses_parts or not await self.counts_text():
            return False
        if self._visit.has_own_count:
            return True
        pair, past = (scripts.CITY, scripts.RESULT), self._visit.past
        short, long = (past.after(pair, call_id=call_id) for call_id in ("call00000", "c4x7_q9z2_" * 4))
        counts = await self.lengthened(short, long)
        with_tools = counts[0] if counts else self._visit.tokens(await self._visit.count(scripts.DESCRIPTION.carry("")))
        return await self._covers_tools(with_tools) and (counts is None or counts[0] == counts[1])

    async def _covers_tools(self, with_tools: int | None) -> bool:
        without = self._visit.tokens(await self._visit.count(scripts.USER.carry("")))
        return (with_tools or 0) - (without or 0) >= _LEAST_TOOL_TOKENS

    async def _count_settles_it(self, suspected: bool) -> bool:
        """A gateway with a real tokenizer passes every test, so against a symptom the model is heard too."""
        return self._visit.has_own_count or (not suspected and await self.count_is_the_servers())

    async def _ask_back(self, sighting: Sighting, suspected: bool) -> None:
        if sighting.part.ask_back and await self._echo(sighting):
            self._count_misses_parts |= sighting.growth == "flat"
            sighting.fate = "seen"
        elif sighting.growth == "flat" or sighting.rendered is False:
            sighting.fate = "dropped"
        elif await self._stays_silent(sighting.part):
            if sighting.growth:
                sighting.evidence.insert(-1, "but a gateway may have made that count")
            sighting.evidence.append("the model does repeat such a value from the user's message")
            sighting.fate = "dropped" if suspected else "doubted"
        else:
            counted: Fate = "counted" if sighting.growth and await self.count_is_the_servers() else "likely"
            sighting.fate = counted if sighting.growth else "unknown"

    async def _stays_silent(self, part: Part) -> bool:
        """It was asked, it answered, and it can repeat a value from elsewhere."""
        _, reply = await self.heard(part)
        return reply.reply.has_message and (await self.repeats_a_message())[0]

    async def _echo(self, sighting: Sighting) -> bool:
        heard, result = await self.heard(sighting.part)
        did = "repeats" if heard else "does not repeat"
        sighting.evidence.append(f"the model {did} a random value from {sighting.part.what}")
        sighting.run = result.run if heard else sighting.run or result.run
        sighting.brief = "the model repeats a random value" if heard else sighting.brief
        return heard

    async def heard(self, part: Part) -> tuple[bool, Result]:
        """Whether the model repeats a value from that part. A small one fumbles some values, so it gets two."""
        assert part.ask_back
        visit = self._visit
        for _ in range(0 if part.what in self._echoes else 2):
            value = unguessable(visit.chance)
            result = await visit.experiment(visit.payload(part.ask_back(value)))
            self._echoes[part.what] = repeats(result, value), result
            if repeats(result, value) or not result.reply.has_message or result.reply.stop == "length":
                break
        return self._echoes[part.what]


def _growth(before: int, after: int) -> Growth | None:
    """None for a change that the added words don't explain."""
    if after == before:
        return "flat"
    return "grows" if FILLER_WORDS // 2 <= after - before <= FILLER_WORDS * 8 else None
