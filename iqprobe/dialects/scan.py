"""Read a model's text in one pass: its reasoning, its calls and its prose, with no hint of the dialect."""

import re
from collections.abc import Mapping

from iqprobe.core.jsontext import skip_space
from iqprobe.core.literal import LiteralError, read_literal
from iqprobe.dialects.envelopes import read_envelope
from iqprobe.dialects.forms import compiled
from iqprobe.dialects.framing import ANSWER_END, ANSWER_START, Thought
from iqprobe.dialects.index import Index, Marker, index_for
from iqprobe.dialects.mentions import Quote, failed_call, read_quote
from iqprobe.dialects.pieces import Broken, Mark, TextCall
from iqprobe.dialects.reading import Reading
from iqprobe.dialects.rows import Dialect
from iqprobe.dialects.suffixes import suffix_at, suffixed_rows
from iqprobe.schemas.tools import Tool

_JSON_START = r'(?:\[\s*+)?\{\s*+"|\[\s*+"'


class _Scan(Reading):
    suffix = ""  # of the first tag that has one
    _thought: Thought | None = None  # the one that is open
    _thought_at = (0, 0, 0)  # where its marker starts and ends, and how many pieces came before
    _fence = (-1, -1)  # the closing line of a fence that is the whole reply
    _json_read_until = 0
    _may_read_unclosed_fence = True  # it runs to the end of the text, so reading every one would take quadratic time

    def run(self, index: Index) -> None:
        text, search = self.text, index.search
        position = 0
        if self.tools and text[:1].isalnum():
            position = self._read_calls(index[""], 0)
        while found := search(text, position):
            marker, start = index[found[0]], found.start()
            if marker.is_quote:
                position = self._skip_quote(index, marker, start)
            else:
                position = self._read_calls(marker, start) or self._read_frame(marker, start) or found.end()
        if self._thought:
            self._end_open_thought(self._thought)
        if self.section and self.section.section_tail and isinstance(last := self.pieces[-1], TextCall):
            last.lacks_marker()

    def _read_calls(self, marker: Marker, start: int) -> int:
        """Where the calls that begin at `start` end, or 0 if none does."""
        attempts, section = marker.attempts, self.section
        if section:  # several dialects differ only in their wrapper
            attempts = sorted(attempts, key=lambda attempt: attempt.syntax.row is not section.row)
        for match, read, syntax, in_section in attempts:
            if head := match(self.text, start):
                if in_section:
                    self.section = syntax
                if pieces := read(self, syntax, head):
                    self.pieces += pieces
                    last = pieces[-1]
                    return last.end if isinstance(last, TextCall) else self._resume_after(last)
                self.section = section
        return 0

    def _resume_after(self, broken: Broken) -> int:
        """An unfinished draft must not swallow the end of the reasoning."""
        self.section = None
        if self._thought or not (broken.cut or self.thoughts):
            for close in self._thought.closes if self._thought else ("</think>",):
                if (position := self.text.find(close, broken.start + 1, broken.end)) >= 0:
                    broken.end = position
        return broken.end

    def _read_frame(self, marker: Marker, start: int) -> int:
        """Where the marker at `start` ends, if it is one of reasoning, a token, or a call gone wrong. Else 0."""
        text, thought = self.text, self._thought
        for closed in marker.closes:
            # With no opening marker, the prompt opened the thought.
            if closed is thought or not (thought or closed.channel or closed.is_prose or self.thoughts):
                return self._close_thought(start, start + len(marker.text))
        for match, opened in () if thought else marker.opens:
            if (found := match(text, start)) and self._may_open(opened, start):
                self._thought, self._thought_at = opened, (start, found.end(), len(self.pieces))
                self.thought_marker = self.thought_marker or found.span()
                return found.end()
        if marker.has_suffix:
            self.suffix = self.suffix or suffix_at(text, start + len(marker.text))
        if marker.may_open_answer and not thought and (header := compiled(ANSWER_START).match(text, start)):
            self.pieces.append(Mark(start, header.end(), "token"))
            self.has_answer_channel = True
            end = self.search(compiled(ANSWER_END), header.end())
            return end.start() if end else len(text)
        token = marker.token(text, start)
        # A header such as <|channel|>final begins as a call does, and goes on as none does.
        is_header = token and token.end() > start + len(marker.text)
        if marker.beginnings and not is_header and (broken := failed_call(self, marker, start, self._is_next(start))):
            self.pieces.append(broken)
            return self._resume_after(broken)
        if token:
            self.pieces.append(Mark(start, token.end(), "token"))
            return token.end()
        return self._skip_json(start) if marker.text in "{[" else 0

    def _skip_json(self, start: int) -> int:
        """Markers inside a JSON answer's strings are data. The answer as a whole may be an envelope of calls."""
        if start < self._json_read_until or not compiled(_JSON_START).match(self.text, start):
            return 0
        try:
            parsed = read_literal(self.text, start)
        except LiteralError as error:
            self._json_read_until = error.position
            return len(self.text) if error.cut and self._is_next(start) and not self._thought else 0
        self._json_read_until = parsed.end
        calls = read_envelope(parsed, start)
        self.pieces += calls
        return parsed.end if calls or not parsed.repairs else 0

    def _skip_quote(self, index: Index, marker: Marker, start: int) -> int:
        text = self.text
        if self._fence[0] <= start < self._fence[1]:
            self.pieces.append(Mark(start, self._fence[1], "fence"))
            return self._fence[1]
        quote = read_quote(self, start)
        if quote.fenced and (quote.closer == len(text) or self.follows_only_space(quote.end, len(text))):
            # A fence that is the whole reply is read as if it were not there.
            inside, count = skip_space(text, quote.inside), len(self.pieces)
            if self._is_next(start) and (first := index.search(text, inside)) and first.start() == inside:
                if end := self._read_calls(index[first[0]], inside):
                    self.pieces.insert(count, Mark(start, inside, "fence"))
                    self._fence = (quote.closer, quote.end)
                    return end
            elif not (self.served or self.cut) and (end := self._read_calls(marker, start)):
                return end
        if quote.fenced and (calls := self._fenced_json_calls(index, start, quote)):
            self.pieces += calls
            return calls[0].end
        # A stray quote in the reasoning must not pair with one in the answer.
        thought = self._thought
        if thought and text.find(thought.closes[0], start, quote.end) >= 0 and not self._closes(thought, quote.end):
            return text.find(thought.closes[0], start)
        return quote.end

    def _fenced_json_calls(self, index: Index, start: int, fence: Quote) -> list[TextCall]:
        """The calls in a fence that holds nothing but JSON calls. Each spans the whole fence."""
        if self.cut or not compiled(_JSON_START).match(self.text, skip_space(self.text, fence.inside)):
            return []
        if fence.closer == len(self.text) and not self._may_read_unclosed_fence:
            return []
        self._may_read_unclosed_fence = fence.closer < len(self.text)
        inner = _Scan(self.text[fence.inside : fence.closer], self.tools, cut=False, served=self.served)
        inner._may_read_unclosed_fence = False
        inner.run(index)
        inner.collect()
        if inner.prose or not all(call.weak for call in inner.calls):
            return []
        for call in inner.calls:
            call.start, call.end, call.may_be_example = start, max(fence.end, fence.closer), True
        return inner.calls

    def _is_next(self, position: int) -> bool:
        """No prose stands between the last piece, or the start of the text, and `position`."""
        return self.follows_only_space(self.pieces[-1].end if self.pieces else 0, position)

    def _may_open(self, thought: Thought, position: int) -> bool:
        if thought.is_prose:
            return self._is_next(position) and self._closes(thought, position)
        return thought.channel or self._is_next(position) or self._closes(thought, position)

    def _closes(self, thought: Thought, position: int) -> bool:
        return self.search(compiled(re.escape(thought.closes[0])), position) is not None

    def _close_thought(self, start: int, end: int) -> int:
        opened, inside, count = self._thought_at if self._thought else (0, 0, 0)
        if len(self.pieces) > count:
            self.drafts += (piece for piece in self.pieces[count:] if isinstance(piece, TextCall) and not piece.weak)
            del self.pieces[count:]
        self.thoughts.append(self.text[inside:start])
        self.pieces.append(Mark(opened, end, "thought"))
        self.thought_marker = self.thought_marker or (start, end)
        self._thought = self.section = None
        return end

    def _end_open_thought(self, thought: Thought) -> None:
        """A call ends reasoning that never closes. In a text that was cut short, it may yet have been a draft."""
        count = self._thought_at[2]
        attempts = (piece for piece in self.pieces[count:] if not (isinstance(piece, Mark) or piece.weak))
        first = None if thought.channel or self.cut else next(attempts, None)
        end = first.start if first else len(self.text)
        after = [piece for piece in self.pieces[count:] if piece.start >= end]
        del self.pieces[len(self.pieces) - len(after) :]
        self._close_thought(end, end)
        self.pieces += after


def read_text(
    text: str,
    tools: Mapping[str, Tool] | None = None,
    own_rows: tuple[Dialect, ...] = (),
    cut: bool | None = None,
    served: bool = False,
) -> Reading:
    """`cut`: the text was cut short, if that is known. `served`: a server has already looked for calls in it.

    Raises OverLimit.
    """
    scan = _Scan(text, tools, cut, served)
    scan.run(index_for(own_rows))
    if scan.suffix:
        own_rows += suffixed_rows(scan.suffix)
        scan = _Scan(text, tools, cut, served)
        scan.run(index_for(own_rows))
    scan.collect()
    return scan
