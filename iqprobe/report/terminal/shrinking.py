"""The outcome of `shrink` on the terminal."""

from iqprobe.probes.shrink.search import Shrunk, Size
from iqprobe.report.terminal.screen import Screen, count

_STOPPED = {
    "smallest": "nothing more can be cut",
    "budget": "--max-requests was reached; shrink the new file to go on",
    "interrupted": "it was interrupted; shrink the new file to go on",
    "endpoint": "the endpoint stopped answering; shrink the new file to go on",
}


def describe_size(size: Size) -> str:
    return f"{count(size.messages, 'message')}, {count(size.tools, 'tool')}, {count(size.bytes, 'byte')}"


def show_shrunk(screen: Screen, shrunk: Shrunk) -> None:
    badge = "UNCHANGED" if shrunk.before == shrunk.after else "SHRUNK"
    screen.line((badge, "bold green"), f"  {shrunk.code}, after {count(shrunk.requests, 'request')}")
    screen.line()
    screen.field("Before", describe_size(shrunk.before))
    screen.field("After", (describe_size(shrunk.after), "bold"))
    screen.field("Stopped", _STOPPED[shrunk.stopped])
    if not shrunk.verified:
        screen.field("Checked", ("it showed the fault once, and no second try confirmed that", "yellow"))
    elif shrunk.flaky:
        screen.field("Checked", "it showed the fault again, though not on every try")
    else:
        screen.field("Checked", "it showed the fault again")
    screen.field("Written", shrunk.failure.as_posix(), wrap=False)
    screen.line()
    screen.line("To write the bug report:")
    screen.command("iqprobe", "report", shrunk.failure.as_posix())
