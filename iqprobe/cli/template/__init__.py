"""The `template` command. Each subcommand has a module, which imports what it needs only when it runs."""

from iqprobe.cli.command import new_app
from iqprobe.cli.template import align, audit, dialect, fix, flags, render

app = new_app(
    help="Audit, fix or render a chat template, align a prompt with it, or find its dialect and its flags.",
    no_args_is_help=True,
)
for subcommand in (audit, fix, render, align, dialect, flags):
    app.add_typer(subcommand.app)
