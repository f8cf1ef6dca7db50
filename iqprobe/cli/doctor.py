import secrets
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from iqprobe.cli.command import command, new_app, show_refusal
from iqprobe.cli.live import LiveOptions, run_session
from iqprobe.cli.options import MaxRequests
from iqprobe.cli.output import CiOutput
from iqprobe.cli.template_options import TemplateOption
from iqprobe.cli.templated import templated_session
from iqprobe.cli.upstream import UpstreamOptions, compare_upstream
from iqprobe.core.errors import CannotTest
from iqprobe.inputs.payload import load_payload
from iqprobe.probes.doctor.diagnosis import Check, Diagnosis
from iqprobe.probes.doctor.runner import MOST_REQUESTS, Doctor
from iqprobe.probes.doctor.step import DoctorOptions
from iqprobe.probes.doctor.upstream import UpstreamComparison
from iqprobe.report.terminal.doctor import show_diagnosis, show_progress
from iqprobe.report.terminal.screen import Screen, count
from iqprobe.store.failures import FailureStore
from iqprobe.templates.render import SandboxPromptRenderer

app = new_app()


@dataclass
class Scope(UpstreamOptions):
    """What doctor tests."""

    payload_file: Annotated[
        Path | None, Argument(metavar="[PAYLOAD]", help="Your own request, to send beside the control.")
    ] = None
    template: TemplateOption = None
    full: Annotated[bool, Option("--full", help="Also try awkward arguments, and thinking on and off.")] = False
    max_requests: MaxRequests = None


@command(app, example="iqprobe doctor --base-url http://localhost:8000/v1", each_endpoint=True)
def doctor(scope: Scope, output: CiOutput, options: LiveOptions) -> int:
    """Test an endpoint through the second turn, and name the one thing to change."""
    try:
        diagnosis = diagnose(options, scope, new_seed(), output.progress_screen())
    except CannotTest as error:
        diagnosis = Diagnosis.of_checks([Check("inconclusive", findings=(error.finding(),), name="input")])
        return output.report(diagnosis, show_refusal)
    return output.report(diagnosis, show_diagnosis)


def new_seed() -> int:
    return secrets.randbits(64)


def diagnose(options: LiveOptions, scope: Scope, seed: int, screen: Screen) -> Diagnosis:
    own = load_payload(scope.payload_file) if scope.payload_file else None
    if own:
        own.require_unmasked()
        # The control goes where the request does.
        options = replace(options, protocol=options.protocol or own.protocol, model=options.choose().model or own.model)
    most = min(scope.max_requests or MOST_REQUESTS, MOST_REQUESTS)
    upstream, failures = scope.upstream_endpoint(options.timeout), FailureStore(options.failures)
    with templated_session(options, "doctor", most, scope.template) as (session, renderer):
        Screen(stderr=True).line((f"Sending at most {count(most, 'request')}.", "dim"))
        template = SandboxPromptRenderer(renderer) if renderer else None
        doctor_options = DoctorOptions(own, template, scope.full)
        running = Doctor(session, seed, doctor_options)
        run_session(session, lambda: show_progress(screen, running.run()))
        diagnosis = running.conclude(failures)
        if upstream:
            comparison = UpstreamComparison(session, upstream, seed, doctor_options, scope.max_requests)
            diagnosis = compare_upstream(comparison, diagnosis, failures)
    return diagnosis
