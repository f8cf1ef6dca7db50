"""A reporter writes outcomes in one format. It never judges, and never reads a run from disk."""

from collections.abc import Sequence

from iqprobe.core.finding import worst_status
from iqprobe.core.outcome import Outcome


class Reporter:
    def add(self, outcome: Outcome) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """There are no more outcomes."""


class Reporters(Reporter):
    """Hands each outcome to every format that the user asked for."""

    def __init__(self, reporters: Sequence[Reporter]) -> None:
        self._reporters = reporters
        self._statuses: set[int] = set()

    def add(self, outcome: Outcome) -> None:
        self._statuses.add(outcome.exit_status)
        for reporter in self._reporters:
            reporter.add(outcome)

    def close(self) -> None:
        for reporter in self._reporters:
            reporter.close()

    @property
    def is_empty(self) -> bool:
        return not self._statuses

    @property
    def exit_status(self) -> int:
        return worst_status(self._statuses)
