"""The catalog of codes, for the terminal and as the docs' page."""

from iqprobe.core.catalog import CATALOG, GROUPS
from iqprobe.core.code import Code
from iqprobe.probes.explain import Explanation, server_fixes
from iqprobe.report.terminal.screen import Screen
from iqprobe.servers.known import SERVERS


def _rank(code: Code) -> str:
    return f"{code.layer} {code.level}" + (", exit 2" if code.untested else "")


def show_code(screen: Screen, explanation: Explanation) -> None:
    code = explanation.code
    screen.line((f"{code.name}:", "bold"), f" {code.meaning}")
    screen.line()
    screen.field("Usually", _rank(code))
    screen.field("Fix", code.fix)
    for server, fix in server_fixes(code).items():
        screen.field(SERVERS[server].title, fix)


def show_catalog_line(screen: Screen, explanation: Explanation) -> None:
    """One line of the whole catalog. The first and last code of a group also open and close it."""
    code = explanation.code
    title, group = next((title, group) for title, group in GROUPS.items() if code in group)
    if code == group[0]:
        screen.line((title, "bold underline"))
    screen.line((f"{code.name}:", "bold"), f" {code.meaning} ", (f"({_rank(code)})", "dim"))
    if code == group[-1]:
        screen.line()
    if code.name == next(reversed(CATALOG)):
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
            fixes = [code.fix, *(f"**{SERVERS[name].title}:** {fix}" for name, fix in server_fixes(code).items())]
            cells = [cell.replace("|", "\\|").replace("<", "&lt;") for cell in (code.meaning, *fixes)]
            lines.append(f"| `{code.name}` | {_rank(code)} | {cells[0]} | {'<br>'.join(cells[1:])} |")
    return "\n".join(lines) + "\n"
