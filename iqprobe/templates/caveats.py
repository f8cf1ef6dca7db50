"""Warnings about input that only some requests have, or that a server converts before the template sees it."""

from collections.abc import Iterator

from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.templates.behaviour import Behaviour
from iqprobe.templates.declarations import ESSENTIAL, Declarations
from iqprobe.templates.facts import Facts
from iqprobe.templates.samples import CALLS, Samples

_STRING_ARGUMENTS = {
    "raises": "arguments given as a JSON string raise an error",
    "lost": "arguments given as a JSON string are lost",
    "wrong_syntax": "arguments given as a JSON string are pasted in, not written in the model's own syntax",
}
_NULL_CONTENT = {"raises": "raises an error", "prints_None": 'is written as "None"'}


def developer_caveats(facts: Facts) -> Iterator[Finding]:
    if facts.developer_role == "dropped" and facts.system_role != "dropped":
        fix = "Send instructions under the system role."
        yield Finding("ROLE_DROPPED", "a developer message never reaches the prompt", fix=fix)


def message_caveats(samples: Samples) -> Iterator[Finding]:
    if samples.refuses_system:
        yield Finding("TEMPLATE_REFUSES", "a system message raises an error")
    if samples.renderer.forms.needed_reasoning is not None:
        fix = "Send each assistant turn back with its reasoning, or run `iqprobe template fix`."
        yield Finding(
            "TEMPLATE_REFUSES", "an assistant's turn raises an error unless its reasoning is sent back", fix=fix
        )
    if samples.renderer.forms.needs_parts:
        fix = "vLLM converts it. If you render prompts yourself, send lists of parts."
        yield Finding("TEMPLATE_REFUSES", "content is read only as a list of parts, never as a string", fix=fix)


def schema_caveats(declarations: Declarations) -> Iterator[Finding]:
    if declarations.raises_on:
        yield Finding("TEMPLATE_REFUSES", f"it raises an error on a tool with: {', '.join(declarations.raises_on)}")
    if lost := [name for name in declarations.lost if name in ESSENTIAL]:
        yield Finding("SCHEMA_PART_LOST", f"the model never sees a parameter's {', '.join(lost)}")


def unreadable_calls(samples: Samples) -> Finding:
    """This is only a warning, since the syntax may be a sound one that iqprobe can't learn."""
    written = samples.without_end_of_turn(samples.calls_written([("find", {"text": "a b", "limit": 3})]))
    return Finding("CALL_UNREADABLE", f"calls can't be read back from this syntax: {clip(written)}")


def call_caveats(samples: Samples, behaviour: Behaviour) -> Iterator[Finding]:
    facts = behaviour.facts
    if samples.error(samples.tool_loop(CALLS)):
        fix = 'Send "parallel_tool_calls": false.'
        yield Finding("TEMPLATE_REFUSES", "two calls in one turn raise an error", fix=fix)
    if samples.renderer.forms.needs_string_arguments:
        fix = "Correct the template to write arguments with tojson: servers parse them before rendering."
        yield Finding("TEMPLATE_REFUSES", "arguments are written only if they are given as a JSON string", fix=fix)
    if facts.string_arguments == "double_encoded":
        message = "arguments given as a JSON string are encoded a second time"
        fix = "Servers parse them first. If you render prompts yourself, do so too."
        yield Finding("TEMPLATE_DOUBLE_ENCODES", message, level="warning", fix=fix)
    elif facts.string_arguments in _STRING_ARGUMENTS:
        yield Finding("STRING_ARGUMENTS_BREAK", _STRING_ARGUMENTS[facts.string_arguments])
    if facts.content_none in _NULL_CONTENT:
        yield Finding("NULL_CONTENT_BREAKS", f"null content beside a call {_NULL_CONTENT[facts.content_none]}")
