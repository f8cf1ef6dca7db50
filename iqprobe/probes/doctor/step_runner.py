"""Run steps, each once, and keep their checks in the order in which they are asked for."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from iqprobe.checks.advice import with_fixes
from iqprobe.checks.finish import finish
from iqprobe.core.errors import CannotTest
from iqprobe.probes.doctor.client import DoctorClient
from iqprobe.probes.doctor.diagnosis import Check, Usage, deciding_check
from iqprobe.probes.doctor.step import CheckStep, DoctorOptions, DoctorState, Step
from iqprobe.probes.doctor.steps import advice, connection
from iqprobe.probes.doctor.steps.working_template import working_template
from iqprobe.store.failures import FailureStore

T = TypeVar("T")

# Well above what a diagnosis takes, with room for sampling. The session enforces it, retries included.
MOST_REQUESTS = 90
_CONCURRENCY = 16


class StepRunner:
    """Several runners may use one client. The steps in `shared` then run once for them all."""

    def __init__(self, client: DoctorClient, options: DoctorOptions, shared: Collection[Step[Any]] = ()) -> None:
        self.client, self._options, self._shared = client, options, shared
        self.checks: list[Check] = []
        self.is_reviewing = False  # from then on, a step sees the checks so far

    @property
    def has_cause(self) -> bool:
        return any(check.lead and not check.is_symptom for check in self.checks)

    async def prepare(self, steps: Iterable[Step[Any]]) -> None:
        """Fit the output limit to the model, and start the steps if the server can take them side by side."""
        client, inspector = self.client, await self.result_of(connection.inspector)
        client.fit_limit_to(await self.result_of(connection.greeting))
        # A lower cap is spent in the list's order, so that later steps can't use it up.
        has_room = (client.session.max_requests or MOST_REQUESTS) >= MOST_REQUESTS
        if has_room:
            client.gate.limit = min(await inspector.server.slots(inspector.routes()) or _CONCURRENCY, _CONCURRENCY)
        self._start(steps)

    async def check(self, step: CheckStep) -> Check | None:
        try:
            check = await self.result_of(step)
        except CannotTest as error:
            check = Check("inconclusive", run=error.source, findings=(error.finding(),))
        if check is None:
            return None
        self.checks.append(self._finished(replace(check, name=step.name, title=step.title)))
        return self.checks[-1]

    async def result_of(self, step: Step[T]) -> T:
        return await self.client.tasks.once(self._key(step), partial(self._run, step))

    async def advise(self) -> None:
        """Write the fixes again, from what the server shows about itself and its model."""
        self.is_reviewing = True
        deciding = deciding_check(self.checks)
        if not (deciding and deciding.lead) or deciding.lead.untested:
            return
        try:
            known = await self.result_of(advice.fix_context)
            fixes = await self.result_of(advice.one_restart)
            template = await self.result_of(working_template)
        except CannotTest:
            return  # the first advice stands
        for index, check in enumerate(self.checks):
            findings = tuple(finding.without_advice() for finding in check.findings)
            finish(findings, self.client.session.rules, known)
            if check is deciding and fixes:
                pairs = zip(check.findings, findings, strict=True)
                findings = tuple(with_fixes(new, fixes, known) if old is check.lead else new for old, new in pairs)
            if not known.gets_content_lists:  # a flag mends that, and the template stays
                for finding in findings:
                    template.add_to(finding)
            self.checks[index] = replace(check, findings=findings)

    def facts(self) -> dict[str, Any]:
        """What a diagnosis says about the endpoint and the run."""
        session = self.client.session
        exchanges = (sent.result.exchange for sent in self.client.history)
        return {
            "run": str(session.run),
            "server": session.server,
            "server_version": session.server_version,
            "gateway": session.gateway.name if session.gateway else None,
            "model": next((exchange.model for exchange in exchanges if exchange), None),
            "protocol": self.client.protocol.name,
            "context": session.context_length,
            "requests": session.requests,
            "usage": Usage(session.prompt_tokens, session.completion_tokens),
        }

    def _finished(self, check: Check) -> Check:
        """The user's levels decide whether a check has failed."""
        check = replace(check, findings=tuple(map(copy, check.findings)))
        self.client.session.finish(check.findings)  # the step's own order stays, since it rests on its evidence
        if lead := check.lead:
            return replace(check, status="inconclusive" if lead.untested else "fail", detail=lead.code)
        if check.status == "fail":
            return replace(check, status="pass", detail=f"{check.findings[0].code} is ignored")
        return check

    def _key(self, step: Step[Any]) -> Hashable:
        return step if step in self._shared else (step, self)

    def _start(self, steps: Iterable[Step[Any]]) -> None:
        if self.client.gate.limit > 1:
            for each in steps:
                self.client.tasks.start(self._key(each), partial(self._run, each))

    async def _run(self, step: Step[T]) -> T:
        self._start(step.needs)
        results: dict[Step[Any], Any] = {needed: await self.result_of(needed) for needed in step.needs}
        reported = tuple(self.checks) if self.is_reviewing else ()
        return await step.run(DoctorState(self.client, self._options, results, reported))


def archive_cause(checks: Sequence[Check], failures: FailureStore) -> str | None:
    """Archive the request that reproduces the cause, if there is one, and give the file."""
    deciding = deciding_check(checks)
    if not (deciding and deciding.result):
        return None
    reproducing = replace(deciding.result, findings=list(deciding.findings))
    failures.archive(reproducing, deciding.seen)
    return reproducing.failure
