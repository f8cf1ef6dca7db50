"""Judge a call's raw arguments, then recover them where that takes no guess."""

import re
from json import JSONDecodeError
from typing import Any, NamedTuple

from iqprobe.checks.case import Case
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip, dump_json, json_or_none, parse_json, parse_prefix, skip_space, type_name
from iqprobe.core.literal import LiteralError, read_pairs, read_whole
from iqprobe.core.paths import as_dict, as_list, dig
from iqprobe.core.reply import WireCall
from iqprobe.schemas.raw_values import type_arguments

_FENCED = re.compile(r"\s*```\w*+(.*)```\s*", re.DOTALL)
_LOST_IN_STREAM_FIX = (
    "The server or a gateway probably lost them. Send the request without streaming: if the arguments come then, "
    "upgrade that server or gateway. If they are missing there too, the model left them out."
)


class Recovered(NamedTuple):
    args: dict[str, Any]
    repairs: list[str]


def read_arguments(case: Case, call: WireCall, schema: Any, findings: list[Finding]) -> list[Recovered]:
    """Usually one set of arguments; none if they can't be had whole, several if calls were merged."""
    raw, at = call.arguments, call.arguments_at
    if call.cut:
        if not call.open:
            findings.append(_truncated(case, call))
        return []
    if call.is_placeholder and not (call.open or isinstance(raw, str)) and _requires_any(schema):
        message = f"no event of the stream holds the arguments of {call.name}"
        findings.append(Finding("ARGS_EMPTY_STRING", message, at, fix=_LOST_IN_STREAM_FIX))
        return []
    if not isinstance(raw, str) and not (call.as_text and raw is None):
        if call.as_text:
            message = f"the arguments of {call.name} are a JSON {type_name(raw)}, not JSON text"
            findings.append(Finding("ARGS_NOT_STRING", message, at))
        return _as_object(call, {} if raw is None else raw, schema, [], findings)
    raw = raw or ""
    try:
        value = parse_json(raw)
    except JSONDecodeError as error:
        if call.open:
            return []  # the broken stream is the fault
        message = f"name={call.name} raw={clip(raw, 600)!r}"
        findings.append(Finding("BAD_ARGUMENTS", message, at, within=(error.pos, error.pos)))
        return _repair(case, call, raw, schema, findings)
    if call.open and not (value and isinstance(value, dict)):
        return []  # some servers open with {} and send the real arguments after it
    if not call.as_text:
        findings.append(Finding("ARGS_DOUBLE_ENCODED", f"the arguments of {call.name} are text, not an object", at))
    return _as_object(call, value, schema, [] if call.as_text else ["decoded twice"], findings)


def _as_object(call: WireCall, value: Any, schema: Any, repairs: list[str], findings: list[Finding]) -> list[Recovered]:
    if isinstance(value, dict):
        return [Recovered(value, repairs)]
    if isinstance(value, str) and isinstance(inner := json_or_none(value), dict):
        message = f"the arguments of {call.name} decode to a string that holds the object"
        findings.append(Finding("ARGS_DOUBLE_ENCODED", message, call.arguments_at))
        return [Recovered(inner, [*repairs, "decoded twice"])]
    message = f"the arguments of {call.name} are {clip(dump_json(value))}, not an object"
    findings.append(Finding("ARGS_NOT_OBJECT", message, call.arguments_at))
    return [Recovered({}, ["null read as {}"])] if value is None and not _requires_any(schema) else []


def _requires_any(schema: Any) -> bool:
    return bool(as_list(dig(schema, "required")))


def _is_at_limit(case: Case, call: WireCall) -> bool:
    limit, used = case.request_view.limit if case.request_view else None, case.reply.completion_tokens
    return call is case.reply.calls[-1] and (case.reply.stop == "length" or (limit is not None and limit == used))


def _truncated(case: Case, call: WireCall) -> Finding:
    raw = call.arguments
    cut = Finding("ARGS_TRUNCATED", f"the arguments of {call.name} stop before their JSON ends", call.arguments_at)
    cut.within = (len(raw), len(raw)) if isinstance(raw, str) else None
    if _is_at_limit(case, call):
        cut.message, cut.layer = cut.message + ", at the token limit", "client"
        cut.fix = "Raise the request's token limit."
    elif isinstance(raw, str) and json_or_none(raw + "}") is not None:
        cut.fix = "The server's parser dropped the last brace. Upgrade the server, or turn streaming off."
    return cut


def _repair(case: Case, call: WireCall, raw: str, schema: Any, findings: list[Finding]) -> list[Recovered]:
    at, at_limit, cut = call.arguments_at, _is_at_limit(case, call), _truncated(case, call)
    if not raw.strip():
        findings.append(
            cut if at_limit else Finding("ARGS_EMPTY_STRING", f"the arguments of {call.name} are blank", at)
        )
        return [] if at_limit or _requires_any(schema) else [Recovered({}, ["blank read as {}"])]
    if len(values := _concatenated_values(raw)) > 1:
        findings.append(Finding("ARGS_CONCATENATED", f"{len(values)} JSON values follow one another", at))
        objects = [value for value in values if value and isinstance(value, dict)]
        if all(value == {} for value in values):
            objects = [{}]
        return [Recovered(value, ["split from concatenated JSON"]) for value in objects]
    fenced = _FENCED.fullmatch(raw)
    try:
        parsed = read_whole(fenced[1] if fenced else raw)
    except LiteralError as error:
        if error.cut:
            findings.append(cut)
            return []
        pairs = None if at_limit else read_pairs(raw, as_dict(dig(schema, "properties")))
        return [Recovered(_type_pairs(pairs, schema), ["key=value pairs"])] if pairs else []
    repairs = [repair.what for repair in parsed.repairs]
    if fenced:
        repairs.insert(0, "code fence")
    return [Recovered(parsed.value, repairs)] if isinstance(parsed.value, dict) else []


def _concatenated_values(raw: str) -> list[Any]:
    values, position = [], skip_space(raw, 0)
    while position < len(raw):
        try:
            value, end = parse_prefix(raw, position)
        except JSONDecodeError:
            return []
        values.append(value)
        position = skip_space(raw, end)
    return values


def _type_pairs(pairs: dict[str, str], schema: Any) -> dict[str, Any]:
    """Quotes in `key="value"` are syntax, so only bare values are typed by the schema."""
    quoted = {key: text for key, text in pairs.items() if text.startswith(("'", '"'))}
    return type_arguments(pairs, schema) | type_arguments(quoted, None)
