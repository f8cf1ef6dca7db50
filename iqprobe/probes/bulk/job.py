"""The options of a bulk run. They are stored with the run, so that it can be resumed."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from iqprobe.core import limits
from iqprobe.core.errors import BadInput
from iqprobe.core.exchange import Expect
from iqprobe.inputs.payload import Overrides
from iqprobe.probes.bulk.tally import Tally
from iqprobe.probes.offered_tools import load_offered_tools


@dataclass(frozen=True, slots=True)
class Gate:
    """How many tries may fail, or go untested, in a run that passes."""

    max_failure_rate: float = 0.0
    max_untested: str = "0"  # a count, or a share written as 0.05 or 5%

    def __post_init__(self) -> None:
        if not 0 <= self.max_failure_rate <= 1:
            raise BadInput("--max-failure-rate must be from 0 to 1", "For 5%, write 0.05.")
        self._allows_untested(0, 1)  # refuses a limit that can't be read

    def status(self, tally: Tally) -> int:
        if not tally.tested:
            return 2
        if tally.failed / tally.tested > self.max_failure_rate:
            return 1
        return 0 if self._allows_untested(tally.untested, tally.requests) else 2

    def _allows_untested(self, untested: int, requests: int) -> bool:
        text = self.max_untested
        try:
            if text.isdecimal():
                return untested <= int(text)
            scale = 100 if text.endswith("%") else 1
            if 0 <= (share := float(text.removesuffix("%"))) <= scale:
                return untested * scale / requests <= share
        except ValueError:
            pass
        raise BadInput(f"--max-untested {text!r} is not a count or a share", "Write it like 3, 0.05 or 5%.")


class Job(msgspec.Struct, frozen=True):
    """Every option but the endpoint. One that is empty was not given."""

    inputs: list[str] = []
    settings: list[str] = []
    tools: str | None = None
    expect: Expect | None = None
    stream: bool | None = None
    ignore: list[str] = []
    fail_on: list[str] = []
    repeat: int | None = None
    concurrency: int | None = None
    rate: float | None = None
    max_failure_rate: float | None = None
    max_untested: str | None = None
    # For a run in which each try is a whole loop.
    results: str | None = None
    template: str | None = None
    max_turns: int | None = None
    max_context: int | None = None

    def __post_init__(self) -> None:
        if self.rate is not None and not 0 < self.rate < math.inf:
            raise BadInput("--rate must be a number of requests a second, above 0")
        if (self.repeat or 1) < 1 or not 1 <= (self.concurrency or 1) <= limits.CONCURRENCY:
            raise BadInput(f"--repeat must be 1 or more, and --concurrency from 1 to {limits.CONCURRENCY:,}")

    @property
    def gate(self) -> Gate:
        return Gate(self.max_failure_rate or 0.0, self.max_untested or "0")

    @property
    def needs_rates(self) -> bool:
        """If so, every try is sent, since stopping at a failure would bias the rates."""
        return self.repeat is not None or self.max_failure_rate is not None

    def overrides(self) -> Overrides:
        tools = load_offered_tools(Path(self.tools)) if self.tools else None
        return Overrides(tuple(self.settings), tools, self.expect, self.stream)

    def with_paths(self, change: Callable[[Path], Path]) -> "Job":
        inputs = [change(Path(name)).as_posix() for name in self.inputs]
        tools, results = (name and change(Path(name)).as_posix() for name in (self.tools, self.results))
        return msgspec.structs.replace(self, inputs=inputs, tools=tools, results=results)
