"""Mends for Jinja that only some engines run.

transformers, vLLM and SGLang run Python's Jinja in a sandbox that forbids changing a list. llama.cpp has an engine of
its own, which allows that, and lacks many filters and methods.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from iqprobe.templates.mend.draft import Change
from iqprobe.templates.mend.problem import Problem
from iqprobe.templates.mend.tags import Edit, Source, Tag, edited, overlap, replacing

# Each was tried on llama.cpp's engine, at commit 3c585b3.
_EQUIVALENTS = {"min": "sort | first", "max": "sort | last", "count": "length", "d": "default"}
_LACKING_FILTERS = ("format", "sum", "unique", "round", "truncate", "batch", "groupby", "center", "e", "escape")
_LACKING_METHODS = ("format", "find", "count", "index", "join", "splitlines", "partition", "isdigit", "removeprefix")
_SCHEMA_TYPES = ("string", "number", "integer", "boolean", "array", "object")
_JSON_READERS = ("fromjson", "from_json")
_LIST_METHODS = ("append", "extend", "insert", "pop")


class Unportable(NamedTuple):
    what: str
    engines: str  # those that lack it
    position: int
    edit: Edit | None = None  # writes the same in Jinja that every engine runs


def unportable(source: Source) -> Iterator[Unportable]:
    """What rendering can't show, since the sandbox runs it."""
    for tag in source.tags:
        for used in tag.filters(*_EQUIVALENTS, *_LACKING_FILTERS, *_JSON_READERS):
            name = tag.text_at(used.start + 1)
            engines = "transformers and llama.cpp" if name in _JSON_READERS else "llama.cpp"
            yield Unportable(f"the filter `{name}`", engines, tag.start, _equivalent(source, tag, used))
        for dot in tag.find("."):
            if tag.text_at(dot + 1) in _LACKING_METHODS and tag.text_at(dot + 2) == "(":
                yield Unportable(f"the method `{tag.text_at(dot + 1)}`", "llama.cpp", tag.start)
        yield from _tests_of_presence(tag)
        yield from _tests_of_a_missing_type(source, tag)


def _tests_of_presence(tag: Tag) -> Iterator[Unportable]:
    """llama.cpp misreads `selectattr('key', 'defined')`. A plain `selectattr('key')` differs only for empty values."""
    for used in tag.filters("selectattr", "rejectattr"):
        match tag.tokens[used.start + 1 : used.stop]:
            case (name, _, key, _, test, end) if test.word in ("defined", "undefined"):
                selects = (name.text == "selectattr") == (test.word == "defined")
                plain = f"{'selectattr' if selects else 'rejectattr'}({key.text})"
                what = f"`{name.text}` with the test `{test.word}`"
                yield Unportable(what, "llama.cpp", tag.start, replacing([name, end], plain))


def _tests_of_a_missing_type(source: Source, tag: Tag) -> Iterator[Unportable]:
    """llama.cpp raises an error on `type in ['number', 'integer']` if the parameter has no type."""
    for position in tag.find("in"):
        is_test = tag.keyword in ("if", "elif") and tag.text_at(position - 1) not in ("not", ")")
        if is_test and tag.text_at(position + 1) in ("[", "(") and tag.tokens[position + 2].word in _SCHEMA_TYPES:
            value = tag.tokens[tag.value_start(position - 1) : position]
            edit = replacing(value, f"({source.of(value)} or '')")
            yield Unportable("`in` for a value that may be missing", "llama.cpp", tag.start, edit)


def _equivalent(source: Source, tag: Tag, used: slice) -> Edit | None:
    name, arguments = tag.tokens[used.start + 1], tag.tokens[used.start + 2 : used.stop]
    if name.text == "d" or (name.text in _EQUIVALENTS and not arguments):
        return replacing([name], _EQUIVALENTS[name.text])
    if name.text == "format" and tag.tokens[used.start - 1].word == "%s" and arguments:
        return replacing(tag.tokens[used.start - 1 : used.stop], f"({source.of(arguments)} | string)")
    return None


def portable_filters(source: Source) -> Iterator[Change]:
    found = [each for each in unportable(source) if each.edit]
    for what in dict.fromkeys(each.what for each in found):
        edits = [each.edit for each in found if each.what == what and each.edit]
        if not overlap(edits):
            yield Change(f"llama.cpp's Jinja lacks {what}, so the same is done without it.", edits)


def generator_as_list(problem: Problem) -> Iterator[Change]:
    for tag in problem.failing:
        for used in tag.filters("map", "select", "reject", "selectattr", "rejectattr", "reverse", "items"):
            end = tag.tokens[used.stop - 1].end
            yield Change(
                "In Python's Jinja this filter gives a generator, and a list is needed.", [Edit(end, end, " | list")]
            )


class _ListChange(NamedTuple):
    tag: Tag
    call: slice  # such as `ns.ids.append(id)`
    name: str  # of the list
    method: str
    argument: str


def _list_changes(source: Source) -> Iterator[_ListChange]:
    for tag in source.tags:
        for dot in tag.find("."):
            if tag.text_at(dot + 1) in _LIST_METHODS and tag.text_at(dot + 2) == "(":
                start, end = tag.value_start(dot - 1), tag.partner(dot + 2)
                argument = source.text[tag.tokens[dot + 2].end : tag.tokens[end].start].strip()
                name = source.of(tag.tokens[start:dot])
                yield _ListChange(tag, slice(start, end + 1), name, tag.text_at(dot + 1), argument)


def _assignment(change: _ListChange, name: str) -> tuple[str, str] | None:
    """The list's new value, and the value that the method gives."""
    if change.method == "append":
        return f"{name} + [{change.argument}]", "none"
    if change.method == "extend":
        return f"{name} + ({change.argument} | list)", "none"
    if change.method == "insert" and (first := re.fullmatch(r"0\s*,\s*(.+)", change.argument, re.DOTALL)):
        return f"[{first[1]}] + {name}", "none"
    if change.method == "pop" and change.argument in ("", "-1", "0"):
        return (f"{name}[1:]", f"{name}[0]") if change.argument == "0" else (f"{name}[:-1]", f"{name}[-1]")
    return None


def _in_namespace(source: Source, name: str) -> Iterator[Edit]:
    """An assignment inside a loop lasts only if it is to a namespace, so a plain variable becomes one."""
    for tag in source.tags:
        for position in tag.find(name):
            token = tag.tokens[position]
            if tag.keyword == "set" and position == 1 and tag.text_at(2) == "=":
                yield Edit(tag.tokens[3].start, tag.tokens[3].start, "namespace(list=")
                yield Edit(tag.tokens[-1].end, tag.tokens[-1].end, ")")
            elif tag.text_at(position - 1) not in (".", "|") and tag.text_at(position + 1) != "=":
                yield Edit(token.end, token.end, ".list")


def assign_lists(problem: Problem) -> Iterator[Change]:
    """Each change of a list in place becomes an assignment."""
    source = problem.source
    changes = list(_list_changes(source))
    if not any(change.tag in problem.failing for change in changes) and not source.statements("do"):
        return
    plain_names = {change.name for change in changes if change.name.isidentifier()}
    renamings = [edit for name in sorted(plain_names) for edit in _in_namespace(source, name)]
    edits = []
    for change in changes:
        name = f"{change.name}.list" if change.name in plain_names else change.name
        if assignment := _assignment(change, name):
            edits.append(_as_assignment(source, change, name, *assignment))
    renamings = [each for each in renamings if not any(edit.start <= each.start <= edit.end for edit in edits)]
    if edits and not overlap(edits):
        why = "Python's sandbox forbids changing a list in place, so a new list is assigned."
        yield Change(why, edits, uncommented=renamings)


def _as_assignment(source: Source, change: _ListChange, name: str, new_list: str, value: str) -> Edit:
    tag, statement = change.tag, f"set {name} = {new_list}"
    is_discarded = tag.keyword == "do" or (tag.keyword == "set" and value == "none")
    if is_discarded:
        return replacing(tag.tokens, statement)
    call = tag.tokens[change.call]
    own = Edit(call[0].start - tag.start, call[-1].end - tag.start, value)
    kept = edited(source.text[tag.start : tag.end], [own]).removesuffix(tag.closer)
    if tag.keyword:
        return Edit(tag.start, tag.end, f"{kept}%}}{{% {statement} {tag.closer}")
    # A line break after a statement is dropped, and one after a value is not, so a value must come last.
    return Edit(tag.start, tag.end, f"{kept}}}}}{{% {statement} %}}{{{{ '' {tag.closer}")
