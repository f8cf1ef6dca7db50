"""Verdicts by endpoint and by agent."""

from dataclasses import asdict, dataclass
from typing import Any

from iqprobe.core.finding import worst_status


@dataclass(frozen=True, slots=True)
class Cell:
    endpoint: str
    agent: str  # empty if the verdict is about no particular agent
    verdict: str
    exit_status: int
    code: str = ""  # of the cause


@dataclass(frozen=True, slots=True)
class Grid:
    cells: tuple[Cell, ...]

    @property
    def agents(self) -> list[str]:
        return list(dict.fromkeys(cell.agent for cell in self.cells if cell.agent)) or [""]

    def rows(self) -> dict[str, list[Cell | None]]:
        """By endpoint, a cell for each agent. A verdict on the whole endpoint stands for every agent."""
        found = {(cell.endpoint, cell.agent): cell for cell in self.cells}
        return {
            endpoint: [found.get((endpoint, agent)) or found.get((endpoint, "")) for agent in self.agents]
            for endpoint, _ in found
        }

    @property
    def exit_status(self) -> int:
        return worst_status(cell.exit_status for cell in self.cells)

    def to_list(self) -> list[dict[str, Any]]:
        return [asdict(cell) for cell in self.cells]
