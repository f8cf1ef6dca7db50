"""The connections to one endpoint: how they are made, and when one may be used again.

A request that is sent just as the server closes its connection is lost, and iqprobe never sends a request again
without reporting it. So a connection is used again only when the server is unlikely to be closing it.
"""

import os
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Literal
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import httpcore

from iqprobe.client.endpoint import Endpoint
from iqprobe.core.errors import BadInput
from iqprobe.store.masking import mask_url

# llama.cpp closes a connection just after a stream, and uvicorn just after an error, both without saying so.
# If a connection is still open after this long, the server was not closing it.
_CLOSING_SECONDS = 0.5
_IDLE_SECONDS = 4.0  # uvicorn, llama.cpp and Node close a connection that has been idle for 5 seconds

ReplyKind = Literal["plain", "stream", "error"]


@dataclass(slots=True)
class Connection:
    """A pool that only ever holds one socket. A shared pool gets slower with every socket that it holds."""

    pool: httpcore.AsyncConnectionPool
    last_reply: ReplyKind = "plain"
    idle_since: float = 0.0

    @property
    def just_used(self) -> bool:
        return time.monotonic() - self.idle_since < _CLOSING_SECONDS

    @property
    def is_open(self) -> bool:
        return any(socket.is_idle() and not socket.has_expired() for socket in self.pool.connections)


class Connections:
    """One connection for each request in flight."""

    def __init__(self, endpoint: Endpoint) -> None:
        address = urlsplit(endpoint.base_url)
        self._tls, self._proxy = _tls_context(address, endpoint.ca_file), _proxy_for(address)
        self._idle: list[Connection] = []
        self._in_flight = 0
        self._safe_after: set[ReplyKind] = {"plain"}  # the replies after which this server keeps a connection open
        self._watched: Connection | None = None  # left unused after a stream, to see whether the server closes it
        self._may_reuse = True

    @asynccontextmanager
    async def borrow(self) -> AsyncIterator[Connection]:
        self._check_watched()
        connection = self._take()
        self._in_flight += 1
        try:
            if not self._may_reuse or self._may_be_closing(connection):
                await connection.pool.aclose()  # the pool then connects again
            yield connection
        finally:
            self._in_flight -= 1
            connection.idle_since = time.monotonic()
            self._idle.append(connection)

    @property
    def proxy_address(self) -> str | None:
        """The proxy that the environment names for this endpoint, without its password."""
        return str(self._proxy.url.origin) if self._proxy else None

    def stop_reusing(self) -> None:
        """For a server that dropped a connection which seemed safe to use."""
        self._may_reuse = False

    async def close(self) -> None:
        for connection in filter(None, [*self._idle, self._watched]):
            await connection.pool.aclose()

    def _take(self) -> Connection:
        if not self._idle:
            return self._new_connection()
        connection = self._idle.pop()
        # Only when requests overlap: a server that handles one connection at a time would wait on the watched one.
        may_watch = self._in_flight and self._watched is None and connection.last_reply == "stream"
        if may_watch and self._may_be_closing(connection):
            self._watched = connection
            return self._new_connection()
        return connection

    def _check_watched(self) -> None:
        """Once a server is seen to keep a connection after a stream, a bulk run need not connect for each request."""
        if self._watched and not self._watched.just_used:
            if self._watched.is_open:
                self._safe_after.add("stream")
            self._idle.append(self._watched)
            self._watched = None

    def _may_be_closing(self, connection: Connection) -> bool:
        return connection.last_reply not in self._safe_after and connection.just_used

    def _new_connection(self) -> Connection:
        return Connection(httpcore.AsyncConnectionPool(self._tls, self._proxy, keepalive_expiry=_IDLE_SECONDS))


def _tls_context(address: SplitResult, ca_file: str | None) -> ssl.SSLContext:
    if address.scheme == "http":
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # it is never used, and loading certificates is slow
    ca_file = ca_file or os.environ.get("SSL_CERT_FILE")
    ca_folder = os.environ.get("SSL_CERT_DIR")
    try:
        if ca_file:
            return ssl.create_default_context(cafile=ca_file)
        return ssl.create_default_context(capath=ca_folder) if ca_folder else httpcore.default_ssl_context()
    except OSError as error:
        raise BadInput(f"the CA file {ca_file or ca_folder} can't be read: {error}") from None


def _proxy_for(address: SplitResult) -> httpcore.Proxy | None:
    """The proxy that HTTP_PROXY, HTTPS_PROXY or ALL_PROXY names, unless NO_PROXY exempts this host."""
    proxies = getproxies()
    named = proxies.get(address.scheme) or proxies.get("all")
    if not named or proxy_bypass(address.hostname or "") or proxy_bypass(address.netloc.rpartition("@")[2]):
        return None
    try:
        proxy = urlsplit(named if "://" in named else f"http://{named}")
        scheme = "socks5" if proxy.scheme == "socks" else proxy.scheme  # as desktop proxy settings write it
        url = httpcore.URL(scheme=scheme, host=(proxy.hostname or "").encode("idna"), port=proxy.port, target="/")
    except (ValueError, TypeError):
        raise BadInput(f"a proxy variable holds {mask_url(named)}, which is not a usable URL") from None
    if not url.host or url.scheme not in (b"http", b"https", b"socks5", b"socks5h"):
        raise BadInput(f"a proxy variable holds {mask_url(named)}, which is not an http, https or socks5 URL")
    return httpcore.Proxy(url, auth=user_and_password(proxy))


def user_and_password(address: SplitResult) -> tuple[bytes, bytes] | None:
    if not (address.username or address.password):
        return None
    return unquote(address.username or "").encode(), unquote(address.password or "").encode()
