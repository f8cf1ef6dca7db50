"""The list of steps, and how they are run. The report is in the list's order, whatever ran side by side."""

import time
from collections.abc import AsyncIterator, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from iqprobe.checks.finish import finish
from iqprobe.client.session import Session
from iqprobe.core.errors import CannotTest
from iqprobe.probes.doctor.client import DoctorClient
from iqprobe.probes.doctor.diagnosis import SKIPPED, Check, Diagnosis, Usage, deciding_check
from iqprobe.probes.doctor.step import CheckStep, DoctorOptions, DoctorState, Step
from iqprobe.probes.doctor.steps import (
    abilities,
    advice,
    call,
    connection,
    consistency,
    context,
    conversation,
    history,
    leaks,
    own_request,
    parallel,
    prompt,
    result,
    stream,
    tools,
)
from iqprobe.store.failures import FailureStore

T = TypeVar("T")

# Well above what a diagnosis takes, with room for sampling. The session enforces it, retries included.
MOST_REQUESTS = 90
_CONCURRENCY = 16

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
REVIEW_STEPS = (leaks.leaks, consistency.consistency)
STEPS = CONNECTION_STEPS + CORE_STEPS + FURTHER_STEPS + REVIEW_STEPS


class Doctor:
    """`seed` decides the random values."""

    def __init__(self, session: Session, seed: int, options: DoctorOptions) -> None:
        self._session, self._client, self._options = session, DoctorClient(session, seed), options
        self._checks: list[Check] = []
        self._is_reviewing = False
        self._started = time.monotonic()

    async def run(self) -> AsyncIterator[CheckStep | Check]:
        """Each step as doctor begins to wait for it, and its check when it ends."""
        try:
            async for event in self._report(CONNECTION_STEPS):
                yield event
            if not self._has_cause():
                await self._prepare()
                async for event in self._report(CORE_STEPS):
                    yield event
            if not any(check.status == "fail" for check in self._checks) and not self._has_cause():
                async for event in self._report(FURTHER_STEPS):
                    yield event
            async with self._client.gate.paused():  # a request that was sent is recorded whole
                await self._client.tasks.cancel()
            self._is_reviewing = True
            for review in REVIEW_STEPS:
                yield review
                if check := await self._check(review):
                    yield check
            await self._advise()
        finally:
            await self._client.tasks.cancel()

    def conclude(self, failures: FailureStore) -> Diagnosis:
        """Archive the request that reproduces the cause, if there is one, and store the report in the run."""
        session, deciding = self._session, deciding_check(self._checks)
        failure = None
        if deciding and deciding.result:
            reproducing = replace(deciding.result, findings=list(deciding.findings))
            failures.archive(reproducing, deciding.seen)
            failure = reproducing.failure
        exchanges = (sent.result.exchange for sent in self._client.history)
        diagnosis = Diagnosis.of_checks(
            self._checks + self._not_reached(),
            run=str(session.run),
            failure=failure,
            server=session.server,
            gateway=session.gateway.name if session.gateway else None,
            model=next((exchange.model for exchange in exchanges if exchange), None),
            protocol=self._client.protocol.name,
            requests=session.requests,
            usage=Usage(session.prompt_tokens, session.completion_tokens),
            seconds=round(time.monotonic() - self._started, 2),
        )
        session.run.finish(diagnosis.verdict, report=diagnosis.to_dict())
        return diagnosis

    def _has_cause(self) -> bool:
        return any(check.lead and not check.is_symptom for check in self._checks)

    async def _advise(self) -> None:
        """Write the fixes again, from what the server shows about itself and its model."""
        deciding = deciding_check(self._checks)
        if not (deciding and deciding.lead) or deciding.lead.untested:
            return
        try:
            known = await self._result_of(advice.fix_context)
        except CannotTest:
            return  # the first advice stands
        for index, check in enumerate(self._checks):
            findings = tuple(finding.without_advice() for finding in check.findings)
            finish(findings, self._session.rules, known)
            self._checks[index] = replace(check, findings=findings)

    async def _prepare(self) -> None:
        """Fit the output limit to the model, and start every step if the server can take them side by side."""
        client, inspector = self._client, await self._result_of(connection.inspector)
        client.fit_limit_to(await self._result_of(connection.greeting))
        # A lower cap is spent in the list's order, so that later steps can't use it up.
        has_room = (self._session.max_requests or MOST_REQUESTS) >= MOST_REQUESTS
        if has_room:
            client.gate.limit = min(await inspector.server.slots(inspector.routes()) or _CONCURRENCY, _CONCURRENCY)
        if client.gate.limit > 1:
            for each in CORE_STEPS + FURTHER_STEPS:
                if not self._is_past_last_step(each):
                    client.tasks.start(each, partial(self._run, each))

    def _is_past_last_step(self, step: CheckStep) -> bool:
        names = [each.name for each in STEPS]
        last = self._options.last_step
        return last in names and step in STEPS and last not in names[STEPS.index(step) :]

    def _has_passed(self, name: str | None) -> bool:
        return any(check.name == name and check.status == "pass" for check in self._checks)

    async def _report(self, steps: Sequence[CheckStep]) -> AsyncIterator[CheckStep | Check]:
        for each in steps:
            if self._is_past_last_step(each) and self._has_passed(self._options.last_step):
                return
            yield each
            if check := await self._check(each):
                yield check
            if self._has_cause():
                return

    async def _check(self, step: CheckStep) -> Check | None:
        try:
            check = await self._result_of(step)
        except CannotTest as error:
            check = Check("inconclusive", run=error.source, findings=(error.finding(),))
        if check is None:
            return None
        self._checks.append(self._finished(replace(check, name=step.name, title=step.title)))
        return self._checks[-1]

    def _finished(self, check: Check) -> Check:
        """The user's levels decide whether a check has failed."""
        check = replace(check, findings=tuple(map(copy, check.findings)))
        self._session.finish(check.findings)  # the step's own order stays, since it rests on the step's evidence
        if lead := check.lead:
            return replace(check, status="inconclusive" if lead.untested else "fail", detail=lead.code)
        if check.status == "fail":
            return replace(check, status="pass", detail=f"{check.findings[0].code} is ignored")
        return check

    async def _result_of(self, step: Step[T]) -> T:
        return await self._client.tasks.once(step, partial(self._run, step))

    async def _run(self, step: Step[T]) -> T:
        tasks = self._client.tasks
        if self._client.gate.limit > 1:
            for needed in step.needs:
                tasks.start(needed, partial(self._run, needed))
        results: dict[Step[Any], Any] = {needed: await self._result_of(needed) for needed in step.needs}
        reported = tuple(self._checks) if self._is_reviewing else ()
        return await step.run(DoctorState(self._client, self._options, results, reported))

    def _not_reached(self) -> list[Check]:
        left = {each.name: each.title for each in STEPS if each is not abilities.abilities}
        for check in self._checks:
            left.pop(check.name, None)
        if self._options.own_request is None:
            del left[own_request.own_request.name]
        return [replace(SKIPPED, name=name, title=title) for name, title in left.items()]
