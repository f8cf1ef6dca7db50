"""The rungs in order, and the climb."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from random import Random
from typing import NamedTuple

from iqprobe.client.session import Session
from iqprobe.core.errors import CannotTest
from iqprobe.inputs.payload import Payload
from iqprobe.probes.doctor import abilities, basics, calling, context, history, leaks
from iqprobe.probes.doctor.diagnosis import Check, Diagnosis
from iqprobe.probes.doctor.exam import Exam
from iqprobe.probes.doctor.own_request import own_request
from iqprobe.probes.doctor.sight import Sight
from iqprobe.probes.doctor.visit import Visit
from iqprobe.probes.doctor.window import Window
from iqprobe.templates.render import Renderer

# Well above what any diagnosis takes. The session enforces it, retries included.
MOST_REQUESTS = 90


class Rung(NamedTuple):
    name: str
    title: str
    climb: Callable[[Exam], Awaitable[Check | None]]  # None leaves it out, or to a later rung of the same name


# Up to this one, a rung may explain a symptom from further down.
_LEAKS = Rung("reasoning", "No reasoning or tokens leak", leaks.kept_apart)
LADDER = (
    Rung("reach", "The endpoint answers", basics.reach),
    Rung("key", "It takes the key", basics.key),
    Rung("model", "It has the model", basics.model),
    Rung("text", "Text comes back", basics.text),
    Rung("context", "The context is big enough", context.reported),
    Rung("prompt", "Prompt reaches the model", basics.prompt),
    Rung("system", "System text reaches it", basics.system),
    Rung("tools", "Tools reach it", calling.tools),
    Rung("call", "A call comes back parsed", calling.call),
    Rung("stream", "Streaming agrees", calling.stream),
    Rung("history", "Turn 2 keeps the call", history.call_kept),
    Rung("result", "Turn 2 uses the result", history.result_used),
    _LEAKS,
    Rung("earlier", "Earlier turns are kept", history.earlier_turns),
    Rung("parallel", "Parallel calls are kept", abilities.parallel),
    Rung("context", "The context is big enough", context.measured),
    Rung("request", "Your request works", own_request),
)
ABILITIES = Rung("abilities", "Optional abilities", abilities.list_abilities)


class Doctor:
    """`chance` makes the unguessable values. `renderer` stands in where the server renders no prompts."""

    def __init__(
        self,
        session: Session,
        chance: Random,
        *,
        own: Payload | None = None,
        renderer: Renderer | None = None,
        full: bool = False,
    ) -> None:
        visit = self._visit = Visit(session, chance)
        window = Window(visit, renderer)
        self._exam = Exam(visit, window, Sight(visit, window), own, full)
        self._started = time.monotonic()

    async def climb(self) -> AsyncIterator[Rung | Check]:
        """Each rung as it begins, and its check when it ends. Stops once the cause is proven."""
        checks = self._visit.checks
        for rung in (*LADDER, ABILITIES):
            if any(check.name == rung.name for check in checks):
                continue
            yield rung
            if check := await self._try(rung):
                checks.append(check)
                yield check
                if check.lead and not check.symptom:
                    break
            if rung is _LEAKS and (self._visit.has_failed or not self._exam.has_call):
                return
        # A leak costs no request to find, and may be why a parser failed.
        if not any(check.name == _LEAKS.name for check in checks) and (leak := await self._try(_LEAKS)) and leak.lead:
            checks.append(leak)
            yield leak

    async def _try(self, rung: Rung) -> Check | None:
        session = self._visit.session
        try:
            check = await rung.climb(self._exam)
        except CannotTest as error:
            check = Check("inconclusive", run=error.source, findings=[error.finding()])
        if check is None:
            return None
        check.name, check.title = rung.name, rung.title
        session.finish(check.findings)
        if check.lead:
            check.detail = check.lead.code
        elif check.status == "fail":
            check.status, check.detail = "pass", f"{check.findings[0].code} is ignored"
        return check

    def diagnosis(self) -> Diagnosis:
        visit, session = self._visit, self._visit.session
        done = {check.name for check in visit.checks} | (set() if self._exam.own else {"request"})
        left = {rung.name: rung.title for rung in LADDER if rung.name not in done}
        checks = visit.checks + [Check("skipped", name=name, title=title) for name, title in left.items()]
        warnings = [finding for result in visit.replies for finding in result.findings if not finding.is_error]
        return Diagnosis(
            str(session.run),
            checks,
            visit.abilities,
            visit.warnings + warnings,
            session.server,
            visit.model,
            visit.protocol.name,
            session.requests,
            session.prompt_tokens,
            session.completion_tokens,
            round(time.monotonic() - self._started, 2),
        )
