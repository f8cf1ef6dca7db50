"""What a value in a log is: a request, a reply, a stream's event, an error, or a record that holds some of these."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from iqprobe.core.errors import BadInput, CannotTest
from iqprobe.core.exchange import Exchange, Origin
from iqprobe.core.jsontext import clip, encode_json, json_or_none
from iqprobe.core.paths import as_dict, as_text, dig
from iqprobe.inputs.printed.langchain import is_langchain_reply
from iqprobe.inputs.printed.replies import Document, as_reply, continues, is_event, reply_body, stream_body
from iqprobe.inputs.printed.syntax import has_omissions, without_omissions
from iqprobe.inputs.readers.reader import Entry
from iqprobe.store.credentials import find_secrets
from iqprobe.store.masking import protect_recent
from iqprobe.wire.protocols import protocol_of

_REQUEST_KEYS = (
    *("request", "request_body", "requestBody", "requestBodyValues", "req", "payload", "json_data", "json"),
    *("body", "params", "kwargs", "input", "modelInput"),
)
_RESPONSE_KEYS = ("response", "response_body", "responseBody", "raw_response", "res", "resp")
_BODY_KEYS = ("body", "text", "content")
_STATUS_KEYS = ("status_code", "statusCode", "status")
_DEEPEST = 3  # how far inside a record its request and its reply are looked for


@dataclass(slots=True)
class Record:
    """All or part of one exchange."""

    request: Document | None = None
    reply: Document | None = None
    events: list[Document] = field(default_factory=list)
    error: Any = None
    raw: str | None = None  # the body's own text
    status: int = 200
    problem: CannotTest | None = None  # why it can't be read
    place: str = ""

    @property
    def has_reply(self) -> bool:
        return bool(self.reply or self.events or self.error or self.problem) or self.raw is not None

    def entry(self, form: str) -> Entry:
        origin = Origin(form, self.place, is_rebuilt=self.raw is None)
        return Entry(partial(_exchange, self), origin, self.has_reply, has_request=self.request is not None)


def is_request(value: Any) -> bool:
    if not isinstance(value, dict) or protocol_of(value):
        return False
    turn = dig(value, "messages", 0) or dig(value, "contents", 0)
    is_responses = "model" in value and ("tools" in value or "instructions" in value or dig(value, "input", 0, "role"))
    return bool(as_dict(turn).keys() & {"role", "parts"} or ("input" in value and is_responses))


def is_error(value: Any) -> bool:
    if dig(value, "error", "message") or dig(value, 0, "error", "message"):
        return True
    is_marked = "error" in (dig(value, "object"), dig(value, "type"))
    return bool(dig(value, "message") if is_marked else as_text(dig(value, "error")) and "level" not in value)


def request_in(value: Any, depth: int = 0) -> Document | None:
    """A request that was not printed in full is ignored, since its missing tools would become faults."""
    if isinstance(value, str):
        value = json_or_none(value)
    if is_request(value):
        # An SDK prints the options that were not given as markers.
        options = {key: inner for key, inner in value.items() if not has_omissions(inner)}
        is_whole = all(key in options for key in ("messages", "contents", "input", "tools", "...") if key in value)
        return options if is_whole else None
    if depth == _DEEPEST or not isinstance(value, dict):
        return None
    return next(filter(None, (request_in(value[key], depth + 1) for key in _REQUEST_KEYS if key in value)), None)


def records_in(value: Any) -> Iterator[Record]:
    """Nothing, if the value is not model traffic."""
    if is_langchain_reply(dig(value, "messages", -1)):  # an agent's state
        value = value["messages"]
    if not isinstance(value, list):
        if record := _record_of(value):
            yield record
    elif len(value) == 2 and is_request(value[0]) and (answer := _answer_in(value[1], 1)):
        yield replace(answer, request=request_in(value[0]))
    else:
        yield from filter(None, map(_record_of, value))


def join_streams(records: Iterable[Record]) -> Iterator[Record]:
    """Each run of events becomes one record."""
    stream: Record | None = None
    for record in records:
        if stream and record.reply and not record.request and continues(stream.events, record.reply):
            stream.events.append(record.reply)
            continue
        if stream:
            yield stream
            stream = None
        if record.reply and is_event(record.reply):
            stream = replace(record, reply=None, raw=None, events=[record.reply])
        else:
            yield record
    if stream:
        yield stream


def _record_of(value: Any) -> Record | None:
    if not isinstance(value, dict):
        return None
    answer, request = _answer_in(value, 0), request_in(value)
    if answer and is_request(value):  # a log that copies a few of the request's fields into its own record
        request = request and {key: request[key] for key in request.keys() & {"model", "messages", "tools"}}
        request = request and request | as_dict(value.get("model_parameters"))
        request = request if dig(request, "tools") else None
    if not (answer or request):
        return None
    _protect_headers(value)
    record = replace(answer or Record(), request=request)
    if custom_id := as_text(value.get("custom_id")):
        record.place = f"custom_id {clip(custom_id, 80)}"
    return record


def _protect_headers(record: Document) -> None:
    for headers in (record.get("headers"), record.get("request_headers"), dig(record, "request", "headers")):
        protect_recent(find_secrets(headers=[(name, as_text(value)) for name, value in as_dict(headers).items()]))


def _answer_in(value: Any, depth: int) -> Record | None:
    if isinstance(value, list):
        replies = [as_reply(item) for item in value]
        if replies and all(replies) and is_event(replies[0] or {}):
            return Record(events=[*filter(None, replies)])
    if not isinstance(value, dict):
        return None
    status = next((value[key] for key in _STATUS_KEYS if type(value.get(key)) is int), 200)
    status = status if 200 <= status < 600 else 200
    if not (dig(value, "type") == "error" and is_error(value)) and (reply := as_reply(value)):
        return Record(reply=reply)
    if not_run := _why_a_batch_skipped(value):
        return Record(problem=BadInput(f"the batch did not run this request: {not_run}", "Submit it again."))
    for key, inner in value.items():
        if depth == _DEEPEST or key in ("messages", "request", "tools") or (key == "error" and not dig(inner, "error")):
            continue
        if isinstance(inner, str):
            is_body = key in _RESPONSE_KEYS or (key in _BODY_KEYS and value.keys() & _STATUS_KEYS)
            answer = Record(raw=inner) if is_body and _is_model_body(inner, status) else None
        else:
            answer = _answer_in(inner, depth + 1)
        if answer:
            return replace(answer, status=max(status, answer.status))
    if is_error(value):
        is_record = value.keys() & {"headers", *_REQUEST_KEYS}
        return Record(error={"error": value["error"]} if is_record and "error" in value else value, status=status)
    if status >= 400 and (body := next(filter(None, map(value.get, (*_RESPONSE_KEYS, "body"))), None)):
        return None if is_request(body) else Record(error=body, status=status)
    return None


def _is_model_body(text: str, status: int) -> bool:
    if status >= 400 or text.lstrip().startswith(("data:", "event:")):
        return True
    first = json_or_none(text) or json_or_none(text.partition("\n")[0])
    return bool(protocol_of(first)) or is_error(first)


def _why_a_batch_skipped(line: Document) -> str:
    if "custom_id" not in line:
        return ""
    if (outcome := dig(line, "result", "type")) in ("canceled", "expired"):
        return f"it was {outcome}"
    is_batchs_own = as_text(dig(line, "error", "code")).startswith("batch_")
    return as_text(dig(line, "error", "message")) if is_batchs_own else ""


def _exchange(record: Record) -> Exchange:
    if record.problem:
        raise record.problem
    if record.raw is not None:
        body = record.raw.encode("utf-8", "backslashreplace")
    elif record.events:
        body = stream_body(record.events)
    elif record.reply:
        body = reply_body(record.reply)
    else:
        body = encode_json(without_omissions(record.error)) if record.error else b""
    return Exchange(body, record.request, record.status)
