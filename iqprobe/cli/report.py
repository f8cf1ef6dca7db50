from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from iqprobe.cli.command import command, new_app
from iqprobe.cli.options import RUNS, Json, LevelOptions, RunsFolder
from iqprobe.core.errors import BadInput
from iqprobe.report.terminal.screen import Screen
from iqprobe.store.runs import RunStore, is_bulk

app = new_app()
_TRACKER_CHARACTERS = 65_536  # the most that GitHub takes in an issue


@command(app, example="iqprobe report last --html report.html")
def report(
    levels: LevelOptions,
    source: Annotated[str, Argument(metavar="RUN|FAILURE", help="A run's name, a path, a failure file, or last.")],
    other: Annotated[str | None, Argument(metavar="B", help="A second bulk run, to chart against the first.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write one self-contained page instead.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write the Markdown here, not to stdout.")
    ] = None,
    as_json: Json = False,
    runs: RunsFolder = RUNS,
) -> None:
    """Write a bug report that a maintainer can act on, as Markdown or as one HTML page."""
    if other:
        _chart_comparison([RunStore(runs).resolve(name) for name in (source, other)], None if output else html, as_json)
        return
    from iqprobe.probes.bulk.stored import open_stored
    from iqprobe.report.evidence import open_dossier
    from iqprobe.report.html.page import write_document
    from iqprobe.report.html.rate_pages import bulk_page
    from iqprobe.report.html.run_page import run_page
    from iqprobe.report.markdown import markdown_report

    bulk = open_stored(folder) if is_bulk(folder := RunStore(runs).resolve(source)) else None
    if bulk and not levels.flags():
        levels = LevelOptions(bulk.job.ignore, bulk.job.fail_on)  # as its rates were counted
    dossier, screen, notes = open_dossier(source, RunStore(runs), levels.rules()), Screen(), Screen(stderr=True)
    page = html and (bulk_page(bulk, dossier) if bulk else run_page(dossier))
    markdown = markdown_report(dossier) if output or not html else None
    for path, text in ((html, page), (output, markdown)):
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


def _chart_comparison(folders: list[Path], html: Path | None, as_json: bool) -> None:
    from iqprobe.probes.bulk.compare import compare_runs
    from iqprobe.probes.bulk.stored import open_stored
    from iqprobe.report.html.page import write_document
    from iqprobe.report.html.rate_pages import comparison_page

    if html is None:
        raise BadInput("two runs are reported only with --html FILE", "For text or JSON, use `iqprobe diff A B`.")
    write_document(html, comparison_page(compare_runs(*map(open_stored, folders))))
    Screen(stderr=True).line(f"Wrote {html}.")
    if as_json:
        Screen().json({"source": folders[0].as_posix(), "markdown": None, "html": html.as_posix(), "output": None})
