"""What a text holds, once the pieces that only look like calls have been set aside."""

from collections.abc import Mapping

from iqprobe.dialects.pieces import Broken, Mark, Piece, Source, TextCall
from iqprobe.dialects.rows import Dialect
from iqprobe.schemas.tools import Tool

_LONGEST_WRAPPER = 60


class Reading(Source):
    prose = ""  # broken calls stay in it
    thought_marker: tuple[int, int] | None = None  # the first one
    has_answer_channel = False  # the model marked its text as the answer, so it is no call

    def __init__(self, text: str, tools: Mapping[str, Tool] | None, cut: bool | None, served: bool) -> None:
        self.text, self.tools, self.cut, self.served = text, tools, cut, served
        self.pieces: list[Piece] = []
        self.calls: list[TextCall] = []
        self.broken_calls: list[Broken] = []
        self.thoughts: list[str] = []
        self.drafts: list[TextCall] = []  # calls inside the reasoning, which are not calls

    @property
    def reasoning(self) -> str | None:
        return "".join(self.thoughts).strip() or None

    @property
    def dialect(self) -> Dialect | None:
        if self.calls:
            return self.calls[0].row
        attempts: list[Broken | TextCall] = [*self.broken_calls, *self.drafts]
        return next((attempt.row for attempt in attempts if attempt.row), None)

    def collect(self) -> None:
        has_doubtful_pieces = self.served
        for piece in self.pieces:
            if not isinstance(piece, Mark):
                has_doubtful_pieces = has_doubtful_pieces or piece.weak
                if isinstance(piece, TextCall) and "." in piece.name:
                    self._fix_doubled_name(piece)
        if has_doubtful_pieces:
            self._drop_look_alikes()
        text, position, prose = self.text, 0, []
        for piece in self.pieces:
            if isinstance(piece, Broken):
                self._add_broken(piece)
                continue
            if isinstance(piece, TextCall):
                self.calls.append(piece)
            prose.append(text[position : piece.start])
            position = piece.end
        self.prose = ("".join(prose) + text[position:]).strip() if position else text
        if self.calls and self.calls[0].row.prose_prefix:
            self.prose = self.prose.removeprefix(self.calls[0].row.prose_prefix)

    def _add_broken(self, broken: Broken) -> None:
        """A wrapper and the call inside it fail as one."""
        last = self.broken_calls[-1] if self.broken_calls else None
        near = last and broken.start - last.start < _LONGEST_WRAPPER
        if last and near and last.reason.endswith(self.text[last.start : broken.start].strip()):
            broken.start, broken.row = last.start, broken.row or last.row
            self.broken_calls.pop()
        self.broken_calls.append(broken)

    def _drop_look_alikes(self) -> None:
        marked = any(isinstance(piece, TextCall) and not piece.weak for piece in self.pieces)
        prose_end = self._prose_end()
        kept = [
            piece for piece in self.pieces if isinstance(piece, Mark) or self._counts_as_call(piece, marked, prose_end)
        ]
        if not any(isinstance(piece, TextCall) for piece in kept):
            kept = [piece for piece in kept if not (isinstance(piece, Mark) and piece.kind == "fence")]
        self.pieces = kept

    def _prose_end(self) -> int:
        """Where the run of pieces that ends the text begins; 0 if there is no prose at all."""
        edge = len(self.text)
        for piece in reversed(self.pieces):
            if self.text[piece.end : edge].strip():
                return edge
            edge = piece.start
        return edge if self.text[:edge].strip() else 0

    def _counts_as_call(self, piece: TextCall | Broken, marked: bool, prose_end: int) -> bool:
        """A doubtful piece counts as a call if it names an offered tool, or because of its place in the text."""
        tools_known = self.tools is not None
        if piece.weak and (marked or (tools_known and not self.tools)):
            return False
        if isinstance(piece, Broken):
            return not piece.weak or tools_known or not prose_end or self.follows_only_space(0, piece.start)
        if piece.may_be_example:
            return piece.start >= prose_end and self._is_call_not_example(piece, is_whole_reply=not prose_end)
        if self.offers(piece.name):
            return True
        if piece.weak and tools_known:  # an ordinary JSON answer can have a name and parameters too
            return not prose_end and piece.row.shape != "object"
        if piece.weak:  # code and Markdown are full of [name()]
            return piece.start >= prose_end or not (self.served or piece.row.shape == "python")
        return piece.start >= prose_end or not (self.served and tools_known)

    def _is_call_not_example(self, call: TextCall, is_whole_reply: bool) -> bool:
        """For JSON in a fence or an envelope that ends the text."""
        if call.args.get("type") == "object" and isinstance(call.args.get("properties"), dict):
            return False  # it is the tool's declaration
        return self.offers(call.name) or (is_whole_reply and call.is_labelled)

    def _fix_doubled_name(self, call: TextCall) -> None:
        """Some templates name a tool `N.N`, as its own namespace."""
        half = call.name[: len(call.name) // 2]
        if call.name == f"{half}.{half}" and self.offers(half) and not self.offers(call.name):
            call.name = half
            call.repairs.append("doubled name")
