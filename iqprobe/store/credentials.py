"""Find the credentials in the environment, a URL, headers or a request's body, by their names and by their look."""

import os
import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import Any
from urllib.parse import unquote, unquote_plus

from iqprobe.core.paths import as_text, dig


@dataclass(frozen=True, slots=True)
class Secret:
    value: str = field(repr=False)
    variable: str | None = None  # the environment variable that holds it
    header: str | None = None  # the request header that carried it


_PLACEHOLDER = re.compile(
    r"(sk-)?(x+|\*+|\d{1,11}|0+|dummy|placeholder|changeme|anything|required|lm-?studio|(your[-_])?api[-_]?key([-_]here)?"
    r"|no[-_]?key([-_](required|needed))?|not[-_]?(needed|required|used)|\$\{?\w+\}?|<[\w |/-]+>"
    # Default passwords and words of the protocols, which ordinary bodies are full of.
    r"|password|postgres|localhost|disabled|undefined|anthropic|assistant|function|arguments|messages|complete)",
    re.IGNORECASE,
)

# Each begins with fixed text, which a regular expression finds many times faster than one of several alternatives.
_KEY_FORMATS = [
    re.compile(prefix + rb"(?:(?<![A-Za-z0-9]" + prefix + rb")|(?<=\\[nrt]" + prefix + rb"))" + rest)
    for prefix, rest in (
        (rb"sk-", rb"(?=[\w-]{0,200}?(?:\d[A-Za-z]+\d|[A-Za-z0-9]{20}))[\w-]{16,}"),  # OpenAI, Anthropic, DeepSeek
        (rb"sk_", rb"(?:live_|test_)?[A-Za-z0-9]{24,}"),  # Stripe, Novita
        (rb"gsk_", rb"[A-Za-z0-9]{20,}"),  # Groq
        (rb"xai-", rb"[A-Za-z0-9]{20,}"),
        (rb"pplx-", rb"[A-Za-z0-9]{20,}"),
        (rb"nvapi-", rb"[\w-]{30,}"),
        (rb"hf_", rb"[A-Za-z0-9]{30,}"),
        (rb"AIza", rb"[\w-]{30,}"),  # Google
        (rb"ya29\.", rb"[\w.-]{30,}"),
        (rb"gh", rb"[pousr]_[A-Za-z0-9]{30,}"),  # GitHub
        (rb"github_pat_", rb"\w{30,}"),
        (rb"glpat-", rb"[\w-]{20,}"),
        (rb"xox", rb"[abeprs]-\d[\w-]{15,}"),  # Slack
        (rb"AKIA", rb"[A-Z0-9]{16}(?![A-Za-z0-9+/])"),  # AWS
        (rb"eyJ", rb"[\w-]{10,2000}+\.eyJ[\w-]{10,}+\.[\w-]{10,}"),  # a JSON Web Token
    )
]
# Here the key is the group, and the text around it stays readable.
_KEY_CONTEXTS = [
    re.compile(rb"Bearer ((?=[\w.+/~-]{0,200}\d)[\w.+/~-]{20,}=*)"),
    re.compile(rb"://[\w.%-]{0,100}+:([\w.%+~!$*=-]{6,200}+)@"),
    re.compile(rb"PRIVATE KEY-----(?:\s|\\+[rn])++((?:[A-Za-z0-9+/=\s]++|\\+[rn/])++)(?=-----END)"),
]
_KEY_CHARACTERS = re.compile(r"[\w.+/=~-]{16,}", re.ASCII)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_SCHEME = re.compile(r"(bearer|basic|token|key|api-?key) +(.*)", re.IGNORECASE | re.DOTALL)
_URL = re.compile(r"(\w[\w+.-]*://)?(.*)", re.DOTALL)
_HOST = re.compile(r"(?:[\w.-]+|\[[\w:.%]+\])(?::\d{0,5})?(?:[/?#]|$)")
_PATH = re.compile(r"(~|\.{0,2})/|[A-Za-z]:\\")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_CREDENTIAL_WORD = re.compile(
    r"\w*(apikey|token|secret|password|passwd|passphrase)|(access|secret|private|auth|app)?key|(api)?keys"
    r"|auth|authorization|authentication|bearer|credentials?|cookie|jwt|pass|pwd|pat|sig|signature"
)
# A name that ends so says where a credential is kept or how it is used, as in API_KEY_FILE.
_ABOUT_A_CREDENTIAL = {
    *("file", "path", "dir", "url", "uri", "endpoint", "host", "sock", "id", "ids", "name", "user", "username"),
    *("email", "header", "env", "var", "type", "mode", "method", "provider", "model", "limit", "count", "budget"),
    *("ttl", "timeout", "expiry", "version", "region", "scope", "helper", "command", "format", "prefix"),
}
# These make `key` or `token` mean something else, as in prompt_cache_key and eos_token.
_OTHER_MEANING = {
    *("cache", "idempotency", "routing", "partition", "sort", "foreign", "public", "websocket"),
    *("page", "next", "continuation", "cursor", "sync"),
    *("eos", "bos", "pad", "unk", "sep", "stop", "start", "end", "think", "thought", "max", "min"),
}
# A header that ends so names a thing, and its value is often in the body too.
_IDENTIFIER_WORDS = {
    *("id", "model", "deployment", "provider", "version", "session", "affinity", "conversation", "thread"),
    *("trace", "traceparent", "tracestate", "baggage", "etag", "match"),
}
_SCHEMA_FIELDS = {
    *("parameters", "parametersJsonSchema", "input_schema", "inputSchema"),
    *("schema", "json_schema", "responseSchema", "format"),
}
_CONVERSATION_FIELDS = frozenset({"messages", "input", "contents"})


def is_placeholder(value: str) -> bool:
    """A value such as EMPTY guards nothing, and masking it would corrupt bodies that hold the word."""
    return len(value) < (8 if value.isalpha() else 6) or bool(_PLACEHOLDER.fullmatch(value))


def keys_in_text(data: bytes) -> list[Secret]:
    """Keys in a provider's well-known format, and those that the text around them gives away."""
    found = [key for pattern in (*_KEY_FORMATS, *_KEY_CONTEXTS) for key in pattern.findall(data)]
    return _secrets(key.decode() for key in found) if found else []


def looks_like_key(value: str) -> bool:
    """Whether some part of it is random. The parts of a name such as Qwen2.5-72B-Instruct are words and numbers."""
    if not _KEY_CHARACTERS.fullmatch(value):
        return False
    return value.startswith("sk-") or bool(_UUID.fullmatch(value)) or any(map(_is_random, re.split(r"[\W_]", value)))


def _is_random(part: str) -> bool:
    digit_changes = sum(left.isdigit() != right.isdigit() for left, right in pairwise(part))
    case_changes = sum(left.islower() and right.isupper() for left, right in pairwise(part))
    is_long_and_mixed = len(part) >= 16 and (digit_changes > 0 or case_changes >= 5)
    return is_long_and_mixed or (len(part) >= 8 and digit_changes >= 3)


@lru_cache(maxsize=1024)
def _words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(name[:200])) or ("",)


@lru_cache(maxsize=1024)
def names_a_credential(name: str) -> bool:
    """By whole words, so that max_tokens, author and TOKENIZERS_PARALLELISM do not."""
    words = _words(name)
    if words[-1] in _ABOUT_A_CREDENTIAL:
        return False
    return any(
        _CREDENTIAL_WORD.fullmatch(word) and before not in _OTHER_MEANING for before, word in pairwise(("", *words))
    )


def _secrets(values: Iterable[str], *, variable: str | None = None, header: str | None = None) -> list[Secret]:
    stripped = dict.fromkeys(value.strip() for value in values)
    return [Secret(value, variable, header) for value in stripped if not is_placeholder(value)]


def in_environment(environ: Mapping[str, str]) -> list[Secret]:
    found = []
    for name, value in environ.items():
        if "://" in value:
            found += _secrets(_userinfo_values(split_url(value)[1]), variable=name)
        elif names_a_credential(name) and not _is_path(value):
            found += _secrets(_credential_values(value), variable=name)
        elif name.endswith("_HEADERS"):  # as ANTHROPIC_CUSTOM_HEADERS and OTEL_EXPORTER_OTLP_HEADERS are written
            pairs = re.findall(r"([\w-]+)[:=] *([^,\n]+)", value)
            found += _secrets((secret.value for secret in in_headers(pairs)), variable=name)
    return found


def _is_path(value: str) -> bool:
    """A key in base64 may begin with a slash too."""
    return bool(_PATH.match(value)) and (not looks_like_key(value) or os.path.exists(value))


def in_headers(headers: Iterable[tuple[str, str]]) -> list[Secret]:
    return [secret for name, value in headers for secret in _secrets(_header_values(name, value), header=name.lower())]


def _header_values(name: str, value: str) -> Iterator[str]:
    words = _words(name)
    if words[-1] == "cookie":
        for cookie in value.split(";"):
            inner = cookie.split("=", 1)[-1].strip().strip('"')
            yield from (inner, unquote(inner))
    elif names_a_credential(name) or _SCHEME.fullmatch(value):
        yield from _credential_values(value)
        if words[-1] == "authorization":
            yield value.partition(" ")[2]  # after a scheme of any name
    elif value.startswith("sk-") or (looks_like_key(value) and not _is_identifier(words)):
        yield value
    elif "://" in value:
        yield from _url_values(value)
    else:
        yield from (secret.value for secret in keys_in_text(value.encode("utf-8", "replace")))


def _is_identifier(words: tuple[str, ...]) -> bool:
    return words[-1] in _IDENTIFIER_WORDS or not _OTHER_MEANING.isdisjoint(words)


def _credential_values(value: str) -> Iterator[str]:
    """A server may echo a credential without its scheme, or decoded."""
    scheme = _SCHEME.fullmatch(value)
    yield scheme[2] if scheme else value
    if scheme and scheme[1].lower() == "basic":
        with suppress(ValueError):
            user, _, password = b64decode(scheme[2]).decode().partition(":")
            yield password or user


def split_url(url: str) -> tuple[str, str, str]:
    """The scheme with its slashes, the user and password, and the rest. A password may hold any character."""
    found = _URL.fullmatch(url.strip())
    assert found
    scheme, rest = found[1] or "", found[2]
    # After a well-formed host, an @ belongs to the path or the query, as in /run/@cf/model.
    start = 0
    while not _HOST.match(rest, start) and (at := rest.find("@", start)) >= 0:
        start = at + 1
    # But "bob:1234/abcd@host:8000" only seems to begin with a host and a port.
    if misread := re.match(r"[\w-]+:\d*[/?#][^@]*(?<!/)@(?=[\w-]+[.:]\w|localhost)", rest):
        start = misread.end()
    return scheme, rest[: max(start - 1, 0)], rest[start:]


def in_url(url: str) -> list[Secret]:
    return _secrets(_url_values(url))


def _url_values(url: str) -> Iterator[str]:
    _, userinfo, rest = split_url(url)
    address, _, query = rest.partition("#")[0].partition("?")
    yield from _userinfo_values(userinfo)
    for segment in keys_in_path(address.partition("/")[2]):
        yield from (segment, unquote(segment))
    for name, _, value in (pair.partition("=") for pair in query.split("&")):
        if name == "code" or any(_header_values(name, unquote(value).replace("://", ""))):
            yield from (value, unquote(value), unquote_plus(value))


def keys_in_path(path: str) -> list[str]:
    """The segments that look like keys, or that follow a word such as `token`. A model's name is never one."""
    return [
        segment
        for before, segment in pairwise(("", *path.split("/")))
        if before not in ("models", "deployments")
        and (
            any(map(looks_like_key, re.split("[:;,]", unquote(segment))))
            or (before in ("key", "apikey", "api-key", "token", "secret") and _could_be_password(segment))
        )
    ]


def _could_be_password(value: str) -> bool:
    return " " not in value and not is_placeholder(value) and any(map(str.isdigit, value))


def _userinfo_values(userinfo: str) -> Iterator[str]:
    if not userinfo:
        return
    user, _, password = userinfo.partition(":")
    yield from (password or user, unquote(password or user))
    if looks_like_key(user):
        yield user
    yield b64encode(f"{unquote(user)}:{unquote(password)}".encode("utf-8", "replace")).decode()


def in_request(request: Any) -> list[Secret]:
    """The credentials that the fields of a request's body name, at any depth."""
    return _secrets(_field_values(request, "", in_conversation=False))


def _field_values(value: Any, name: str, *, in_conversation: bool) -> Iterator[str]:
    if isinstance(value, dict):
        holds_headers = _words(name)[-1] == "headers"
        for key, child in value.items():
            if holds_headers and isinstance(child, str):
                yield from _header_values(key, child)
            elif key not in _SCHEMA_FIELDS or in_conversation:  # a schema names fields, and gives them no values
                inside = in_conversation or key in _CONVERSATION_FIELDS
                yield from _field_values(child, key, in_conversation=inside)
    elif isinstance(value, list):
        for child in value:
            yield from _field_values(child, name, in_conversation=in_conversation)
    elif isinstance(value, str):
        if _is_credential_field(name, value, in_conversation):
            yield from _header_values(name, value)
        elif not in_conversation and value.startswith(("http://", "https://", "ws://", "wss://")):
            yield from _url_values(value)


def _is_credential_field(name: str, value: str, in_conversation: bool) -> bool:
    words = _words(name)
    # A signature is the provider's seal on a model's reasoning, and a bare `key` is usually a lookup key.
    if not names_a_credential(name) or words[-1] == "signature" or _is_path(value):
        return False
    if words in (("key",), ("keys",)):
        return not in_conversation and looks_like_key(value)
    return _could_be_password(value.removeprefix("Bearer ")) if in_conversation else True


def find_secrets(
    *, url: str = "", headers: Iterable[tuple[str, str]] = (), request: Any = None, body: bytes = b""
) -> list[Secret]:
    """Every credential that one request brings. `request` is its parsed body, and `body` the same as bytes."""
    found = [*in_headers(headers), *in_url(url), *in_request(request)]
    model = as_text(dig(request, "model"))
    return [secret for secret in found if secret.value not in model] + keys_in_text(body)
