from typing import Annotated

from typer import Option

from iqprobe.cli.command import command, new_app
from iqprobe.cli.output import Output
from iqprobe.cli.template.arguments import Source
from iqprobe.cli.template_options import SourceOptions

app = new_app()


@command(app, name="dialect", example="iqprobe template dialect MODEL_FOLDER --name my-model >> iqprobe.toml")
def dialect(
    options: SourceOptions,
    output: Output,
    source: Source,
    name: Annotated[str, Option("--name", metavar="NAME", help="Name the row.")] = "learned",
) -> int:
    """Learn a template's call syntax, and print it as a row for iqprobe.toml."""
    from iqprobe.report.terminal.dialect_rows import show_dialect_row
    from iqprobe.templates.dialect_row import learn_row

    return output.report(learn_row(options.load(source), name), show_dialect_row)
