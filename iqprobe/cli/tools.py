from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from iqprobe.cli.command import command, new_app
from iqprobe.cli.options import Json, LevelOptions
from iqprobe.core.errors import BadInput
from iqprobe.core.finding import exit_status
from iqprobe.inputs.payload import load_tools
from iqprobe.report.terminal.screen import Screen
from iqprobe.report.terminal.tool_lists import show_lint
from iqprobe.schemas.convert import TARGETS, convert_tools
from iqprobe.schemas.lint import lint_tools
from iqprobe.schemas.tools import read_tools

app = new_app()


@command(app, example="iqprobe tools mcp-tools.json --to openai-chat > tools.json")
def tools(
    levels: LevelOptions,
    file: Annotated[Path, Argument(metavar="FILE", help="A tool list in any shape, a request, or - for stdin.")],
    to: Annotated[
        str | None, Option("--to", metavar="PROTOCOL", help=f"Print the tools for {', '.join(TARGETS)}.")
    ] = None,
    as_json: Json = False,
) -> int:
    """Lint a tool list, or convert it for a protocol."""
    declared, rules = load_tools(file), levels.rules()
    found = list(read_tools(declared))
    if not found:
        raise BadInput(f"{file} holds no tools", "Give a list of tools, or a request that has one.")
    converted = convert_tools(declared, to) if to else None
    findings = lint_tools(declared, to)
    for finding in findings:
        finding.level = rules.levels.get(finding.code, finding.level)
    status = exit_status(findings)
    if as_json:
        result = {"source": str(file), "ok": status == 0, "tested": True, "names": [tool.name for tool in found]}
        result |= {"shapes": sorted({tool.shape for tool in found}), "findings": [f.to_dict() for f in findings]}
        Screen().json(result | (converted._asdict() if converted else {}))
    else:
        if converted:
            Screen().json(converted.tools, indent=2)
        show_lint(Screen(stderr=bool(converted)), str(file), found, findings, converted.losses if converted else [])
    return status
