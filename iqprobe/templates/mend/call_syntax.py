"""Mends for how a past call is written. The syntax always comes from the template itself."""

import re
from collections.abc import Iterator
from itertools import product

from iqprobe.prompts.conversations import QUESTION
from iqprobe.prompts.layout import call_markers, example_keys, written_call, written_keys
from iqprobe.prompts.markers import MARKER
from iqprobe.templates.mend.draft import Change, Preamble, Stage
from iqprobe.templates.mend.problem import Problem
from iqprobe.templates.mend.tags import Edit, Source, Tag, overlap, quoted, replacing

_PYTHON_LITERAL = """
{%- macro python_literal(value, is_nested=false) %}
    {%- if value is string %}
        {%- set text = value | tojson %}
        {{- "'" ~ value ~ "'" if is_nested and "'" not in value and '\\\\' not in text else text }}
    {%- elif value is mapping %}
        {{- '{' }}
        {%- for key, member in value.items() %}
            {{- python_literal(key, true) ~ ': ' ~ python_literal(member, true) ~ ('' if loop.last else ', ') }}
        {%- endfor %}
        {{- '}' }}
    {%- elif value is none %}
        {{- 'None' }}
    {%- elif value is iterable %}
        {{- '[' }}
        {%- for member in value %}
            {{- python_literal(member, true) ~ ('' if loop.last else ', ') }}
        {%- endfor %}
        {{- ']' }}
    {%- else %}
        {{- value }}
    {%- endif %}
{%- endmacro %}"""


def _one_or_all(why: str, edits: list[Edit]) -> Iterator[Change]:
    for edit in edits:
        yield Change(why, [edit])
    if len(edits) > 1 and not overlap(edits):
        yield Change(why, edits)


def _arguments(source: Source) -> Iterator[tuple[Tag, slice]]:
    """Each use of a call's arguments, directly or through a variable that was set to them."""
    assignments = [(tag, field) for tag in source.statements("set") for field in tag.fields("arguments")]
    aliases = {tag.text_at(1) for tag, field in assignments if field == slice(3, len(tag.tokens))}
    for tag in source.tags:
        if tag.keyword in ("", "set"):
            yield from ((tag, field) for field in tag.fields("arguments"))
            for position, token in enumerate(tag.tokens):
                if token.text in aliases and tag.text_at(position - 1) not in (".", "set"):
                    yield tag, slice(position, position + 1)


def encode_once(problem: Problem) -> Iterator[Change]:
    """Of `x | tojson | tojson` or `x | string | tojson`, one `tojson` is left."""
    edits = []
    for tag in problem.source.tags:
        for used in tag.filters("tojson", "string"):
            is_last = tag.text_at(used.start + 1) == "tojson" and tag.text_at(used.start - 1) == ")"
            if (tag.text_at(used.stop), tag.text_at(used.stop + 1)) == ("|", "tojson") or is_last:
                edits.append(Edit(tag.tokens[used.start - 1].end, tag.tokens[used.stop - 1].end))
    yield from _one_or_all("The arguments were encoded as JSON twice.", edits)


def arguments_as_json(problem: Problem) -> Iterator[Change]:
    """Arguments are written as JSON, whether they come as an object or as a string that is JSON already."""
    source, edits = problem.source, []
    for tag, value in _arguments(source):
        if tag.text_at(value.stop) in (".", "[", "is", "="):
            continue
        written, end = source.of(tag.tokens[value]), value.stop
        encoded = f"{written} | tojson"
        for used in tag.filters("tojson", "string"):
            if used.start == value.stop:
                end = used.stop
                if tag.text_at(used.start + 1) == "tojson":
                    encoded = source.of(tag.tokens[value.start : end])
        edits.append(replacing(tag.tokens[value.start : end], f"({written} if {written} is string else {encoded})"))
    yield from _one_or_all("Arguments come as an object or as a JSON string, and both must be written as JSON.", edits)


def python_arguments(problem: Problem) -> Iterator[Change]:
    """The loop over a call's arguments is written anew. A template that wrote JSON values goes on doing so."""
    source = problem.source
    for tag in source.statements("for"):
        for field in tag.fields("arguments"):
            block = source.block(tag)
            if any(inner.mentions("tojson") for inner in block):
                value, preamble = "value | tojson", None
            else:
                value, preamble = "python_literal(value)", Preamble(Stage.DEFINITIONS, _PYTHON_LITERAL)
            loop = (
                f"for key, value in {source.of(tag.tokens[field])}.items() %}}"
                f"{{{{ key ~ '=' ~ {value} ~ ('' if loop.last else ', ') }}}}{{% endfor"
            )
            why = "A call in Python's syntax needs commas between its arguments, and quotes around strings only."
            yield Change(why, [replacing([tag.tokens[0], *block[-1].tokens], loop)], preamble)


def _replacements(source: Source, old: str, new: str) -> list[Edit]:
    return [
        Edit(literal.start + found.start(1), literal.start + found.end(1), new)
        for literal in source.literals
        for found in re.finditer(old, literal.text)
    ]


def follow_instructions(problem: Problem) -> Iterator[Change]:
    """A past call gets the markers and keys of the example that the template gives the model."""
    source, prompt = problem.source, problem.fault.prompt
    instructions, written = prompt.partition(QUESTION)[0], written_call(prompt)
    why = "Past calls were not written as the template's own instructions ask."
    asked = dict.fromkeys(marker.strip("</>") for marker in call_markers(instructions))
    used = dict.fromkeys(marker.strip("</>") for marker in MARKER.findall(written) if marker not in instructions)
    for old, new in product(used, asked):
        yield Change(why, _replacements(source, f"</?({re.escape(old)})>", new))
    for keys in example_keys(instructions):
        for old, new in zip(written_keys(written), keys, strict=False):
            if old != new:
                yield from _one_or_all(why, _replacements(source, rf'"({old})\\?":', new))
    for tag, name in product(source.statements("for"), asked):
        if tag.mentions("tool_calls") and f"</{name}>" not in written:
            end = source.block(tag)[-1]
            space = "\n" if f"<{name}>\n" in written else ""
            closing = f"{end.opener} if true %}}{{{{ {quoted(f'{space}</{name}>')} }}}}{{% endif %}}"
            yield Change(why, [Edit(end.start, end.start, closing)])
