"""Where and how tools are declared, and which parts of a schema never reach the model."""

import re
from typing import Any, NamedTuple

from iqprobe.core.jsontext import dump_json
from iqprobe.prompts.layout import call_markers
from iqprobe.prompts.markers import difference
from iqprobe.templates.layout import Layout
from iqprobe.templates.render import TooDeep
from iqprobe.templates.samples import (
    ANSWER,
    DESCRIPTION,
    FOLLOW_UP,
    KEYS,
    NAMES,
    QUESTION,
    SYSTEM,
    Samples,
    parameter,
    tool,
)

# The first that is found around a tool's name wins.
_FORMS = {
    "JSON": r"""\\?"name\\?":\s*\\?"{name}\\?\"""",
    "Python literals": r"'name':\s*'{name}'",
    "Python signatures": r"def {name}\(",
    "TypeScript types": r"type {name} ?=",
    "XML tags": r"""<[^<>]{{0,40}}name>\s*{name}\s*<|<[^<>]{{0,40}}[="']{name}["']?[^<>]{{0,40}}>""",
    "key:value text": r"{name}\s*\{{",
}
_WORD, _OTHER_WORD = "zqred", "zqblue"
_PROSE_RULE = re.compile(r"(?=.*\bcall)(?=.*\b(before|after)\b).*\b(text|prose|language|explanation|reasoning)\b", re.I)


class Keyword(NamedTuple):
    """Two schemas for one parameter that differ only in this part."""

    name: str
    one: dict[str, Any]
    other: dict[str, Any]
    essential: bool = False  # without it the model can't know what to send


def _nested(word: str) -> dict[str, Any]:
    return {"type": "object", "properties": {word: parameter("string")}}


_KEYWORDS = (
    Keyword("description", parameter("string"), parameter("string", description=_WORD), True),
    Keyword("type", parameter("string"), parameter("boolean"), True),
    Keyword("enum", parameter("string", enum=[_WORD]), parameter("string", enum=[_OTHER_WORD]), True),
    Keyword("items", parameter("array", items={"type": "string"}), parameter("array", items={"type": "boolean"}), True),
    Keyword("nested properties", parameter("object") | _nested(_WORD),
        parameter("object") | _nested(_OTHER_WORD), True),
    Keyword("anyOf", {"description": "Zqabout", "anyOf": [{"type": "string"}, {"type": "null"}]},
        {"description": "Zqabout", "anyOf": [{"type": "boolean"}, {"type": "null"}]}),
    Keyword("type lists", parameter(["string", "null"]), parameter(["boolean", "null"])),
    Keyword("default", parameter("string", default=_WORD), parameter("string", default=_OTHER_WORD)),
    Keyword("minimum", parameter("integer", minimum=17), parameter("integer", minimum=18)),
    Keyword("pattern", parameter("string", pattern=_WORD), parameter("string", pattern=_OTHER_WORD)),
)  # fmt: skip
ESSENTIAL = frozenset({"required", *(keyword.name for keyword in _KEYWORDS if keyword.essential)})


class Declarations(NamedTuple):
    place: str
    form: str
    lost: list[str]
    raises_on: list[str]
    extra_tags: list[str]  # keywords that are written as a tag of their own name
    prose_rule: str | None  # what the model is told about prose around a call, in the template's words
    call_markers: list[str]  # those that its instructions speak of


def declaration_form(text: str, name: str) -> tuple[str, int] | None:
    """The form in which a text declares a tool, and where."""
    for form, pattern in _FORMS.items():
        if found := re.search(pattern.format(name=re.escape(name)), text):
            return form, found.start()
    return None


def measure_declarations(samples: Samples, layout: Layout) -> Declarations:
    prompt = samples.text(samples.first_turn)
    lost, raises_on, extra_tags = ([], [], []) if _writes_schema_verbatim(samples) else _try_each_keyword(samples)
    bare = {"type": "function", "function": {"name": NAMES[0], "parameters": {"type": "object", "properties": {}}}}
    if _declared(samples, bare) is None:
        raises_on.append("no description")
    section = difference(samples.text(samples.first_turn, None), prompt)[2]
    rule = next((line.strip(" -*") for line in section.splitlines() if _PROSE_RULE.match(line[:400])), None)
    form = declaration_form(prompt, NAMES[0])
    named = form[0] if form else "plain text"
    return Declarations(_place(samples, layout), named, lost, raises_on, extra_tags, rule, call_markers(section))


def _writes_schema_verbatim(samples: Samples) -> bool:
    """Most templates write a schema as JSON. One render shows that, and then no keyword needs a test of its own."""
    properties = {f"{KEYS[0]}{number}": keyword.one for number, keyword in enumerate(_KEYWORDS)}
    declared = _tool_with_definition(_WORD, properties)
    schema, prompt = dump_json(declared["function"]["parameters"]), _declared(samples, declared) or ""
    return "".join(schema.split()) in "".join(prompt.split())


def _try_each_keyword(samples: Samples) -> tuple[list[str], list[str], list[str]]:
    """The keywords that are lost, those that raise an error, and those that are written as a tag of their own."""
    lost, raises_on, extra_tags = [], [], []
    for name, one, other in _variants():
        first = _declared(samples, one)
        second = first and _declared(samples, other)
        if first is None or second is None:
            raises_on.append(name)
        elif first == second:
            lost.append(name)
        elif f"<{name}>" in first and f"<{name}>" not in samples.text(samples.first_turn):
            extra_tags.append(name)
    return lost, raises_on, extra_tags


def _declared(samples: Samples, declared: dict[str, Any]) -> str | None:
    try:
        return samples.render(samples.first_turn, [declared])
    except TooDeep:  # a macro that walks through types may recurse for ever on one that it does not know
        return None


def _variants() -> list[tuple[str, dict[str, Any], dict[str, Any]]]:
    """For each keyword, two tools that differ only in it."""
    name, key = NAMES[0], KEYS[0]
    plain = {key: parameter("string")}
    return [
        ("required", tool(name, plain), tool(name, plain, required=[])),
        *((row.name, tool(name, {key: row.one}), tool(name, {key: row.other})) for row in _KEYWORDS),
        ("$defs", _tool_with_definition(_WORD, {}), _tool_with_definition(_OTHER_WORD, {})),
    ]


def _tool_with_definition(word: str, other_properties: dict[str, Any]) -> dict[str, Any]:
    properties = {KEYS[0]: {"description": "Zqabout", "$ref": "#/$defs/Item"}, **other_properties}
    return tool(NAMES[0], properties, **{"$defs": {"Item": _nested(word)}})


def _place(samples: Samples, layout: Layout) -> str:
    chat = samples.text(samples.followed_up())
    tools, system, question, follow_up = (chat.find(mark) for mark in (DESCRIPTION, SYSTEM, QUESTION, FOLLOW_UP))
    header = layout.user.open.strip()
    if tools > question:
        in_first = header and header in chat[tools:follow_up] and ANSWER in chat[tools:]
        return "in the first user turn" if in_first else "beside the last user turn"
    if header and header in chat[:tools] and header not in chat[tools:question]:
        return "in the first user turn"
    if not 0 <= system < question:
        return "before the first user turn"
    side = "before" if tools < system else "after"
    closer = (layout.system.close.strip() if layout.system else "") or layout.user.close.strip()
    apart = closer and closer in chat[min(tools, system) : max(tools, system)]
    return f"in a turn of their own, {side} the system turn" if apart else f"in the system turn, {side} its text"
