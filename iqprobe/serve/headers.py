"""Which headers cross the proxy, and which of a client's values are credentials."""

import re
from base64 import b64decode
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import parse_qsl

from iqprobe.client.recorder import RawHeaders

Pairs = list[tuple[str, str]]

_HOP_BY_HOP = frozenset(
    {
        *(b"connection", b"keep-alive", b"te", b"trailer", b"transfer-encoding", b"upgrade"),
        *(b"proxy-authenticate", b"proxy-authorization", b"proxy-connection"),
    }
)
_READABLE_ENCODINGS = (b"gzip", b"x-gzip", b"deflate", b"identity")
_KEY_NAME = re.compile(r"authorization|api[-_]?key|^key$|token", re.IGNORECASE)
# Past this many values, a field that is not named as a key is a request id or a trace.
_VALUES_PER_NAME = 16


def end_to_end(headers: RawHeaders) -> RawHeaders:
    listed = b",".join(value for name, value in headers if name.lower() == b"connection")
    dropped = _HOP_BY_HOP | {name.strip() for name in listed.lower().split(b",")}
    if any(name.lower() == b"transfer-encoding" for name, _ in headers):
        dropped |= {b"content-length"}  # the chunks decide, and the next hop is framed anew
    return [(name, value) for name, value in headers if name.lower() not in dropped]


def for_upstream(headers: RawHeaders) -> RawHeaders:
    return [
        (name, _readable(value) if name == b"accept-encoding" else value)
        for name, value in end_to_end(headers)
        if name not in (b"host", b"expect")
    ]


def _readable(accepted: bytes) -> bytes:
    """A reply in Brotli or Zstandard could be neither checked nor masked."""
    offers = accepted.split(b",")
    kept = [offer for offer in offers if offer.partition(b";")[0].strip().lower() in _READABLE_ENCODINGS]
    return b",".join(kept).strip() or b"identity"


def as_pairs(headers: RawHeaders) -> Pairs:
    return [(name.decode("latin-1"), value.decode("utf-8", "replace")) for name, value in headers]


class Credentials:
    """Picks what to hand to `protect_pairs`, which remembers for ever, so that it does not grow with the traffic."""

    def __init__(self) -> None:
        self._seen: dict[str, set[str]] = defaultdict(set)

    def new_in(self, headers: Pairs, query: bytes) -> Pairs:
        fresh = []
        for name, value in (*headers, *_inner_values(headers), *parse_qsl(query.decode("latin-1"))):
            seen = self._seen[name]
            if value not in seen and (len(seen) < _VALUES_PER_NAME or _KEY_NAME.search(name)):
                seen.add(value)
                fresh.append((name, value))
        return fresh


def _inner_values(headers: Pairs) -> Iterator[tuple[str, str]]:
    """A server may echo one cookie, or a credential without its scheme."""
    for name, value in headers:
        if name == "cookie":
            cookies = (cookie.strip().partition("=") for cookie in value.split(";"))
            yield from ((f"cookie {cookie}", inner) for cookie, _, inner in cookies)
        elif name.endswith("authorization"):
            scheme, _, token = value.partition(" ")
            yield name, token
            if scheme.lower() == "basic":
                with suppress(ValueError):
                    user, _, password = b64decode(token).decode().partition(":")
                    yield name, password or user
