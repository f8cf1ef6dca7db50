"""Find a call in a syntax that no row has: an offered tool's name and its parameters, inside markup.

Its values are never read, since that would take a guess. Only its place is given.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from iqprobe.core.paths import as_dict, dig
from iqprobe.dialects.forms import compiled
from iqprobe.dialects.pieces import Mark, TextCall
from iqprobe.dialects.reading import Reading
from iqprobe.schemas.tools import Tool

_LONGEST_HEADER = 300  # characters from the start of the markup to the name
_LONGEST_BODY = 4000  # and from the name to a parameter
_MOST_MENTIONS = 20  # of one name, so that a text that is full of it is still read quickly

_CALL_WORD = r"(?i:tool|call|func|invoke|action|exec|(?<![a-z])(?:fn|act|use|run)(?![a-z]))|工具|调用"
_HAS_CALL_WORD = rf"(?=[\w \-]{{0,20}}?(?:{_CALL_WORD}))"
_HTML_NAMES = (
    "a|b|i|u|p|em|strong|code|pre|kbd|tt|span|div|h[1-6]|ul|ol|li|dl|dt|dd|table|thead|tbody|tr|td|th|br|img|form|"
    "input|button|label|select|option|section|article|details|summary|html|head|body|title|script|style|svg|answer"
)
_TAG = rf"<(?!/|!|https?:|(?i:{_HTML_NAMES})[\s>/])[^\s\d=\-]"
# Prose has these brackets too, so they need a word that shows a call, or capitals.
_BRACKET = rf"[\[【〔«(][ /]?{_HAS_CALL_WORD}(?![^\]\n]*\]\()|\[[A-Z_]{{3,30}}\]"
_SIGN = r"[⟦⟪⟨◁‹§¤]|\[\[|\{\{|\{%|@@|%%|:::|>>>"
_LABEL = rf"(?P<label>[@#\\]{{0,3}} ?{_HAS_CALL_WORD}\w{{1,30}}(?: \w{{1,12}})?\s?[:：{{]|@\w{{1,30}}[ (:])"
# Markup begins a line or follows a sentence. In the middle of a sentence it is only spoken of.
_MARKUP = rf"(?m)(?:^|(?<=[.!?:。！？：>\[])|(?<=[a-z])(?=<))[ \t]*+(?P<opener>{_TAG}|{_BRACKET}|{_SIGN}|{_LABEL})"
_MARKUP_CHARACTER = r"[<>\[{(:@%：【〔«⟦⟪⟨◁‹§¤]"
_PROSE = r"[A-Za-z']+,? [A-Za-z']+,? [A-Za-z']+ |[\u4e00-\u9fff]{5}"
_CODE = r"(?ms)^[ \t]*+(?:```|~~~).*?(?:^[ \t]*+(?:```|~~~)|\Z)|`[^`\n]++`"
_DECLARATION_WORDS = ("description", "properties", "required")
_WRAPPER = r"(?:<(?![/!])[^\s<>][^<>\n]{0,60}>|\[[A-Z_]{3,30}\]|⟦[^⟦⟧\n]{1,40}⟧)(?=\s*+\Z)"
_FRAMING_WORDS = rf"(?i)end|close|assistant|message|content|think|channel|response|^<(?:{_HTML_NAMES})[\s>]"


class UnknownCall(NamedTuple):
    name: str
    start: int
    end: int  # of the name


def find_unknown_call(reading: Reading) -> UnknownCall | None:
    """For a text in which no call could be read."""
    named = [
        tool for name, tool in (reading.tools or {}).items() if name in reading.text and _may_be_called(tool, reading)
    ]
    if reading.has_answer_channel or not named:
        return None
    unquoted = _without_code_and_reasoning(reading)
    calls = (
        UnknownCall(tool.name, start, end)
        for tool in named
        for position, end in _mentions(unquoted, tool.name)
        if (start := _markup_start(reading.text, tool, position, end)) is not None
    )
    return min(calls, key=lambda call: call.start, default=None)


def unknown_wrapper(reading: Reading, call: TextCall) -> str | None:
    """The tag that stands right before a call with no marker. It shows that the syntax only resembles the row's."""
    if not call.weak:
        return None
    tag = compiled(_WRAPPER).search(reading.text, max(call.start - _LONGEST_HEADER, 0), call.start)
    return tag[0] if tag and not compiled(_FRAMING_WORDS).search(tag[0]) else None


def _may_be_called(tool: Tool, reading: Reading) -> bool:
    """A quick test that rules out most prose."""
    if dig(tool.schema, "required") and not any(key in reading.text for key in _parameters(tool)):
        return False
    return compiled(_MARKUP_CHARACTER).search(reading.text) is not None


def _without_code_and_reasoning(reading: Reading) -> str:
    """Those parts become line breaks, so that positions stay the same."""
    parts, position = [], 0
    for piece in reading.pieces:
        if isinstance(piece, Mark) and piece.kind == "thought":
            parts += [reading.text[position : piece.start], "\n" * (piece.end - piece.start)]
            position = piece.end
    text = "".join(parts) + reading.text[position:]
    return compiled(_CODE).sub(lambda code: "`" * len(code[0]), text)


def _mentions(text: str, name: str) -> Iterator[tuple[int, int]]:
    whole_words = re.finditer(rf"{re.escape(name)}(?![A-Za-z0-9_\-])", text)
    for found in islice(whole_words, _MOST_MENTIONS):
        if not compiled(r"[A-Za-z0-9_\-]").match(text[found.start() - 1 : found.start()]):
            yield found.span()


def _markup_start(text: str, tool: Tool, position: int, end: int) -> int | None:
    """Where the markup begins, if the name at `position` is that of a call."""
    found = compiled(_MARKUP).finditer(text, max(position - _LONGEST_HEADER, 0), end + 1)
    openers = [markup for markup in found if _leads_to(text, markup.start("opener"), position)]
    if not openers:
        return None
    start = openers[0].start("opener")
    header, body = text[start:position], text[end : end + _LONGEST_BODY]
    is_plain = all(markup["label"] for markup in openers)
    return start if _has_arguments(tool, header, body, is_plain) and not _is_declaration(tool, header, body) else None


def _leads_to(text: str, start: int, name_position: int) -> bool:
    header = text[start:name_position]
    return bool(header) and "\n\n" not in header and not compiled(_PROSE).search(header)


def _is_declaration(tool: Tool, header: str, body: str) -> bool:
    """A model that is asked about its tools may list them in markup."""
    block, parameters = header + body.partition("\n\n")[0], _parameters(tool)
    words = "|".join(word for word in _DECLARATION_WORDS if word not in parameters)
    has_words = bool(words) and compiled(rf"[<\"' ](?:{words})[\"']?[>=:]").search(block) is not None
    return has_words or (" " in tool.description.strip() and tool.description in block)


def _has_arguments(tool: Tool, header: str, body: str, is_plain: bool) -> bool:
    """`is_plain`: the markup is only a label, such as "Action:", so the parameters must be written as in code."""
    parameters = _parameters(tool)
    has_call_word = not is_plain and compiled(_CALL_WORD).search(header) is not None
    # With no parameter to show a call, the markup must say that it is one, and must end the text.
    if not dig(tool.schema, "required") and has_call_word and compiled(r"(?:<[^<>]*>|\W)*+\Z").match(body):
        return True
    if not parameters:
        return has_call_word and compiled(r"\S{0,60}?\s*+[<{]").match(body) is not None
    key = rf"(?<![\w\-])(?:{'|'.join(map(re.escape, parameters))})"
    as_code = rf"""{key}(?:["']\s*+[:=]|\s*+=)"""
    found = re.search(
        as_code if is_plain else rf"""{as_code}|{key}["']?\s*+[:：<>\[\]{{}}|⟦⟧⟪⟫⟨⟩»】]|{key}["']\s+\w+=""", body
    )
    return found is not None and not compiled(_PROSE).search(body, 0, found.start())


def _parameters(tool: Tool) -> dict[str, object]:
    return as_dict(dig(tool.schema, "properties"))
