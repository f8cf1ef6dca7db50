from typing import Annotated

from typer import Argument

from iqprobe.cli.bulk import BulkCommand
from iqprobe.cli.bulk_options import BulkOptions, MaskedSettings
from iqprobe.cli.command import command, new_app
from iqprobe.cli.live import LiveOptions
from iqprobe.cli.output import CiOutput
from iqprobe.core.errors import CannotTest
from iqprobe.probes.bulk.job import Job
from iqprobe.probes.bulk.runner import Runner
from iqprobe.probes.bulk.summary import BulkSummary
from iqprobe.probes.rerun.handler import RerunHandler
from iqprobe.probes.rerun.suite import Suite
from iqprobe.report.reporter import Reporter
from iqprobe.report.terminal.rates import show_rates_briefly
from iqprobe.report.terminal.rerun import announce_rare_faults, show_rerun

app = new_app()


@command(app, example="iqprobe rerun failures/ --junit junit.xml", untested={"verdict": "untested"}, each_endpoint=True)
def rerun(
    options: LiveOptions,
    bulk: BulkOptions,
    output: CiOutput,
    inputs: Annotated[
        list[str] | None, Argument(metavar="FAILURE...", help="Failure files, or folders of them.")
    ] = None,
    settings: MaskedSettings = None,
) -> int:
    """Send archived failures again, and see whether they are fixed. A rare fault gets more tries, up to 100."""
    run = BulkCommand("rerun", Job(inputs or []), options, bulk, output)
    job = run.launch.job
    suite = Suite.load(job.inputs, run.launch.runs, settings or [], job.repeat)
    with output.reporting(show_rerun, counted="input") as reporters:
        for folder in suite.empty_folders:
            reporters.add(folder)
        if not suite.cases:
            return 0
        summary = _send(run, suite, reporters)
    if job.repeat:
        output.without_files().report(summary, show_rates_briefly)
    return run.end(summary)


def _send(run: BulkCommand, suite: Suite, reporter: Reporter) -> BulkSummary:
    run.launch.pin_inputs([case.source for case in suite.cases])
    try:
        plan = suite.plan()
        session = run.open_session(plan)
    except CannotTest as error:
        for case in suite.cases:
            reporter.add(case.not_sent(error))
        return suite.summary_if_not_sent(error, run.gate)
    announce_rare_faults(run.notes, suite.cases)
    job = run.launch.job
    handler = RerunHandler(session, suite.cases, run.beside_progress(reporter.add), stop_early=not job.needs_rates)
    return run.send(Runner(handler, plan, job))
