"""Each agent's verdict: its checks, what to change or how to connect it, and a table of several."""

import shlex
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack

from iqprobe.agents.agent import Agent
from iqprobe.agents.configuration import Configuration
from iqprobe.agents.known import AGENTS
from iqprobe.probes.doctor.diagnosis import Diagnosis
from iqprobe.probes.doctor.step import CheckStep
from iqprobe.report.terminal.doctor import show_facts, show_reached_checks, show_verdict
from iqprobe.report.terminal.results import BADGES
from iqprobe.report.terminal.screen import Screen


async def show_agents_progress(events: AsyncIterator[tuple[Agent, CheckStep]]) -> None:
    with ExitStack() as spinner:
        async for agent, step in events:
            spinner.close()
            spinner.enter_context(Screen(stderr=True).waiting(f"{agent.title}: {step.title}"))


def show_agent(screen: Screen, diagnosis: Diagnosis) -> None:
    agent = AGENTS.get(diagnosis.agent or "")  # a later version may have stored an agent that this one lacks
    title = agent.title if agent else str(diagnosis.agent)
    screen.line()
    screen.line((title, "bold"), (f"  {diagnosis.protocol}", "dim"))
    show_reached_checks(screen, diagnosis)
    show_verdict(screen, diagnosis, ready=f"{title} works here, through the second turn")
    if diagnosis.configuration:
        _show_configuration(screen, title, diagnosis.configuration)
    if diagnosis.failure:
        screen.field("Archived", diagnosis.failure, wrap=False)


def _show_configuration(screen: Screen, title: str, configuration: Configuration) -> None:
    screen.line()
    if configuration.content:
        screen.line(f"Put this in {configuration.file}:")
        for line in configuration.content.split("\n"):
            screen.line(line, indent=2, wrap=False)
    key = f"Set {configuration.key_variable} to your key, and start" if configuration.key_variable else "Start"
    screen.line(f"{key} {title} with:")
    assignments = [f"{name}={shlex.quote(value)}" for name, value in configuration.env.items()]
    screen.line((" ".join([*assignments, shlex.join(configuration.command)]), "bold"), indent=2, wrap=False)


def show_agents_summary(screen: Screen, diagnoses: Sequence[Diagnosis]) -> None:
    """A table if there are several, and then the facts of the run."""
    screen.line()
    if len(diagnoses) > 1:
        rows = [("Agent", "Protocol", "Verdict", "Cause", "Warnings"), *map(_row, diagnoses)]
        widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
        styles = ["dim", *(BADGES[diagnosis.exit_status][1] for diagnosis in diagnoses)]
        for row, style in zip(rows, styles, strict=True):
            name, protocol, verdict, *rest = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
            screen.line(name, protocol, (verdict, style), *rest, wrap=False)
        screen.line()
    show_facts(screen, diagnoses[0], ", ".join(dict.fromkeys(str(each.protocol) for each in diagnoses)))


def _row(diagnosis: Diagnosis) -> tuple[str, ...]:
    cause = f"{diagnosis.cause.code} ({diagnosis.cause.layer})" if diagnosis.cause else "-"
    warnings = ", ".join(finding.code for finding in diagnosis.findings if not finding.is_error)
    return str(diagnosis.agent), str(diagnosis.protocol), diagnosis.verdict.upper(), cause, warnings or "-"
