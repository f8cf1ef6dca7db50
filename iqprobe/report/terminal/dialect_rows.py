"""A learned dialect. Only its row goes to stdout, so that it can be appended to iqprobe.toml."""

from iqprobe.report.terminal.briefs import show_briefly
from iqprobe.report.terminal.screen import Screen
from iqprobe.templates.dialect_row import DialectRow


def show_dialect_row(screen: Screen, row: DialectRow) -> None:
    stderr = Screen(stderr=True)
    if row.toml:
        screen.raw(row.toml.encode("utf-8", "backslashreplace"))
    if row.known_as:
        stderr.line(f"iqprobe reads this syntax already, as {row.known_as}.")
    show_briefly(stderr, list(row.findings))
