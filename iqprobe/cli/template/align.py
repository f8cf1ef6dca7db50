from pathlib import Path
from typing import Annotated

from typer import Argument

from iqprobe.cli.command import command, new_app
from iqprobe.cli.output import Output
from iqprobe.cli.template.arguments import PayloadFile, Source, VariableOptions
from iqprobe.cli.template_options import SourceOptions
from iqprobe.store.files import read_text

app = new_app()


@command(
    app,
    name="align",
    example="iqprobe template align chat_template.jinja request.json my-prompt.txt",
    untested={"same": False, "changes": []},
)
def align(
    options: SourceOptions,
    given: VariableOptions,
    output: Output,
    source: Source,
    payload: PayloadFile,
    prompt: Annotated[Path, Argument(metavar="PROMPT", help="The prompt that your code built, or - for stdin.")],
) -> int:
    """List the changes that make your own prompt equal the template's."""
    from iqprobe.report.terminal.alignments import show_alignment
    from iqprobe.templates.align import align_prompt
    from iqprobe.templates.chat_request import load_chat_request

    request, variables, text = load_chat_request(payload), given.variables(), read_text(prompt)
    return output.report(align_prompt(options.load(source), request, text, variables), show_alignment)
