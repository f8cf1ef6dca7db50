"""What `tool-probe`, `loop` and `rerun` share when they send many requests."""

import gc
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import msgspec

from iqprobe.cli.bulk_options import BulkOptions
from iqprobe.cli.live import LiveOptions, run_session
from iqprobe.cli.output import Output
from iqprobe.client.session import Session
from iqprobe.core.outcome import Outcome
from iqprobe.probes.bulk.archiving import ArchivingHandler
from iqprobe.probes.bulk.handler import TryHandler
from iqprobe.probes.bulk.job import Job
from iqprobe.probes.bulk.launch import Launch
from iqprobe.probes.bulk.plan import Plan, plan_probe
from iqprobe.probes.bulk.runner import Runner
from iqprobe.probes.bulk.summary import BulkSummary
from iqprobe.report.terminal.progress import ProgressDisplay, announce
from iqprobe.report.terminal.rates import show_probe_outcome
from iqprobe.report.terminal.screen import Screen
from iqprobe.store.failures import FailureStore

_INTERRUPTED = 130
_USUAL_GC_THRESHOLD = 700


class BulkCommand:
    """Reads the options, and shows the progress of a run."""

    def __init__(self, name: str, job: Job, options: LiveOptions, bulk: BulkOptions, output: Output) -> None:
        job = msgspec.structs.replace(
            job,
            ignore=options.ignore or [],
            fail_on=options.fail_on or [],
            repeat=bulk.repeat,
            concurrency=bulk.concurrency,
            rate=bulk.rate,
            max_failure_rate=bulk.max_failure_rate,
            max_untested=bulk.max_untested,
        )
        self.launch = Launch(name, job, options.run_store(), options.name, bulk.max_requests)
        if bulk.resume:
            self.launch.resume(bulk.resume)
        self.gate = self.launch.job.gate  # a bad limit is refused before a run is made
        self.notes = Screen(stderr=True)
        self._options, self._output = options, output
        # On a terminal, JSON lines are their own progress.
        as_bar = self.notes.file.isatty() and not (output.as_json and Screen().file.isatty())
        self._progress = ProgressDisplay(self.notes, as_bar=as_bar)

    def open_session(self, plan: Plan) -> Session:
        job = self.launch.job  # a resumed run keeps its own levels
        options = replace(self._options, ignore=job.ignore, fail_on=job.fail_on)
        return self.launch.open_session(plan, options.choose(), options.rules(), warn=self.notes.line)

    def send(self, runner: Runner, requests_per_try: int = 1) -> BulkSummary:
        announce(
            self.notes,
            runner.tally,
            str(runner.session.run),
            runner.concurrency,
            self.launch.max_requests,
            requests_per_try,
        )
        runner.on_progress = self._progress.update
        # Start-up put collection off. Each indented JSON file leaves a cycle, and these would pile up to about 10 MB.
        gc.freeze()
        gc.set_threshold(_USUAL_GC_THRESHOLD)
        try:
            with self._progress.shown(runner.tally):
                run_session(runner.session, runner.run)
        except KeyboardInterrupt:
            return runner.finish(interrupted=True)
        return runner.finish(interrupted=False)

    def send_and_report(self, handler: TryHandler, plan: Plan, requests_per_try: int = 1) -> int:
        runner = Runner(handler, plan, self.launch.job)
        with self._output.reporting(show_probe_outcome) as reporters:
            runner.on_entry = reporters.add
            summary = self.send(runner, requests_per_try)
            reporters.add(summary)
        return self.end(summary)

    def beside_progress(self, report: Callable[[Outcome], None]) -> Callable[[Outcome], None]:
        def report_without_the_bar(outcome: Outcome) -> None:
            with self._progress.hidden():
                report(outcome)

        return report_without_the_bar

    def end(self, summary: BulkSummary) -> int:
        """Say how to go on, and give the exit status."""
        if summary.run and summary.can_be_resumed:
            screen, flags = Screen(stderr=self._output.as_json), replace(self._options, ignore=[], fail_on=[]).flags()
            screen.line()
            screen.line("To send only what is still untested:")
            screen.command("iqprobe", self.launch.command, "--resume", summary.run, *flags)
        return _INTERRUPTED if summary.interrupted else summary.exit_status


def probe_in_bulk(job: Job, options: LiveOptions, bulk: BulkOptions, output: Output) -> int:
    command = BulkCommand("tool-probe", job, options, bulk, output)
    job = command.launch.job
    plan = plan_probe(Path(job.inputs[0]) if job.inputs else None, job.overrides(), job.repeat or 1)
    return command.send_and_report(
        ArchivingHandler(command.open_session(plan), plan, FailureStore(options.failures)), plan
    )
