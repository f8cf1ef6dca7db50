"""What `show` shows: the list of runs, one run, or one response."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from iqprobe.checks.case import Rules
from iqprobe.core.errors import BadInput, CannotTest
from iqprobe.core.finding import Finding
from iqprobe.core.outcome import Outcome
from iqprobe.core.result import Result
from iqprobe.differ.compare import query
from iqprobe.inputs.find import is_chat, load_exchange, one_input, path_of
from iqprobe.probes.readback.reader import RunReader
from iqprobe.store.files import read_bytes
from iqprobe.store.masking import mask_stream
from iqprobe.store.recording import RAW
from iqprobe.store.runs import RUN_FILE, RunStore, is_bulk
from iqprobe.wire.read import read_reply

if TYPE_CHECKING:
    from iqprobe.probes.bulk.summary import BulkSummary
    from iqprobe.probes.doctor.diagnosis import Diagnosis


@dataclass(frozen=True, slots=True)
class ListedRun:
    """One line of the list of runs."""

    summary: dict[str, Any]
    listed: Sequence[str]  # the names of all the lines
    longest_name: int
    total: int  # of the runs in the store
    findings: Sequence[Finding] = ()
    exit_status: int = 0

    def to_dict(self) -> dict[str, Any]:
        return self.summary


def list_runs(runs: RunStore, limit: int) -> list[ListedRun]:
    """The newest first. A `limit` of 0 lists all."""
    names = runs.newest_first()
    listed = names[: limit or None]
    longest = max(map(len, listed), default=0)
    return [ListedRun(runs.summary(name), listed, longest, len(names)) for name in listed]


def read_back(reader: RunReader) -> Iterator[Outcome]:
    """What the command reported. The exchanges of doctor, rerun and shrink are only steps towards a conclusion."""
    conclusions = reader.conclusions()
    if reader.command == "loop" or not conclusions:
        yield from _results(reader)
    if reader.command == "doctor" and conclusions:
        from iqprobe.probes.doctor.stored import read_diagnosis

        for conclusion in conclusions:
            yield read_diagnosis(conclusion.document, reader.path / RUN_FILE)
    else:
        yield from conclusions


def _results(reader: RunReader) -> Iterator[Result]:
    inputs = list(reader.inputs())
    if not (inputs or reader.conclusions()):
        raise BadInput(f"{reader.path} holds no exchange")
    for found in inputs:
        try:
            exchange = load_exchange(found)
        except CannotTest as error:
            yield Result([error.finding()], source=found.source)
            continue
        if is_chat(exchange):
            yield reader.result_of(found, exchange)


def agent_diagnoses(reader: RunReader) -> "list[Diagnosis]":
    """Empty unless the run is one of `doctor --agent`."""
    if reader.command != "doctor" or "reports" not in reader.about:
        return []
    from iqprobe.probes.doctor.stored import read_diagnosis

    return [read_diagnosis(conclusion.document, reader.path / RUN_FILE) for conclusion in reader.conclusions()]


def is_unreadable(outcome: Outcome) -> bool:
    return isinstance(outcome, Result) and outcome.exchange is None


def stored_rates(name: str, runs: RunStore, rules: Rules, *commands: str) -> "BulkSummary | None":
    """None unless it is a bulk run, and was made by one of the `commands` if any are given."""
    if not is_bulk(folder := runs.resolve(name), *commands):
        return None
    from iqprobe.probes.bulk.stored import open_stored

    return open_stored(folder, rules).summary()


def raw_response(name: str, runs: RunStore) -> bytes:
    found = one_input(name, runs)
    path = path_of(found)
    return mask_stream(read_bytes(path / RAW) if path.is_dir() else load_exchange(found).body)


def query_response(name: str, runs: RunStore, expression: str) -> Any:
    found = one_input(name, runs)
    document = read_reply(mask_stream(load_exchange(found).body)).document
    if document is None:
        raise BadInput(f"{found.source}: the response is not JSON", "Look at it with --raw.")
    return query(expression, document)
