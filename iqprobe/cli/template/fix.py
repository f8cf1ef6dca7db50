from pathlib import Path
from typing import Annotated

from typer import Option

from iqprobe.cli.command import command, new_app
from iqprobe.cli.options import LevelOptions
from iqprobe.cli.output import Output
from iqprobe.cli.template.arguments import Source
from iqprobe.cli.template_options import SourceOptions
from iqprobe.templates.sandbox import Sandbox

app = new_app()


@command(
    app,
    name="fix",
    example="iqprobe template fix chat_template.jinja --output fixed.jinja",
    untested={"output": None, "fixed": []},
)
def fix(
    options: SourceOptions,
    levels: LevelOptions,
    output: Output,
    source: Source,
    file: Annotated[Path, Option("--output", "-o", metavar="FILE", help="Where to write the mended template.")],
    force: Annotated[bool, Option("--force", help="Replace FILE if it exists. The source is never replaced.")] = False,
    for_agents: Annotated[
        bool, Option("--for-agents", help="Also mend a warning whose mend changes an ordinary tool loop's prompt.")
    ] = False,
) -> int:
    """Write a mended template, and prove that it works."""
    with Sandbox() as sandbox:  # it starts while the rest is imported
        from iqprobe.report.terminal.template_fixes import show_fix
        from iqprobe.templates.mend.fix import check_output, fix_template

        check_output(source, file, force)
        return output.report(fix_template(options.load(source), sandbox, file, levels.rules(), for_agents), show_fix)
