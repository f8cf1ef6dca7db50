"""Keep credentials out of files and off the screen. Checks read the true bytes, and masking happens on the way out.

A mask is as long as what it hides, so that byte offsets still hold.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from io import BytesIO
from typing import Any
from urllib.parse import quote

from iqprobe.core.exchange import Exchange, MaskedValue
from iqprobe.core.jsontext import encode_json
from iqprobe.core.paths import leaves
from iqprobe.store import credentials
from iqprobe.store.credentials import Secret, find_secrets, keys_in_text

MASK = "***"
SHORTEST_MASK = "*" * 6  # in a body, since anything shorter is a placeholder

_RECENT_SECRETS = 64
_ELLIPSIS = "…".encode()
_SHORTEST_FRAGMENT = 4
_HTML_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&#34;", "'": "&#39;"})
# The fields that the protocols stream text in.
_STREAMED_FIELD = re.compile(
    rb'"(content|text|delta|arguments|partial_json|thinking|reasoning\w*+|refusal|response|token)": ?'
    rb'"((?:[^"\\]++|\\.)*+)"'
)
_READABLE_PARAMETERS = frozenset({"alt", "api-version", "beta"})
_READABLE_HEADERS = frozenset(
    {
        *("accept", "accept-encoding", "anthropic-beta", "user-agent"),
        *("content-encoding", "content-length", "content-type", "transfer-encoding"),
        *("age", "cache-control", "cf-cache-status", "connection", "date", "server", "via", "x-cache", "x-powered-by"),
        *("retry-after", "retry-after-ms", "x-should-retry"),
    }
)


class Masker:
    """Masks these secrets in each way that they may be written, and any key in a well-known format."""

    def __init__(self, secrets: Iterable[Secret] = ()) -> None:
        self.secrets = list(dict.fromkeys(secrets))
        self.spellings = _longest_first(self.secrets)

    def including(self, secrets: Iterable[Secret]) -> "Masker":
        added = list(secrets)
        return Masker([*self.secrets, *added]) if added else self

    def mask(self, data: bytes) -> bytes:
        masker = self.including(keys_in_text(data))
        data = masker.mask_known(data)
        return masker._mask_fragments(data) if _ELLIPSIS in data else data

    def mask_known(self, data: bytes) -> bytes:
        for spelling in self.spellings:
            data = data.replace(spelling, b"*" * len(spelling))
        return data

    def _mask_fragments(self, data: bytes) -> bytes:
        """A message that quotes a long value puts an ellipsis in it, which may fall inside a key."""
        parts = data.split(_ELLIPSIS)
        for spelling in self.spellings:
            for index in range(len(parts) - 1):
                parts[index] = _mask_unfinished(parts[index], spelling)
                after = parts[index + 1]
                parts[index + 1] = _mask_unfinished(after[: len(spelling)][::-1], spelling[::-1])[::-1]
                parts[index + 1] += after[len(spelling) :]
        return _ELLIPSIS.join(parts)

    def mask_stream(self, data: bytes) -> bytes:
        """Also masks a key that a stream spells over several events, in the strings of one field."""
        masker = self.including(_keys_in_response(data))
        masked = masker.mask(data)
        for name, text in _streamed_texts(masked).items():
            if (masked_text := masker.mask_known(text)) != text:
                masked = _replace_streamed_text(masked, name, masked_text)
        return masked

    def mask_text(self, text: str) -> str:
        return self.mask(text.encode("utf-8", "surrogatepass")).decode("utf-8", "surrogatepass")

    def masked_values(self, request: Any) -> list[MaskedValue]:
        """The strings of a request that masking changes, and where each one's secret came from."""
        found = []
        for path, value in leaves(request):
            if isinstance(value, str) and self.mask_text(value) != value:
                inside = [secret for secret in self.secrets if secret.value in value]
                variable = next((secret.variable for secret in inside if secret.variable), None)
                header = next((secret.header for secret in inside if secret.header), None)
                found.append(MaskedValue(path, variable, header))
        return found


def _longest_first(secrets: Iterable[Secret]) -> list[bytes]:
    """So that a secret which holds another is masked whole."""
    return sorted({spelling for secret in secrets for spelling in _spellings(secret.value)}, key=len, reverse=True)


@lru_cache(maxsize=512)
def _spellings(value: str) -> frozenset[bytes]:
    in_json = {json.dumps(value, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False)}
    in_json |= {text.replace("/", "\\/") for text in in_json}
    in_arguments = {json.dumps(text, ensure_ascii=False)[1:-1] for text in in_json}  # JSON inside a JSON string
    in_html = {text.translate(_HTML_ESCAPES) for text in (value, *in_json)}
    in_url = quote(value, safe="", errors="replace")
    return frozenset(text.encode("utf-8", "replace") for text in (value, in_url, *in_json, *in_arguments, *in_html))


def _start_of_unfinished(data: bytes, spelling: bytes) -> int:
    """Where the end of `data` begins to spell the secret, or else the length of `data`."""
    start = data.find(spelling[0], max(len(data) - len(spelling) + 1, 0))
    while start >= 0 and not spelling.startswith(data[start:]):
        start = data.find(spelling[0], start + 1)
    return start if start >= 0 else len(data)


def _mask_unfinished(data: bytes, spelling: bytes) -> bytes:
    start = _start_of_unfinished(data, spelling)
    return data[:start].ljust(len(data), b"*") if len(data) - start >= _SHORTEST_FRAGMENT else data


def _streamed_texts(data: bytes) -> dict[bytes, bytes]:
    pieces = defaultdict(list)
    for name, piece in _STREAMED_FIELD.findall(data):
        pieces[name].append(piece)
    return {name: b"".join(texts) for name, texts in pieces.items() if len(texts) > 1}


def _replace_streamed_text(data: bytes, name: bytes, text: bytes) -> bytes:
    replaced, source = bytearray(data), BytesIO(text)
    for found in _STREAMED_FIELD.finditer(data):
        if found[1] == name:
            replaced[found.start(2) : found.end(2)] = source.read(len(found[2]))
    return bytes(replaced)


def _keys_in_response(body: bytes) -> list[Secret]:
    return keys_in_text(b" ".join(_streamed_texts(body).values()))


class PieceMasker:
    """Masks a body that arrives in pieces, holding back only an end that may be the start of a key."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self.held = b""

    def feed(self, piece: bytes) -> bytes:
        if not self._masker.spellings:
            return piece
        data = self._masker.mask_known(self.held + piece)
        cut = min(_start_of_unfinished(data, spelling) for spelling in self._masker.spellings)
        self.held = data[cut:]
        return data[:cut]


class _Protected:
    """What this process masks everywhere: the secrets of its settings, and those of its latest requests."""

    def __init__(self) -> None:
        self.lasting: list[Secret] = []
        self.recent: list[Secret] = []
        self.masker = Masker()

    def add(self, *, lasting: Iterable[Secret] = (), recent: Iterable[Secret] = ()) -> None:
        self.lasting = list(dict.fromkeys([*self.lasting, *lasting]))
        latest = [secret for secret in recent if secret not in self.lasting]
        earlier = [secret for secret in self.recent if secret not in latest]
        self.recent = earlier[-_RECENT_SECRETS:] + latest
        self.masker = Masker([*self.lasting, *self.recent])


_protected = _Protected()
_scoped: ContextVar[Masker | None] = ContextVar("masker", default=None)


def current_masker() -> Masker:
    return _scoped.get() or _protected.masker


def protect(key: str | None) -> None:
    """Mask a key for the rest of the process."""
    if key and not credentials.is_placeholder(key.strip()):
        _protected.add(lasting=[Secret(key.strip())])


def protect_environment(environ: Mapping[str, str]) -> None:
    """Offline commands too may meet a key, in a prompt or in a body that a server echoed it into."""
    _protected.add(lasting=credentials.in_environment(environ))


def protect_pairs(pairs: Iterable[tuple[str, str]]) -> None:
    """Mask, for the rest of the process, those headers that are credentials."""
    _protected.add(lasting=credentials.in_headers(pairs))


def protect_url(url: str) -> None:
    _protected.add(lasting=credentials.in_url(url))


def protect_recent(secrets: Iterable[Secret]) -> None:
    """Mask one request's secrets until many newer ones have come, so that the cost of masking stays flat."""
    if found := list(secrets):
        _protected.add(recent=found)


def protect_request(request: Any) -> None:
    """For a request that was read from a file."""
    protect_recent(find_secrets(request=request, body=encode_json(request)))


def protect_exchange(exchange: Exchange) -> None:
    """For an exchange that was read from a file."""
    protect_recent(secrets_in(exchange))


def secrets_in(exchange: Exchange) -> list[Secret]:
    sent = find_secrets(url=exchange.url or "", request=exchange.request, body=encode_json(exchange.request))
    return [*sent, *keys_in_text(exchange.body), *_keys_in_response(exchange.body)]


@contextmanager
def protecting(secrets: Iterable[Secret]) -> Iterator[None]:
    """Mask one exchange's secrets inside this block only, in this thread or task."""
    token = _scoped.set(current_masker().including(secrets))
    try:
        yield
    finally:
        _scoped.reset(token)


def mask(data: bytes) -> bytes:
    return current_masker().mask(data)


def mask_stream(data: bytes) -> bytes:
    return current_masker().mask_stream(data)


def mask_text(text: str) -> str:
    return current_masker().mask_text(text)


def mask_url(url: str) -> str:
    scheme, userinfo, rest = credentials.split_url(url)
    address, _, query = rest.partition("#")[0].partition("?")
    host, slash, path = address.partition("/")
    keys = credentials.keys_in_path(path)
    path = "/".join(MASK if segment in keys else segment for segment in path.split("/"))
    masked = scheme + (f"{MASK}@" if userinfo else "") + host + slash + path
    if pairs := [_mask_parameter(pair) for pair in query.split("&") if pair]:
        masked += "?" + "&".join(pairs)
    return mask_text(masked)


def _mask_parameter(pair: str) -> str:
    name = pair.partition("=")[0]
    if credentials.looks_like_key(name):
        return MASK
    return pair if name in _READABLE_PARAMETERS else f"{name}={MASK}"


def mask_headers(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Every name is kept, and only the values that are known to be harmless."""
    return {name.lower(): _mask_header(name.lower(), value) for name, value in headers}


def _mask_header(name: str, value: str) -> str:
    if name == "location":
        return mask_url(value)
    is_version = name.endswith("version") and not credentials.looks_like_key(value)
    return mask_text(value) if is_version or name in _READABLE_HEADERS else MASK
