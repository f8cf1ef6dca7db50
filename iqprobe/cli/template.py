from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from iqprobe.cli.command import command, new_app
from iqprobe.cli.options import Json, LevelOptions
from iqprobe.cli.template_options import SOURCE_HELP, SourceOptions
from iqprobe.core.errors import BadInput, CannotTest
from iqprobe.core.finding import Finding, worst_status
from iqprobe.core.jsontext import parse_json
from iqprobe.inputs.payload import load_payload
from iqprobe.report.terminal.briefs import show_briefly
from iqprobe.report.terminal.results import show_tally
from iqprobe.report.terminal.screen import Screen
from iqprobe.store.files import read_text
from iqprobe.templates.render import Renderer, RenderError, chat_messages, rendering
from iqprobe.templates.sandbox import Sandbox

app = new_app(
    help="Audit or render a chat template, align a prompt with it, or learn its dialect.", no_args_is_help=True
)
Source = Annotated[str, Argument(metavar="SOURCE", help=SOURCE_HELP)]
Payload = Annotated[Path, Argument(metavar="PAYLOAD", help="A chat request, a failure file, or a run.")]


@dataclass
class VariableOptions:
    var: Annotated[
        list[str] | None,
        Option("--var", metavar="NAME=VALUE", help="Set a switch or a token, such as enable_thinking=false."),
    ] = None

    def variables(self) -> dict[str, Any]:
        return dict(map(_variable, self.var or ()))


@command(
    app, name="audit", example="iqprobe template audit chat_template.jinja", untested={"dialect": None, "facts": {}}
)
def audit(
    options: SourceOptions,
    levels: LevelOptions,
    sources: Annotated[list[str], Argument(metavar="SOURCE...", help=SOURCE_HELP)],
    payload: Annotated[Path | None, Option(metavar="FILE", help="Audit this request of yours too.")] = None,
    as_json: Json = False,
) -> int:
    """Say how a template behaves, and what it drops or corrupts."""
    with Sandbox() as sandbox:  # it starts while the rest is imported
        from iqprobe.report.terminal.audits import show_audit
        from iqprobe.templates.audit import Audit, audit_template

        request, rules = _request(payload) if payload else None, levels.rules()
        screen, statuses = Screen(), list[int]()
        for source in sources:
            try:
                result = audit_template(options.load(source), sandbox, request=request, rules=rules)
            except CannotTest as error:
                result = Audit(error.source or source, [error.finding()])
            if as_json:
                screen.json(result.to_dict())
            else:
                if statuses:
                    screen.line()
                show_audit(screen, result)
            statuses.append(result.exit_status)
    if len(statuses) > 1 and not as_json:
        screen.line()
        show_tally(screen, statuses)
    return worst_status(statuses)


@command(app, name="render", example="iqprobe template render MODEL_FOLDER request.json --var enable_thinking=false")
def render(
    options: SourceOptions, given: VariableOptions, source: Source, payload: Payload, as_json: Json = False
) -> int:
    """Print a request's prompt exactly as transformers would."""
    request, variables = _request(payload), given.variables()
    with rendering(options.load(source)) as renderer:
        try:
            prompt = renderer.render_request(request, variables)
        except RenderError as error:
            return _failed(renderer, error, as_json)
        _note_unknown_tokens(renderer, request, variables)
    if as_json:
        Screen().json({"source": renderer.template.source, "ok": True, "prompt": prompt, "findings": []})
    else:
        Screen().raw(prompt.encode("utf-8", "backslashreplace"))
    return 0


@command(
    app,
    name="align",
    example="iqprobe template align chat_template.jinja request.json my-prompt.txt",
    untested={"same": False, "changes": []},
)
def align(
    options: SourceOptions,
    given: VariableOptions,
    source: Source,
    payload: Payload,
    prompt: Annotated[Path, Argument(metavar="PROMPT", help="The prompt that your code built, or - for stdin.")],
    as_json: Json = False,
) -> int:
    """List the changes that make your own prompt equal the template's."""
    from iqprobe.report.terminal.alignments import show_alignment
    from iqprobe.templates.align import align as align_prompt

    request, variables, text = _request(payload), given.variables(), read_text(prompt)
    with rendering(options.load(source)) as renderer:
        try:
            alignment = align_prompt(renderer, request, text, variables)
        except RenderError as error:
            return _failed(renderer, error, as_json, same=False, changes=[])
        _note_unknown_tokens(renderer, request, variables)
    if as_json:
        Screen().json(alignment.to_dict())
    else:
        show_alignment(Screen(), alignment)
    return 0 if alignment.same else 1


@command(app, name="dialect", example="iqprobe template dialect MODEL_FOLDER --name my-model >> iqprobe.toml")
def dialect(
    options: SourceOptions,
    source: Source,
    name: Annotated[str, Option("--name", metavar="NAME", help="Name the row.")] = "learned",
    as_json: Json = False,
) -> int:
    """Learn a template's call syntax, and print it as a row for iqprobe.toml."""
    from iqprobe.dialects.rows import dialect_to_toml
    from iqprobe.dialects.table import DIALECTS
    from iqprobe.templates.learn import dialect_of

    template = options.load(source)
    learned = dialect_of(template, always_derive=True)
    known = learned.row.name if learned and learned.row.name in DIALECTS else None
    row = dialect_to_toml((learned.derived or learned.row)._replace(name=name)) if learned else None
    message = "the template writes no calls that can be read back"
    findings = [] if row else [Finding("CALL_UNREADABLE", message, level="error", fix="Run `iqprobe template audit`.")]
    if as_json:
        listed = [finding.to_dict() for finding in findings]
        Screen().json({"source": template.source, "ok": bool(row), "dialect": known, "toml": row, "findings": listed})
    elif row:
        Screen().raw(row.encode("utf-8", "backslashreplace"))
        if known:
            Screen(stderr=True).line(f"iqprobe reads this syntax already, as {known}.")
    else:
        show_briefly(Screen(stderr=True), findings)
    return 0 if row else 1


def _request(path: Path) -> dict[str, Any]:
    request = load_payload(path).request
    try:
        chat_messages(request)
    except BadInput as error:
        raise BadInput(f"{path}: {error}", error.fix) from None
    return request


def _variable(setting: str) -> tuple[str, Any]:
    name, equals, text = setting.partition("=")
    if not equals or not name.isidentifier():
        raise BadInput(f"--var {setting!r} is not NAME=VALUE", "Write it like --var enable_thinking=false.")
    try:
        return name, parse_json({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        return name, text


def _failed(renderer: Renderer, error: RenderError, as_json: bool, **keys: Any) -> int:
    source, finding, screen = renderer.template.source, error.finding("given this request"), Screen(stderr=True)
    if as_json:
        Screen().json({"source": source, "ok": False, "findings": [finding.to_dict()], **keys})
    screen.line((f"{finding.code}:", "bold red"), f" {source}: {finding.message}")
    if error.source_line:
        screen.line((f"{error.line} | ", "dim"), error.source_line, indent=2, wrap=False)
    screen.line(("Fix: ", "bold"), finding.fix, indent=2, hang=5)
    return 1


def _note_unknown_tokens(renderer: Renderer, request: dict[str, Any], variables: dict[str, Any]) -> None:
    for name in renderer.missing_tokens(request.get("tools") is not None):
        if name not in variables:
            Screen(stderr=True).line(f"The source gives no {name}, so it is left empty; --var {name}=TEXT sets it.")
