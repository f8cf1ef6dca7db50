"""Choose the endpoint from one source, and give it only the key that the user meant for it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from iqprobe.client.config import read_endpoint_table
from iqprobe.core.errors import BadInput
from iqprobe.servers.known import SERVERS
from iqprobe.store.credentials import split_url
from iqprobe.store.key_formats import looks_like_key
from iqprobe.store.masking import mask_url, protect, protect_headers, protect_url
from iqprobe.wire.protocol import Protocol
from iqprobe.wire.protocols import PROTOCOLS, protocol_of_route

DEFAULT_TIMEOUT = 120.0
_OPENAI = "https://api.openai.com"
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class NoEndpoint(BadInput):
    pass


@dataclass(slots=True)
class Endpoint:
    base_url: str = field(repr=False)
    model: str | None = None
    protocol: str | None = None  # None leaves it to a stored request, and else means OpenAI Chat
    key: str | None = field(default=None, repr=False)
    key_header: str | None = None
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    timeout: float = DEFAULT_TIMEOUT
    ca_file: str | None = None
    server: str | None = None

    def roots(self, protocol: Protocol) -> list[str]:
        path = urlsplit(self.base_url).path.rstrip("/")
        # A full route of another protocol still says where the API is.
        other = protocol_of_route(path)
        return protocol.roots(other.roots(path)[0] if other and other is not protocol else path)

    def url(self, path: str) -> str:
        """A path on this endpoint's origin, with the base URL's own query kept."""
        base, (path, _, query) = urlsplit(self.base_url), path.partition("?")
        pairs = dict.fromkeys(pair for pair in f"{base.query}&{query}".split("&") if pair)
        return base._replace(path=path, query="&".join(pairs), fragment="").geturl()

    def request_headers(self, protocol: Protocol, key_header: str | None = None) -> dict[str, str]:
        headers = {name.lower(): value for name, value in protocol.headers.items()}
        if self.key:
            name = (key_header or self.key_header or protocol.key_header).lower()
            headers[name] = f"Bearer {self.key}" if name == "authorization" else self.key
        return headers | {name.lower(): value for name, value in self.headers.items()}


def choose_endpoint(
    environ: Mapping[str, str],
    *,
    base_url: str | None = None,
    name: str | None = None,
    model: str | None = None,
    protocol: str | None = None,
    headers: Sequence[str] = (),
    timeout: float | None = None,
) -> Endpoint:
    if name and not base_url:
        endpoint = _from_file(name, environ)
    else:
        endpoint = _from_environment(base_url or environ.get("IQPROBE_BASE_URL"), environ)
    routed = protocol_of_route(urlsplit(endpoint.base_url).path)
    endpoint.model = model or environ.get("IQPROBE_MODEL") or endpoint.model
    endpoint.protocol = protocol or endpoint.protocol or (routed.name if routed else None)
    endpoint.timeout = endpoint.timeout if timeout is None else timeout
    for header in headers:
        header_name, colon, value = header.partition(":")
        if not colon:
            raise BadInput("a --header has no colon", "Write it as --header 'Name: value'.")
        endpoint.headers[header_name.strip()] = value.strip()
    endpoint.key = (endpoint.key or "").strip() or None
    protect(endpoint.key)
    protect_headers((name, value) for name, value in endpoint.headers.items() if value != endpoint.model)
    _check(endpoint)
    return endpoint


def _from_environment(own_url: str | None, environ: Mapping[str, str]) -> Endpoint:
    openai_url = environ.get("OPENAI_BASE_URL")
    url = own_url or openai_url
    if not url:
        raise NoEndpoint("no endpoint is set", "Pass --base-url URL or --endpoint NAME, or set IQPROBE_BASE_URL.")
    url = _checked_url(url)
    key = environ.get("IQPROBE_API_KEY") if own_url else None
    if not key and _origin(url) in (_origin(_OPENAI), _origin(openai_url or _OPENAI)):
        key = environ.get("OPENAI_API_KEY")
    return Endpoint(url, key=key)


def _from_file(name: str, environ: Mapping[str, str]) -> Endpoint:
    table = read_endpoint_table(name)
    variable = table.api_key_env
    if variable and not environ.get(variable):
        # Someone who pasted the key itself here must not see it printed.
        is_name = re.fullmatch(r"[A-Z][A-Z0-9_]*", variable) and not looks_like_key(variable)
        shown = variable if is_name else "that api_key_env names"
        raise BadInput(f"the variable {shown} is not set, and endpoint {name} takes its key from it")
    return Endpoint(
        _checked_url(table.base_url),
        model=table.model,
        protocol=table.protocol,
        key=environ.get(variable or ""),
        key_header=table.key_header,
        headers={header: str(value) for header, value in table.headers.items()},
        timeout=DEFAULT_TIMEOUT if table.timeout is None else table.timeout,
        ca_file=table.ca_file,
        server=table.server,
    )


def _origin(url: str) -> tuple[str, str, int] | None:
    try:
        parts = urlsplit(url.strip())
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return None
    return (parts.scheme, parts.hostname, port) if parts.hostname and parts.scheme in ("http", "https") else None


def _checked_url(url: str) -> str:
    if re.search("[/?#]", split_url(url)[1]):
        # The URL would be read as another host's, and the password sent there.
        message = f"the password in {mask_url(url)!r} has a character that a URL does not allow there"
        raise BadInput(message, "In the password, write / as %2F, ? as %3F and # as %23.")
    if _origin(url) is None:
        raise BadInput(f"{mask_url(url)!r} is not an http or https URL", "Write it like http://localhost:8000/v1.")
    protect_url(url)
    return url.strip()


def _check(endpoint: Endpoint) -> None:
    for setting, value, known in (("protocol", endpoint.protocol, PROTOCOLS), ("server", endpoint.server, SERVERS)):
        if value and value not in known:
            raise BadInput(f"{value!r} is not a {setting} that iqprobe knows", f"Choose from {', '.join(known)}.")
    if not 0 < endpoint.timeout < float("inf"):
        raise BadInput("the timeout must be a number of seconds above 0")
    for name, value in [*endpoint.headers.items(), (endpoint.key_header or "key", endpoint.key or "")]:
        if not _HEADER_NAME.fullmatch(name):
            raise BadInput("a header's name has characters that HTTP does not allow")
        if not (value.isascii() and value.isprintable()):
            raise BadInput(f"the value of {name} has a line break or a character outside ASCII")
