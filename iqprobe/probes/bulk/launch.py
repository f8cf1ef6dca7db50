"""Start a bulk run, or resume one. A run is resumed only if its old and new results can be counted together."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from iqprobe.checks.case import Rules
from iqprobe.client.endpoint import Endpoint
from iqprobe.client.retries import Pace
from iqprobe.client.session import Session
from iqprobe.core.errors import BadInput
from iqprobe.probes.bulk.job import Job
from iqprobe.probes.bulk.plan import Plan
from iqprobe.probes.bulk.stored import BulkFacts, BulkRun, open_stored
from iqprobe.store.journal import finished_entries
from iqprobe.store.masking import mask_url
from iqprobe.store.runs import Run, RunStore

_FIXED_OPTIONS = {"repeat": "--repeat", "ignore": "--ignore", "fail_on": "--fail-on"}


@dataclass(slots=True)
class Launch:
    command: str
    job: Job
    runs: RunStore
    name: str | None
    max_requests: int | None
    earlier: BulkRun | None = None

    def resume(self, run_name: str) -> None:
        """Take each option that was not given from the earlier run."""
        earlier = open_stored(self.runs.resolve(run_name))
        if earlier.command != self.command:
            raise BadInput(f"{earlier.folder} was made by {earlier.command}, so `iqprobe {earlier.command}` resumes it")
        given = {name: value for name, value in msgspec.structs.asdict(self.job).items() if value not in (None, [])}
        for name, flag in _FIXED_OPTIONS.items():
            if name in given and given[name] != getattr(earlier.job, name):
                raise BadInput(f"{flag} differs from the run that is resumed", f"Leave {flag} out, or start a new run.")
        self.earlier = earlier
        self.job = msgspec.structs.replace(earlier.job.with_paths(_relative_if_inside), **given)

    def pin_inputs(self, files: list[str]) -> None:
        """Store the files in place of their folders, which may gain files before the run is resumed."""
        self.job = msgspec.structs.replace(self.job, inputs=files)

    def open_session(self, plan: Plan, endpoint: Endpoint, rules: Rules, warn: Callable[[str], None]) -> Session:
        """Whatever can be refused is refused before a run is made or changed."""
        if self.earlier:
            _check_same_requests(self.earlier, plan)
            _check_same_endpoint(self.earlier, endpoint, warn)
            endpoint.model = endpoint.model or self.earlier.model
        options, url = self.job.with_paths(Path.absolute), mask_url(endpoint.base_url)
        facts = msgspec.to_builtins(BulkFacts(options, plan.total, plan.digest, url, endpoint.model, endpoint.protocol))
        if self.earlier:
            run = Run(self.earlier.folder, self.earlier.about | {"bulk": facts})
        else:
            run = self.runs.create(self.command, self.name, bulk=facts)
        session = Session(endpoint, run, rules, self.max_requests)
        session.pace = Pace(self.job.rate) if self.job.rate else None
        return session


def _check_same_requests(earlier: BulkRun, plan: Plan) -> None:
    if (plan.digest, plan.total) != (earlier.facts.input, earlier.requests):
        message = f"the requests have changed since {earlier.folder} began"
        raise BadInput(message, "Restore the input and its options, or start a new run.")


def _check_same_endpoint(earlier: BulkRun, endpoint: Endpoint, warn: Callable[[str], None]) -> None:
    if not any(finished_entries(earlier.folder, earlier.requests)):
        return  # there are no results that could be mixed up
    facts = earlier.facts
    for setting, before, now in (
        ("model", facts.model, endpoint.model),
        ("protocol", facts.protocol, endpoint.protocol),
    ):
        if before and now and before != now:
            message = f"{earlier.folder} has results for the {setting} {before}, which can't be counted with {now}'s"
            raise BadInput(message, "Start a new run, and compare the two with `iqprobe diff`.")
    if facts.protocol and endpoint.protocol is None:
        raise BadInput(f"{earlier.folder} was sent in another protocol", f"Pass --protocol {facts.protocol}.")
    if facts.url != mask_url(endpoint.base_url):
        warn(f"The run began at another URL, {facts.url}; its rates will cover both.")


def _relative_if_inside(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
