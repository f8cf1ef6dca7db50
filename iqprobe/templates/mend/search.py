"""Try each mend's proposals, and keep those that measurement proves.

A change is kept only if it removes its fault, adds none, and leaves every prompt that was right as it is.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from iqprobe.core import limits
from iqprobe.core.errors import OverLimit
from iqprobe.core.jsontext import clip
from iqprobe.prompts.conversations import Request
from iqprobe.templates.mend import engines
from iqprobe.templates.mend.cases import INSTRUCTED_ROUND, Case
from iqprobe.templates.mend.draft import Change, Draft
from iqprobe.templates.mend.known import FOR_CRASHES, last_resorts_for, mends_for
from iqprobe.templates.mend.measurement import Fault, Measurement, Rendered, Trial, has_calls
from iqprobe.templates.mend.problem import Mend, Problem
from iqprobe.templates.render import PLACEHOLDER_TOKENS, Renderer, RenderError
from iqprobe.templates.sandbox import Sandbox
from iqprobe.templates.source import DEFAULT, ChatTemplate

# One conversation can fail at several lines in turn. This many are mended in one go.
_MOST_FAILING_LINES = 4
_MISWRITTEN_CALLS = ("call_syntax", "arguments_encoding", "argument_changed")


class AppliedMend(NamedTuple):
    why: str
    line: int | None  # in the unchanged template, if the fault can be traced to one
    fault: Fault | None = None  # None for Jinja that only another engine fails on

    @property
    def code(self) -> str:
        return self.fault.finding.code if self.fault else "TEMPLATE_NOT_PORTABLE"


@dataclass(slots=True)
class Mended:
    original: str
    draft: Draft
    after: Measurement
    unchanged: list[tuple[Case, Rendered]]  # prompts that were right in the original, and are still the same
    applied: list[AppliedMend] = field(default_factory=list)
    removed: list[Fault] = field(default_factory=list)
    is_complete: bool = True  # False if the time ran out

    def original_text_at(self, line: int) -> str:
        return clip(self.original.split("\n")[line - 1].strip(), 100)


class _Candidate(NamedTuple):
    draft: Draft
    applied: list[AppliedMend]
    trial: Trial


class Search:
    """`template` has one text. Raises OverLimit if that text itself passes a limit."""

    def __init__(self, template: ChatTemplate, sandbox: Sandbox, seconds: float = limits.MEND_SECONDS) -> None:
        self._template, self._sandbox = template, sandbox
        self._deadline = time.monotonic() + seconds
        self._harmful: set[Draft] = set()  # they change a right prompt; similar faults propose them again
        (text,) = template.texts.values()
        draft = Draft(text.replace("\r\n", "\n").replace("\r", "\n"))
        self._trial = self._trial_of(draft)
        self.result = Mended(draft.body, draft, self._trial.measure(), list(self._trial.right_prompts()))

    def mend_errors(self) -> Mended:
        """Only what the audit calls an error."""
        self._mend_each(with_cases=False)
        return self.result

    def mend_all(self, for_agents: bool) -> Mended:
        """Without `for_agents`, a template that has no errors keeps the prompt of an ordinary tool loop in any case."""
        result, ordinary = self.result, self._trial.render(INSTRUCTED_ROUND.request)
        is_sound = all(fault.case for fault in result.after.faults.values())
        if (
            is_sound
            and not for_agents
            and isinstance(ordinary, str)
            and INSTRUCTED_ROUND.description in result.after.faults
        ):
            result.unchanged.append((INSTRUCTED_ROUND, ordinary))
        self._mend_each(with_cases=True)
        while self._make_more_portable():
            pass
        return self.result

    def render(self, fault: Fault) -> Rendered:
        """A fault's conversation, in the template as it is now."""
        return self._trial.render(fault.request, fault.case)

    def _mend_each(self, with_cases: bool) -> None:
        tried: set[object] = set()
        while self.result.is_complete:
            attempts = (each for each in self._attempts(with_cases) if _identity(*each) not in tried)
            if (attempt := next(attempts, None)) is None:
                return
            fault, mends = attempt
            tried.add(_identity(fault, mends))
            for candidate in self._candidates(self.result.draft, fault, mends):
                if self._keep_if_proven(candidate, fault):
                    break

    def _attempts(self, with_cases: bool) -> Iterator[tuple[Fault, tuple[Mend, ...]]]:
        faults = [fault for fault in self.result.after.distinct_faults() if with_cases or fault.case is None]
        for choose_mends in (mends_for, last_resorts_for):
            for fault in faults:
                yield fault, choose_mends(fault)

    def _make_more_portable(self) -> bool:
        draft = self.result.draft
        for change in engines.portable_filters(draft.source):
            changed = draft.changed(change)
            applied = AppliedMend(change.why, self._line_of(draft, change.position))
            if self._keep_if_proven(_Candidate(changed, [applied], self._trial_of(changed)), None):
                return True
        return False

    def _candidates(self, draft: Draft, fault: Fault, mends: Sequence[Mend], depth: int = 1) -> Iterator[_Candidate]:
        """Drafts that render the fault's conversation, and render it in another way than before."""
        problem = self._problem(draft, fault)
        for change in (change for mend in mends for change in mend(problem)):
            if time.monotonic() > self._deadline:
                self.result.is_complete = False
                return
            changed = draft.changed(change)
            if changed == draft or (fault.case and changed in self._harmful):
                continue
            try:
                trial = self._trial_of(changed)
                rendered = trial.render(fault.request, fault.case)
            except OverLimit:
                continue
            applied = AppliedMend(change.why, self._blamed_line(draft, change, problem), fault)
            if isinstance(rendered, str):
                if rendered != fault.rendered:
                    yield _Candidate(changed, [applied], trial)
            elif depth < _MOST_FAILING_LINES and _fails_further_on(fault, change, rendered):
                further = fault._replace(rendered=rendered)
                for candidate in self._candidates(
                    changed, further, (*FOR_CRASHES, *last_resorts_for(further)), depth + 1
                ):
                    yield candidate._replace(applied=[applied, *candidate.applied])

    def _problem(self, draft: Draft, fault: Fault) -> Problem:
        def prompt_of(request: Request) -> str:
            rendered = self._trial.render(request)
            return rendered if isinstance(rendered, str) else ""

        failing = draft.source.on_line(draft.body_line(fault.error.line)) if fault.error else []
        return Problem(fault, draft.source, failing, self.result.after, prompt_of)

    def _keep_if_proven(self, candidate: _Candidate, fault: Fault | None) -> bool:
        """The cheapest tests come first."""
        result, trial = self.result, candidate.trial
        right = [(case, prompt) for case, prompt in result.unchanged if not (fault and _spoils(fault, case.request))]
        try:
            if fault and fault.case and trial.problem(fault.case):
                return False
            if any(trial.render(case.request, case) != prompt for case, prompt in right):
                self._harmful.add(candidate.draft)
                return False
            measured = trial.measure()
        except OverLimit:
            return False
        if (fault and fault.key in measured.faults) or _adds_a_fault(result.after, measured, fault):
            return False
        result.removed += [each for each in result.after.distinct_faults() if each.key not in measured.faults]
        result.draft, result.after, result.unchanged, self._trial = candidate.draft, measured, right, trial
        result.applied += candidate.applied
        return True

    def _trial_of(self, draft: Draft) -> Trial:
        template = replace(self._template, texts={DEFAULT: draft.text})
        return Trial(Renderer(template, self._sandbox, PLACEHOLDER_TOKENS))

    def _blamed_line(self, draft: Draft, change: Change, problem: Problem) -> int | None:
        if change.position is None and problem.failing:
            return self._line_of(draft, problem.failing[0].start)
        return self._line_of(draft, change.position)

    def _line_of(self, draft: Draft, position: int | None) -> int | None:
        return None if position is None else draft.original_line(draft.source.line_at(position), self.result.original)


def _identity(fault: Fault, mends: tuple[Mend, ...]) -> object:
    """A fault is tried again if another mend has made it fail at another line."""
    return fault.key, fault.error and fault.error.source_line, mends


def _fails_further_on(fault: Fault, change: Change, error: RenderError) -> bool:
    if fault.error is None or not change.edits:
        return False
    is_further_down = (error.line or 0) > (fault.error.line or 0) + len(change.edits)  # each edit adds a comment's line
    return is_further_down or error.reason != fault.error.reason


def _adds_a_fault(before: Measurement, after: Measurement, mended: Fault | None) -> bool:
    """An error or a loss hides the faults behind it, and those are not new when they come to light."""
    for fault in after.faults.values():
        if fault.key in before.faults:
            continue
        if mended is None or not (mended.error or mended.is_loss):
            return True
        if fault.case and mended.topic != "TOOLS_IGNORED":  # only then could a case not reach the code for tools
            return True
        if mended.error and mended.error.refused and fault.is_loss and _roles(fault) == _roles(mended):
            return True  # a loud refusal must not become a silent loss
    return False


def _roles(fault: Fault) -> list[str]:
    return [message["role"] for message in fault.request["messages"]]


def _spoils(fault: Fault, request: Request) -> bool:
    """Whether a prompt that holds all its text was still wrong, because of this fault."""
    if fault.topic == "turn_not_opened":
        return bool(request.get("add_generation_prompt", True))
    return fault.topic == "turn_markers" or (fault.topic in _MISWRITTEN_CALLS and has_calls(request))
