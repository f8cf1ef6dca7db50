"""Cut a prompt into labelled pieces, by finding a request's own texts in it. No character is left out."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from iqprobe.core.errors import OverLimit
from iqprobe.core.jsontext import dump_json
from iqprobe.core.paths import Span, as_list, as_text, dig, leaves
from iqprobe.dialects.rows import Dialect
from iqprobe.dialects.scan import read_text
from iqprobe.prompts.markers import MARKER, THOUGHT_MARKER, is_closing
from iqprobe.schemas.tools import Tool, read_tools
from iqprobe.templates.declarations import declaration_form
from iqprobe.templates.messages import REASONING_KEYS
from iqprobe.templates.render import chat_messages

# Tokens that separate turns, unlike the tags inside a tools section.
_TURN_MARKER = re.compile(
    r"<[|｜][^\s<>\"]{1,60}[|｜]>|<(?:start|end)_of_\w+>|</?(?:s|system|user|assistant)>|\[/?(?:INST|SYSTEM\w*)\]"
    r"|^(?:#+ ?)?(?:user|human|assistant|system):",
    re.IGNORECASE | re.MULTILINE,
)
_ROLE_WORD = re.compile(r"(?:system|developer|user)?(?:<[|｜][^\s<>]{1,60}[|｜]>)?\s*")
_MOST_OCCURRENCES = 50
_UNIQUE_TEXT_CHARS = 40  # a longer text does not occur in a template's own words by chance
_DECLARATION_CHARS = 200  # the most that stands between a tool's name and its description
_CALL_OPENING_CHARS = 300  # the most that stands between the start of a call and its name
_SEARCH_CHARS = 4000  # how far past the previous text a call is looked for
_CALL_LENGTHS = (4000, 64_000, 1_000_000)  # tried in turn, since most calls are short


class Anchor(NamedTuple):
    """A text or a call of the request, which can be found in both prompts."""

    message: int
    role: str
    kind: str  # "text", "reasoning" or "call"
    text: str  # of a call, its tool's name
    number: int = 0

    @property
    def rank(self) -> int:
        """The order of searching. What a template is least likely to leave out is looked for first."""
        if self.role == "user":
            return 0
        if self.kind == "call":
            return 1
        return 3 if self.role == "assistant" else 2


class Gap(NamedTuple):
    """What a template wrote between two of a request's texts."""

    end: str
    opening: str
    thought: str


class PromptSpans:
    def __init__(self, text: str, request: Mapping[str, Any], rows: tuple[Dialect, ...]) -> None:
        self.text, self._rows = text, rows
        self.tools = {tool.name: tool for tool in read_tools(request.get("tools")) if tool.name}
        self.section = self._find_section()
        self.spans: dict[Anchor, Span] = {}
        wanted = list(anchors(request))
        for rank in range(4):
            self._find_all(wanted, rank)
        if self.section:
            self.section = self._widen(*self.section)

    @property
    def section_text(self) -> str:
        return self.text[slice(*self.section)] if self.section else ""

    @property
    def form(self) -> str:
        found = declaration_form(self.section_text, next(iter(self.tools), ""))
        return found[0] if found else "plain text"

    def gap(self, start: int, stop: int, ends: tuple[str, ...]) -> Gap:
        """`ends` are the template's own ends of turn, which need not look like any."""
        text = self.text[start:stop]
        if self.section and start <= self.section[0] and self.section[1] <= stop:
            before, following = self.text[start : self.section[0]], self.text[self.section[1] : stop]
            text = before + ("(the tools)" if before and following else "") + following
        end = _leading_end(text, ends) if start else ""
        rest = text[len(end) :]
        thought = THOUGHT_MARKER.search(rest)
        cut = thought.start() if thought else len(rest)
        return Gap(end, rest[:cut], rest[cut:])

    def _find_all(self, wanted: list[Anchor], rank: int) -> None:
        """Each is looked for between those already found, so that a missing one is not taken for a later repeat."""
        stops = [len(self.text)]
        for anchor in reversed(wanted):
            stops.append(self.spans[anchor][0] if anchor in self.spans else stops[-1])
        position = 0
        for anchor, stop in zip(wanted, reversed(stops), strict=False):
            find = self._find_call if anchor.kind == "call" else self._find_text
            if anchor.rank == rank and (span := find(anchor.text, position, stop)):
                self.spans[anchor] = span[0], min(span[1], stop)
            position = self.spans[anchor][1] if anchor in self.spans else position

    def _find_section(self) -> Span | None:
        """From the first tool's declaration to the last one's."""
        spans = [span for tool in self.tools.values() if (span := self._find_declaration(tool))]
        return (min(spans)[0], max(end for _, end in spans)) if spans else None

    def _find_declaration(self, tool: Tool) -> Span | None:
        words = tool.description.strip().partition("\n")[0][:60]
        if not words:
            found = declaration_form(self.text, tool.name)
            return (found[1], found[1] + 1) if found else None
        for spelling in _spellings(words):
            if (start := self.text.find(spelling)) >= 0:
                return start, start + len(spelling)
        return None

    def _widen(self, start: int, end: int) -> Span:
        """Extend the tools section to the markers of its turn, or to the nearest texts of the request."""
        low = max((span[1] for span in self.spans.values() if span[1] <= start), default=0)
        high = min((span[0] for span in self.spans.values() if span[0] >= end), default=len(self.text))
        if markers := list(_TURN_MARKER.finditer(self.text, low, start)):
            role = _ROLE_WORD.match(self.text, markers[-1].end(), start)
            low = role.end() if role else low
        closer = _TURN_MARKER.search(self.text, end, high)
        return low, closer.start() if closer else high

    def _occurrences(self, needle: str, position: int, stop: int) -> Iterator[int]:
        for _ in range(_MOST_OCCURRENCES):
            if (position := self.text.find(needle, position, stop)) < 0:
                return
            if not (self.section and self.section[0] <= position < self.section[1]):
                yield position
            position += 1

    def _find_text(self, wanted: str, position: int, stop: int) -> Span | None:
        """A short text may occur inside a marker or a sentence, so one that stands apart is preferred."""
        for spelling in _spellings(wanted):
            fallback = None
            for start in self._occurrences(spelling, position, stop):
                span = start, start + len(spelling)
                before, following = self.text[max(start - 2, 0) : start].rstrip(" "), self.text[span[1] : span[1] + 2]
                if len(wanted) > _UNIQUE_TEXT_CHARS or (
                    before[-1:] in '>]:\n"' and following.lstrip(" ")[:1] in '<[\n"'
                ):
                    return span
                fallback = fallback or span
            if fallback:
                return fallback
        return None

    def _find_call(self, name: str, position: int, stop: int) -> Span | None:
        """The whole call where its syntax is known; else the line that has its name."""
        fallback = None
        for start in self._occurrences(name, position, stop):
            if (
                self.section
                and position <= self.section[0]
                and self.section[0] - _DECLARATION_CHARS < start < self.section[0]
            ):
                continue  # the name in its own declaration
            if span := self._call_around(name, start, position):
                return span
            fallback = fallback or self._line_around(start, position)
            if start > position + _SEARCH_CHARS:
                break
        return fallback

    def _call_around(self, name: str, start: int, position: int) -> Span | None:
        low = max(position, start - _CALL_OPENING_CHARS)
        turn = max((found.end() for found in THOUGHT_MARKER.finditer(self.text, low, start)), default=low)
        for reach in _CALL_LENGTHS:
            with suppress(OverLimit):
                reading = read_text(self.text[turn : start + reach], self.tools or None, self._rows)
                for call in (*reading.calls, *reading.drafts):
                    if call.name == name and call.start <= start - turn < call.end:
                        return turn + call.start, turn + call.end
                if not any(broken.cut for broken in reading.broken_calls) or start + reach >= len(self.text):
                    break
        return None

    def _line_around(self, start: int, position: int) -> Span:
        markers = list(_TURN_MARKER.finditer(self.text, max(position, start - _CALL_OPENING_CHARS), start))
        low = max(position, self.text.rfind("\n", position, start) + 1, markers[-1].end() if markers else 0)
        end = re.compile(rf"\n|{_TURN_MARKER.pattern}|\Z").search(self.text, start)
        return low, end.start() if end else len(self.text)


def anchors(request: Mapping[str, Any]) -> Iterator[Anchor]:
    for index, message in enumerate(chat_messages(request)):
        role = as_text(message.get("role"))
        if reasoning := next(filter(None, (as_text(message.get(key)).strip() for key in REASONING_KEYS)), ""):
            yield Anchor(index, role, "reasoning", reasoning)
        texts = (value for path, value in leaves(message.get("content")) if path[-1:] in ((), ("text",)))
        for number, text in enumerate(filter(None, (as_text(text).strip() for text in texts))):
            yield Anchor(index, role, "text", text, number)
        for number, call in enumerate(as_list(message.get("tool_calls"))):
            if name := as_text(dig(call, "function", "name") or dig(call, "name")):
                yield Anchor(index, role, "call", name, number)


def _spellings(text: str) -> list[str]:
    escaped = dump_json(text)[1:-1]
    return list(dict.fromkeys([text, escaped, json.dumps(text)[1:-1]]))


def _leading_end(text: str, ends: tuple[str, ...]) -> str:
    """The closing markers that a gap begins with, and the white space around them."""
    position = 0
    while True:
        position = len(text) - len(text[position:].lstrip())
        known = next((end for end in ends if end and text.startswith(end, position)), "")
        marker = MARKER.match(text, position)
        closer = marker[0] if marker and is_closing(marker[0]) and not THOUGHT_MARKER.match(marker[0]) else ""
        if not (known or closer):
            return text[:position]
        position += len(known or closer)
