from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from iqprobe.cli.command import command, new_app
from iqprobe.cli.options import LevelOptions
from iqprobe.cli.output import Output
from iqprobe.cli.template_options import SOURCE_HELP, SourceOptions
from iqprobe.templates.sandbox import Sandbox

app = new_app()


@command(
    app, name="audit", example="iqprobe template audit chat_template.jinja", untested={"dialect": None, "facts": {}}
)
def audit(
    options: SourceOptions,
    levels: LevelOptions,
    output: Output,
    sources: Annotated[list[str], Argument(metavar="SOURCE...", help=SOURCE_HELP)],
    payload: Annotated[Path | None, Option(metavar="FILE", help="Audit this request of yours too.")] = None,
) -> int:
    """Say how a template behaves, and what it drops or corrupts."""
    with Sandbox() as sandbox:  # it starts while the rest is imported
        from iqprobe.report.terminal.audits import show_audit
        from iqprobe.templates.audit import audit_sources
        from iqprobe.templates.chat_request import load_chat_request

        request = load_chat_request(payload) if payload else None
        with output.reporting(show_audit, counted="input") as reporters:
            for outcome in audit_sources(sources, options.load, sandbox, request, levels.rules()):
                reporters.add(outcome)
    return reporters.exit_status
