"""Control tokens that ended up inside the value of an argument."""

import re
from collections.abc import Iterator

from iqprobe.checks.case import Case
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.core.paths import FieldPath, Span, format_path, leaves
from iqprobe.core.result import Call
from iqprobe.dialects.framing import ANY_TOKEN
from iqprobe.dialects.table import DIALECTS

# These are ordinary HTML or XML too, so they count only at the end of a value that never opens them.
_CLOSING_TAGS = "s|assistant|think|tool_calls?|function|invoke|parameter|arg_key|arg_value"
# A syntax's own quotes. The model is right to write them, and the parser must take them off.
_DELIMITERS = frozenset(filter(None, (dialect.string_delimiter for dialect in DIALECTS.values())))
_TOKEN = re.compile(
    "".join(f"{re.escape(delimiter)}|" for delimiter in sorted(_DELIMITERS))
    + rf"{ANY_TOKEN}|</?｜DSML｜\w+>|<(?:end|start)_of_turn>|<eos>|<\|?tool_call\|>|</(?P<tag>{_CLOSING_TAGS})>"
    r"|\[(?:/INST|TOOL_CALLS)\]"
)
_STOP_FIELDS = frozenset({"stop", "stop_sequences", "stopSequences"})  # the model never sees these
_FIX = "Use the parsers and stop tokens made for this model. Until then, remove the token before you run the call."
_DELIMITER_FIX = "Upgrade the server, whose parser must remove it. Until then, remove it before you run the call."


def check_argument_tokens(case: Case, call: Call, at: FieldPath | None, within: Span | None) -> Iterator[Finding]:
    """A token that is stuck to the end of a value is an error. Anywhere else, the model may have meant to write it."""
    if not _TOKEN.search(repr(call.args)):
        return
    has_prompt = case.request_view is not None and "request" not in case.result.skipped
    for path, value in leaves(call.args):
        for place, text in (("name", path[-1]), ("value", value)):
            token = _leaked_token(case, text) if isinstance(text, str) else None
            if token is None:
                continue
            argument = f"the argument {clip(format_path(path), 80)} of {clip(call.name, 80)}"
            if token[0] in _DELIMITERS and not call.dialect and _is_delimited(token):
                message = f"the {place} of {argument} still has the model's string delimiter {token[0]}"
                yield Finding(
                    "SPECIAL_TOKEN_LEAK", message, at, within=within, layer="server", level="error", fix=_DELIMITER_FIX
                )
                return
            is_stuck = bool(token.string[: token.start()].strip()) and _only_tokens_follow(token)
            if is_stuck or has_prompt:
                message = f"the {place} of {argument} holds the control token {token[0]}"
                finding = Finding("SPECIAL_TOKEN_LEAK", message, at, within=within, fix=_FIX)
                finding.level = "error" if is_stuck and has_prompt and not token["tag"] else "warning"
                yield finding
                return


def _leaked_token(case: Case, text: str) -> re.Match[str] | None:
    """The first token that the model can't have copied from the request."""
    seen = set()
    for token in _TOKEN.finditer(text):
        if token[0] not in seen and token[0] not in _tokens_in_request(case):
            seen.add(token[0])
            tag = token["tag"]
            if token[0] in _DELIMITERS and not (re.fullmatch(ANY_TOKEN, token[0]) or _is_delimited(token)):
                continue
            if not tag or (_only_tokens_follow(token) and not re.search(rf"<{tag}\b", text)):
                return token
    return None


def _is_delimited(token: re.Match[str]) -> bool:
    """One end is enough, unless the delimiter could be ordinary XML."""
    ends = token.string.startswith(token[0]), token.string.endswith(token[0])
    return any(ends) if re.fullmatch(ANY_TOKEN, token[0]) else all(ends)


def _only_tokens_follow(token: re.Match[str]) -> bool:
    return not _TOKEN.sub("", token.string[token.end() :]).strip()


def _tokens_in_request(case: Case) -> set[str]:
    if case.request_tokens is None:
        texts = (value for path, value in leaves(case.exchange.request) if _STOP_FIELDS.isdisjoint(path[:2]))
        case.request_tokens = {token[0] for text in texts if isinstance(text, str) for token in _TOKEN.finditer(text)}
    return case.request_tokens
