from typing import Annotated

from typer import Argument, Option

from iqprobe.cli.command import command, new_app
from iqprobe.cli.live import LiveOptions, run_session
from iqprobe.cli.options import Json, Junit, MaxRequests
from iqprobe.cli.results import ResultPrinter
from iqprobe.core.errors import CannotTest
from iqprobe.core.result import Result
from iqprobe.probes.rerun import CLEAN_TRIES, Replay, load_replays, not_rerun, rerun_all
from iqprobe.record.endpoint import NoEndpoint
from iqprobe.record.inputs import find_inputs
from iqprobe.record.runs import RunStore
from iqprobe.report.junit import TestCase, write_junit
from iqprobe.report.screen import Screen, count

app = new_app()


@command(app, example="iqprobe rerun failures/ --junit junit.xml", untested={"verdict": "untested"})
def rerun(
    options: LiveOptions,
    inputs: Annotated[list[str], Argument(metavar="FAILURE...", help="Failure files, or folders of them.")],
    repeat: Annotated[int, Option(min=1, metavar="N", help="Clean tries that it takes to be fixed.")] = CLEAN_TRIES,
    max_requests: MaxRequests = None,
    junit: Junit = None,
    as_json: Json = False,
) -> int:
    """Send archived failures again, and see whether they are fixed."""
    replays = list(load_replays(find_inputs(inputs, RunStore(options.runs))))
    printer, cases = ResultPrinter(as_json), []

    def report(result: Result) -> None:
        printer.print(result)
        seconds = result.exchange.seconds if result.exchange else None
        cases.append(TestCase(result.source or "", result.findings, result.extra["verdict"], seconds))

    try:
        session = options.open_session("rerun", max_requests) if any(isinstance(r, Replay) for r in replays) else None
    except CannotTest as error:
        session = None
        replays = [not_rerun(r, error, isinstance(error, NoEndpoint)) if isinstance(r, Replay) else r for r in replays]
    if session is None:
        for result in replays:
            assert isinstance(result, Result)
            report(result)
    else:
        progress, planned = Screen(stderr=True), repeat * sum(isinstance(replay, Replay) for replay in replays)
        progress.line(f"Sending at most {count(min(planned, max_requests or planned), 'request')}, plus retries.")

        async def work() -> None:
            results = rerun_all(session, replays, repeat)
            for _ in replays:
                with progress.waiting(f"Rerunning {len(cases) + 1} of {len(replays)}"):
                    result = await anext(results)
                report(result)

        run_session(session, work)
        session.run.finish(", ".join(sorted({case.summary for case in cases})))
    if junit:
        write_junit(junit, "iqprobe.rerun", cases)
    return printer.finish()
