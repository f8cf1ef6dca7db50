"""Find the credentials in the environment, a URL, headers or a request's body."""

import os
import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise, repeat
from typing import Any
from urllib.parse import unquote, unquote_plus

from iqprobe.core.paths import Span, as_text, dig
from iqprobe.store.key_formats import is_placeholder, is_uuid, key_spans, looks_like_key, looks_like_password


@dataclass(frozen=True, slots=True)
class Secret:
    value: str = field(repr=False)
    variable: str | None = None  # the environment variable that holds it
    header: str | None = None  # the request header that carried it
    doubtful: bool = False  # it may as well be an id or a setting, and is one if a request's body holds it

    def is_ordinary_in(self, body: bytes) -> bool:
        return self.doubtful and self.value.encode("utf-8", "replace") in body


# Each costs a search of every output. Further keys of one text are still masked where they stand.
_KEYS_PER_TEXT = 100

_SCHEME = re.compile(r"(bearer|basic|token|key|api-?key) +(\S+)", re.IGNORECASE)
_LONG_WORD_WITH_A_DIGIT = re.compile(r"(?=.*\d)[\w.+=~-]{16,}")
_FILE_PATH = re.compile(r"(~|\.{0,2})/|[A-Za-z]:\\")
_HOST = re.compile(r"(?:[\w.-]+|\[[\w:.%]+\])(?::\d{0,5})?(?:[/?#]|$)")
# "bob:1234/abcd@example.com" only seems to begin with a host and a port.
_PASSWORD_LIKE_A_PORT = re.compile(r"(?!localhost:)[\w-]+:\d*[/?#][^@=]*(?<!/)@(?:[\w-]+[.:]\w|localhost)")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# These mean a credential wherever they stand in a name.
_CLEAR_WORDS = re.compile(
    r"(?:api|access|private|auth|master|subscription) ?keys?\b|secret\b|passw(?:or)?d|passphrase|authorization"
)
# These have other meanings too, so they decide only at the end of a name.
_UNCLEAR_WORD = re.compile(r"\w*token|keys?|auth|authentication|bearer|credentials?|jwt|pass|pwd|pat|sig|signature")
# These make the next word mean something else, as in prompt_cache_key and eos_token.
_OTHER_MEANING = {
    *("cache", "idempotency", "routing", "partition", "sort", "foreign", "public", "websocket"),
    *("page", "next", "continuation", "cursor", "sync"),
    *("eos", "bos", "pad", "unk", "sep", "stop", "start", "end", "think", "thought", "max", "min"),
}
# A name that ends so says where a credential is kept or how it is used, as in API_KEY_FILE.
_ABOUT_A_CREDENTIAL = {
    *("file", "path", "dir", "url", "uri", "endpoint", "host", "sock", "id", "ids", "name", "alias", "user"),
    *("email", "header", "env", "var", "type", "mode", "method", "provider", "model", "limit", "count", "budget"),
    *("ttl", "timeout", "expiry", "version", "region", "scope", "helper", "command", "format", "prefix", "store"),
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
_CONVERSATION_FIELDS = {"messages", "input", "contents"}


def find_secrets(
    *, url: str = "", headers: Iterable[tuple[str, str]] = (), request: Any = None, body: bytes = b""
) -> list[Secret]:
    """Every credential that one request brings. `request` is its parsed body, and `body` the same as bytes."""
    model = as_text(dig(request, "model"))
    in_fields = [secret for secret in _secrets(_field_values(request)) if secret.value != model]
    return [*outside_body(url, headers, model, body), *in_fields, *in_text(body)]


def outside_body(url: str, headers: Iterable[tuple[str, str]], model: str, body: bytes) -> list[Secret]:
    """The credentials in a request's URL and headers. Its model and its body show which values are ordinary."""
    found = [secret for name, value in headers for secret in _in_header(name, value)]
    found = [secret for secret in found if not (secret.doubtful and secret.value in url)]
    return [secret for secret in (*found, *in_url(url)) if secret.value != model and not secret.is_ordinary_in(body)]


def in_text(data: bytes) -> list[Secret]:
    return at_spans(data, key_spans(data))


def at_spans(data: bytes, spans: Iterable[Span]) -> list[Secret]:
    return _secrets(data[start:end].decode() for start, end in spans)[:_KEYS_PER_TEXT]


def _secrets(values: Iterable[str], *, variable: str | None = None, header: str | None = None) -> list[Secret]:
    stripped = dict.fromkeys(value.strip() for value in values)
    return [Secret(value, variable, header) for value in stripped if not is_placeholder(value)]


@lru_cache(maxsize=1024)
def _words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(name[:200])) or ("",)


def _is_credential(name: str, value: str) -> bool:
    """Names are read by whole words, so that max_tokens, author and TOKENIZERS_PARALLELISM are none."""
    words = _words(name)
    if words[-1] in _ABOUT_A_CREDENTIAL:
        return False
    if _CLEAR_WORDS.search(" ".join(words)):
        return True
    unclear = [
        word
        for before, word in pairwise(("", *words))
        if _UNCLEAR_WORD.fullmatch(word) and before not in _OTHER_MEANING
    ]
    return words[-1] in unclear or (bool(unclear) and looks_like_key(value))


def _credential_values(value: str) -> Iterator[str]:
    """A server may echo a credential without its scheme, or decoded."""
    scheme = _SCHEME.fullmatch(value)
    yield scheme[2] if scheme else value
    if scheme and scheme[1].lower() == "basic":
        with suppress(ValueError):
            user, _, password = b64decode(scheme[2]).decode().partition(":")
            yield password or user


def in_environment(environ: Mapping[str, str]) -> list[Secret]:
    return [
        secret for name, value in environ.items() for secret in _secrets(_variable_values(name, value), variable=name)
    ]


def _variable_values(name: str, value: str) -> Iterator[str]:
    if name.endswith("_HEADERS"):  # as ANTHROPIC_CUSTOM_HEADERS and OTEL_EXPORTER_OTLP_HEADERS are written
        yield from (secret.value for secret in in_headers(re.findall(r"([\w-]+)[:=] *([^,\n]+)", value)))
    elif re.match(r"[\w+]+://", value):
        # Other URLs have commit hashes and the like in their paths, which a prompt may well repeat.
        is_endpoint = bool(re.search("BASE|ENDPOINT|HOOK", name))
        yield from _url_values(value) if is_endpoint else _userinfo_values(split_url(value)[1])
    elif _is_credential(name, value) and not _is_file_path(value):
        yield from _credential_values(value)
        yield from filter(looks_like_key, re.split(r"[,;\s]", value))  # a list of keys
    elif _words(name)[-1] == "cookie":
        yield from filter(looks_like_password, _cookie_values(value))


def _is_file_path(value: str) -> bool:
    """A key in base64 may begin with a slash too."""
    return bool(_FILE_PATH.match(value)) and (not looks_like_key(value) or os.path.exists(value))


def in_headers(headers: Iterable[tuple[str, str]]) -> list[Secret]:
    """Only those that are credentials for certain."""
    return [secret for name, value in headers for secret in _in_header(name, value) if not secret.doubtful]


@lru_cache(maxsize=128)
def _in_header(name: str, value: str) -> tuple[Secret, ...]:
    certain = _secrets(_header_values(name, value), header=name.lower())
    doubtful = _secrets(_doubtful_header_values(name, value), header=name.lower())
    return (*certain, *(replace(secret, doubtful=True) for secret in doubtful))


def _header_values(name: str, value: str) -> Iterator[str]:
    words = _words(name)
    if words[-1] == "cookie":
        yield from filter(looks_like_password, _cookie_values(value))
    elif _is_credential(name, value) or _SCHEME.fullmatch(value):
        yield from _credential_values(value)
        if words[-1] == "authorization":
            yield value.partition(" ")[2]  # after a scheme of any name
    elif value.startswith("sk-") or (looks_like_key(value) and not is_uuid(value) and not _is_identifier(words)):
        yield value
    elif "://" in value:
        yield from _url_values(value)
    else:
        yield from (secret.value for secret in in_text(value.encode("utf-8", "replace")))


def _doubtful_header_values(name: str, value: str) -> Iterator[str]:
    """Values that may be a credential, and may as well be an id or a setting."""
    words = _words(name)
    if words[-1] == "cookie":
        yield from (inner for inner in _cookie_values(value) if not looks_like_password(inner))
    elif _is_identifier(words):
        if looks_like_key(value) and not is_uuid(value):
            yield value
    elif _LONG_WORD_WITH_A_DIGIT.fullmatch(value) and not any(_header_values(name, value)):
        yield value


def _is_identifier(words: tuple[str, ...]) -> bool:
    return words[-1] in _IDENTIFIER_WORDS or not _OTHER_MEANING.isdisjoint(words)


def _cookie_values(header: str) -> Iterator[str]:
    for cookie in header.split(";"):
        value = cookie.split("=", 1)[-1].strip().strip('"')
        if not value.isdecimal():  # a time or a counter, which a body may hold as a number
            yield from (value, unquote(value))


def split_url(url: str) -> tuple[str, str, str]:
    """The scheme with its slashes, the user and password, and the rest. A password may hold any character."""
    scheme = found[0] if (found := re.match(r"[^@?]*?://", url)) else ""
    rest = url.removeprefix(scheme)
    # After a well-formed host, an @ belongs to the path or the query, as in /run/@cf/model.
    if rest.startswith("/") or (_HOST.match(rest) and not _PASSWORD_LIKE_A_PORT.match(rest)):
        return scheme, "", rest
    end = rest.find("@")
    before_query = re.split(r"\?[\w-]+=", rest[end + 1 :])[0]
    end += max((later.end() for later in re.finditer("(?<!/)@", before_query)), default=0)
    return scheme, rest[: max(end, 0)], rest[end + 1 :]


@lru_cache(maxsize=16)
def in_url(url: str) -> tuple[Secret, ...]:
    return tuple(_secrets(_url_values(url)))


def _url_values(url: str) -> Iterator[str]:
    _, userinfo, rest = split_url(url)
    address, _, query = rest.partition("#")[0].partition("?")
    yield from _userinfo_values(userinfo)
    for segment in keys_in_path(address.partition("/")[2]):
        yield from (segment, unquote(segment))
    for name, _, value in (pair.partition("=") for pair in query.split("&")):
        decoded = unquote(value)
        is_unnamed_key = looks_like_key(decoded) and not _is_identifier(_words(name))
        if name == "code" or _is_credential(name, decoded) or is_unnamed_key:
            yield from (value, decoded, unquote_plus(value))


def _userinfo_values(userinfo: str) -> Iterator[str]:
    if not userinfo.strip("*"):
        return
    user, _, password = userinfo.partition(":")
    yield from (password or user, unquote(password or user))
    if looks_like_key(user):
        yield user
    yield b64encode(f"{unquote(user)}:{unquote(password)}".encode("utf-8", "replace")).decode()


def keys_in_path(path: str) -> list[str]:
    """The segments that look like keys, or that follow a word such as `token`. A model's name is never one."""
    keys = []
    for before, segment in pairwise(("", *path.split("/"))):
        is_named = before in ("key", "apikey", "api-key", "token", "secret") and looks_like_password(segment)
        is_key = is_named or any(map(looks_like_key, re.split("[:;,]", unquote(segment))))
        if is_key and not is_placeholder(segment) and before not in ("models", "deployments"):
            keys.append(segment)
    return keys


def _field_values(request: Any) -> list[str]:
    """The credentials that the fields of a request's body name, at any depth."""
    found: list[str] = []
    _search_fields([("", request)], found, False)
    return found


def _search_fields(fields: Iterable[tuple[str, Any]], found: list[str], in_conversation: bool) -> None:
    # A long conversation has thousands of fields, so a string costs no call of this function.
    for name, value in fields:
        if not in_conversation and name in _SCHEMA_FIELDS:  # a schema names fields, and gives them no values
            continue
        is_conversation = in_conversation or name in _CONVERSATION_FIELDS
        if isinstance(value, str):
            if _may_name_a_credential(name) and _is_credential_field(name, value, is_conversation):
                found += _header_values(name, value)
            elif not is_conversation and value.startswith(("http://", "https://", "ws://", "wss://")):
                found += _url_values(value)
        elif _words(name)[-1] == "headers":
            for header, text in _header_pairs(value):
                found += _header_values(header, text)
        elif isinstance(value, dict):
            _search_fields(value.items(), found, is_conversation)
        elif isinstance(value, list):
            _search_fields(zip(repeat(name), value), found, is_conversation)


def _header_pairs(headers: Any) -> Iterator[tuple[str, str]]:
    """Headers in a body are an object, or a list of pairs, or a list of objects with a name and a value."""
    if isinstance(headers, dict):
        yield from ((name, as_text(value)) for name, value in headers.items())
    elif isinstance(headers, list):
        for item in headers:
            yield as_text(dig(item, 0) or dig(item, "name")), as_text(dig(item, 1) or dig(item, "value"))


@lru_cache(maxsize=1024)
def _may_name_a_credential(name: str) -> bool:
    words = _words(name)
    # A signature is the provider's seal on a model's reasoning.
    if words[-1] == "signature":
        return False
    return bool(_CLEAR_WORDS.search(" ".join(words))) or any(map(_UNCLEAR_WORD.fullmatch, words))


def _is_credential_field(name: str, value: str, in_conversation: bool) -> bool:
    """A body's fields are named freely, so an unclear name counts only with a value that looks the part."""
    if not _is_credential(name, value) or _is_file_path(value):
        return False
    words = _words(name)
    if words[-1] in ("key", "keys") and not _CLEAR_WORDS.search(" ".join(words)) and not name.isupper():
        return not in_conversation and looks_like_key(value)  # usually the key of a lookup
    if in_conversation:
        return any(map(looks_like_password, _credential_values(value)))
    return True
