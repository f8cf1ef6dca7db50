"""The command that serves a model, and what was proven about its flags."""

from iqprobe.report.terminal.results import BADGES
from iqprobe.report.terminal.screen import Screen
from iqprobe.templates.flags.outcome import ServerFlags


def show_server_flags(screen: Screen, flags: ServerFlags) -> None:
    if flags.proven:
        badge, verdict = BADGES[0], f"these flags are proven on {flags.server_and_version}"
    else:
        badge = BADGES[flags.exit_status] if flags.exit_status else ("NOT PROVEN", "bold yellow")
        verdict = "these flags are not proven on" if flags.command else "no flags were found for"
        verdict += f" {flags.server_and_version}"
    screen.line(badge, "  ", (f"{flags.source}: ", "bold"), verdict)
    if flags.command:
        screen.line()
        screen.command(*flags.command)
        screen.line()
    for finding in flags.findings:
        screen.line((f"{finding.code}:", "bold red" if finding.is_error else "bold yellow"), f" {finding.message}")
        screen.line(("Fix: ", "bold"), finding.fix, indent=2, hang=5)
    if flags.trials:
        screen.field("Tested", _tested(flags))
        screen.field("Python", flags.python)
    for note in flags.notes:
        screen.field("Note", note)


def _tested(flags: ServerFlags) -> str:
    replies = [trial.reply for trial in flags.trials]
    *kinds, last_kind = dict.fromkeys(reply.kind for reply in replies)
    correct = sum(trial.problem is None for trial in flags.trials)
    if not flags.thinks:
        thinking = "The template shows no thinking, so the model needs no reasoning parser."
    elif all(reply.thought for reply in replies):
        thinking = "Each came after reasoning, since the template has no variable that turns thinking off."
    elif any(reply.thought for reply in replies):
        thinking = "Each was tried with and without reasoning."
    else:
        thinking = "None had reasoning, since the template does not show how the model writes it."
    return (
        f"The parsers read {correct} of {len(flags.trials)} sample replies correctly: {', '.join(kinds)} and "
        f"{last_kind}, whole and a token at a time. {thinking} The model itself was not run."
    )
