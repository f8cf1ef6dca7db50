"""The server's own error, in one form whatever the status, the protocol or the shape of the body."""

import re
from typing import NamedTuple

from iqprobe.core.exchange import Exchange
from iqprobe.core.jsontext import clip
from iqprobe.core.paths import as_dict, dig
from iqprobe.core.reply import Reply

_LONGEST_MESSAGE = 4000
_LABEL_KEYS = ("code", "type", "status", "status_code", "statusCode", "http_code", "error_code", "error_type", "__type")
_PAGE_TITLE = re.compile(r"<title>([^<]*)", re.IGNORECASE)


class ServerError(NamedTuple):
    status: int
    message: str
    labels: tuple[str, ...]  # the codes and types that come with the message, such as "429" or "overloaded_error"
    details: str  # Google's list of the limits that were passed, as text


def read_server_error(exchange: Exchange, reply: Reply) -> ServerError:
    """If the reply has no error message, the start of the body or a web page's title takes its place."""
    message = reply.error
    if not message:
        message = exchange.body[:_LONGEST_MESSAGE].decode("utf-8", "replace")
        if any(finding.code == "HTML_BODY" for finding in reply.findings):
            title = _PAGE_TITLE.search(message)
            message = title[1] if title else ""
    message = " ".join(clip(message, _LONGEST_MESSAGE).split())
    # Providers put the other fields beside the message, or in any object around it.
    error_at = reply.error_at or ()
    holders = [as_dict(dig(reply.document, *error_at[:depth])) for depth in range(len(error_at) + 1)]
    holders.append(as_dict(dig(reply.document, "error")))
    values = [holder.get(key) for holder in holders for key in _LABEL_KEYS]
    labels = tuple(clip(str(value)) for value in values if isinstance(value, str | int))
    details = " ".join(str(holder["details"]) for holder in holders if "details" in holder)
    return ServerError(exchange.status or 200, message, labels, clip(details, _LONGEST_MESSAGE))
