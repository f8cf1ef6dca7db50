from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from random import Random, SystemRandom
from typing import Annotated

from typer import Argument, Option

from iqprobe.cli.command import command, new_app
from iqprobe.cli.live import LiveOptions, run_session
from iqprobe.cli.options import Json, Junit, MaxRequests
from iqprobe.cli.template_options import TemplateOption
from iqprobe.cli.templated import templated_session
from iqprobe.core.errors import CannotTest
from iqprobe.inputs.payload import load_payload
from iqprobe.probes.doctor.diagnosis import Check, Diagnosis
from iqprobe.probes.doctor.ladder import MOST_REQUESTS, Doctor
from iqprobe.report.junit import write_junit
from iqprobe.report.terminal.doctor import junit_cases, show_check, show_diagnosis
from iqprobe.report.terminal.screen import Screen, count
from iqprobe.store.failures import FailureStore

app = new_app()


@command(app, example="iqprobe doctor --base-url http://localhost:8000/v1")
def doctor(
    options: LiveOptions,
    payload_file: Annotated[
        Path | None, Argument(metavar="[PAYLOAD]", help="Your own request, to send beside the control.")
    ] = None,
    template: TemplateOption = None,
    full: Annotated[bool, Option("--full", help="Also try awkward arguments, and thinking on and off.")] = False,
    max_requests: MaxRequests = None,
    junit: Junit = None,
    as_json: Json = False,
) -> int:
    """Test an endpoint through the second turn, and name the one thing to change."""
    try:
        diagnosis = examine(options, SystemRandom(), payload_file, template, full, max_requests, as_json)
    except CannotTest as error:
        diagnosis = Diagnosis(None, [Check("inconclusive", findings=[error.finding()], name="input")])
        if not as_json:
            raise
        Screen().json(diagnosis.to_dict())
    if junit:
        write_junit(junit, junit_cases(diagnosis))
    return diagnosis.exit_status


def examine(
    options: LiveOptions,
    chance: Random,
    payload_file: Path | None = None,
    source: str | None = None,
    full: bool = False,
    max_requests: int | None = None,
    as_json: bool = False,
) -> Diagnosis:
    own = load_payload(payload_file) if payload_file else None
    if own:
        # The control goes where the request does.
        options = replace(options, protocol=options.protocol or own.protocol, model=options.choose().model or own.model)
    screen, progress = Screen(stderr=as_json), Screen(stderr=True)
    most = min(max_requests or MOST_REQUESTS, MOST_REQUESTS)
    with templated_session(options, "doctor", most, source) as (session, renderer):
        progress.line((f"Sending at most {count(most, 'request')}.", "dim"))
        physician = Doctor(session, chance, own=own, renderer=renderer, full=full)
        run_session(session, lambda: _show_climb(physician, screen, progress))
    diagnosis = physician.diagnosis()
    if (deciding := diagnosis.deciding) and deciding.result:
        FailureStore(options.failures).archive(deciding.result)
    session.run.finish(diagnosis.verdict, report=diagnosis.to_dict())
    if as_json:
        Screen().json(diagnosis.to_dict())
    else:
        show_diagnosis(screen, diagnosis)
    return diagnosis


async def _show_climb(physician: Doctor, screen: Screen, progress: Screen) -> None:
    with ExitStack() as spinner:
        async for event in physician.climb():
            spinner.close()
            if isinstance(event, Check):
                show_check(screen, event)
            else:
                spinner.enter_context(progress.waiting(event.title))
