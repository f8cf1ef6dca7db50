"""Examine one endpoint for several agents. Those that speak one protocol share the steps that they have in common."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from iqprobe.agents.agent import Agent
from iqprobe.agents.configuration import Configuration, Target
from iqprobe.client.session import Session
from iqprobe.core.errors import CannotTest
from iqprobe.probes.doctor.agents import context, control, conversation, losses, route
from iqprobe.probes.doctor.agents.whole_fix import complete_the_fix
from iqprobe.probes.doctor.client import DoctorClient
from iqprobe.probes.doctor.diagnosis import SKIPPED, Check, Diagnosis, Usage, deciding_check
from iqprobe.probes.doctor.step import CheckStep, DoctorOptions, Step
from iqprobe.probes.doctor.step_runner import MOST_REQUESTS, StepRunner, archive_cause
from iqprobe.probes.doctor.steps import connection
from iqprobe.store.failures import FailureStore
from iqprobe.store.masking import mask_url
from iqprobe.wire.protocols import PROTOCOLS

# Beside the requests of a plain doctor for each protocol, which runs only to explain a failure.
_MOST_REQUESTS_PER_AGENT = 50
# An agent that is told of a smaller context would compact its history at every turn.
_LEAST_CONTEXT_TO_TELL = 65536

CONNECTION_STEPS = (route.reach, connection.key, connection.model)
AGENT_STEPS = (conversation.accepted, conversation.call, losses.result, losses.text, context.context)
_SHARED_STEPS: tuple[Step[Any], ...] = (
    *(*CONNECTION_STEPS, route.listed_models, connection.reach, connection.greeting),
    *(connection.inspector, connection.counter, connection.tracer, context.scale),
)


def most_requests(agents: Sequence[Agent]) -> int:
    protocols = {agent.shape.protocol for agent in agents}
    return MOST_REQUESTS * len(protocols) + _MOST_REQUESTS_PER_AGENT * len(agents)


class AgentDoctor:
    """`session` gives the endpoint, the run and the cap. Each protocol gets a session of its own from it."""

    def __init__(self, session: Session, seed: int, options: DoctorOptions, agents: Sequence[Agent]) -> None:
        self._session, self._seed, self._options, self._agents = session, seed, options, agents
        self._sessions: list[Session] = []
        self._runners: dict[Agent, StepRunner] = {}
        self._configurations: dict[Agent, Configuration] = {}
        self._started = time.monotonic()

    async def run(self) -> AsyncIterator[tuple[Agent, CheckStep]]:
        """Each step as doctor begins to wait for it."""
        for protocol in dict.fromkeys(agent.shape.protocol for agent in self._agents):
            agents = [agent for agent in self._agents if agent.shape.protocol == protocol]
            for key_header in self._key_headers(protocol):
                async for event in self._examine(agents, protocol, key_header):
                    yield event
                if not any(check.detail == "AUTH_FAILED" for check in self._runners[agents[0]].checks):
                    break

    def conclude(self, failures: FailureStore) -> list[Diagnosis]:
        """A diagnosis for each agent. The requests, the usage and the time in each are those of the whole run."""
        sessions, run = self._sessions, self._session.run
        totals = {
            "requests": sum(session.requests for session in sessions),
            "usage": Usage(sum(s.prompt_tokens for s in sessions), sum(s.completion_tokens for s in sessions)),
            "seconds": round(time.monotonic() - self._started, 2),
            "server": next((session.server for session in sessions if session.server), None),
        }
        diagnoses = []
        for agent in self._agents:
            runner = self._runners[agent]
            checks = runner.checks + _not_reached(runner.checks)
            facts = runner.facts() | totals
            diagnosis = Diagnosis.of_checks(checks, agent=agent.name, failure=archive_cause(checks, failures), **facts)
            diagnoses.append(replace(diagnosis, configuration=self._configurations.get(agent)))
        worst = max(diagnoses, key=lambda diagnosis: (diagnosis.verdict == "broken", diagnosis.exit_status))
        run.finish(worst.verdict, reports=[diagnosis.to_dict() for diagnosis in diagnoses])
        return diagnoses

    def _key_headers(self, protocol: str) -> list[str]:
        """Every agent can send its key as a bearer token, and a local server takes no other form."""
        endpoint = self._session.endpoint
        if endpoint.key_header or not endpoint.key:
            return [endpoint.key_header or "Authorization"]
        return list(dict.fromkeys(["Authorization", PROTOCOLS[protocol].key_header]))

    def _open_session(self, protocol: str, key_header: str) -> Session:
        given = self._session
        endpoint = replace(given.endpoint, protocol=protocol, key_header=key_header)
        left = (given.max_requests or most_requests(self._agents)) - sum(each.requests for each in self._sessions)
        self._sessions.append(Session(endpoint, given.run, given.rules, left))
        return self._sessions[-1]

    async def _examine(
        self, agents: list[Agent], protocol: str, key_header: str
    ) -> AsyncIterator[tuple[Agent, CheckStep]]:
        async with self._open_session(protocol, key_header) as session:
            client = DoctorClient(session, self._seed)
            runners = {each: StepRunner(client, replace(self._options, agent=each), _SHARED_STEPS) for each in agents}
            self._runners |= runners
            try:
                for agent, runner in runners.items():
                    yield agent, route.reach
                    for each in CONNECTION_STEPS:
                        if not runner.has_cause:
                            await runner.check(each)
                connected = {agent: runner for agent, runner in runners.items() if not runner.has_cause}
                for runner in connected.values():
                    with suppress(CannotTest):  # the first check then meets the same error, and reports it
                        await runner.prepare(AGENT_STEPS)
                for agent, runner in connected.items():
                    async for each in self._examine_agent(agent, runner):
                        yield agent, each
            finally:
                await client.tasks.cancel()

    async def _examine_agent(self, agent: Agent, runner: StepRunner) -> AsyncIterator[CheckStep]:
        for each in AGENT_STEPS:
            yield each
            check = await runner.check(each)
            if check and check.lead and check.lead.untested and not check.is_symptom:
                return
        if deciding_check(runner.checks) is None:
            self._configurations[agent] = agent.configure(await _target(runner))
            return
        await runner.advise()
        # Plain doctor writes its own fix, from more evidence than the agent's turns give.
        yield control.control
        await runner.check(control.control)
        await complete_the_fix(runner, agent)


async def _target(runner: StepRunner) -> Target:
    session, inspector = runner.client.session, await runner.result_of(connection.inspector)
    endpoint = session.endpoint
    url = mask_url(endpoint.url(session.roots(runner.client.protocol)[0]))
    length = inspector.context.tokens if inspector.context else 0
    key_header = endpoint.key_header if endpoint.key else None
    return Target(url, inspector.model or "default", key_header, length if length >= _LEAST_CONTEXT_TO_TELL else None)


def _not_reached(checks: list[Check]) -> list[Check]:
    reached = {check.name for check in checks}
    steps = (each for each in CONNECTION_STEPS + AGENT_STEPS if each.name not in reached)
    return [replace(SKIPPED, name=each.name, title=each.title) for each in steps]
