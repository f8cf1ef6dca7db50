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
