"""Audit the user's own request: which fields never reach the prompt, and what the call syntax can't carry."""

import copy
import keyword
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from iqprobe.core import limits
from iqprobe.core.finding import Finding
from iqprobe.core.paths import FieldPath, as_dict, as_list, dig, format_path, leaves
from iqprobe.dialects.rows import Dialect
from iqprobe.schemas.tools import read_tools
from iqprobe.schemas.walk import schema_path, subschemas
from iqprobe.templates.behaviour import Behaviour
from iqprobe.templates.calls import CallStyle
from iqprobe.templates.messages import REASONING_KEYS, with_parsed_arguments
from iqprobe.templates.render import Renderer, RenderError, chat_messages

_MARK = re.compile(r"Zqmark(\d+)q")
_SHOWN_PATHS = 2
_ARGUMENT, _REASONING = "a call's argument", "reasoning"
# Where other protocols, and OpenAI's older form, put what a template takes from `messages` and `tools`.
_MISPLACED = {"functions": "tools", "system": "a system message", "instructions": "a system message"}
_STRUCTURE = ("type", "properties", "description", "title", "$schema")


def audit_request(renderer: Renderer, request: Mapping[str, Any], behaviour: Behaviour) -> Iterator[Finding]:
    try:
        renderer.render_as_server(request)
    except RenderError as error:
        yield error.finding("given your request")
        return
    parsed = {**request, "messages": [with_parsed_arguments(message) for message in chat_messages(request)]}
    yield from _misplaced(request)
    yield from _unrendered_text(renderer, parsed)
    if behaviour.declarations:
        yield from _unrendered_keywords(renderer, parsed)
    yield from _unread_variables(renderer, parsed, behaviour)
    if behaviour.calls:
        yield from _unsafe_parameters(parsed, behaviour.calls, behaviour.dialect)
        yield from _unsafe_values(parsed, behaviour.calls)


def _not_rendered(what: str, paths: list[FieldPath], *, error: bool = False, fix: str = "") -> Finding:
    more = f" and {len(paths) - _SHOWN_PATHS:,} more" if len(paths) > _SHOWN_PATHS else ""
    message = f"{what} never reaches the prompt: {', '.join(map(format_path, paths[:_SHOWN_PATHS]))}{more}"
    return Finding("FIELD_NOT_RENDERED", message, request_at=paths[0], level="error" if error else None, fix=fix)


def _misplaced(request: Mapping[str, Any]) -> Iterator[Finding]:
    old_calls: list[FieldPath] = [
        ("messages", index, "function_call") for index, m in enumerate(request["messages"]) if m.get("function_call")
    ]
    found = [_not_rendered("a call", old_calls, error=True, fix="Send it as tool_calls.")] if old_calls else []
    for key, place in _MISPLACED.items():
        if request.get(key):
            found.append(_not_rendered("this field", [(key,)], error=True, fix=f"Send it as {place}."))
    for finding in found:
        finding.layer = "client"
        yield finding


def _texts(request: Mapping[str, Any]) -> Iterator[tuple[FieldPath, str, bool]]:
    """Each free text, what it is, and whether the request fails without it."""
    for index, message in enumerate(request["messages"]):
        at, role = ("messages", index), message.get("role")
        for path, _ in leaves(message.get("content"), (*at, "content")):
            if path[-1] in ("content", "text"):
                if role == "assistant" and message.get("tool_calls"):
                    yield path, "prose beside a call", False
                else:
                    yield path, f"the text of a {role} message", True
        if key := next((key for key in REASONING_KEYS if message.get(key)), None):
            yield (*at, key), _REASONING, False
        for number, call in enumerate(as_list(message.get("tool_calls"))):
            arguments = as_dict(dig(call, "function", "arguments"))
            for path, _ in leaves(arguments, (*at, "tool_calls", number, "function", "arguments")):
                yield path, _ARGUMENT, True
    for tool in read_tools(request.get("tools"), ("tools",)):
        yield (*tool.at, "description"), "a tool's description", True
        for part in subschemas(tool.schema, schema_path(tool)):
            yield (*part.at, "description"), "a description inside a schema", False


def _unrendered_text(renderer: Renderer, request: dict[str, Any]) -> Iterator[Finding]:
    """One render answers for every text, since each is given a mark of its own."""
    marked = copy.deepcopy(request)
    texts = [entry for entry in _texts(request) if isinstance(text := dig(request, *entry[0]), str) and text.strip()]
    for number, (path, _, _) in enumerate(texts):
        parent = dig(marked, *path[:-1])
        parent[path[-1]] = f"{parent[path[-1]].rstrip()}Zqmark{number}q"
        if path[-1] in REASONING_KEYS and len(path) == 3:
            parent |= {key: parent[path[-1]] for key in REASONING_KEYS if key in parent}
    reached = set(map(int, _MARK.findall(_prompt_or_none(renderer, marked) or "")))
    missing: dict[tuple[str, bool], list[FieldPath]] = defaultdict(list)
    for number, (path, what, needed) in enumerate(texts):
        if number not in reached:
            missing[what, needed].append(path)
    for (what, needed), paths in missing.items():
        fix = "Most thinking models' templates drop it on purpose." if what == _REASONING else ""
        yield _not_rendered(what, paths, error=needed, fix=fix)


def _prompt_or_none(renderer: Renderer, request: Mapping[str, Any]) -> str | None:
    try:
        return renderer.render_as_server(request)
    except RenderError:
        return None


def _unrendered_keywords(renderer: Renderer, request: dict[str, Any]) -> Iterator[Finding]:
    """A keyword is lost if the prompt is the same without it. All its uses at one depth are tried at once."""
    uses: dict[tuple[str, bool], list[FieldPath]] = defaultdict(list)
    for tool in read_tools(request.get("tools"), ("tools",)):
        for part in subschemas(tool.schema, schema_path(tool)):
            for key, value in part.schema.items():
                if value not in ([], {}, None) and (key not in _STRUCTURE or (key == "properties" and part.depth)):
                    uses[key, part.depth > 1].append((*part.at, key))
    # The tools alone decide this, so a long history need not be rendered again for each keyword.
    short = request | {"messages": [{"role": "user", "content": "Hello"}]}
    prompt = _prompt_or_none(renderer, short) or ""
    lost: set[FieldPath] = set()
    for (key, _), paths in islice(uses.items(), 2 * limits.TEMPLATE_SWITCHES):
        without = copy.deepcopy(short)
        for path in paths:
            as_dict(dig(without, *path[:-1])).pop(key, None)
        if _prompt_or_none(renderer, without) == prompt:
            outermost = [path for path in paths if not any(path[:cut] in lost for cut in range(len(path)))]
            lost.update(paths)
            if outermost:
                yield _not_rendered(f"`{key}`", outermost, fix="Say it again in the tool's description.")


def _unread_variables(renderer: Renderer, request: dict[str, Any], behaviour: Behaviour) -> Iterator[Finding]:
    read = renderer.outline(request.get("tools") is not None).variables
    switches = ", ".join(switch.name for switch in behaviour.switches)
    for name in as_dict(request.get("chat_template_kwargs")):
        if name not in read:
            fix = f"This template's switches are: {switches}." if switches else "This template has no switches."
            yield _not_rendered("a switch", [("chat_template_kwargs", name)], fix=fix)


def _unsafe_parameters(request: dict[str, Any], style: CallStyle, row: Dialect | None) -> Iterator[Finding]:
    for tool in read_tools(request.get("tools"), ("tools",)):
        for name, schema in as_dict(dig(tool.schema, "properties")).items():
            at = (*schema_path(tool), "properties", name)
            if style.untyped and _may_be_text_or_not(schema):
                message = f'{tool.name}.{name} is not simply "type": "string", so a parser may read "123" as 123'
                yield Finding("PARAMETER_UNSAFE", message, request_at=at, fix='Give it one plain "type".')
            if row and not _can_name(row.shape, name):
                message = f"{tool.name}.{name}: this syntax can't carry that name"
                yield Finding("PARAMETER_UNSAFE", message, request_at=at, fix="Rename it to a plain identifier.")


def _unsafe_values(request: dict[str, Any], style: CallStyle) -> Iterator[Finding]:
    if not style.value_end:
        return
    for path, what, _ in _texts(request):
        if what == _ARGUMENT and style.value_end in str(dig(request, *path)):
            message = f"{format_path(path)} holds {style.value_end}, which ends a value in this syntax"
            fix = "Nothing is escaped in this syntax. Pass such text encoded, or by reference."
            yield Finding("PARAMETER_UNSAFE", message, request_at=path, fix=fix)


def _may_be_text_or_not(schema: Any) -> bool:
    kind = dig(schema, "type")
    if isinstance(kind, str):
        return False
    branches = [*as_list(dig(schema, "anyOf")), *as_list(dig(schema, "oneOf"))]
    if kind or branches:
        return "string" in as_list(kind) or any(dig(branch, "type") == "string" for branch in branches)
    return dig(schema, "$ref") is None and dig(schema, "properties") is None


def _can_name(shape: str, name: str) -> bool:
    if shape == "python":
        return name.isidentifier() and not keyword.iskeyword(name)
    return shape != "tags" or not re.search(r'[<>"\n]', name)
