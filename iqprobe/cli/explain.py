from typing import Annotated

from typer import Argument

from iqprobe.cli.command import command, new_app
from iqprobe.cli.options import Json
from iqprobe.core.catalog import CATALOG
from iqprobe.core.errors import BadInput
from iqprobe.report.terminal.catalog import code_to_dict, show_catalog, show_code
from iqprobe.report.terminal.screen import Screen

app = new_app()


@command(app, example="iqprobe explain CALL_IN_CONTENT")
def explain(
    code: Annotated[str | None, Argument(metavar="CODE", help="Without it, every code is listed.")] = None,
    as_json: Json = False,
) -> None:
    """Say what a finding code means, and how to fix it."""
    screen, name = Screen(), (code or "").upper().replace("-", "_").rstrip(":")
    if code and name not in CATALOG:
        from difflib import get_close_matches

        near = " or ".join(get_close_matches(name, CATALOG, n=2))
        raise BadInput(f"{code} is not a finding code", f"Try {near}." if near else "`iqprobe explain` lists them.")
    if as_json:
        for row in [CATALOG[name]] if code else CATALOG.values():
            screen.json(code_to_dict(row))
    elif code:
        show_code(screen, CATALOG[name])
    else:
        show_catalog(screen)
