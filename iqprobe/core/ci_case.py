"""An outcome as a list of named cases, which is how CI systems show results."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from iqprobe.core.finding import Finding


class CiCase(NamedTuple):
    suite: str
    name: str
    findings: Sequence[Finding]
    summary: str = ""
    seconds: float | None = None
    skipped: bool = False
    notes: Sequence[str] = ()  # lines of evidence, to show under a failure


@runtime_checkable
class HasCiCases(Protocol):
    def ci_cases(self) -> Sequence[CiCase]: ...


def ci_cases_of(outcome: object) -> Sequence[CiCase]:
    """A part of a larger outcome, such as one try of a bulk run, has no case of its own."""
    return outcome.ci_cases() if isinstance(outcome, HasCiCases) else ()
