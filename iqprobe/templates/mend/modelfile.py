"""An Ollama Modelfile whose Go template writes what a Jinja template writes.

Every piece of text is cut out of prompts that the Jinja template rendered. That works for a template that declares
tools as JSON before the first question and writes calls as JSON, which is also the syntax that Ollama's parser reads.
"""

import re

from iqprobe.core.jsontext import dump_json
from iqprobe.prompts.markers import between
from iqprobe.templates.layout import Delimiters, Layout, measure_layout
from iqprobe.templates.render import rendering
from iqprobe.templates.samples import CALLS, NAMES, QUESTION, SYSTEM, TOOLS, Samples, chat_message
from iqprobe.templates.source import ChatTemplate

# A RENDERER or PARSER would override the template. A model inherits those from a name, but not from its weights' path.
_REPLACED_INSTRUCTIONS = ("TEMPLATE", "RENDERER", "PARSER")
# An instruction ends with its line, unless its value is in quotes.
_INSTRUCTION = re.compile(r'''^([A-Z]+) (?:\w+ )?(?:""".*?"""|"[^"]*"|[^\n]*)''', re.MULTILINE | re.DOTALL)


class _NotTranslatable(Exception):
    pass


def with_go_template(modelfile: str, template: ChatTemplate) -> str | None:
    """The model's present Modelfile with a new TEMPLATE. None if the Jinja template can't be written in Go."""
    with rendering(template) as renderer:
        try:
            go = _go_template(Samples(renderer))
        except _NotTranslatable:
            return None
    kept = [found[0] for found in _INSTRUCTION.finditer(modelfile) if found[1] not in _REPLACED_INSTRUCTIONS]
    return "\n".join([*kept, f'TEMPLATE """{go}"""', ""])


def _go_template(samples: Samples) -> str:
    layout = measure_layout(samples)
    if layout.result is None:
        raise _NotTranslatable
    pieces = [
        "{{ if and .Tools .System }}" + _head(samples, layout, has_system=True, has_tools=True),
        "{{ else if .Tools }}" + _head(samples, layout, has_system=False, has_tools=True),
        "{{ else if .System }}" + _head(samples, layout, has_system=True, has_tools=False),
        "{{ else }}" + _head(samples, layout, has_system=False, has_tools=False),
        "{{ end }}{{ range .Messages }}",
        '{{ if eq .Role "user" }}' + _turn(layout.user),
        '{{ else if eq .Role "assistant" }}' + _turn(layout.assistant, _calls(samples)),
        '{{ else if eq .Role "tool" }}' + _turn(layout.result),
        "{{ end }}{{ end }}" + _text(layout.generation_prompt),
    ]
    return "".join(pieces)


def _turn(delimiters: Delimiters, calls: str = "") -> str:
    return _text(delimiters.open) + "{{ .Content }}" + calls + _text(delimiters.close)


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
