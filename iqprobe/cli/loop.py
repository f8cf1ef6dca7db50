from functools import partial
from pathlib import Path
from random import SystemRandom
from typing import Annotated

from typer import Argument, Option

from iqprobe.cli.command import command, new_app
from iqprobe.cli.live import LiveOptions, run_session
from iqprobe.cli.options import MaxRequests, Stream
from iqprobe.cli.output import Output
from iqprobe.cli.template_options import TemplateOption
from iqprobe.cli.templated import templated_session
from iqprobe.inputs.payload import load_payload
from iqprobe.probes.loop.runner import MAX_TURNS, Loop, Plan, default_payload, load_results
from iqprobe.prompts.unguessable import unguessable
from iqprobe.report.terminal.loop import show_loop
from iqprobe.report.terminal.screen import Screen, count
from iqprobe.store.failures import FailureStore

app = new_app()


@command(app, example="iqprobe loop payloads/weather.json --results results.json")
def loop(
    options: LiveOptions,
    output: Output,
    payload_file: Annotated[
        Path | None, Argument(metavar="[PAYLOAD]", help="The first request. Without it, a one-tool request.")
    ] = None,
    results: Annotated[
        Path | None, Option(metavar="FILE", help="Each tool's result, by name. Others get a value to repeat.")
    ] = None,
    max_turns: Annotated[int, Option(min=1, metavar="N", help="Give up after this many.")] = MAX_TURNS,
    max_context: Annotated[
        int | None, Option(min=1, metavar="TOKENS", help="Trim the oldest results to stay under this.")
    ] = None,
    template: TemplateOption = None,
    stream: Stream = None,
    max_requests: MaxRequests = None,
) -> int:
    """Run an agent's loop with made-up results, and see whether it reaches an answer."""
    payload = load_payload(payload_file) if payload_file else default_payload(stream=bool(stream))
    if stream is not None:
        payload.set_stream(stream)
    plan = Plan(payload, unguessable(SystemRandom()), load_results(results) if results else {}, max_turns, max_context)
    progress = Screen(stderr=True)
    with (
        templated_session(options, "loop", max_requests, template) as (session, renderer),
        output.reporting(partial(show_loop, rerun_flags=options.flags())) as reporters,
    ):
        most = count(min(max_turns, max_requests or max_turns), "request")
        progress.line((f"Sending at most {most}, plus retries.", "dim"))
        agent = Loop(session, plan, FailureStore(options.failures), renderer)

        async def take_turns() -> None:
            while not agent.has_ended:
                with progress.waiting(f"Turn {len(agent.turns) + 1}"):
                    turn = await agent.take_turn()
                reporters.add(turn)

        run_session(session, take_turns)
        reporters.add(agent.finish())
    return reporters.exit_status
