"""One run over several endpoints. Each endpoint gets a run of its own inside it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from iqprobe.core.ci_case import CiCase, ci_cases_of
from iqprobe.core.finding import Finding
from iqprobe.core.grid import Cell, Grid
from iqprobe.core.outcome import Outcome
from iqprobe.probes.doctor.diagnosis import Diagnosis
from iqprobe.store.runs import RunStore
from iqprobe.store.stored_run import STATUS_OF_EXIT


@dataclass(frozen=True, slots=True)
class EndpointOutcome:
    """An outcome with the name of the endpoint that it is about."""

    endpoint: str
    outcome: Outcome

    @property
    def findings(self) -> Sequence[Finding]:
        return self.outcome.findings

    @property
    def exit_status(self) -> int:
        return self.outcome.exit_status

    def to_dict(self) -> dict[str, Any]:
        return {"endpoint": self.endpoint} | self.outcome.to_dict()

    def ci_cases(self) -> list[CiCase]:
        cases = ci_cases_of(self.outcome)
        return [case._replace(suite=re.sub(r"^iqprobe\.[\w-]+", lambda _: self.endpoint, case.suite)) for case in cases]


class EndpointsRun:
    def __init__(self, runs: RunStore, command: str, name: str | None, endpoints: Sequence[str]) -> None:
        self.folders = _folder_names(endpoints)
        self.run = runs.create(command, name, endpoints=self.folders)
        self._cells: list[Cell] = []
        self._first_errors: dict[str, str] = {}

    def note_outcome(self, endpoint: str, outcome: Outcome) -> None:
        if isinstance(outcome, Diagnosis):
            code = outcome.cause.code if outcome.cause else ""
            self._cells.append(Cell(endpoint, outcome.agent or "", outcome.verdict, outcome.exit_status, code))
        elif outcome.exit_status and endpoint not in self._first_errors:
            self._first_errors[endpoint] = next((each.code for each in outcome.findings if each.is_error), "")

    def note_end(self, endpoint: str, exit_status: int) -> None:
        if all(cell.endpoint != endpoint for cell in self._cells):
            code = self._first_errors.get(endpoint, "") if exit_status else ""
            self._cells.append(Cell(endpoint, "", STATUS_OF_EXIT[exit_status], exit_status, code))

    def finish(self) -> Grid:
        grid = Grid(tuple(self._cells))
        verdict = next(cell.verdict for cell in grid.cells if cell.exit_status == grid.exit_status)
        self.run.finish(verdict, grid=grid.to_list())
        return grid


def _folder_names(endpoints: Sequence[str]) -> dict[str, str]:
    """The number keeps them in order, and keeps apart two names that differ only in characters that are left out."""
    return {name: f"{number}-{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:60]}" for number, name in enumerate(endpoints, 1)}
