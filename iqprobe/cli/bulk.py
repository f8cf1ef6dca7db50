"""What `tool-probe` and `rerun` share when they send many requests."""

import gc
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from iqprobe.cli.bulk_options import BulkOptions
from iqprobe.cli.live import LiveOptions, run_session
from iqprobe.client.endpoint import Endpoint
from iqprobe.client.retries import Pace
from iqprobe.client.session import Session
from iqprobe.core.errors import BadInput
from iqprobe.core.paths import as_count, dig
from iqprobe.probes.bulk.entries import finished_entries
from iqprobe.probes.bulk.plan import Plan
from iqprobe.probes.bulk.runner import Runner
from iqprobe.probes.bulk.stored import BulkRun, Job, open_stored
from iqprobe.probes.bulk.tally import Tally
from iqprobe.report.terminal.progress import Meter, announce
from iqprobe.report.terminal.rates import show_rates
from iqprobe.report.terminal.screen import Screen
from iqprobe.store.failures import FailureStore
from iqprobe.store.journal import Entry
from iqprobe.store.masking import mask_url
from iqprobe.store.runs import Run, RunStore

INTERRUPTED = 130
_COLLECT_EVERY = 700  # objects; httpx leaves each request's body in a cycle, which must not pile up


class BulkCommand:
    def __init__(self, name: str, options: LiveOptions, bulk: BulkOptions, inputs: list[str], **given: Any) -> None:
        self.name, self._max_requests = name, bulk.max_requests
        own = {key: value for key, value in asdict(bulk).items() if key not in ("resume", "max_requests")}
        self.job = Job(inputs, ignore=options.ignore or [], fail_on=options.fail_on or [], **own, **given)
        self._earlier = open_stored(RunStore(options.runs).resolve(bulk.resume)) if bulk.resume else None
        if self._earlier:
            if (made_by := self._earlier.about.get("command")) != name:
                raise BadInput(f"{self._earlier.folder} was made by {made_by}, so `iqprobe {made_by}` resumes it")
            self.job = self.job.continuing(_with_paths(self._earlier.job, _near))
        self.options, self.gate = replace(options, ignore=self.job.ignore, fail_on=self.job.fail_on), self.job.gate
        self.meter = Meter(Screen(stderr=True), Tally(0), as_bar=False)
        self._interrupted = False

    def open_session(self, plan: Plan) -> Session:
        """Whatever can be refused is refused before a run is made."""
        endpoint, rules = self.options.choose(), self.options.rules()
        if self._earlier:
            _check_same_run(self._earlier, plan, endpoint)
        facts = {
            "options": asdict(_with_paths(self.job, lambda path: path.absolute())),
            "requests": plan.total,
            "input": plan.digest,
            "url": mask_url(endpoint.base_url),
            "model": endpoint.model,
            "protocol": endpoint.protocol,
        }
        if self._earlier:
            run = Run(self._earlier.folder, self._earlier.about | {"bulk": facts})
        else:
            run = RunStore(self.options.runs).create(self.name, self.options.name, bulk=facts)
        session = Session(endpoint, run, rules, self._max_requests)
        session.pace = Pace(self.job.rate) if self.job.rate else None
        return session

    def send(self, session: Session, plan: Plan, on_result: Callable[[Entry], None] | None, as_json: bool) -> Tally:
        is_rerun = self.name == "rerun"
        failures = None if is_rerun else FailureStore(self.options.failures)
        runner = Runner(session, plan, self.job.concurrency or 1, failures)
        runner.on_result, runner.one_strike = on_result, is_rerun and not self.job.repeat
        tally, notes = runner.tally, Screen(stderr=True)
        if self._earlier:
            session.run.note(finished=False)
        announce(notes, tally, str(session.run), runner.concurrency, self._max_requests)
        # On a terminal, JSON lines are their own progress.
        self.meter = Meter(notes, tally, as_bar=notes.file.isatty() and not (as_json and Screen().file.isatty()))
        runner.on_progress = self.meter.update
        gc.freeze()
        gc.set_threshold(_COLLECT_EVERY)
        try:
            with self.meter.shown():
                run_session(session, runner.run)
        except KeyboardInterrupt:
            self._interrupted = True
        else:
            outcome = f"{tally.failed:,} of {tally.tested:,} failed" if tally.failed else "ok"
            session.run.finish("untested" if self.gate.status(tally) == 2 else outcome, summary=tally.to_dict())
        return tally

    def status(self, tally: Tally) -> int:
        return INTERRUPTED if self._interrupted else self.gate.status(tally)

    def summarise(self, tally: Tally, session: Session | None, as_json: bool) -> None:
        screen, run = Screen(), str(session.run) if session else None
        status = 2 if self._interrupted else self.gate.status(tally)
        if as_json:
            sent = session.requests if session else 0
            screen.json({"summary": tally.to_dict() | {"passed": status == 0, "sent": sent, "run": run}})
            screen = Screen(stderr=True)
        else:
            show_rates(screen, tally, status, self.gate.max_failure_rate, run, examples=self.name != "rerun")
        if run and tally.untested > tally.untested_codes["BAD_INPUT"]:
            screen.line()
            screen.line("To send only what is still untested:")
            screen.command("iqprobe", self.name, "--resume", run, *replace(self.options, ignore=[], fail_on=[]).flags())


def _check_same_run(earlier: BulkRun, plan: Plan, endpoint: Endpoint) -> None:
    facts = earlier.about["bulk"]
    if (plan.digest, plan.total) != (facts.get("input"), as_count(facts.get("requests"))):
        message = f"the requests have changed since {earlier.folder} began"
        raise BadInput(message, "Restore the input and its options, or start a new run.")
    has_results = any(finished_entries(earlier.folder, earlier.requests))
    for setting in ("model", "protocol"):
        before, now = dig(facts, setting), getattr(endpoint, setting)
        if has_results and before and now and before != now:
            message = f"{earlier.folder} has results for the {setting} {before}, which can't be counted with {now}'s"
            raise BadInput(message, "Start a new run, and compare the two with `iqprobe diff`.")
    endpoint.model = endpoint.model or earlier.model
    if endpoint.protocol is None and facts.get("protocol") is not None and has_results:
        raise BadInput(f"{earlier.folder} was sent in another protocol", f"Pass --protocol {facts['protocol']}.")
    if has_results and facts.get("url") != mask_url(endpoint.base_url):
        Screen(stderr=True).line(f"The run began at another URL, {facts.get('url')}; its rates will cover both.")


def _with_paths(job: Job, change: Callable[[Path], Path]) -> Job:
    inputs = [change(Path(name)).as_posix() for name in job.inputs]
    return replace(job, inputs=inputs, tools=job.tools and change(Path(job.tools)).as_posix())


def _near(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
