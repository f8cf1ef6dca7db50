"""The outcome of `shrink` on the terminal."""

from typing import Any

from iqprobe.probes.shrink.search import Size
from iqprobe.report.terminal.screen import Screen, count

_STOPPED = {
    "smallest": "nothing more can be cut",
    "budget": "--max-requests was reached; shrink the new file to go on",
    "interrupted": "it was interrupted; shrink the new file to go on",
    "endpoint": "the endpoint stopped answering; shrink the new file to go on",
}


def describe_size(size: Size) -> str:
    return f"{count(size.messages, 'message')}, {count(size.tools, 'tool')}, {count(size.bytes, 'byte')}"


def show_shrunk(screen: Screen, summary: dict[str, Any]) -> None:
    badge = "UNCHANGED" if summary["before"] == summary["after"] else "SHRUNK"
    screen.line((badge, "bold green"), f"  {summary['code']}, after {count(summary['requests'], 'request')}")
    screen.line()
    screen.field("Before", describe_size(Size(**summary["before"])))
    screen.field("After", (describe_size(Size(**summary["after"])), "bold"))
    screen.field("Stopped", _STOPPED[summary["stopped"]])
    if summary["verified"]:
        screen.field("Checked", "it showed the fault again" + (", though not on every try" * summary["flaky"]))
    else:
        screen.field("Checked", ("it showed the fault once, and no second try confirmed that", "yellow"))
    screen.field("Written", summary["failure"], wrap=False)
    screen.line()
    screen.line("To write the bug report:")
    screen.command("iqprobe", "report", summary["failure"])
