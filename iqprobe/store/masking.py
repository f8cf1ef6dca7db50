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
from iqprobe.core.paths import Span, leaves
from iqprobe.store import credentials
from iqprobe.store.credentials import Secret, find_secrets
from iqprobe.store.key_formats import is_placeholder, key_spans, looks_like_key

MASK = "***"
SHORTEST_MASK = "*" * 6  # in a body, since anything shorter is a placeholder

_RECENT_SECRETS = 64
_ELLIPSIS = "…".encode()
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
        "x-litellm-model-name",
    }
)


class Masker:
    """Masks these secrets in each way that they may be written, and any key in a well-known format."""

    def __init__(self, secrets: Iterable[Secret] = ()) -> None:
        self.secrets = list(dict.fromkeys(secrets))
        self.spellings = _longest_first(self.secrets)

    def including(self, secrets: Iterable[Secret]) -> "Masker":
        combined = dict.fromkeys([*self.secrets, *secrets])
        return Masker(combined) if len(combined) > len(self.secrets) else self

    def for_request(self, body: bytes) -> "Masker":
        """Without the doubtful values of earlier requests that this one holds as ordinary data."""
        kept = [secret for secret in self.secrets if not secret.is_ordinary_in(body)]
        return Masker(kept) if len(kept) < len(self.secrets) else self

    def mask(self, data: bytes) -> bytes:
        masker, spans = self, key_spans(data)
        if spans:
            masker = self.including(credentials.at_spans(data, spans))
        masked = masker.mask_known(data)
        if _ELLIPSIS in data:
            spans += [span for spelling in masker.spellings for span in _fragment_spans(masked, spelling)]
        return _mask_spans(masked, spans) if spans else masked

    def mask_known(self, data: bytes) -> bytes:
        """Only this masker's own secrets, and only where they are whole."""
        for spelling in self.spellings:
            data = data.replace(spelling, b"*" * len(spelling))
        return data

    def mask_stream(self, data: bytes) -> bytes:
        """Also masks a key that a stream spells over several events, in the strings of one field."""
        stream = _StreamText(data)
        keys = stream.find_keys()
        masker = self.including(keys)
        for name, text in stream.fields.items():
            if (masked_text := masker.mask_known(text)) != text:
                data = _replace_streamed_text(data, name, masked_text)
        return masker.mask(data) if keys else masker.mask_known(data)

    def mask_text(self, text: str) -> str:
        return self.mask(text.encode("utf-8", "surrogatepass")).decode("utf-8", "surrogatepass")

    def mask_json(self, value: Any) -> Any:
        """Only strings change, so the result is JSON of the same shape. A value with no secret is returned itself."""
        encoded = encode_json(value)
        if self.mask(encoded) == encoded:
            return value
        return self.including(credentials.in_text(encoded))._mask_strings(value)

    def _mask_strings(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._mask_strings(key): self._mask_strings(child) for key, child in value.items()}
        if isinstance(value, list | tuple):
            return [self._mask_strings(child) for child in value]
        return self.mask_text(value) if isinstance(value, str) else value

    def mask_url(self, url: str) -> str:
        return self.mask_text(_mask_url_parts(url))

    def mask_headers(self, headers: Iterable[tuple[str, str]]) -> dict[str, str]:
        """Every name is kept, and only the values that are known to be harmless."""
        return {name.lower(): _mask_header(self, name.lower(), value) for name, value in headers}

    def masked_values(self, request: Any) -> list[MaskedValue]:
        """The strings of a request that masking changes, and where each one's secret came from."""
        found = []
        for path, value in leaves(request):
            if isinstance(value, str) and len(value) >= len(SHORTEST_MASK) and self.mask_text(value) != value:
                inside = [secret for secret in self.secrets if secret.value in value]
                variable = next((secret.variable for secret in inside if secret.variable), None)
                header = next((secret.header for secret in inside if secret.header), None)
                found.append(MaskedValue(path, variable, header))
        return found


@lru_cache(maxsize=128)
def _mask_header(masker: Masker, name: str, value: str) -> str:
    if name == "location":
        return masker.mask_url(value)
    is_version = name.endswith("version") and not looks_like_key(value)
    return masker.mask_text(value) if is_version or name in _READABLE_HEADERS else MASK


@lru_cache(maxsize=16)
def _mask_url_parts(url: str) -> str:
    scheme, userinfo, rest = credentials.split_url(url.strip())
    address, _, query = rest.partition("#")[0].partition("?")
    host, slash, path = address.partition("/")
    keys = credentials.keys_in_path(path)
    path = "/".join(MASK if segment in keys else segment for segment in path.split("/"))
    masked = scheme + (f"{MASK}@" if userinfo else "") + host + slash + path
    if pairs := [_mask_parameter(pair) for pair in query.split("&") if pair]:
        masked += "?" + "&".join(pairs)
    return masked


def _mask_parameter(pair: str) -> str:
    name = pair.partition("=")[0]
    if name == MASK or looks_like_key(name):
        return MASK
    return pair if name in _READABLE_PARAMETERS else f"{name}={MASK}"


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


def _fragment_spans(data: bytes, spelling: bytes) -> Iterator[Span]:
    """A message that quotes a long value puts an ellipsis in it, which may leave a key's start or its end."""
    shortest = len(SHORTEST_MASK)
    for start in _positions(data, spelling[:shortest]):
        end = data.find(_ELLIPSIS, start + shortest, start + len(spelling) + len(_ELLIPSIS))
        if end >= 0 and spelling.startswith(data[start:end]):
            yield start, end
    for tail in _positions(data, spelling[-shortest:]):
        end = tail + shortest
        cut = data.rfind(_ELLIPSIS, max(end - len(spelling) - len(_ELLIPSIS), 0), tail)
        if cut >= 0 and spelling.endswith(data[cut + len(_ELLIPSIS) : end]):
            yield cut + len(_ELLIPSIS), end


def _positions(data: bytes, part: bytes) -> Iterator[int]:
    position = -1
    while (position := data.find(part, position + 1)) >= 0:
        yield position


def _mask_spans(data: bytes, spans: Iterable[Span]) -> bytes:
    masked = bytearray(data)
    for start, end in spans:
        masked[start:end] = b"*" * (end - start)
    return bytes(masked)


class _StreamText:
    """A response's text, with the pieces of each streamed field joined."""

    def __init__(self, body: bytes) -> None:
        parts = _STREAMED_FIELD.split(body)
        pieces = defaultdict(list)
        for name, piece in zip(parts[1::3], parts[2::3], strict=True):
            pieces[name].append(piece)
        self.fields = {name: b"".join(texts) for name, texts in pieces.items()}
        # Events repeat what surrounds their text, so each distinct part of that is searched only once.
        self._surroundings = dict.fromkeys(parts[::3])

    def find_keys(self) -> list[Secret]:
        fields = (b'"%b": "%b"' % field for field in self.fields.items())
        return credentials.in_text(b" ".join([*fields, *self._surroundings]))


def _replace_streamed_text(data: bytes, name: bytes, text: bytes) -> bytes:
    replaced, source = bytearray(data), BytesIO(text)
    for found in _STREAMED_FIELD.finditer(data):
        if found[1] == name:
            replaced[found.start(2) : found.end(2)] = source.read(len(found[2]))
    return bytes(replaced)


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
        latest = dict.fromkeys(recent)
        earlier = [secret for secret in self.recent if secret not in latest]
        self.recent = [*earlier[-_RECENT_SECRETS:], *latest]
        # Most requests bring the same secrets as the one before.
        if (secrets := list(dict.fromkeys([*self.lasting, *self.recent]))) != self.masker.secrets:
            self.masker = Masker(secrets)


_protected = _Protected()
_scoped: ContextVar[Masker | None] = ContextVar("masker", default=None)


def current_masker() -> Masker:
    return _scoped.get() or _protected.masker


def protect(key: str | None, variable: str | None = None) -> None:
    """Mask a key for the rest of the process."""
    if key and not is_placeholder(key.strip()):
        _protected.add(lasting=[Secret(key.strip(), variable)])


def protect_environment(environ: Mapping[str, str]) -> None:
    """Offline commands too may meet a key, in a prompt or in a body that a server echoed it into."""
    _protected.add(lasting=credentials.in_environment(environ))


def protect_headers(headers: Iterable[tuple[str, str]]) -> None:
    """Mask, for the rest of the process, those headers that are credentials."""
    _protected.add(lasting=credentials.in_headers(headers))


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
    return [*sent, *keys_in_reply(exchange.body)]


def keys_in_reply(body: bytes) -> list[Secret]:
    return _StreamText(body).find_keys()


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


def mask_json(value: Any) -> Any:
    return current_masker().mask_json(value)


def mask_url(url: str) -> str:
    return current_masker().mask_url(url)


def mask_headers(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    return current_masker().mask_headers(headers)
