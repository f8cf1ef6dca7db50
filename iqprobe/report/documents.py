"""Write a report as documents. A format is a function that gives the document's text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from iqprobe.core.finding import Finding
from iqprobe.report.terminal.screen import Screen
from iqprobe.store.files import storing, write_whole

_TRACKER_CHARACTERS = 65_536  # the most that GitHub takes in an issue


class Document(NamedTuple):
    key: str  # the --json key that gives its file
    render: Callable[[], str]
    file: Path | None  # None if the user did not ask for this format


@dataclass(frozen=True, slots=True)
class WrittenReport:
    """The outcome of `report`, which succeeds whatever the run says."""

    source: str
    files: dict[str, str | None] = field(default_factory=dict)
    markdown: str | None = None
    findings: Sequence[Finding] = ()
    exit_status: int = 0

    def to_dict(self) -> dict[str, Any]:
        return {"source": self.source, "markdown": self.markdown, "html": None, "output": None, **self.files}


def write_documents(source: str, documents: Sequence[Document], markdown: Document | None = None) -> WrittenReport:
    """The Markdown is made if it has a file, or if no other document has one."""
    text = None
    if markdown and (markdown.file or not any(document.file for document in documents)):
        text = markdown.render()
        documents = [*documents, markdown._replace(render=lambda: text or "")]
    for document in documents:
        if document.file:
            content = document.render().encode()
            with storing(document.file):
                document.file.parent.mkdir(parents=True, exist_ok=True)
            write_whole(document.file, content)
    return WrittenReport(source, {d.key: d.file.as_posix() if d.file else None for d in documents}, text)


def show_written(screen: Screen, report: WrittenReport) -> None:
    notes, written = Screen(stderr=True), [file for file in report.files.values() if file]
    for file in written:
        notes.line(f"Wrote {file}. It may hold your prompts, so read it before you share it.")
    if report.markdown and not written:
        screen.raw((report.markdown.removesuffix("\n") if screen.file.isatty() else report.markdown).encode())
    if report.markdown and len(report.markdown) > _TRACKER_CHARACTERS:
        notes.line("This is too long for most bug trackers. `iqprobe shrink` makes the request smaller.")
