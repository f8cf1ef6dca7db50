"""An agent's first two turns, sent in its shape and read as it would read them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from iqprobe.agents.agent import Agent, Fallback
from iqprobe.agents.requests import Marks, Request, first_request, second_request, slots
from iqprobe.agents.shape import Shape
from iqprobe.agents.tools import TOOL
from iqprobe.core.exchange import Expect
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import dump_json
from iqprobe.core.result import Result
from iqprobe.inputs.payload import FIRST_LIMIT, THINKING_LIMIT, Payload
from iqprobe.probes.doctor.client import DoctorClient, is_refused, is_thinking, stop_if_down
from iqprobe.probes.doctor.diagnosis import amended
from iqprobe.prompts.unguessable import as_result
from iqprobe.wire.echo import assistant_message
from iqprobe.wire.protocols import CHAT

_FALLBACK_STATUSES = (400, 422)
_INSISTENCE = f" Call the {TOOL} tool to find out."


@dataclass(frozen=True, slots=True)
class Turns:
    shape: Shape
    value: str  # the random value in the tool's result
    first: Result
    call: Request | None = None  # the model's turn, as the agent sends it back
    second: Result | None = None
    fallback: Fallback | None = None  # the agent was refused, and then used this
    first_refusal: Result | None = None  # what made it do so

    @property
    def last(self) -> Result:
        return self.second or self.first

    @property
    def refusal(self) -> Result | None:
        return self.last if is_refused(self.last) else None

    def last_request(self, shape: Shape) -> Request:
        """The same turn in another shape."""
        return second_request(shape, turn=self.call) if self.call else first_request(shape)


class AgentClient:
    def __init__(self, client: DoctorClient, agent: Agent) -> None:
        self._client, self._agent = client, agent

    async def play(self, shape: Shape) -> Turns:
        """Both turns. After a refusal, the agent's own fallbacks are tried as the agent would try them."""
        turns = await self._play_once(shape)
        if turns.refusal and _causes_fallback(turns.refusal):
            for fallback in self._agent.fallbacks:
                again = await self._play_once(fallback.apply(shape))
                if not again.refusal:
                    return replace(again, fallback=fallback, first_refusal=turns.refusal)
        return turns

    async def send(self, request: Request, expect: Expect | None = None) -> Result:
        """A request that an agent could have sent, with the findings at the levels that they have for this agent."""
        return self._as_read(stop_if_down(await self._client.send(self._payload(request, expect))))

    async def measure(self, request: Request) -> Result:
        client = self._client
        return await client.tasks.once(("agent", dump_json(request)), lambda: client.measure(self._payload(request)))

    async def _play_once(self, shape: Shape) -> Turns:
        value = self._client.random_value(f"result for {self._agent.name}")
        marks: Marks = {}
        first = await self._ask(shape, first_request, "call")
        if first.lead and first.lead.layer == "model":  # an agent's user would ask once more
            marks = {slot.name: _INSISTENCE for slot in slots(shape) if slot.is_vital and slot.role == "user"}
            first = await self._ask(shape, lambda sized: first_request(sized, marks), "call")
        if first.lead or not first.reply.calls:
            return Turns(shape, value, first)
        call = self._echo(first)
        second = await self._ask(shape, lambda sized: second_request(sized, marks, call, as_result(TOOL, value)))
        return Turns(shape, value, first, call, second)

    async def _ask(self, shape: Shape, build: Callable[[Shape], Request], expect: Expect | None = None) -> Result:
        """The limit starts low, so that a model that never stops costs little. The agent's own is tested apart."""
        context = self._client.session.context_length
        highest = min(THINKING_LIMIT, context // 2) if context else THINKING_LIMIT
        limit = min(self._client.limit, highest)
        while True:
            result = await self.send(build(replace(shape, limit=limit)), expect)
            if result.reply.stop != "length" or result.calls:
                return result
            higher = min(FIRST_LIMIT if limit < FIRST_LIMIT else THINKING_LIMIT, highest)
            if higher <= limit or (limit >= FIRST_LIMIT and not is_thinking(result)):
                return result
            limit = higher

    def _payload(self, request: Request, expect: Expect | None = None) -> Payload:
        """The temperature is iqprobe's own, so it alone is taken out if the server refuses it."""
        protocol = self._client.protocol
        return Payload(
            request | {"temperature": 0},
            None if protocol is CHAT else protocol.name,
            expect=expect,
            built_in=True,
            user_fields=frozenset(request),
        )

    def _as_read(self, result: Result) -> Result:
        agent, findings = self._agent, []
        for problem in result.problems:
            if problem[0].code in agent.tolerates and (result.calls or result.text):
                findings += [amended(finding, level="warning") for finding in problem]
            else:
                findings += problem
        is_readable = result.stream and not any(finding.is_error for finding in findings)
        if is_readable and (what := agent.cannot_read(result)):
            findings.append(Finding("AGENT_CANNOT_READ", f"{agent.title} can't read {what}"))
        return replace(result, findings=self._client.session.finish(findings))

    def _echo(self, result: Result) -> Request:
        """An agent writes a chat turn anew from what it has read. The other protocols' parts go back as they came."""
        if self._client.protocol is not CHAT:
            return self._client.protocol.echo(result.reply.document)
        turn = assistant_message(result.reply)
        for sent, call in zip(turn["tool_calls"], result.calls, strict=False):
            sent["function"] = {"name": call.name, "arguments": dump_json(call.args)}
        return turn


def _causes_fallback(refusal: Result) -> bool:
    return refusal.exchange is not None and refusal.exchange.status in _FALLBACK_STATUSES and not lacks_context(refusal)


def lacks_context(result: Result) -> bool:
    return any(finding.has_tag("context") for finding in result.errors)
