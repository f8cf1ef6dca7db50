"""A tool list's lint, and what a conversion left out."""

from iqprobe.core.finding import Finding
from iqprobe.report.terminal.briefs import show_verdict
from iqprobe.report.terminal.screen import Screen, count
from iqprobe.schemas.tools import Tool


def show_lint(screen: Screen, source: str, tools: list[Tool], findings: list[Finding], losses: list[str]) -> None:
    shapes = " and ".join(dict.fromkeys(tool.shape for tool in tools if not tool.built_in)) or "built in"
    show_verdict(screen, source, findings, f"{count(len(tools), 'tool')} ({shapes}), ")
    for number, loss in enumerate(losses):
        screen.field("" if number else "Lost", loss)
