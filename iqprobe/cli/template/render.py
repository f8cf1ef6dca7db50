from iqprobe.cli.command import command, new_app
from iqprobe.cli.output import Output
from iqprobe.cli.template.arguments import PayloadFile, Source, VariableOptions
from iqprobe.cli.template_options import SourceOptions

app = new_app()


@command(app, name="render", example="iqprobe template render MODEL_FOLDER request.json --var enable_thinking=false")
def render(options: SourceOptions, given: VariableOptions, output: Output, source: Source, payload: PayloadFile) -> int:
    """Print a request's prompt exactly as transformers would."""
    from iqprobe.report.terminal.rendered_prompts import show_rendered
    from iqprobe.templates.chat_request import load_chat_request
    from iqprobe.templates.rendered_request import render_prompt

    request, variables = load_chat_request(payload), given.variables()
    return output.report(render_prompt(options.load(source), request, variables), show_rendered)
