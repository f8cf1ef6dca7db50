"""Archive the failures of a bulk run, each with how often it was seen."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from iqprobe.client.session import Session
from iqprobe.core.errors import CannotTest
from iqprobe.core.result import Result
from iqprobe.probes.bulk.handler import TryHandler
from iqprobe.probes.bulk.plan import Plan, Try
from iqprobe.probes.bulk.tally import Tally
from iqprobe.store.failures import FailureStore, Seen, failure_document, record_seen, write_failure
from iqprobe.store.files import storing
from iqprobe.store.journal import Entry, finished_entries


class ArchivingHandler(TryHandler):
    """A file gets the rate so far when it is written, in case the run is killed, and the final rate at the end."""

    def __init__(self, session: Session, plan: Plan, failures: FailureStore) -> None:
        super().__init__(session)
        self._plan, self._failures = plan, failures
        self._paths: dict[str, str | None] = {}  # by code, for the repeats of a single request

    def on_result(self, attempt: Try, result: Result, tally: Tally) -> None:
        if result.lead is None or not result.tested:
            return
        code = result.lead.code
        seen = Seen(tally.codes[code] + 1, tally.tested + 1)
        if self._plan.private:
            result.failure = self._keep_in_run(attempt, result, code, seen).as_posix()
        elif code in self._paths:
            result.failure = self._paths[code]
        else:
            self._failures.archive(result, seen)
            self._paths[code] = result.failure

    def on_end(self, tally: Tally) -> None:
        if not tally.failed:
            return
        for path, seen in self._final_rates(tally):
            with suppress(CannotTest):  # the file was moved or removed meanwhile, and the results still stand
                record_seen(path, seen)

    def _keep_in_run(self, attempt: Try, result: Result, code: str, seen: Seen) -> Path:
        # The name stands for the request and the code, so that no index of thousands of failures is needed.
        path = self.session.run.folder / "failures" / f"{code.lower().replace('_', '-')}-{attempt.request.key}.json"
        if not path.exists():
            with storing(path):
                path.parent.mkdir(exist_ok=True)
            write_failure(path, failure_document(result, seen))
        return path

    def _final_rates(self, tally: Tally) -> Iterator[tuple[Path, Seen]]:
        """A request that failed only once may have been unlucky, so it gets the rate of its code in the whole run."""
        run_folder, plan = self.session.run.folder, self._plan
        folder = run_folder / "failures" if plan.private else self._failures.folder
        for request in _by_request(finished_entries(run_folder, plan.total), plan.total // plan.inputs):
            for (code, name), times in request.failures.items():
                if times > 1:
                    yield folder / name, Seen(times, request.tries)
                elif tally.codes[code] < tally.tested:  # or else the file already says that every try failed
                    yield folder / name, Seen(tally.codes[code], tally.tested)


@dataclass(slots=True)
class _RequestCounts:
    tries: int = 0
    failures: Counter[tuple[str, str]] = field(default_factory=Counter)  # by code and file name


def _by_request(entries: Iterable[Entry], repeat: int) -> Iterator[_RequestCounts]:
    """A request is given as soon as all its tries are read, so that memory stays flat."""
    unfinished: defaultdict[int, _RequestCounts] = defaultdict(_RequestCounts)
    for entry in entries:
        position = (entry.number - 1) // repeat
        counts = unfinished[position]
        counts.tries += 1
        errors = [finding.code for finding in entry.stored_findings if finding.level == "error"]
        if entry.failure and errors:
            counts.failures[errors[0], Path(entry.failure).name] += 1
        if counts.tries == repeat:
            yield unfinished.pop(position)
    yield from unfinished.values()
