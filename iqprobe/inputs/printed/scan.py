"""Go through free text, and give a record for each request, reply and error that is printed in it."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from iqprobe.core.errors import BadInput
from iqprobe.core.paths import leaves
from iqprobe.inputs.printed import errors
from iqprobe.inputs.printed.records import Record, join_streams, records_in
from iqprobe.inputs.printed.replies import event_around, reply_around
from iqprobe.inputs.printed.syntax import NotAValue, read_string, read_value, unescape
from iqprobe.inputs.readers.reader import Entry

_VALUE_START = (
    r"""(?P<escaped>\{\\+")|(?P<quoted>(?<!\w)b?['"](?=\{|\[\{|[A-Z]\w*\(|data: ))|[{\[]|\b[A-Z]\w*\("""
    r"|\b(?:id|model|role|content|finish_reason|candidates|sdk_http_response)="
)
_VALUE, _VALUE_OR_ERROR = re.compile(_VALUE_START), re.compile(rf"(?P<error>{errors.ERROR_MARK})|{_VALUE_START}")
_ESCAPED_TEXT = re.compile(r'(?:[^"\\\n]++|\\.)*+')
_REPLY_FIELD = re.compile(r"""\b(?:choices|candidates|tool_calls|stop_reason)['"]?[=:]""")
_DELTA = re.compile(r"\[?(?:Choice)?Delta(?:ToolCall)?\((?=(?:audio|index|content|role|provider_specific_fields)=)")
_MODEL_WRITTEN = frozenset({"arguments", "parameters"})  # an error that a call quotes is not the API's
_SHORTEST_VALUE = 16  # characters; a log is full of shorter ones, such as [worker]
_DEEPEST = 4  # strings inside strings


class _Value(NamedTuple):
    value: Any
    end: int
    is_whole: bool = True


def entries_in(text: str, form: str) -> Iterator[Entry]:
    return (record.entry(form) for record in records_in_text(text))


def records_in_text(text: str) -> list[Record]:
    scanner = _Scanner()
    records = list(join_streams(errors.without_repeats(scanner.scan(text, 0))))
    # A message that is printed beside a whole reply is most likely that reply's own.
    return records if any(record.has_reply for record in records) else records + scanner.parts


class _Scanner:
    def __init__(self) -> None:
        self.parts: list[Record] = []  # the choices, messages and calls that were printed alone

    def scan(self, text: str, depth: int) -> Iterator[tuple[Record, bool]]:
        """Each record, and whether it was printed as a value and not only as words."""
        position = 0
        while depth < _DEEPEST and (start := _VALUE_OR_ERROR.search(text, position)):
            if start["error"]:
                record, has_body, position = _read_error(text, start.start())
                if record.error:
                    yield record, has_body
                continue
            found = _read(text, start)
            position = found.end
            if found.end - start.start() < _SHORTEST_VALUE:
                continue
            if found.is_whole and _DELTA.match(text, start.start()):
                yield Record(reply=event_around(found.value)), True
            elif found.is_whole:
                yield from self._in_value(found.value, depth)
            elif _REPLY_FIELD.search(text, start.start(), found.end):
                yield Record(problem=_damaged(text, found.end)), True
                return  # what follows is the inside of that value

    def _in_value(self, value: Any, depth: int) -> Iterator[tuple[Record, bool]]:
        if records := list(records_in(value)):
            yield from ((record, True) for record in records)
        elif reply := reply_around(value):
            self.parts.append(Record(reply=reply))
        else:
            for path, leaf in leaves(value):
                if isinstance(leaf, str) and _MODEL_WRITTEN.isdisjoint(path):
                    yield from self.scan(leaf, depth + 1)


def _read(text: str, start: re.Match[str]) -> _Value:
    begin = start.start()
    if start["escaped"]:  # the inside of a JSON string, without its quotes
        escaped = _ESCAPED_TEXT.match(text, begin)
        assert escaped
        return _Value(unescape(escaped[0]), escaped.end())
    if start["quoted"]:
        literal = read_string(text, begin)
        # Programs also put quotes around a value without escaping the quotes inside it.
        is_one_string = literal and not text[literal[1] : literal[1] + 1].isalpha()
        return _Value(*literal) if literal and is_one_string else _Value(None, start.end())
    try:
        return _Value(*read_value(text, begin))
    except NotAValue as error:
        return _Value(None, max(error.position, begin + 1), is_whole=False)


def _read_error(text: str, mark: int) -> tuple[Record, bool, int]:
    """The error, whether it has a body of the server's, and where to go on."""
    begin, end = errors.message_span(text, mark)
    status = errors.status_of(text[mark:end])
    if found := _first_error_body(text, begin, end, 0):
        return Record(error=found.value, status=status), True, found.end
    line_end = text.find("\n", begin, end)
    record = Record(error=errors.body_of_message(text[begin:end]), status=status)
    return record, False, end if line_end < 0 else line_end


def _first_error_body(text: str, position: int, end: int, depth: int) -> _Value | None:
    while depth < _DEEPEST and (start := _VALUE.search(text, position, end)):
        value, position, _ = _read(text, start)
        if body := errors.error_body(value):
            return _Value(body, position)
        if isinstance(value, str) and (inner := _first_error_body(value, 0, len(value), depth + 1)):
            return _Value(inner.value, position)
    return None


def _damaged(text: str, position: int) -> BadInput:
    line = text.count("\n", 0, position) + 1
    return BadInput(
        f"the printed reply is cut off or damaged at line {line}, so it can't be judged",
        "Copy all of it, or save the response's own body to a file.",
    )
