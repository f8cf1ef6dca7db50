"""Did a reply arrive at all: how the exchange ended, its status, and the server's own error."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from iqprobe.checks.case import Case
from iqprobe.core.exchange import Exchange
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip

_ENDINGS = {
    "connect_failed": "CONNECT_FAILED",
    "timed_out": "TIMED_OUT",
    "over_limit": "OVER_LIMIT",
    "interrupted": "INTERRUPTED",
    "unfinished": "INTERRUPTED",
    "cut": "BODY_CUT",
    "undecodable": "BAD_ENCODING",
}
BUSY_STATUSES = frozenset({408, 429, 502, 503, 504, 529})
_BY_STATUS = {401: "AUTH_FAILED", 403: "AUTH_FAILED", 407: "AUTH_FAILED", 404: "WRONG_PATH", 405: "WRONG_PATH"}
_BY_STATUS |= dict.fromkeys((402, *BUSY_STATUSES), "UNAVAILABLE")


class Rejection(NamedTuple):
    code: str
    pattern: str  # searched in the server's error, in any case
    holds: Callable[[Case], bool] = lambda case: True


def _has_null_content(case: Case) -> bool:
    return case.asked is not None and any(turn.calls and turn.text is None for turn in case.asked.turns)


def _names_no_model(case: Case) -> bool:
    exchange = case.exchange
    return exchange.url is not None and exchange.model is None and exchange.status in (400, 404, 422)


# The first that matches wins, so narrow ones come first.
REJECTIONS = (
    Rejection("AUTH_FAILED", r"api.?key.{0,20}(not valid|invalid|expired)|(invalid|incorrect|wrong) api.?key"),
    Rejection("TOOLS_NOT_ENABLED", r"enable-auto-tool-choice|not support tools|support tool use|param: tools|--jinja"),
    Rejection("SCHEMA_REJECTED", r"schema conversion failed|failed to parse grammar|function_declarations"),
    Rejection("REASONING_NOT_ECHOED", r"reasoning_content.*passed back|thought_signature"),
    Rejection("CALL_ID_REJECTED", r"call[ _]id.*(length.*\b9\b|\b9\b.*length)"),
    Rejection("HISTORY_UNPAIRED", r"(?=.*tool_calls).*(precee?ding|followed by)"),
    Rejection("CONTEXT_TOO_SMALL", r"context[ _](size|length|window)|prompt is too long"),
    Rejection("TEMPLATE_ERROR", r"jinja|<template>|raise_exception"),
    Rejection("NULL_CONTENT_REJECTED", r"\bcontent\b", _has_null_content),
    Rejection("UNKNOWN_MODEL", r"\bmodel\b", _names_no_model),
    Rejection("UNKNOWN_MODEL", r"model.{0,120}(not found|not exist)|(unknown|invalid|no such) model|model_not_found"),
)  # fmt: skip


def check_ending(exchange: Exchange) -> Finding | None:
    if code := _ENDINGS.get(exchange.ending):
        return Finding(code, exchange.detail or "the recording was stopped before the reply ended")
    return None


def check_rejection(case: Case) -> Iterator[Finding]:
    status, reply = case.exchange.status or 200, case.reply
    if status < 300 and not reply.error:
        return
    is_page = any(finding.code == "HTML_BODY" for finding in reply.findings)
    said = reply.error or ("" if is_page else case.exchange.body[:2000].decode("utf-8", "replace"))
    said = " ".join(said[:4000].split())
    code = _BY_STATUS.get(status) or ("WRONG_PATH" if 300 <= status < 400 else "ERROR_IN_BODY")
    if code != "AUTH_FAILED" and status != 429:
        code = next((row.code for row in REJECTIONS if re.search(row.pattern, said, re.I) and row.holds(case)), code)
    parts = [f"HTTP {status}" if status >= 300 else "", clip(said, 400)]
    if code == "WRONG_PATH" and case.exchange.url:
        location = case.exchange.headers.get("location")
        parts[0] += f" from {case.exchange.url}" + (f", which redirects to {location}" if location else "")
    yield Finding(code, ": ".join(filter(None, parts)), reply.error_at)
