"""A template's audit on one screen: the verdict, the findings, then how it behaves."""

from collections.abc import Iterator

from iqprobe.core.jsontext import clip
from iqprobe.dialects.rows import Dialect
from iqprobe.dialects.table import DIALECTS
from iqprobe.report.terminal.briefs import show_verdict
from iqprobe.report.terminal.screen import Part, Screen
from iqprobe.servers.known import SERVERS
from iqprobe.templates.audit import Audit
from iqprobe.templates.behaviour import Behaviour
from iqprobe.templates.calls import CallStyle
from iqprobe.templates.layout import Delimiters
from iqprobe.templates.switches import Switch

Row = tuple[str, list[Part]]
_RESULT_TURNS = {"user": "in a user turn", "assistant": "inside the assistant's turn", "own": "in a turn of its own"}


def show_audit(screen: Screen, audit: Audit) -> None:
    show_verdict(screen, audit.source, audit.findings)
    for note in audit.notes:
        screen.line((note, "dim"))
    if audit.behaviour:
        screen.line()
        for label, parts in _rows(audit, audit.behaviour):
            screen.field(label, *parts)


def _code(text: str, width: int = 160) -> Part:
    return clip(text, width), "cyan"


def _delimiters(delimiters: Delimiters) -> list[Part]:
    return [_code(delimiters.open), "…", _code(delimiters.close)]


def _rows(audit: Audit, behaviour: Behaviour) -> Iterator[Row]:
    layout = behaviour.layout
    if layout.system:
        yield "System", _delimiters(layout.system)
    yield "User", _delimiters(layout.user)
    yield "Assistant", _delimiters(layout.assistant)
    if layout.result:
        quoted = ", as a JSON string" if behaviour.results_quoted else ""
        yield "Result", [*_delimiters(layout.result), f" {_RESULT_TURNS[layout.result_turn or 'own']}{quoted}"]
    opens = " (the thought is open)" if behaviour.facts.generation_prompt_opens_think else ""
    yield "Ends in", [_code(layout.generation_prompt) if layout.generation_prompt else "the user's turn", opens]
    yield from _tool_rows(behaviour)
    yield from _call_rows(audit, behaviour)
    for number, switch in enumerate(behaviour.switches):
        yield "" if number else "Switches", _switch(switch)
    yield "History", [_history(behaviour)]
    handlings = {
        "the developer role": behaviour.facts.developer_role,
        "content as a list of parts": behaviour.facts.content_parts,
    }
    if unfit := [what for what, handling in handlings.items() if handling in ("raises", "prints_list")]:
        yield "Unfit for", [", ".join(unfit)]
    if behaviour.uses:
        yield "Uses", ["; ".join(behaviour.uses)]
    if audit.template and len(audit.template.texts) > 1:
        yield "Templates", [f"{', '.join(audit.template.texts)}; with tools, {audit.template.name_for(True)} is used"]


def _tool_rows(behaviour: Behaviour) -> Iterator[Row]:
    if not (tools := behaviour.declarations):
        return
    notes = [f"as {tools.form}, {tools.place}"]
    notes.append(f"lost: {', '.join(tools.lost)}" if tools.lost else "nothing is lost")
    if tools.extra_tags:
        notes.append(f"as extra tags: {', '.join(tools.extra_tags)}")
    yield "Tools", ["; ".join(notes)]
    if tools.prose_rule:
        yield "Told", [f'"{clip(tools.prose_rule, 136)}"']


def _call_rows(audit: Audit, behaviour: Behaviour) -> Iterator[Row]:
    if behaviour.calls:
        yield "Call", [_code(behaviour.calls.example, 400)]
        yield "Values", ["; ".join(_values(behaviour.calls, behaviour))]
    row, declared = behaviour.dialect, audit.template and audit.template.tool_parser
    source_says = f"; the source's tool_parser_type is {declared}" if declared else ""
    if row and row.name not in DIALECTS:
        yield "Syntax", [f"not in the table; `iqprobe template dialect` prints its row{source_says}"]
    elif row or declared:
        yield "Syntax", [f"{row.name + _plugins(row) if row else 'unknown'}{source_says}"]
    for server, flags in audit.flags.items():
        yield SERVERS[server].title, [flags]


def _plugins(row: Dialect) -> str:
    plugins = {server.title: server.plugin_for(row) for server in SERVERS.values()}
    return "".join(f" ({title} needs the plugin {plugin})" for title, plugin in plugins.items() if plugin)


def _values(style: CallStyle, behaviour: Behaviour) -> Iterator[str]:
    if style.raw_strings:
        yield "strings are raw" + (f", so none can hold {style.value_end}" if style.value_end else " and unescaped")
    else:
        yield "strings are quoted"
    if style.untyped:
        yield 'only the schema tells "123" from 123'
    spellings = {"true": style.true, "null": style.null or "left out"}
    if odd := [f"{word} is {spelling}" for word, spelling in spellings.items() if word != spelling]:
        yield ", ".join(odd)
    elif style.raw_strings and behaviour.dialect and behaviour.dialect.shape == "tags":
        yield "other values are JSON"
    if style.name_from_id:
        yield "the tool's name is taken from the call's id"
    if behaviour.facts.prose_beside_call == "raises":
        yield "prose beside a call raises an error"
    elif behaviour.facts.prose_beside_call == "dropped":
        yield "prose beside a call is dropped"


def _switch(switch: Switch) -> list[Part]:
    if switch.values and isinstance(switch.values[0], str):
        default = f" (default {switch.default})" if switch.default else ""
        return [(switch.name, "bold"), f"{default}: {', '.join(switch.values)}"]
    default = "" if switch.default is None else f" (default {str(switch.default).lower()})"
    return [(switch.name, "bold"), f"{default}: {switch.effect}"]


def _history(behaviour: Behaviour) -> str:
    if behaviour.facts.history_reasoning_dropped:
        return "reasoning before the last user turn is dropped, which defeats prefix caches from there on"
    reasoning = ""
    if behaviour.facts.history_reasoning_dropped is False:
        reasoning = "reasoning is kept; "
    elif behaviour.thinks and not behaviour.shows_reasoning:
        reasoning = "reasoning is never rendered; "
    if behaviour.rewrite:
        return f"{reasoning}{behaviour.rewrite}, which defeats prefix caches"
    return f"{reasoning}past turns never change, so prefix caches hold"
