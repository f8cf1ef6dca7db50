"""Keep keys out of files and off the screen. Whatever is protected here is masked for the rest of the process."""

import json
import re
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable, Mapping
from io import BytesIO
from urllib.parse import quote, unquote, urlsplit

MASK = "***"

_PLACEHOLDER = re.compile(
    r"(sk-)?(x+|\d{1,11}|0+|dummy|placeholder|changeme|anything|required|lm-?studio|(your[-_])?api[-_]?key([-_]here)?"
    r"|no[-_]?key([-_](required|needed))?|not[-_]?(needed|required|used))",
    re.IGNORECASE,
)
_SECRET_NAME = re.compile(r"auth|key|token|secret|cookie|pass|sig|credential|^code$", re.IGNORECASE)
_TOKEN_LIKE = re.compile(r"(?=.*\d)[\w.+=~-]{16,}")
# The fields that the protocols stream text in.
_STREAMED_FIELD = (
    rb'"(content|text|delta|arguments|partial_json|thinking|reasoning\w*+|refusal|response|token)": ?'
    rb'"((?:[^"\\]++|\\.)*+)"'
)
_SAFE_PARAMETERS = frozenset({"alt", "api-version", "beta"})
_SAFE_HEADERS = frozenset(
    {
        *("accept", "accept-encoding", "anthropic-version", "user-agent"),
        *("content-encoding", "content-length", "content-type", "transfer-encoding"),
        *("age", "cache-control", "cf-cache-status", "connection", "date", "server", "via", "x-cache"),
        *("retry-after", "retry-after-ms", "x-should-retry"),
    }
)

_secrets: list[bytes] = []  # longest first


def is_placeholder(key: str) -> bool:
    """A value such as EMPTY guards nothing, and masking it would corrupt bodies that hold the word."""
    return len(key) < (8 if key.isalpha() else 6) or bool(_PLACEHOLDER.fullmatch(key))


def protect(key: str | None) -> None:
    key = (key or "").strip()
    if is_placeholder(key):
        return
    escaped = json.dumps(key)[1:-1]
    spellings = {key, escaped, escaped.replace("/", "\\/"), quote(key, safe="", errors="surrogateescape")}
    encoded = {spelling.encode("utf-8", "surrogateescape") for spelling in spellings}
    if not encoded.issubset(_secrets):
        _secrets[:] = sorted(encoded.union(_secrets), key=len, reverse=True)


def protect_environment(environ: Mapping[str, str]) -> None:
    """Offline commands too may meet a key, in a body that a server echoed it into."""
    for name in ("IQPROBE_API_KEY", "OPENAI_API_KEY"):
        protect(environ.get(name))


def protect_pairs(pairs: Iterable[tuple[str, str]]) -> None:
    """Protect those headers or query parameters that are credentials, by their name or their look."""
    for name, value in pairs:
        if name.lower() not in _SAFE_HEADERS | _SAFE_PARAMETERS and (
            _SECRET_NAME.search(name) or _TOKEN_LIKE.fullmatch(value)
        ):
            protect(re.sub(r"(?i)^(bearer|basic|token|api-?key) +", "", value))


def protect_url(url: str) -> None:
    parts = urlsplit(url)
    user, password = unquote(parts.username or ""), unquote(parts.password or "")
    if user or password:
        protect_pairs([("password", password or user), ("user", user)])
        protect(b64encode(f"{user}:{password}".encode()).decode())
    protect_pairs((name, unquote(value)) for name, _, value in (p.partition("=") for p in parts.query.split("&")))


def mask(data: bytes) -> bytes:
    """The mask is as long as the key, so that byte offsets still hold."""
    for secret in _secrets:
        data = data.replace(secret, b"*" * len(secret))
    return data


def mask_stream(data: bytes) -> bytes:
    """Also masks a key that a stream spells over several events, in the strings of one field."""
    if not _secrets:
        return data
    masked, fields = bytearray(mask(data)), defaultdict(list)
    for found in re.finditer(_STREAMED_FIELD, data):
        fields[found[1]].append(found.span(2))
    for spans in fields.values():
        joined = BytesIO(mask(b"".join(masked[start:end] for start, end in spans)))
        for start, end in spans:
            masked[start:end] = joined.read(end - start)
    return bytes(masked)


def mask_text(text: str) -> str:
    return mask(text.encode("utf-8", "surrogatepass")).decode("utf-8", "surrogatepass") if _secrets else text


def mask_url(url: str) -> str:
    address, _, query = url.partition("#")[0].partition("?")
    address = re.sub(r"^(\w+://)?[^/]*@", rf"\1{MASK}@", address)
    pairs = (pair.partition("=") for pair in query.split("&") if pair)
    query = "&".join(f"{name}={value if name in _SAFE_PARAMETERS else MASK}" for name, _, value in pairs)
    return mask_text(f"{address}?{query}" if query else address)


def mask_headers(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    lowered = ((name.lower(), value) for name, value in headers)
    return {
        name: mask_text(value) if name in _SAFE_HEADERS else mask_url(value) if name == "location" else MASK
        for name, value in lowered
    }


class PieceMasker:
    """Masks a body that arrives in pieces, holding back only an end that may be the start of a key."""

    def __init__(self) -> None:
        self.held = b""

    def feed(self, piece: bytes) -> bytes:
        if not _secrets:
            return piece
        data = mask(self.held + piece)
        cut = min((_start_of_partial(data, secret) for secret in _secrets), default=len(data))
        self.held = data[cut:]
        return data[:cut]


def _start_of_partial(data: bytes, secret: bytes) -> int:
    start = data.find(secret[0], max(len(data) - len(secret) + 1, 0))
    while start >= 0 and not secret.startswith(data[start:]):
        start = data.find(secret[0], start + 1)
    return start if start >= 0 else len(data)
