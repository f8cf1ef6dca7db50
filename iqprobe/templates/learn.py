"""Find the dialect that a template writes, and prove it by reading rendered calls back."""

from itertools import chain
from typing import Any, NamedTuple

from iqprobe.core.errors import BadInput, OverLimit
from iqprobe.core.jsontext import dump_json
from iqprobe.dialects.reading import Reading
from iqprobe.dialects.rows import Dialect, dialect_from_table
from iqprobe.dialects.scan import read_text
from iqprobe.prompts.markers import MARKER, THOUGHT_MARKER, after, between, is_closing
from iqprobe.schemas.tools import tools_by_name
from iqprobe.templates.candidates import ARGUMENTS, candidates
from iqprobe.templates.render import PLACEHOLDER_TOKENS, RenderError, rendering
from iqprobe.templates.samples import (
    ANSWER,
    IDS,
    NAMES,
    QUESTION,
    THOUGHT,
    PastCall,
    Samples,
    parameter,
    tool,
)
from iqprobe.templates.sandbox import Sandbox
from iqprobe.templates.source import ChatTemplate

LEARNED = "learned"
_TYPED_ARGUMENTS = {
    "title": "Año 東京",
    "code": "42",
    "size": 7,
    "loud": False,
    "ids": ["a", "b"],
    "box": {"wide": True},
}
_TYPED_SCHEMA = {
    "title": parameter("string"),
    "code": parameter("string"),
    "size": parameter("integer"),
    "loud": parameter("boolean"),
    "ids": parameter("array", items={"type": "string"}),
    "box": parameter("object", properties={"wide": parameter("boolean")}),
}
_TYPED_TOOLS = [tool(name, _TYPED_SCHEMA) for name in NAMES]


class Learned(NamedTuple):
    row: Dialect  # the table's own where one fits exactly, since that has the servers' parsers
    derived: Dialect | None  # made from the template alone, when that was needed or asked for


class _RoundTrip:
    """Calls with values of every type, which the template writes and a dialect must read back unchanged."""

    def __init__(self, samples: Samples) -> None:
        calls: list[PastCall] = [(NAMES[0], _TYPED_ARGUMENTS), (NAMES[1], {"size": 8})]
        self.tools = tools_by_name(_TYPED_TOOLS)
        self.text = _written(samples, calls)
        self._plain = after(samples.history_text(samples.answered()), QUESTION)
        self.calls = [call for call in calls if call[0] in self.text]

    def reading(self, *rows: Dialect) -> Reading | None:
        """The reading, if it gives back exactly the calls that went in, with the rows given if any are."""
        try:
            reading = read_text(self.text, self.tools, rows, cut=False)
        except OverLimit:
            return None
        if not self.calls or reading.broken_calls or (rows and any(call.row not in rows for call in reading.calls)):
            return None
        read = [(call.name, call.args) for call in reading.calls]
        return reading if _canonical(read) == _canonical(self.calls) else None

    def is_exact(self, reading: Reading) -> bool:
        """No repair was needed, and nothing was passed over that a plain answer does not have too."""
        passed_over = MARKER.findall(reading.text, 0, reading.calls[0].start) + reading.prose.split()
        return not any(call.repairs for call in reading.calls) and all(
            piece in self._plain or piece in NAMES for piece in passed_over
        )


def learn_dialect(samples: Samples, *, always_derive: bool = False) -> Learned | None:
    """None if the template writes no calls, or writes them so that they can't be read back."""
    round_trip = _RoundTrip(samples)
    known = round_trip.reading()
    exact = known is not None and round_trip.is_exact(known)
    derived = _derive(samples, round_trip) if always_derive or not exact else None
    if known and derived and _markers(derived) == _markers(known.calls[0].row):
        exact = True
    if known and (exact or not derived):
        row = known.calls[0].row
        # A row that reads the calls only after repairs does not tell which parser a server needs.
        row = row if exact else dialect_from_table(LEARNED, _syntax_only(row))
        return Learned(row._replace(thought=row.thought or _own_thought(samples)), derived)
    return Learned(derived, derived) if derived else None


def dialect_of(
    template: ChatTemplate, sandbox: Sandbox | None = None, *, always_derive: bool = False
) -> Learned | None:
    """Raises BadInput if the template is not valid Jinja, and OverLimit."""
    with rendering(template, sandbox, PLACEHOLDER_TOKENS) as renderer:
        try:
            renderer.outline()
        except RenderError as error:
            raise BadInput(f"{template.source} is not valid Jinja: {error}") from None
        return learn_dialect(Samples(renderer), always_derive=always_derive)


def _canonical(calls: list[PastCall]) -> list[tuple[str, list[tuple[str, str]]]]:
    return [(name, sorted((key, dump_json(value)) for key, value in args.items())) for name, args in calls]


def _markers(row: Dialect) -> list[str]:
    return MARKER.findall(row.section.replace("{calls}", row.call) or row.call) or [row.call]


def _syntax_only(row: Dialect) -> dict[str, Any]:
    about_models = ("name", "families", "always_thinks", "server_settings")
    return {key: value for key, value in row._asdict().items() if key not in about_models}


def _written(samples: Samples, calls: list[PastCall]) -> str:
    """Both calls, or the first alone where the template takes only one; without any empty thought before them."""
    for count in (2, 1):
        text = samples.calls_written(calls[:count])
        if NAMES[0] not in text:  # the name may travel in the id
            text = _with_names_for_ids(text)
        if all(name in text for name, _ in calls[:count]):
            thoughts = list(THOUGHT_MARKER.finditer(text, 0, text.find(NAMES[0])))
            text = text[thoughts[-1].end() :] if thoughts else text
            return text.partition(samples.renderer.tokens["eos_token"] or "\0")[0].strip()
    return ""


def _with_names_for_ids(text: str) -> str:
    for index, (call_id, name) in enumerate(zip(IDS, NAMES, strict=True)):
        text = text.replace(call_id, f"functions.{name}:{index}")
    return text


def _derive(samples: Samples, round_trip: _RoundTrip) -> Dialect | None:
    tokens = [token for token in MARKER.findall(samples.end_of_turn())[:1] if token not in PLACEHOLDER_TOKENS.values()]
    written = _written(samples, [(name, ARGUMENTS) for name in NAMES])
    # What ends a plain answer is most likely no part of a call, but it may close each call too.
    for fields in chain(candidates(samples.without_end_of_turn(written)), candidates(written)):
        fields |= {"tokens": list(dict.fromkeys(fields["tokens"] + tokens)), "thought": _own_thought(samples)}
        try:
            row = dialect_from_table(LEARNED, fields)
        except BadInput:
            continue
        if (reading := round_trip.reading(row)) and round_trip.is_exact(reading):
            return row
    return None


def _own_thought(samples: Samples) -> str:
    """The markers around reasoning, if the table does not know them."""
    turn = samples.history_text(samples.answered(THOUGHT))
    lead, closing = between(turn, QUESTION, THOUGHT), between(turn, THOUGHT, ANSWER)
    openers, closers = MARKER.findall(lead), MARKER.findall(closing)
    if not (openers and closers) or is_closing(openers[-1]) or not lead.rstrip().endswith(openers[-1]):
        return ""
    # An opener that the answer has too is a message's header.
    if openers[-1] in closers or read_text(f"{openers[-1]}{THOUGHT}{closing}{ANSWER}").reasoning == THOUGHT:
        return ""
    return f"{openers[-1]}{{reasoning}}{closers[0]}"
