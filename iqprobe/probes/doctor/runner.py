"""The list of steps, and how they are run. The report is in the list's order, whatever ran side by side."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import replace

from iqprobe.client.session import Session
from iqprobe.core.errors import CannotTest
from iqprobe.probes.doctor.client import DoctorClient
from iqprobe.probes.doctor.coverage import agent_outlooks
from iqprobe.probes.doctor.diagnosis import SKIPPED, Check, Diagnosis
from iqprobe.probes.doctor.step import CheckStep, DoctorOptions
from iqprobe.probes.doctor.step_runner import StepRunner, archive_cause
from iqprobe.probes.doctor.steps import (
    abilities,
    call,
    connection,
    consistency,
    content_lists,
    context,
    conversation,
    history,
    leaks,
    own_request,
    parallel,
    prompt,
    result,
    sample,
    stream,
    tools,
)
from iqprobe.store.failures import FailureStore

# These run one at a time, and show whether the server can take more than that.
CONNECTION_STEPS = (connection.reach, connection.key, connection.model, connection.text, context.reported_context)
# A failure that is only a symptom does not end these, since a later one may explain it.
CORE_STEPS = (prompt.prompt, prompt.system, tools.tools, call.call, stream.stream, history.history, result.result)
# These are reported only if nothing has failed.
FURTHER_STEPS = (
    conversation.accepted,
    conversation.earlier,
    parallel.parallel,
    context.measured_context,
    abilities.abilities,
    own_request.own_request,
)
# These read the replies that the others got, however those ended.
REVIEW_STEPS = (content_lists.content_lists, leaks.leaks, consistency.consistency)
STEPS = CONNECTION_STEPS + CORE_STEPS + FURTHER_STEPS + REVIEW_STEPS
_REPORTED_IF_RUN = (abilities.abilities, content_lists.content_lists)


class Doctor:
    """`seed` decides the random values."""

    def __init__(self, session: Session, seed: int, options: DoctorOptions) -> None:
        self._session, self._client, self._options = session, DoctorClient(session, seed), options
        self._steps = StepRunner(self._client, options)
        self.checks = self._steps.checks
        self._started = time.monotonic()
        self._sample = sample.PromptSample()
        self._left_out = [each for each in FURTHER_STEPS if options.quick and each is not own_request.own_request]

    async def run(self) -> AsyncIterator[CheckStep | Check]:
        """Each step as doctor begins to wait for it, and its check when it ends."""
        further = [each for each in FURTHER_STEPS if each not in self._left_out]
        try:
            async for event in self._report(CONNECTION_STEPS):
                yield event
            is_connected = not self._steps.has_cause
            if is_connected:
                await self._steps.prepare(each for each in (*CORE_STEPS, *further) if not self._is_past_last_step(each))
                async for event in self._report(CORE_STEPS):
                    yield event
            if not any(check.status == "fail" for check in self.checks) and not self._steps.has_cause:
                async for event in self._report(further):
                    yield event
            async with self._client.gate.paused():  # a request that was sent is recorded whole
                await self._client.tasks.cancel()
            self._steps.is_reviewing = True
            for review in REVIEW_STEPS:
                yield review
                if check := await self._steps.check(review):
                    yield check
            await self._steps.advise()
            if is_connected and not self._options.last_step:
                with suppress(CannotTest):
                    self._sample = await self._steps.result_of(sample.prompt_sample)
        finally:
            await self._client.tasks.cancel()

    def conclude(self, failures: FailureStore) -> Diagnosis:
        """Archive the request that reproduces the cause, if there is one, and store the report in the run."""
        diagnosis = Diagnosis.of_checks(
            self.checks + self._not_reached(),
            failure=archive_cause(self.checks, failures),
            seconds=round(time.monotonic() - self._started, 2),
            agent_outlooks=agent_outlooks(self._session.context_length),
            left_out=[each.name for each in self._left_out if all(each.name != done.name for done in self.checks)],
            prompt=self._sample.text,
            prompt_tokens=self._sample.tokens,
            **self._steps.facts(),
        )
        self._session.run.finish(diagnosis.verdict, report=diagnosis.to_dict())
        return diagnosis

    def _is_past_last_step(self, step: CheckStep) -> bool:
        names = [each.name for each in STEPS]
        last = self._options.last_step
        return last in names and step in STEPS and last not in names[STEPS.index(step) :]

    def _has_passed(self, name: str | None) -> bool:
        return any(check.name == name and check.status == "pass" for check in self.checks)

    async def _report(self, steps: Sequence[CheckStep]) -> AsyncIterator[CheckStep | Check]:
        for each in steps:
            if self._is_past_last_step(each) and self._has_passed(self._options.last_step):
                return
            yield each
            if check := await self._steps.check(each):
                yield check
            if self._steps.has_cause:
                return

    def _not_reached(self) -> list[Check]:
        left = {each.name: each.title for each in STEPS if each not in _REPORTED_IF_RUN}
        for check in self.checks:
            left.pop(check.name, None)
        if self._options.own_request is None:
            del left[own_request.own_request.name]
        return [replace(SKIPPED, name=name, title=title) for name, title in left.items()]
