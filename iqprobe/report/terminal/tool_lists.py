"""A tool list's lint, and what a conversion left out."""

from iqprobe.probes.tool_list import ToolListOutcome
from iqprobe.report.terminal.briefs import show_verdict
from iqprobe.report.terminal.screen import Screen, count


def show_tool_list(screen: Screen, outcome: ToolListOutcome) -> None:
    if outcome.converted:
        # Only the tools go to stdout, so that they can be redirected to a file.
        screen.json(outcome.converted.tools, indent=2)
        screen = Screen(stderr=True)
    shapes = " and ".join(dict.fromkeys(tool.shape for tool in outcome.tools if not tool.built_in)) or "built in"
    show_verdict(screen, outcome.source, outcome.findings, f"{count(len(outcome.tools), 'tool')} ({shapes}), ")
    if outcome.converted:
        for number, loss in enumerate(outcome.converted.losses):
            screen.field("" if number else "Lost", loss)
