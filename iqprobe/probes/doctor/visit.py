"""One run of the doctor: how it asks, and what it has learned so far."""

from dataclasses import replace
from itertools import count
from pathlib import Path
from random import Random
from typing import Any

from iqprobe.client.session import Session
from iqprobe.core.errors import CannotTest
from iqprobe.core.exchange import Expect
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import dump_json
from iqprobe.core.paths import as_count, dig
from iqprobe.core.result import Result
from iqprobe.inputs.payload import FIRST_LIMIT, Payload, built_in
from iqprobe.probes.doctor.diagnosis import Ability, Check
from iqprobe.probes.doctor.scripts import Past, Request
from iqprobe.probes.single import ask_with_room_to_think
from iqprobe.store.runs import set_aside

# Enough for a call, and soon over when a broken template makes the model ramble.
SHORT_LIMIT = 96
_COUNTING_LIMITS = (1, 16)  # some servers refuse the first
# No request can be tested after these. Any other refusal is about the one request.
_HALTING = ("UNAVAILABLE", "CONNECT_FAILED", "TIMED_OUT", "AUTH_FAILED", "INTERRUPTED", "OVER_LIMIT")


class Halted(CannotTest):
    """The endpoint stopped answering in the middle of an experiment."""

    def __init__(self, result: Result) -> None:
        assert result.lead
        super().__init__(result.lead.message, result.lead.fix)
        self.code, self.source = result.lead.code, result.run


class Visit:
    def __init__(self, session: Session, chance: Random) -> None:
        self.session, self.chance = session, chance
        self.protocol = session.protocol_for(Payload({}))
        self.checks: list[Check] = []
        self.abilities: list[Ability] = []
        self.warnings: list[Finding] = []
        self.replies: list[Result] = []  # those that an agent would have had to use
        self.model: str | None = None
        self.past = Past()
        self.limit = SHORT_LIMIT
        self.has_own_count = False  # the counts are the server's beyond doubt
        self._experiments = count(1)
        self._counting_limits = list(_COUNTING_LIMITS)
        self._counted: dict[str, Result] = {}
        self._finished: set[Path] = set()
        self._sent: dict[str | None, Payload] = {}

    def experiment_folder(self) -> Path:
        """Apart from the numbered exchanges, since a reply that was cut short on purpose is no fault."""
        return self.session.run.folder / "experiments" / f"{next(self._experiments):03}"

    def payload(self, request: Request, expect: Expect | None = None, *, stream: bool = False) -> Payload:
        fields = {"max_tokens": self.limit, "temperature": 0} | request
        return replace(built_in("", stream=stream, **fields), expect=expect)

    async def start(self, payload: Payload, folder: Path | None = None) -> Result:
        """Ask once, whether or not the limit lets the model finish."""
        result = await self.session.ask(payload, folder or self.session.run.next_folder())
        self._sent[result.run] = payload
        self.model = self.model or (result.exchange.model if result.exchange else None)
        return result

    def sent(self, result: Result) -> Payload:
        return self._sent[result.run]

    async def finish(self, result: Result) -> Result:
        """Ask again with room to think, if the short limit ended the reply."""
        payload, folder = self._sent[result.run], Path(result.run or "")
        if result.reply.stop != "length" or folder in self._finished:
            return result
        self._finished.add(folder)
        set_aside(folder)
        self.limit = FIRST_LIMIT
        roomier = replace(payload, request=payload.request | {"max_tokens": FIRST_LIMIT})
        self._sent[result.run] = roomier
        return await ask_with_room_to_think(self.session, roomier, folder)

    async def ask(self, payload: Payload) -> Result:
        result = await self.finish(await self.start(payload))
        self.replies.append(result)
        return result

    async def experiment(self, payload: Payload) -> Result:
        """A request whose failure is a measurement, and no fault in itself."""
        result = await self.start(payload, self.experiment_folder())
        if is_thinking(result):
            result = await self.finish(result)
        return halt_if_down(result)

    async def count(self, request: Request) -> Result:
        """Send a request only to learn its length."""
        if (key := dump_json(request)) not in self._counted:
            for limit in self._counting_limits:
                # Not built in: a refusal of this limit must not change how later requests set theirs.
                sent = self.session.adjusted(Payload(request | {"max_tokens": limit, "stream": False}, built_in=True))
                result = halt_if_down(await self.session.ask(Payload(sent), self.experiment_folder()))
                if result.reply.has_message or (result.lead and result.lead.code == "CONTEXT_TOO_SMALL"):
                    self._counting_limits = [each for each in self._counting_limits if each >= limit]
                    break
            self._counted[key] = result
        return self._counted[key]

    async def refusal(self, request: Request) -> Result | None:
        """If the server won't take a request, its answer to one that an agent could have sent."""
        if (await self.count(request)).reply.has_message:
            return None
        result = await self.ask(self.payload(request))
        return None if result.reply.has_message or result.ok else result

    def tokens(self, result: Result) -> int | None:
        """The prompt's length. llama.cpp's timings survive many a gateway that rewrites the usage."""
        document: Any = result.reply.document
        fresh, cached = (as_count(dig(document, "timings", key)) for key in ("prompt_n", "cache_n"))
        if fresh is not None and cached is not None:
            self.has_own_count = True
            return fresh + cached
        return result.reply.prompt_tokens or None

    @property
    def has_failed(self) -> bool:
        return any(check.status == "fail" for check in self.checks)


def halt_if_down(result: Result) -> Result:
    if result.lead and result.lead.code in _HALTING:
        raise Halted(result)
    return result


def is_thinking(result: Result) -> bool:
    text = result.reply.text or ""
    aloud = any(finding.code == "THINK_IN_CONTENT" for finding in result.findings)
    return bool(result.reasoning) or not text.strip() or aloud
