from typing import Annotated

from typer import Argument

from iqprobe.cli.command import command, new_app
from iqprobe.cli.output import Output
from iqprobe.probes.explain import explain_codes
from iqprobe.report.terminal.catalog import show_catalog_line, show_code

app = new_app()


@command(app, example="iqprobe explain CALL_IN_CONTENT")
def explain(
    output: Output,
    code: Annotated[str | None, Argument(metavar="CODE", help="Without it, every code is listed.")] = None,
) -> None:
    """Say what a finding code means, and how to fix it."""
    with output.reporting(show_code if code else show_catalog_line) as reporters:
        for explanation in explain_codes(code):
            reporters.add(explanation)
