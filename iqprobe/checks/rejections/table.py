"""The whole table of errors, in the order in which it is tried."""

import re
from collections.abc import Collection, Iterable

from iqprobe.checks.rejections import fields, history, messages, tools
from iqprobe.checks.rejections.row import INDEX, NO_MODEL, NOT, NULL_CONTENT, Rejection

_NAME = r"""(/\S+|:? (['"`][^'"`]{1,200}['"`]|\S+))"""
_ABOUT_JSON = r"json|argument|expecting|unterminated|extra data|delimiter|unmarshal|looks like object"

_KEYS = (
    Rejection("AUTH_FAILED",
        (r"api.?key.{0,20}(not valid|invalid|expired)|(invalid|incorrect|wrong) (x-)?api.?key",)),
)  # fmt: skip

_MODELS = (
    Rejection("SCHEMA_REJECTED", (r"inlining the \$ref",), "Send fewer tools, or make their schemas smaller."),
    Rejection("CONTEXT_TOO_SMALL",
        (r"context[ _](size|length|window|limit)|(prompt|input) is too long|maximum model length|maximum prompt length"
         r"|input token count.{0,30}exceeds|range of input length|exceeded model token limit|prompt exceeds max length"
         r"|reduce the length of the messages|`inputs` tokens \+|prompt token count.{0,30}exceeds",)),
    Rejection("UNKNOWN_MODEL", (r"\bmodel\b",), fault=NO_MODEL),
    Rejection("UNKNOWN_MODEL",
        (rf"\b(models?|deployment){_NAME}? (is|was|does|could)? ?{NOT} (be )?(found|exist)|model_?not_?found"
         r"|(unknown|invalid|unsupported|no such|not a valid) model\b|^model: \S+ *$|model name format"
         r"|deploymentnotfound|supported (api )?model names are|model identifier is invalid|模型不存在"
         rf"|\bmodel{_NAME} is not (supported|available)\b(?! (for|with|in|on|by|via)\b)"
         r"|model is not supported when using",)),
)  # fmt: skip

# Loose words are enough where the request itself shows the fault.
_SEEN_IN_REQUEST = (
    Rejection("HISTORY_BAD_ARGUMENTS", (_ABOUT_JSON,), fault="HISTORY_BAD_ARGUMENTS"),
    Rejection("TOOLS_WRONG_SHAPE", (r"tool|function",), fault="TOOLS_WRONG_SHAPE"),
    Rejection("SCHEMA_REJECTED", (rf"\btools{INDEX}?\.[\w.]*(parameters|input_schema)",)),
    Rejection("HISTORY_WRONG_ROLE", (r"\brole",), fault="HISTORY_WRONG_ROLE"),
    Rejection("LEGACY_FUNCTIONS", (r"function",), fault="LEGACY_FUNCTIONS"),
    Rejection("HISTORY_UNPAIRED",
        (r"tool[ _](call|use|result|message)|function[ _](call|response)",), fault="HISTORY_UNPAIRED"),
    Rejection("NULL_CONTENT_REJECTED",
        (r"\bcontent\b(?![ -](filter|polic|manage|exists|type\b(?!:)|length))",), fault=NULL_CONTENT),
)  # fmt: skip

_TEMPLATES = (
    Rejection("TEMPLATE_ERROR",
        (r"jinja|<template>|raise_exception|(chat|prompt)[ _]template\b|parser for this template|^template: "
         r"|roles must alternate",)),
)  # fmt: skip

# The first that matches wins, so narrow ones come first.
REJECTIONS = (
    *_KEYS,
    *history.ROWS,
    *tools.ROWS,
    *_MODELS,
    *_SEEN_IN_REQUEST,
    *messages.TEMPLATE_ROWS,
    *_TEMPLATES,
    *messages.ROWS,
    *fields.ROWS,
)


def name_rejection(error_text: str, faults: Collection[str] = ()) -> Rejection | None:
    return first_match(REJECTIONS, error_text, faults)


def first_match(rows: Iterable[Rejection], error_text: str, faults: Collection[str] = ()) -> Rejection | None:
    """The first row that fits, with its fix filled in."""
    for row in rows:
        if (row.fault is None or row.fault in faults) and (groups := _match(row, error_text)) is not None:
            return row._replace(fix=row.fix.format_map(groups))
    return None


def _match(row: Rejection, error_text: str) -> dict[str, str] | None:
    groups: dict[str, str] = {}
    for pattern in row.words:
        if not (found := re.search(pattern, error_text, re.IGNORECASE)):
            return None
        groups |= found.groupdict("")
    return groups
