"""The server's own error, in one form whatever the status, the body's shape or the gateways on the way."""

import re
from typing import Any, NamedTuple

from iqprobe.core.errors import OverLimit
from iqprobe.core.exchange import Exchange
from iqprobe.core.jsontext import clip
from iqprobe.core.literal import LiteralError, read_literal
from iqprobe.core.paths import FieldPath, as_dict, as_text, dig
from iqprobe.core.reply import Reply
from iqprobe.wire.errors import find_error, is_error_envelope

_LONGEST_MESSAGE = 4000
_MOST_WRAPPERS = 8
_LABEL_KEYS = ("code", "type", "status", "status_code", "statusCode", "http_code", "error_code", "error_type", "__type")
_PAGE_TITLE = re.compile(r"<title>([^<]*)", re.IGNORECASE)
_OBJECT = re.compile(r"""\{\s*\\*["']""")
# What follows these words is the model's output, which may itself look like an error.
START_OF_OUTPUT = re.compile(
    r"parse input at pos \d+: ?|\braw='|parse generated text: |malformed function call: ?", re.I
)
_GATEWAY_NOTES = re.compile(
    r"\.? ?(?:Received Model Group=|No fallback model group found|LiteLLM Retried: |LiteLLM: model group ).*", re.DOTALL
)
# vLLM and SGLang print a validator's list of faults, and each fault quotes the request.
_PRINTED_FAULT = re.compile(r"""'loc': [(\[]([^{}]{0,300}?),?[)\]], 'msg': (["'])(.{0,500}?)\2[,}]""")
_QUOTED_INPUT = re.compile(r"\[type=\w+, input_value=.{0,300}?input_type=\w+\]")


class ServerError(NamedTuple):
    status: int
    message: str  # on one line, and of limited length
    whole_message: str
    labels: tuple[str, ...]  # the codes and types that come with the message, such as "429" or "overloaded_error"
    details: str  # Google's list of the limits that were passed, as text
    param: str  # the field of the request that the server names
    failed_generation: str | None  # the model's output, where the error has a field for it
    is_relayed: bool  # a gateway passed it on

    @property
    def text(self) -> str:
        """All that the server says about the fault."""
        return " ".join([self.message, *self.labels, f"param={self.param}" if self.param else ""]).strip()


def read_server_error(exchange: Exchange, reply: Reply) -> ServerError:
    """If the reply has no error message, the start of the body or a web page's title takes its place."""
    message = reply.error or _start_of_body(exchange, reply)
    holders = _holders(reply.document, reply.error_at or ())
    is_relayed = "litellm." in message[:_LONGEST_MESSAGE]
    for _ in range(_MOST_WRAPPERS):
        if not (inner := _inner_error(message)):
            break
        message, inner_holders = inner
        holders, is_relayed = holders + inner_holders, True
    message = _GATEWAY_NOTES.sub("", message) or message

    def values(*keys: str) -> list[Any]:
        return [holder[key] for holder in holders for key in keys if key in holder]

    return ServerError(
        status=exchange.status or 200,
        message=_on_one_line(message),
        whole_message=message,
        labels=tuple(clip(str(value)) for value in values(*_LABEL_KEYS) if isinstance(value, str | int)),
        details=clip(" ".join(map(str, values("details"))), _LONGEST_MESSAGE),
        param=clip(next(filter(None, map(as_text, reversed(values("param")))), "")),
        failed_generation=next((value for value in values("failed_generation") if isinstance(value, str)), None),
        is_relayed=is_relayed,
    )


def _start_of_body(exchange: Exchange, reply: Reply) -> str:
    start = exchange.body[:_LONGEST_MESSAGE].decode("utf-8", "replace")
    if any(finding.code == "HTML_BODY" for finding in reply.findings):
        title = _PAGE_TITLE.search(start)
        return title[1] if title else ""
    return start


def _holders(document: Any, error_at: FieldPath) -> list[dict[str, Any]]:
    """Providers put the other fields beside the message, or in any object around it."""
    holders = [as_dict(dig(document, *error_at[:depth])) for depth in range(len(error_at) + 1)]
    return [*holders, as_dict(dig(document, "error"))]


def _inner_error(message: str) -> tuple[str, list[dict[str, Any]]] | None:
    """The message with the error object that a gateway printed in it replaced by that object's own message."""
    opening = _OBJECT.search(message, 0, _LONGEST_MESSAGE)
    if not opening or START_OF_OUTPUT.search(message, 0, opening.start()):
        return None
    before, rest = message[: opening.start()], message[opening.start() :]
    if "\\" in opening[0] or before.endswith("b'"):  # it was escaped once more, or printed as Python's bytes
        return _inner_error(before.removesuffix("b'") + _unescaped(rest))
    try:
        parsed = read_literal(rest)
    except (LiteralError, OverLimit):
        return None
    if not (is_error_envelope(parsed.value) and (found := find_error(parsed.value, failed=True))):
        return None
    inner, at = found
    # What follows the object is the gateway's own note, and must not be taken for the end of the model's output.
    return before + inner, _holders(parsed.value, at)


def _unescaped(text: str) -> str:
    return re.sub(r"""\\([\\"'n])""", lambda escape: "\n" if escape[1] == "n" else escape[1], text)


def _on_one_line(message: str) -> str:
    line = " ".join(clip(message, _LONGEST_MESSAGE).split())
    if faults := _PRINTED_FAULT.findall(line):
        paths = (".".join(re.findall(r"\w+", place)).removeprefix("body.") for place, _, _ in faults)
        return "; ".join(dict.fromkeys(f"{path}: {fault[2]}" for path, fault in zip(paths, faults, strict=True)))
    return _QUOTED_INPUT.sub(lambda quoted: "got null" if "NoneType]" in quoted[0] else "", line).strip()
