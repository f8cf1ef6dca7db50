"""How doctor sends its requests."""

from dataclasses import replace
from pathlib import Path
from random import Random
from typing import NamedTuple

from iqprobe.client.session import Session
from iqprobe.core.errors import CannotTest
from iqprobe.core.exchange import Exchange, Expect
from iqprobe.core.result import Result
from iqprobe.inputs.payload import FIRST_LIMIT, Payload, built_in
from iqprobe.probes.doctor.gate import Gate
from iqprobe.probes.doctor.shared_tasks import SharedTasks
from iqprobe.probes.single import room_to_think
from iqprobe.prompts.conversations import Request
from iqprobe.prompts.renderer import Prompt
from iqprobe.prompts.unguessable import unguessable
from iqprobe.store.runs import set_aside

# Enough for a call, and soon over when a broken template makes the model ramble.
SHORT_LIMIT = 96
_LONG_THOUGHT_LIMIT = 4096


class EndpointDown(CannotTest):
    """The endpoint stopped answering in the middle of a step."""

    def __init__(self, result: Result) -> None:
        assert result.lead
        super().__init__(result.lead.message, result.lead.fix)
        self.code, self.source = result.lead.code, result.run


class Sent(NamedTuple):
    payload: Payload
    result: Result


class DoctorClient:
    def __init__(self, session: Session, seed: int) -> None:
        self.session, self.seed = session, seed
        self.protocol = session.protocol_for(Payload({}))
        self.gate, self.tasks = Gate(), SharedTasks()
        self.limit = SHORT_LIMIT  # of output tokens
        self.plain_prompts: list[Prompt] = []  # what the server made of requests whose messages all hold strings
        self._sent: dict[str | None, Sent] = {}

    def fit_limit_to(self, greeting: Result) -> None:
        """A model that thinks before a greeting would run into the short limit on every request."""
        if (greeting.reply.completion_tokens or 0) >= FIRST_LIMIT // 2:
            self.limit = _LONG_THOUGHT_LIMIT
        elif is_thinking(greeting) or self.payload_of(greeting).request["max_tokens"] > SHORT_LIMIT:
            self.limit = FIRST_LIMIT

    def random_value(self, purpose: str) -> str:
        """It depends on the purpose and not on the order of steps, so that a recorded run can be replayed."""
        return unguessable(Random(f"{self.seed} {purpose}"))

    def payload(self, request: Request, expect: Expect | None = None, *, stream: bool = False) -> Payload:
        fields = {"max_tokens": self.limit, "temperature": 0} | request
        return replace(built_in("", stream=stream, **fields), expect=expect)

    def payload_of(self, result: Result) -> Payload:
        return self._sent[result.run].payload

    @property
    def history(self) -> list[Sent]:
        """Every chat request so far, with its last reply."""
        return list(self._sent.values())

    async def send(self, payload: Payload) -> Result:
        """Send a request that an agent could have sent, whether or not its limit lets the model finish."""
        return await self._send(payload, None)

    async def ask(self, payload: Payload) -> Result:
        return await self.complete(await self.send(payload))

    async def measure(self, payload: Payload) -> Result:
        """Send a request whose reply is a measurement, and no fault in itself. It is stored apart from the others."""
        return stop_if_down(await self._send(payload, "experiments"))

    async def experiment(self, payload: Payload) -> Result:
        """A measurement for which the model must get past its reasoning."""
        result = await self.measure(payload)
        return stop_if_down(await self.complete(result)) if is_thinking(result) else result

    async def complete(self, result: Result) -> Result:
        """Ask again with room to think, if doctor's own limit ended the reply. The new reply takes its folder."""
        if result.reply.stop != "length":
            return result
        return await self.tasks.once(("complete", result.run), lambda: self._ask_with_room(result))

    async def fetch(self, path: str, body: Request | None) -> tuple[Exchange, str]:
        """Request one of the server's other routes. Also gives the recording's folder."""
        async with self.gate.slot():
            folder = self._next_folder("experiments")
            return await self.session.fetch(path, folder, self.protocol, body), folder.as_posix()

    async def _ask_with_room(self, cut: Result) -> Result:
        payload, folder = self.payload_of(cut), Path(cut.run or "")
        result = cut
        async with self.gate.slot():
            if payload.request["max_tokens"] < FIRST_LIMIT:
                if not self.session.has_budget:
                    raise self.session.budget_spent()
                set_aside(folder)
                payload = replace(payload, request=payload.request | {"max_tokens": FIRST_LIMIT})
                result = await self.session.ask(payload, folder)
            result = await room_to_think(self.session, payload, result)
        self._sent[result.run] = Sent(payload, result)
        return result

    async def _send(self, payload: Payload, subfolder: str | None) -> Result:
        async with self.gate.slot():
            folder, is_alone = self._next_folder(subfolder), self.gate.limit == 1
            result = await self.session.ask(payload, folder, retry_busy=is_alone)
        if is_down(result) and not is_alone:
            # Doctor's other requests may have used up the server's slots or its rate limit.
            self.gate.limit = 1
            async with self.gate.slot():
                if self.session.has_budget:
                    set_aside(folder)
                    result = await self.session.ask(payload, folder)
        self._sent[result.run] = Sent(payload, result)
        return result

    def _next_folder(self, subfolder: str | None) -> Path:
        return self.session.run.next_folder(subfolder)


def is_down(result: Result) -> bool:
    return result.lead is not None and result.lead.has_tag("stops_testing")


def stop_if_down(result: Result) -> Result:
    if is_down(result):
        raise EndpointDown(result)
    return result


def is_refused(result: Result) -> bool:
    return not result.reply.has_message or bool(result.reply.error)


def is_thinking(result: Result) -> bool:
    """Whether the reply shows reasoning, or shows nothing, as it does while hidden reasoning goes on."""
    if result.reasoning or any(finding.code == "THINK_IN_CONTENT" for finding in result.findings):
        return True
    return not (result.reply.text or "").strip()
