"""Candidate rows of the dialect table, from the text of two calls whose names and values are known."""

import re
from collections.abc import Iterator
from typing import Any

from iqprobe.core.errors import OverLimit
from iqprobe.core.literal import LiteralError, read_literal
from iqprobe.prompts.markers import MARKER, common_end, common_start
from iqprobe.templates.samples import IDS, KEYS, NAMES, VALUES

ARGUMENTS = dict(zip(KEYS, VALUES, strict=True))
_NAME, _BODY = "{name}", "{body}"
_LONGEST_TEXT = 4000

Fields = dict[str, Any]
Guess = tuple[Fields, str]  # a shape's fields, and the text with {body} for each call's body


def candidates(text: str) -> Iterator[Fields]:
    """Tables for `dialect_from_table`. None is proven yet."""
    if len(text) > _LONGEST_TEXT:
        return
    for read in (_as_objects, _as_python, _as_headers, _as_tags):
        for fields, pattern in read(text):
            if _BODY in pattern:
                yield fields | _call_and_section(_with_placeholders(pattern))


def _literals(text: str, delimiter: str | None = None) -> Iterator[tuple[dict[str, Any], str]]:
    """Every object in the text, outer ones too, with its own text."""
    for brace in re.finditer(r"\{", text):
        try:
            parsed = read_literal(text, brace.start(), delimiter=delimiter)
        except (LiteralError, OverLimit):
            continue
        yield parsed.value, text[brace.start() : parsed.end]


def _as_objects(text: str) -> Iterator[Guess]:
    fields: Fields = {}
    for value, written in _literals(text):
        name_key = next((key for key, member in value.items() if member in NAMES), "")
        arguments_key = next((key for key, member in value.items() if member == ARGUMENTS), "")
        if arguments_key and (name_key or arguments_key in NAMES):
            fields = {"shape": "object", "name_key": name_key, "python_literals": f"'{KEYS[0]}'" in written}
            fields |= {"arguments_key": arguments_key} if name_key else {}
            text = text.replace(written, _BODY)
    if fields:
        # A name that stands before the marker only says who receives the call. The object has the name too.
        yield _joined(fields, re.sub(rf"(?:^|<[^<>]+>)(?:{'|'.join(NAMES)})(?=<)", "", text))


def _as_python(text: str) -> Iterator[Guess]:
    pattern = re.sub(rf"(?:{'|'.join(NAMES)})\([^()]*\)", _BODY, text)
    yield _joined({"shape": "python"}, pattern)


def _joined(fields: Fields, pattern: str) -> Guess:
    """In these shapes one body may hold several calls, in brackets or not."""
    pattern = re.sub(r"\{body\}[\s,;]*\{body\}", _BODY, pattern)
    unbracketed = re.sub(r"\[\s*\{body\}\s*\]", _BODY, pattern)
    return fields | {"array": unbracketed != pattern}, unbracketed


def _as_headers(text: str) -> Iterator[Guess]:
    delimited = re.search(rf"{KEYS[0]}\s*:\s*(\S{{2,30}}){VALUES[0]}\1", text)
    delimiter = delimited[1] if delimited else ""
    pattern = text
    for value, written in _literals(text, delimiter or None):
        if value == ARGUMENTS:
            pattern = pattern.replace(written, _BODY)
    fields = {"shape": "header", "string_delimiter": delimiter, "python_literals": f"'{KEYS[0]}'" in text}
    yield fields, pattern
    yield fields | {"typed_strings": True}, pattern


def _as_tags(text: str) -> Iterator[Guess]:
    found = re.search(rf"(.*?){KEYS[0]}(.*?){VALUES[0]}(.*?){KEYS[1]}\2{VALUES[1]}(.*)", text, re.DOTALL)
    if not found:
        return
    before_key, key_to_value, separator, rest = found.groups()
    shared = _repeated_opener(before_key.rpartition(NAMES[0])[2], separator)
    # What the name's tag and a value's tag end in alike is no part of the next argument.
    for opener in dict.fromkeys([re.sub(r"^[^<\[]*?[>\]]\s*(?=\S)", "", shared).lstrip(), shared.lstrip()]):
        closer = separator.removesuffix(opener)
        if not rest.startswith(closer.replace(KEYS[0], KEYS[1])):
            closer = common_start(closer, rest)
        argument = f"{opener}{{key}}{key_to_value}{{value}}{closer}".replace(KEYS[0], "{key}")
        body = ".*?".join(
            re.escape(argument.replace("{key}", key).replace("{value}", value)) for key, value in ARGUMENTS.items()
        )
        typed = re.sub(r"\b(?:string|str)\b(?!=)", "{type}", re.sub(r"\btrue\b", "{is_string}", argument))
        for form in dict.fromkeys([argument, typed]):
            yield {"shape": "tags", "argument": form}, re.sub(body, _BODY, text, flags=re.DOTALL)


def _repeated_opener(first: str, separator: str) -> str:
    """What stands before the first item and again before the next. A marker right after a word ends that word's tag."""
    shared = common_end(first, separator)
    marker = MARKER.match(shared)
    return shared[marker.end() :] if marker and separator.removesuffix(shared)[-1:].isalnum() else shared


def _with_placeholders(pattern: str) -> str:
    pattern = re.sub("|".join(IDS), "{id}", re.sub("|".join(NAMES), _NAME, pattern))
    return re.sub(r"(?<![^\W_])[012](?![^\W_])", "{index}", pattern)


def _call_and_section(pattern: str) -> Fields:
    """What repeats with each call is the call's own; the rest wraps them all, or ends the turn."""
    head, *separators, tail = pattern.split(_BODY)
    opener, closer = head, _closers(tail, head)
    if separators:
        opener = _repeated_opener(head, separators[0]).lstrip()
        closer = common_start(tail, separators[0].removesuffix(opener)).rstrip()
    wrapper, rest = head.removesuffix(opener), tail.removeprefix(closer)
    fields: Fields = {"call": opener + _BODY + closer}
    if wrapper.strip():
        fields["section"] = wrapper + "{calls}" + (ending := _closers(rest, wrapper))
        rest = rest.removeprefix(ending)
    return fields | {"tokens": MARKER.findall(rest)}


def _closers(tail: str, head: str) -> str:
    """A tail closes no more markers than its head opened. Any beyond those end the turn."""
    opened = max(head.count("<"), len(MARKER.findall(head)))
    beyond = list(MARKER.finditer(tail))[opened:]
    return tail[: beyond[0].start()].rstrip() if beyond else tail
