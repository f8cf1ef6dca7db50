from typing import Annotated

from typer import Option

from iqprobe.cli.command import command, new_app
from iqprobe.cli.output import Output
from iqprobe.cli.template.arguments import Source
from iqprobe.cli.template_options import SourceOptions

app = new_app()
_PYTHON_HELP = "The Python that the server is installed in. By default, the one beside the server's command on PATH."


@command(app, name="flags", example="iqprobe template flags MODEL_FOLDER --server vllm")
def flags(
    options: SourceOptions,
    output: Output,
    source: Source,
    server: Annotated[str, Option("--server", metavar="NAME", help="vllm or sglang.")],
    python: Annotated[str | None, Option("--python", metavar="PATH", help=_PYTHON_HELP)] = None,
) -> int:
    """Find the flags that serve a model, and prove them with the server's own parsers. No GPU is needed."""
    from iqprobe.report.terminal.server_flags import show_server_flags
    from iqprobe.templates.flags.choice import choose_flags, server_with_package

    known_server, package = server_with_package(server)
    template = options.load(source)
    with output.progress_screen().waiting("Running the server's parsers"):
        chosen = choose_flags(template, known_server, package, python)
    return output.report(chosen, show_server_flags)
