"""A bulk run as it is on disk: what it was asked to do, and what came of it."""

from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, cast

from iqprobe.core import limits
from iqprobe.core.errors import BadInput
from iqprobe.core.exchange import Expect
from iqprobe.core.paths import as_count, as_dict, as_text, dig
from iqprobe.inputs.payload import Overrides, load_tools
from iqprobe.probes.bulk.entries import finished_entries
from iqprobe.probes.bulk.tally import Gate, Tally
from iqprobe.store.runs import RUN_FILE, is_bulk, read_about

_KINDS: dict[str, Any] = {
    **dict.fromkeys(("inputs", "settings", "ignore", "fail_on"), list),
    **dict.fromkeys(("tools", "expect", "max_untested"), str),
    **dict.fromkeys(("repeat", "concurrency"), int),
    **dict.fromkeys(("rate", "max_failure_rate"), int | float),
    "stream": bool,
}
# Results that were made or judged under other values of these could not be counted together.
_FIXED = {"repeat": "--repeat", "ignore": "--ignore", "fail_on": "--fail-on"}


@dataclass(slots=True)
class Job:
    """The options of a bulk run, apart from its endpoint. Empty ones were not given."""

    inputs: list[str] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)
    tools: str | None = None
    expect: str | None = None
    stream: bool | None = None
    ignore: list[str] = field(default_factory=list)
    fail_on: list[str] = field(default_factory=list)
    repeat: int | None = None
    concurrency: int | None = None
    rate: float | None = None
    max_failure_rate: float | None = None
    max_untested: str | None = None

    def __post_init__(self) -> None:
        if self.rate is not None and not 0 < self.rate < float("inf"):
            raise BadInput("--rate must be a number of requests a second, above 0")
        if (self.repeat or 1) < 1 or not 1 <= (self.concurrency or 1) <= limits.CONCURRENCY:
            raise BadInput(f"--repeat must be 1 or more, and --concurrency from 1 to {limits.CONCURRENCY:,}")
        if self.expect not in (None, "call", "text"):
            raise BadInput("--expect must be call or text")

    @property
    def gate(self) -> Gate:
        return Gate(self.max_failure_rate or 0.0, self.max_untested or "0")

    def overrides(self) -> Overrides:
        tools = load_tools(Path(self.tools)) if self.tools else None
        return Overrides(tuple(self.settings), tools, cast(Expect | None, self.expect), self.stream)

    def continuing(self, earlier: "Job") -> "Job":
        given = {name: value for name, value in asdict(self).items() if value not in (None, [])}
        for name, flag in _FIXED.items():
            if given.get(name, before := getattr(earlier, name)) != before:
                raise BadInput(f"{flag} differs from the run that is resumed", f"Leave {flag} out, or start a new run.")
        return Job(**asdict(earlier) | given)


@dataclass(slots=True)
class BulkRun:
    folder: Path
    about: dict[str, Any]
    job: Job
    requests: int

    @property
    def model(self) -> str | None:
        return as_text(dig(self.about, "bulk", "model")) or None

    def tally(self) -> Tally:
        tally = Tally(self.requests)
        for _, entry, _ in finished_entries(self.folder, self.requests):
            tally.add(entry)
        self.add_untested(tally)
        return tally

    def add_untested(self, tally: Tally) -> None:
        """Why tries went untested is in the summary, since those that were not sent have no entry."""
        if self.about.get("finished") is True:
            counts = as_dict(dig(self.about, "summary", "untested_codes"))
            tally.untested_codes.update({code: as_count(number) or 0 for code, number in counts.items()})


def open_stored(folder: Path) -> BulkRun:
    if not is_bulk(folder):
        raise BadInput(f"{folder} is not a bulk run", "A bulk run is one made with --repeat or from a JSONL.")
    about = read_about(folder)
    stored, requests = as_dict(dig(about, "bulk", "options")), as_count(dig(about, "bulk", "requests"))
    options = {option.name: stored[option.name] for option in fields(Job) if stored.get(option.name) is not None}
    for name, value in options.items():
        if not isinstance(value, _KINDS[name]) or (type(value) is list and not all(type(v) is str for v in value)):
            raise BadInput(f"{folder / RUN_FILE}: {name} can't be {value!r}")
    if requests is None or not 0 < requests <= limits.BULK_REQUESTS:
        raise BadInput(f"{folder / RUN_FILE} does not say how many requests the run has")
    return BulkRun(folder, about, Job(**options), requests)
