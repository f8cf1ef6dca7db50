from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from iqprobe.cli.command import command, new_app
from iqprobe.cli.options import RUNS, Json, LevelOptions, RunsFolder
from iqprobe.record.runs import RunStore
from iqprobe.report.screen import Screen

app = new_app()
_TRACKER_CHARACTERS = 65_536  # the most that GitHub takes in an issue


@command(app, example="iqprobe report last --html report.html")
def report(
    levels: LevelOptions,
    source: Annotated[str, Argument(metavar="RUN|FAILURE", help="A run's name, a path, a failure file, or last.")],
    html: Annotated[Path | None, Option(metavar="FILE", help="Write one self-contained page instead.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write the Markdown here, not to stdout.")
    ] = None,
    as_json: Json = False,
    runs: RunsFolder = RUNS,
) -> None:
    """Write a bug report that a maintainer can act on, as Markdown or as one HTML page."""
    from iqprobe.report.evidence import open_dossier
    from iqprobe.report.markdown import markdown_report
    from iqprobe.report.page import write_document
    from iqprobe.report.run_page import run_page

    dossier, screen, notes = open_dossier(source, RunStore(runs), levels.rules()), Screen(), Screen(stderr=True)
    markdown = markdown_report(dossier) if output or not html else None
    for path, text in ((html, html and run_page(dossier)), (output, markdown)):
        if path and isinstance(text, str):
            write_document(path, text)
            notes.line(f"Wrote {path}. It holds the prompt: read it before you share it.")
    if as_json:
        written = {"html": html and html.as_posix(), "output": output and output.as_posix()}
        screen.json({"source": source, "markdown": markdown, **written})
    elif markdown and not output:
        screen.raw(markdown.removesuffix("\n" * screen.file.isatty()).encode())
    if markdown and len(markdown) > _TRACKER_CHARACTERS:
        notes.line("This is too long for most bug trackers. `iqprobe shrink` makes the request smaller.")
