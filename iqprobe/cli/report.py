from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from iqprobe.cli.command import command, new_app
from iqprobe.cli.options import RUNS, LevelOptions, RunsFolder
from iqprobe.cli.output import Output
from iqprobe.core.errors import BadInput
from iqprobe.probes.diff import compare_bulk
from iqprobe.probes.readback.endpoints import open_endpoints
from iqprobe.probes.readback.sharing import open_for_sharing
from iqprobe.probes.readback.show import stored_rates
from iqprobe.report.documents import Document, show_written, write_documents
from iqprobe.report.html.endpoints_page import endpoints_page
from iqprobe.report.html.rate_pages import bulk_page, comparison_page
from iqprobe.report.html.run_page import run_page
from iqprobe.report.markdown import endpoints_report, markdown_report
from iqprobe.store.runs import RunStore, endpoint_runs

app = new_app()


@command(app, example="iqprobe report last --html report.html")
def report(
    levels: LevelOptions,
    output: Output,
    source: Annotated[str, Argument(metavar="RUN|FAILURE", help="A run's name, a path, a failure file, or last.")],
    other: Annotated[str | None, Argument(metavar="B", help="A second bulk run, to chart against the first.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write one self-contained page instead.")] = None,
    markdown: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write the Markdown here, not to stdout.")
    ] = None,
    runs: RunsFolder = RUNS,
) -> int:
    """Write a bug report that a maintainer can act on, as Markdown or as one HTML page."""
    store, rules = RunStore(runs), levels.rules()
    if other:
        if markdown or not html:
            raise BadInput("two runs are reported only with --html FILE", "For text or JSON, use `iqprobe diff A B`.")
        page = Document("html", partial(comparison_page, compare_bulk(source, other, store, rules)), html)
        return output.report(write_documents(source, [page]), show_written)
    if endpoint_runs(folder := store.resolve(source)):
        whole = open_endpoints(folder, store, rules)
        text = Document("output", partial(endpoints_report, whole.runs), markdown)
        return output.report(
            write_documents(source, [Document("html", partial(endpoints_page, *whole), html)], text), show_written
        )
    run, rates = open_for_sharing(source, store, rules), stored_rates(source, store, rules)
    documents = [Document("html", partial(bulk_page, run, rates) if rates else partial(run_page, run), html)]
    written = write_documents(source, documents, Document("output", partial(markdown_report, run), markdown))
    return output.report(written, show_written)
