"""A curl command that sends a recorded request again, safe to paste into any POSIX shell."""

import json
import re
import shlex
from typing import Any
from urllib.parse import quote

from iqprobe.core.exchange import Exchange
from iqprobe.core.jsontext import dump_json
from iqprobe.core.paths import as_text
from iqprobe.store.masking import MASK, mask_url
from iqprobe.wire.protocol import Protocol
from iqprobe.wire.protocols import PROTOCOLS, protocol_of_request

_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_HTTP_URL = re.compile(r"(https?://)([^/?]*@)?([^?]+)\??(.*)", re.DOTALL)
_INDENT_UP_TO = 4000  # characters; a larger body goes on one line


def curl_command(exchange: Exchange, sent_headers: dict[str, Any]) -> str | None:
    """Variables have names of iqprobe's choosing, so that a stranger's file can't call up one of the reader's."""
    if not isinstance(exchange.request, dict):
        return None
    protocol = PROTOCOLS.get(exchange.protocol or "") or protocol_of_request(exchange.request)
    words = [*_address(exchange, protocol), "-H 'content-type: application/json'", *_headers(protocol, sent_headers)]
    if any(word.startswith("-u ") for word in words):
        words = [word for word in words if not word.startswith('-H "authorization:')]
    body = dump_json(exchange.request)
    body = dump_json(exchange.request, indent=2) if len(body) <= _INDENT_UP_TO else body
    # A quoted here-document expands nothing and has no limit on size, and no line of JSON is a bare word.
    return "curl -sSNg " + " \\\n  ".join([*words, "--data-binary @- <<'JSON'"]) + f"\n{_printable(body)}\nJSON"


def _printable(body: str) -> str:
    """JSON leaves some controls as they are. Their escapes mean the same, and survive a terminal."""
    return re.sub(r"[^\n -~]", lambda odd: odd[0] if odd[0].isprintable() else json.dumps(odd[0])[1:-1], body)


def _address(exchange: Exchange, protocol: Protocol) -> list[str]:
    url = _HTTP_URL.fullmatch(mask_url(exchange.url or ""))
    if not url:
        return ['"$BASE_URL"' + _literal(protocol.route(exchange.model or "MODEL", bool(exchange.stream)))]
    scheme, user, address, query = url.groups()
    word = '"$PATH_SECRET"'.join(_literal(part) if part else "" for part in re.split(r"\*{3,}", scheme + address))
    separator = "?"
    for name, _, value in (pair.partition("=") for pair in query.split("&") if pair):
        variable = "API_KEY" if "key" in name.lower() else "QUERY_" + re.sub(r"[^A-Z0-9]", "_", name.upper())
        word += _literal(f"{separator}{name}=") + (f'"${variable}"' if MASK in value else _literal(value))
        separator = "&"
    return [word, '-u "$USER_AND_PASSWORD"'] if user else [word]


def _literal(text: str) -> str:
    return shlex.quote(quote(text, safe="/:?&=%@[]*+,;~!", errors="replace"))


def _headers(protocol: Protocol, sent: dict[str, Any]) -> list[str]:
    """A failure file does not say whether a key was sent, so it gets the protocol's usual header."""
    keys = [name for name in _KEY_HEADERS if name in sent] if sent else [protocol.key_header.lower()]
    words = [f'-H "{name}: {"Bearer $API_KEY" if name == "authorization" else "$API_KEY"}"' for name in keys]
    for name, usual in protocol.headers.items():
        value = as_text(sent.get(name))
        words.append("-H " + shlex.quote(f"{name}: {value if re.fullmatch(r'[0-9-]+', value) else usual}"))
    return words
