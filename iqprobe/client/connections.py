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
from importlib.util import find_spec
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import httpcore

from iqprobe.client.endpoint import Endpoint
from iqprobe.core.errors import BadInput
from iqprobe.store.masking import mask_url

# llama.cpp closes a connection just after a stream, and uvicorn just after an error, both without saying so.
_CLOSING_SECONDS = 1.0
_IDLE_SECONDS = 4.0  # uvicorn, llama.cpp and Node close a connection that has been idle for 5 seconds


@dataclass(slots=True)
class Connection:
    """A pool that only ever holds one socket. A shared pool gets slower with every socket that it holds."""

    pool: httpcore.AsyncConnectionPool
    reusable_from: float = 0.0

    def expect_close(self) -> None:
        """The server may be about to close it. If it does so soon enough, the pool sees that and connects again."""
        self.reusable_from = time.monotonic() + _CLOSING_SECONDS


class Connections:
    """One connection for each request in flight."""

    def __init__(self, endpoint: Endpoint) -> None:
        address = urlsplit(endpoint.base_url)
        self._tls, self._proxy = _tls_context(address, endpoint.ca_file), _proxy_for(address)
        self._idle: list[Connection] = []
        self.may_reuse = True

    @asynccontextmanager
    async def borrow(self) -> AsyncIterator[Connection]:
        connection = self._idle.pop() if self._idle else self._new_connection()
        try:
            if not self.may_reuse or time.monotonic() < connection.reusable_from:
                await connection.pool.aclose()
                connection.reusable_from = 0.0
            yield connection
        finally:
            self._idle.append(connection)

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().pool.aclose()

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
        url = httpcore.URL(scheme=proxy.scheme, host=(proxy.hostname or "").encode("idna"), port=proxy.port, target="/")
    except (ValueError, TypeError):
        raise BadInput(f"a proxy variable holds {mask_url(named)}, which is not a usable URL") from None
    is_socks = proxy.scheme in ("socks5", "socks5h")
    if is_socks and not find_spec("socksio"):
        raise BadInput(
            "a proxy variable names a SOCKS proxy, which needs another package", "Run `pip install socksio`."
        )
    if not url.host or not (is_socks or proxy.scheme in ("http", "https")):
        raise BadInput(f"a proxy variable holds {mask_url(named)}, which is not an http, https or socks5 URL")
    return httpcore.Proxy(url, auth=user_and_password(proxy))


def user_and_password(address: SplitResult) -> tuple[bytes, bytes] | None:
    if not (address.username or address.password):
        return None
    return unquote(address.username or "").encode(), unquote(address.password or "").encode()
