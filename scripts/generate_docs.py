"""Write the docs' generated pages: python -m scripts.generate_docs. A test fails if they are stale."""

from pathlib import Path

import typer

from iqprobe.cli.root import COMMANDS, app
from iqprobe.report.terminal.catalog import catalog_page

DOCS = Path(__file__).parents[1] / "docs"


def commands():
    """Each command's words and the command, subcommands included."""
    root = typer.main.get_command(app)
    for name in COMMANDS:
        command = root.commands[name]
        for inner_name, inner in getattr(command, "commands", {"": command}).items():
            yield f"{name} {inner_name}".strip(), inner


def row(parameter):
    if parameter.param_type_name == "argument":
        usage = parameter.metavar or parameter.name.upper()
    else:
        value = "" if parameter.is_flag else (parameter.metavar or parameter.name.upper()).replace("|", "\\|")
        usage = f"{', '.join(parameter.opts + parameter.secondary_opts)} {value}".strip()
    shown = parameter.show_default and parameter.default is not None and parameter.default is not False
    return f"| `{usage}` | {parameter.help or ''}{f' Default: `{parameter.default}`.' if shown else ''} |"


def table(rows):
    return ["| Argument or option | Meaning |", "|---|---|", *rows]


def commands_page():
    lines = ["# Command reference", "", "This page is generated from the commands' own `--help`."]
    shared = {}
    for words, command in commands():
        panels = {}
        for parameter in command.params:
            panels.setdefault(parameter.rich_help_panel, []).append(row(parameter))
        common = [panel for panel in ("Endpoint", "Levels") if panel in panels]
        for panel in common:
            shared[panel] = max(shared.get(panel, []), panels.pop(panel), key=len)
        example = command.epilog.removeprefix("Example: ").replace("\\[", "[")
        lines += ["", f"## {words}", "", command.help, "", "```sh", example, "```", ""]
        lines += table(line for rows in panels.values() for line in rows)
        if common:
            lines += [
                "",
                "Also: " + ", ".join(f"[{panel.lower()}](#{panel.lower()}-options)" for panel in common) + ".",
            ]
    for panel, rows in shared.items():
        lines += ["", f"## {panel} options", "", *table(rows)]
    return "\n".join(lines) + "\n"


PAGES = {"codes.md": catalog_page, "commands.md": commands_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page(), encoding="utf-8")
