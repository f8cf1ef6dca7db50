"""A row for each tool that was tried on an endpoint, and then what to change."""

from copy import copy

from iqprobe.core.finding import Finding, exit_status
from iqprobe.core.jsontext import clip
from iqprobe.probes.tool_trials import ToolTrialsOutcome, Trial
from iqprobe.report.terminal.briefs import show_briefly
from iqprobe.report.terminal.results import BADGES
from iqprobe.report.terminal.screen import Screen, count
from iqprobe.report.terminal.tool_lists import show_tool_list

_COLUMNS = ("Accepted", "Whole in the prompt", "Valid call")
_ANSWERS = {True: ("yes", "green"), False: ("NO", "bold red"), None: ("-", "dim")}
_LONGEST_NAME = 48


def show_tool_trials(screen: Screen, outcome: ToolTrialsOutcome) -> None:
    show_tool_list(screen, outcome.listing)
    screen.line()
    _show_table(screen, outcome.trials)
    screen.line()
    working = sum(bool(trial.valid_call) and exit_status(trial.findings) == 0 for trial in outcome.trials)
    tally = f"{working} of {count(len(outcome.trials), 'tool')} can be used on this endpoint"
    if untried := sum(trial.accepted is None for trial in outcome.trials):
        tally += f", and {untried} could not be tried"
    screen.line(BADGES[outcome.exit_status], "  ", tally)
    findings = [_naming(finding, trial.name) for trial in outcome.trials for finding in trial.findings]
    show_briefly(screen, [*filter(None, [outcome.stopped_by]), *findings])
    screen.line()
    if any(trial.accepted and trial.reaches_prompt is None for trial in outcome.trials):
        screen.field("Unknown", "a - in the middle column means that the endpoint did not show its prompt")
    screen.field("Used", count(outcome.requests, "request"))
    screen.field("Run", outcome.run, wrap=False)


def _show_table(screen: Screen, trials: list[Trial]) -> None:
    names = [clip(trial.name, _LONGEST_NAME) for trial in trials]
    width = max(map(len, ["Tool", *names]))
    screen.line(("  ".join(["Tool".ljust(width), *_COLUMNS]), "dim"), wrap=False)
    for name, trial in zip(names, trials, strict=True):
        answers = (_ANSWERS[answer] for answer in (trial.accepted, trial.reaches_prompt, trial.valid_call))
        cells = [(f"  {word:<{len(title)}}", style) for title, (word, style) in zip(_COLUMNS, answers, strict=True)]
        screen.line(name.ljust(width), *cells, wrap=False)


def _naming(finding: Finding, tool: str) -> Finding:
    named, label = copy(finding), f"{clip(tool, 70)}: "
    named.message = label + finding.message.removeprefix(label)
    return named
