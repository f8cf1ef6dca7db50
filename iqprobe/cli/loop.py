from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from iqprobe.cli.bulk_options import BulkOptions
from iqprobe.cli.command import command, new_app
from iqprobe.cli.live import LiveOptions, run_session
from iqprobe.cli.options import Stream
from iqprobe.cli.output import CiOutput, Output
from iqprobe.cli.template_options import TemplateOption, with_dialect_of
from iqprobe.cli.templated import templated_session
from iqprobe.probes.loop.runner import MAX_TURNS, Loop, load_plan
from iqprobe.report.terminal.loop import show_loop
from iqprobe.report.terminal.screen import Screen, count
from iqprobe.store.failures import FailureStore

if TYPE_CHECKING:
    from iqprobe.probes.bulk.job import Job

app = new_app()


@command(app, example="iqprobe loop payloads/weather.json --results results.json", each_endpoint=True)
def loop(
    options: LiveOptions,
    bulk: BulkOptions,
    output: CiOutput,
    payload_file: Annotated[
        Path | None, Argument(metavar="[PAYLOAD]", help="The first request. Without it, a one-tool request.")
    ] = None,
    results: Annotated[
        Path | None, Option(metavar="FILE", help="Each tool's result, by name. Others get a value to repeat.")
    ] = None,
    max_turns: Annotated[
        int | None, Option(min=1, metavar="N", help=f"Give up after this many; {MAX_TURNS} by default.")
    ] = None,
    max_context: Annotated[
        int | None, Option(min=1, metavar="TOKENS", help="Trim the oldest results to stay under this.")
    ] = None,
    template: TemplateOption = None,
    stream: Stream = None,
) -> int:
    """Run an agent's loop with made-up results, and see whether it reaches an answer; or run many, and get rates."""
    if bulk.repeat or bulk.resume:
        from iqprobe.probes.bulk.job import Job

        inputs, results_file = [str(payload_file)] if payload_file else [], str(results) if results else None
        job = Job(
            inputs, stream=stream, results=results_file, template=template, max_turns=max_turns, max_context=max_context
        )
        return _loop_in_bulk(job, options, bulk, output)
    bulk.require_no_gate("Add --repeat N.")
    plan, progress = load_plan(payload_file, results, stream, max_turns, max_context), Screen(stderr=True)
    with (
        templated_session(options, "loop", bulk.max_requests, template) as (session, renderer),
        output.reporting(partial(show_loop, rerun_flags=options.flags())) as reporters,
    ):
        most = count(min(plan.max_turns, bulk.max_requests or plan.max_turns), "request")
        progress.line((f"Sending at most {most}, plus retries.", "dim"))
        agent, failures = Loop(session, plan, renderer), FailureStore(options.failures)

        async def take_turns() -> None:
            while not agent.has_ended:
                with progress.waiting(f"Turn {len(agent.turns) + 1}"):
                    turn = await agent.take_turn(session.run.next_folder())
                failures.archive(turn.result)
                reporters.add(turn)

        run_session(session, take_turns)
        reporters.add(agent.finish())
    return reporters.exit_status


def _loop_in_bulk(job: "Job", options: LiveOptions, bulk: BulkOptions, output: Output) -> int:
    from iqprobe.cli.bulk import BulkCommand
    from iqprobe.probes.loop.repeated import LoopHandler, plan_loops

    run = BulkCommand("loop", job, options, bulk, output)
    job, source = run.launch.job, next(iter(run.launch.job.inputs), None)
    payload_file, results = (Path(name) if name else None for name in (source, job.results))
    plan = load_plan(payload_file, results, job.stream, job.max_turns, job.max_context)
    tries, rules = (
        plan_loops(plan, source, job.repeat or 1),
        with_dialect_of(job.template, options.rules(), options.runs),
    )
    session = run.open_session(tries)
    session.rules = replace(session.rules, dialects=rules.dialects)
    handler = LoopHandler(session, tries, FailureStore(options.failures), plan)
    return run.send_and_report(handler, tries, requests_per_try=plan.max_turns)
