from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from iqprobe.cli.command import command, new_app
from iqprobe.cli.options import LevelOptions
from iqprobe.cli.output import Output
from iqprobe.probes.tool_list import check_tool_list
from iqprobe.report.terminal.tool_lists import show_tool_list
from iqprobe.wire.protocols import PROTOCOLS

app = new_app()


@command(app, example="iqprobe tools mcp-tools.json --to openai-chat > tools.json")
def tools(
    levels: LevelOptions,
    output: Output,
    file: Annotated[Path, Argument(metavar="FILE", help="A tool list in any shape, a request, or - for stdin.")],
    to: Annotated[
        str | None, Option("--to", metavar="PROTOCOL", help=f"Print the tools for {', '.join(PROTOCOLS)}.")
    ] = None,
) -> int:
    """Lint a tool list, or convert it for a protocol."""
    return output.report(check_tool_list(file, to, levels.rules()), show_tool_list)
