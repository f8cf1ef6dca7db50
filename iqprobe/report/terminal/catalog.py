"""The catalog of codes, for the terminal, as JSON, and as the docs' page."""

from typing import Any

from iqprobe.core.catalog import GROUPS
from iqprobe.core.code import Code
from iqprobe.report.terminal.screen import Screen
from iqprobe.servers.known import SERVERS


def _server_fixes(code: Code) -> dict[str, str]:
    fixes = {}
    for server in SERVERS.values():
        fix = server.template_fix if code.template_need else server.fixes.get(code.name)
        if fix:
            fixes[server.name] = fix.format(tool_parser="NAME", reasoning_parser="NAME", need=code.template_need)
    return fixes


def _rank(code: Code) -> str:
    return f"{code.layer} {code.level}" + (", exit 2" if code.untested else "")


def code_to_dict(code: Code) -> dict[str, Any]:
    fields = {"code": code.name, "level": code.level, "layer": code.layer, "untested": code.untested}
    return fields | {"meaning": code.meaning, "fix": code.fix, "server_fixes": _server_fixes(code)}


def show_code(screen: Screen, code: Code) -> None:
    screen.line((f"{code.name}:", "bold"), f" {code.meaning}")
    screen.line()
    screen.field("Usually", _rank(code))
    screen.field("Fix", code.fix)
    for server, fix in _server_fixes(code).items():
        screen.field(SERVERS[server].title, fix)


def show_catalog(screen: Screen) -> None:
    for title, codes in GROUPS.items():
        screen.line((title, "bold underline"))
        for code in codes:
            screen.line((f"{code.name}:", "bold"), f" {code.meaning} ", (f"({_rank(code)})", "dim"))
        screen.line()
    screen.line("`iqprobe explain CODE` gives the fix.")


def catalog_page() -> str:
    lines = [
        "# Finding codes",
        "",
        "An **error** breaks a standard client: the official SDK, and a loop that parses and validates the arguments,",
        "dispatches by name and sends the result back. A **warning** breaks only some clients. The layer is the usual",
        "one; evidence may move it. `--ignore CODE` makes a code a warning, and `--fail-on CODE` makes it an error.",
        "`iqprobe explain CODE` prints the same text as this page, which is generated from the catalog.",
    ]
    for title, codes in GROUPS.items():
        lines += ["", f"## {title}", "", "| Code | Usually | Meaning | Fix |", "|---|---|---|---|"]
        for code in codes:
            fixes = [code.fix, *(f"**{SERVERS[name].title}:** {fix}" for name, fix in _server_fixes(code).items())]
            cells = [cell.replace("|", "\\|").replace("<", "&lt;") for cell in (code.meaning, *fixes)]
            lines.append(f"| `{code.name}` | {_rank(code)} | {cells[0]} | {'<br>'.join(cells[1:])} |")
    return "\n".join(lines) + "\n"
