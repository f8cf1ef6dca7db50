from typing import Annotated

from typer import Argument

from iqprobe.cli.bulk import BulkCommand
from iqprobe.cli.bulk_options import BulkOptions
from iqprobe.cli.command import command, new_app
from iqprobe.cli.live import LiveOptions
from iqprobe.cli.options import Json, Junit
from iqprobe.cli.results import ResultPrinter
from iqprobe.client.endpoint import NoEndpoint
from iqprobe.core.ci_case import CiCase
from iqprobe.core.errors import BadInput, CannotTest
from iqprobe.core.result import Result
from iqprobe.inputs.find import find_inputs
from iqprobe.probes.bulk.tally import Tally
from iqprobe.probes.rerun import CLEAN_TRIES, Replay, Verdicts, load_replays, not_rerun, plan_replays, source_of
from iqprobe.report.junit import write_junit
from iqprobe.store.runs import RunStore

app = new_app()


@command(app, example="iqprobe rerun failures/ --junit junit.xml", untested={"verdict": "untested"})
def rerun(
    options: LiveOptions,
    bulk: BulkOptions,
    inputs: Annotated[
        list[str] | None, Argument(metavar="FAILURE...", help="Failure files, or folders of them.")
    ] = None,
    junit: Junit = None,
    as_json: Json = False,
) -> int:
    """Send archived failures again, and see whether they are fixed. That takes three clean tries, or --repeat N."""
    run = BulkCommand("rerun", options, bulk, inputs or [])
    if not run.job.inputs:
        raise BadInput("no failure was given", "Name a failure file, or a folder of them such as failures/.")
    replays = list(load_replays(find_inputs(run.job.inputs, RunStore(options.runs))))
    run.job.inputs = list(map(source_of, replays))  # a folder may gain files before the run is resumed
    plan = plan_replays(replays, run.job.repeat or CLEAN_TRIES)
    printer, cases = ResultPrinter(as_json), []

    def report(result: Result | None) -> None:
        if result:
            with run.meter.lifted():
                printer.print(result)
            seconds = result.exchange.seconds if result.exchange else None
            cases.append(
                CiCase("iqprobe.rerun", result.source or "", result.findings, result.extra["verdict"], seconds)
            )

    try:
        session = run.open_session(plan) if any(isinstance(replay, Replay) for replay in replays) else None
    except CannotTest as error:
        session = None
        replays = [not_rerun(r, error, isinstance(error, NoEndpoint)) if isinstance(r, Replay) else r for r in replays]
    if session:
        verdicts = Verdicts(replays, plan.repeat, session)
        tally = run.send(session, plan, lambda entry: report(verdicts.add(entry)), as_json)
        session.run.note(outcome=", ".join(sorted({case.summary for case in cases})))
    else:
        tally = Tally(plan.total)
        for result in replays:
            assert isinstance(result, Result)
            report(result)
            tally.untested_codes[result.findings[0].code] += plan.repeat
    if junit:
        write_junit(junit, cases)
    printer.finish()
    if run.job.repeat:
        if not as_json:
            printer.screen.line()
        run.summarise(tally, session, as_json)
    return run.status(tally)
