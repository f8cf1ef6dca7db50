"""Control tokens that ended up inside the value of an argument."""

import re
from collections.abc import Iterator

from iqprobe.checks.case import Case
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.core.paths import FieldPath, Span, format_path, leaves
from iqprobe.core.result import Call
from iqprobe.dialects.framing import ANY_TOKEN

# These are ordinary HTML or XML too, so they count only at the end of a value that never opens them.
_CLOSING_TAGS = "s|assistant|think|tool_calls?|function|invoke|parameter|arg_key|arg_value"
_TOKEN = re.compile(
    rf"{ANY_TOKEN}|</?｜DSML｜\w+>|<(?:end|start)_of_turn>|<eos>|<\|?tool_call\|>|</(?P<tag>{_CLOSING_TAGS})>"
    r"|\[(?:/INST|TOOL_CALLS)\]"
)
_STOP_FIELDS = frozenset({"stop", "stop_sequences", "stopSequences"})  # the model never sees these
_FIX = "Use the parsers and stop tokens made for this model. Until then, remove the token before you run the call."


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
            is_stuck = bool(token.string[: token.start()].strip()) and _only_tokens_follow(token)
            if is_stuck or has_prompt:
                argument = f"the argument {clip(format_path(path), 80)} of {clip(call.name, 80)}"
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
            if not tag or (_only_tokens_follow(token) and not re.search(rf"<{tag}\b", text)):
                return token
    return None


def _only_tokens_follow(token: re.Match[str]) -> bool:
    return not _TOKEN.sub("", token.string[token.end() :]).strip()


def _tokens_in_request(case: Case) -> set[str]:
    if case.request_tokens is None:
        texts = (value for path, value in leaves(case.exchange.request) if _STOP_FIELDS.isdisjoint(path[:2]))
        case.request_tokens = {token[0] for text in texts if isinstance(text, str) for token in _TOKEN.finditer(text)}
    return case.request_tokens
