"""Name a server's error from its wording, and from what is wrong with the request."""

import re
from collections.abc import Collection
from typing import NamedTuple


class Rejection(NamedTuple):
    code: str
    words: tuple[str, ...]  # patterns that must all be in the error, in any order and case
    fault: str | None = None  # what the request must show as well


# Faults of a request that have no code of their own until a server refuses them.
NULL_CONTENT, NO_MODEL = "null content", "no model"

_NOT = r"(?:not|n't|no)"
_NAME = r"""(/\S+|:? (['"`][^'"`]{1,200}['"`]|\S+))"""
_TOOL_USE = r"(?:tools|tool[ _-](?:use|call)|function[ _-]call)"
_ABOUT_JSON = r"json|argument|expecting|unterminated|extra data|delimiter|unmarshal|looks like object"

# The first that matches wins, so narrow ones come first.
REJECTIONS = (
    Rejection("AUTH_FAILED",
        (r"api.?key.{0,20}(not valid|invalid|expired)|(invalid|incorrect|wrong) (x-)?api.?key",)),
    Rejection("TOOLS_NOT_ENABLED", (r"enable-auto-tool-choice|tool-call-parser|--jinja|support tool use",)),
    Rejection("TOOLS_NOT_ENABLED", (rf"{_NOT} (currently )?support(s|ed)? (for )?{_TOOL_USE}",)),
    Rejection("TOOLS_NOT_ENABLED",
        (r"(unsupported|unrecognized|unknown) (request )?(param|argument)[\w ]*:? \W?tools(?![.\[\w])",)),
    Rejection("TOOLS_NOT_ENABLED", (rf"(?<!parallel )(?<!_){_TOOL_USE}(ing|s)?\W? (is|are) not (supported|enabled)",)),
    Rejection("REASONING_NOT_ECHOED", (r"reasoning_content", r"passed back|missing|sent back|pass.{0,20}back")),
    Rejection("REASONING_NOT_ECHOED", (r"thought.?signature|start with a thinking block|required .?reasoning.? item",)),
    Rejection("REASONING_NOT_ECHOED", (r"thinking", r"invalid .?signature|blocks.{0,60}cannot be modified")),
    Rejection("SCHEMA_REJECTED",
        (r"schema conversion failed|failed to parse grammar|function_?declarations"
         r"|invalid schema for (function|tool)",)),
    Rejection("CALL_ID_REJECTED", (r"call[ _-]?ids?\b", r"length|characters", r"(?<![\w-])(9|nine)\b")),
    Rejection("HISTORY_UNPAIRED", (r"tool_calls", r"precee?d(ing|ed)|followed by")),
    Rejection("HISTORY_UNPAIRED", (r"tool_use", r"tool_result", r"without|corresponding|unexpected")),
    Rejection("HISTORY_UNPAIRED",
        (r"no tool (output|call) found|number of function (calls and responses|response parts)"
         r"|function response turn comes immediately|unexpected role .tool. after",)),
    Rejection("CONTEXT_TOO_SMALL",
        (r"context[ _](size|length|window|limit)|(prompt|input) is too long|maximum model length|maximum prompt length"
         r"|input token count.{0,30}exceeds",)),
    Rejection("UNKNOWN_MODEL", (r"\bmodel\b",), NO_MODEL),
    Rejection("UNKNOWN_MODEL",
        (rf"\b(models?|deployment){_NAME}? (is|was|does|could)? ?{_NOT} (be )?(found|exist)|model_?not_?found"
         r"|(unknown|invalid|no such|not a valid) model|^model: \S+ *$|model name format|deploymentnotfound",)),
    Rejection("HISTORY_BAD_ARGUMENTS", (_ABOUT_JSON,), "HISTORY_BAD_ARGUMENTS"),
    Rejection("TOOLS_WRONG_SHAPE", (r"tool|function",), "TOOLS_WRONG_SHAPE"),
    Rejection("SCHEMA_REJECTED", (r"\btools(\[\d+\]|\.\d+)?\.[\w.]*(parameters|input_schema)",)),
    Rejection("HISTORY_WRONG_ROLE", (r"\brole",), "HISTORY_WRONG_ROLE"),
    Rejection("LEGACY_FUNCTIONS", (r"function",), "LEGACY_FUNCTIONS"),
    Rejection("HISTORY_UNPAIRED",
        (r"tool[ _](call|use|result|message)|function[ _](call|response)",), "HISTORY_UNPAIRED"),
    Rejection("NULL_CONTENT_REJECTED", (r"\bcontent\b(?![ -](filter|polic|manage|type\b(?!:)|length))",), NULL_CONTENT),
    Rejection("TEMPLATE_ERROR",
        (r"jinja|<template>|raise_exception|(chat|prompt)[ _]template\b|parser for this template|^template: "
         r"|roles must alternate",)),
)  # fmt: skip


def name_rejection(error_text: str, faults: Collection[str]) -> str | None:
    for row in REJECTIONS:
        if (row.fault is None or row.fault in faults) and all(re.search(each, error_text, re.I) for each in row.words):
            return row.code
    return None
