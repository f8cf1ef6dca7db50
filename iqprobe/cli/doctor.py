import secrets
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from iqprobe.agents.known import AGENTS, ALL, agents_named
from iqprobe.cli.command import command, new_app, show_refusal
from iqprobe.cli.live import LiveOptions, run_session
from iqprobe.cli.options import MaxRequests
from iqprobe.cli.output import CiOutput, DoctorOutput
from iqprobe.cli.template_options import TemplateOption
from iqprobe.cli.templated import templated_session
from iqprobe.cli.upstream import UpstreamOptions, compare_upstream
from iqprobe.core.errors import BadInput, CannotTest
from iqprobe.inputs.payload import load_payload
from iqprobe.probes.doctor.agents.runner import AgentDoctor, most_requests
from iqprobe.probes.doctor.diagnosis import Check, Diagnosis
from iqprobe.probes.doctor.runner import Doctor
from iqprobe.probes.doctor.step import DoctorOptions
from iqprobe.probes.doctor.step_runner import MOST_REQUESTS
from iqprobe.probes.doctor.upstream import UpstreamComparison
from iqprobe.report.terminal.agents import show_agent, show_agents_progress, show_agents_summary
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
    agents: Annotated[
        list[str] | None,
        Option("--agent", metavar="NAME", help=f"Give this agent's verdict: {', '.join(AGENTS)} or {ALL}. Repeatable."),
    ] = None
    template: TemplateOption = None
    full: Annotated[bool, Option("--full", help="Also try awkward arguments, and thinking on and off.")] = False
    quick: Annotated[bool, Option("--quick", help="Run only the checks that decide most verdicts.")] = False
    max_requests: MaxRequests = None


@command(app, example="iqprobe doctor --base-url http://localhost:8000/v1", each_endpoint=True)
def doctor(scope: Scope, output: DoctorOutput, options: LiveOptions) -> int:
    """Test an endpoint through the second turn, and name the one thing to change."""
    try:
        if scope.quick and (scope.full or scope.agents):
            raise BadInput("--quick can't be used with --full or --agent", "Those need the checks that it leaves out.")
        if scope.agents:
            return _report_agents(output, diagnose_agents(options, scope, new_seed()))
        diagnosis = diagnose(options, scope, new_seed(), output.progress_screen())
    except CannotTest as error:
        diagnosis = Diagnosis.of_checks([Check("inconclusive", findings=(error.finding(),), name="input")])
        return output.report(diagnosis, show_refusal)
    return output.report(diagnosis, show_diagnosis)


def _report_agents(output: CiOutput, diagnoses: list[Diagnosis]) -> int:
    with output.reporting(show_agent) as reporters:
        for diagnosis in diagnoses:
            reporters.add(diagnosis)
    show_agents_summary(output.progress_screen(), diagnoses)
    return reporters.exit_status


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
        _announce(f"Sending at most {count(most, 'request')}.")
        template = SandboxPromptRenderer(renderer) if renderer else None
        doctor_options = DoctorOptions(own, template, scope.full, scope.quick)
        running = Doctor(session, seed, doctor_options)
        run_session(session, lambda: show_progress(screen, running.run()))
        diagnosis = running.conclude(failures)
        if upstream:
            comparison = UpstreamComparison(session, upstream, seed, doctor_options, scope.max_requests)
            diagnosis = compare_upstream(comparison, diagnosis, failures)
    return diagnosis


def diagnose_agents(options: LiveOptions, scope: Scope, seed: int) -> list[Diagnosis]:
    agents = agents_named(scope.agents or ())
    if scope.payload_file or options.protocol or scope.upstream_endpoint(options.timeout):
        raise BadInput(
            "--agent can't be used with a payload, --protocol or --upstream",
            "Each agent has its own requests and protocol. Run doctor again without --agent for the others.",
        )
    most = min(scope.max_requests or most_requests(agents), most_requests(agents))
    with templated_session(options, "doctor", most, scope.template) as (session, renderer):
        _announce(f"Sending at most {count(most, 'request')}.")
        template = SandboxPromptRenderer(renderer) if renderer else None
        running = AgentDoctor(session, seed, DoctorOptions(None, template, scope.full, announce=_announce), agents)
        run_session(session, lambda: show_agents_progress(running.run()))
    return running.conclude(FailureStore(options.failures))


def _announce(text: str) -> None:
    Screen(stderr=True).line((text, "dim"))
