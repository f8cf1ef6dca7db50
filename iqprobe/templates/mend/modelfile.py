"""An Ollama Modelfile whose Go template writes what a Jinja template writes.

Every piece of text is cut out of prompts that the Jinja template rendered. That works for a template that declares
tools as JSON before the first question and writes calls as JSON, which is also the syntax that Ollama's parser reads.
"""

from iqprobe.core.jsontext import dump_json
from iqprobe.prompts.markers import between
from iqprobe.templates.layout import Layout, measure_layout
from iqprobe.templates.render import rendering
from iqprobe.templates.samples import CALLS, NAMES, QUESTION, SYSTEM, TOOLS, Samples, chat_message
from iqprobe.templates.source import ChatTemplate

# A RENDERER or PARSER would override the template. A model inherits those from a name, but not from its weights' path.
_KEPT_INSTRUCTIONS = ("FROM ", "ADAPTER ", "PARAMETER ")


class _NotTranslatable(Exception):
    pass


def with_go_template(modelfile: str, template: ChatTemplate) -> str | None:
    """The model's present Modelfile with a new TEMPLATE. None if the Jinja template can't be written in Go."""
    with rendering(template) as renderer:
        try:
            go = _go_template(Samples(renderer))
        except _NotTranslatable:
            return None
    outside_texts = "\n".join(modelfile.split('"""')[::2])
    kept = [line for line in outside_texts.splitlines() if line.startswith(_KEPT_INSTRUCTIONS)]
    return "\n".join([*kept, f'TEMPLATE """{go}"""', ""])


def _go_template(samples: Samples) -> str:
    layout = measure_layout(samples)
    if layout.result is None:
        raise _NotTranslatable
    heads = [_head(samples, layout, system, tools) for tools in (True, False) for system in (True, False)]
    user, assistant, result = (tuple(map(_text, each)) for each in (layout.user, layout.assistant, layout.result))
    return (
        "{{ if and .Tools .System }}%s{{ else if .Tools }}%s{{ else if .System }}%s{{ else }}%s{{ end }}" % tuple(heads)  # noqa: UP031
        + "{{ range .Messages }}"
        + '{{ if eq .Role "user" }}' + "{{ .Content }}".join(user)
        + '{{ else if eq .Role "assistant" }}' + ("{{ .Content }}" + _calls(samples)).join(assistant)
        + '{{ else if eq .Role "tool" }}' + "{{ .Content }}".join(result)
        + "{{ end }}{{ end }}" + _text(layout.generation_prompt)
    )  # fmt: skip


def _head(samples: Samples, layout: Layout, has_system: bool, has_tools: bool) -> str:
    """All that comes before the first question's turn."""
    messages = samples.first_turn if has_system else [chat_message("user", QUESTION)]
    head, found, _ = samples.text(messages, TOOLS if has_tools else None).partition(layout.user.open + QUESTION)
    if not found or (has_system and SYSTEM not in head):
        raise _NotTranslatable
    head = head.removeprefix(samples.renderer.tokens["bos_token"])  # Ollama adds that itself
    return (_with_tools(head) if has_tools else _text(head)).replace(SYSTEM, "{{ .System }}")


def _with_tools(head: str) -> str:
    for value, declared in (("$tool", TOOLS), ("$tool.Function", [tool["function"] for tool in TOOLS])):
        first, second = map(dump_json, declared)
        if first in head and second in head:
            pieces = head.partition(first)[0], between(head, first, second), head.partition(second)[2]
            return _loop("$tool", ".Tools", f"{{{{ json {value} }}}}", *pieces)
    raise _NotTranslatable


def _calls(samples: Samples) -> str:
    written = samples.without_end_of_turn(samples.calls_written(CALLS))
    first, second = (dump_json(arguments) for _, arguments in CALLS)
    if not all(piece in written for piece in (f'"{NAMES[0]}"', f'"{NAMES[1]}"', first, second)):
        raise _NotTranslatable
    call = "{{ $call.Function.Name }}" + _text(between(written, NAMES[0], first)) + "{{ $call.Function.Arguments }}"
    pieces = written.partition(NAMES[0])[0], between(written, first, NAMES[1]), written.partition(second)[2]
    return "{{ if .ToolCalls }}" + _loop("$call", ".ToolCalls", call, *pieces) + "{{ end }}"


def _loop(variable: str, values: str, item: str, before: str, separator: str, after: str) -> str:
    each = f"{{{{ range $index, {variable} := {values} }}}}{{{{ if $index }}}}{_text(separator)}{{{{ end }}}}{item}"
    return f"{_text(before)}{each}{{{{ end }}}}{_text(after)}"


def _text(text: str) -> str:
    """Text that stays text, in a Go template and in a Modelfile."""
    if '"""' in text or text.endswith("{"):
        raise _NotTranslatable
    return text.replace("{{", '{{ "{{" }}')
