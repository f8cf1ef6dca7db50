"""The one door to the network. Whatever happens, the bytes that arrived are on disk."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing, asynccontextmanager, closing
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import httpx

from iqprobe import __version__
from iqprobe.client.endpoint import Endpoint
from iqprobe.core import limits
from iqprobe.core.errors import BadInput
from iqprobe.core.exchange import Exchange
from iqprobe.store.masking import mask_headers, mask_text, mask_url
from iqprobe.store.recording import Recording

_HEADERS = {"user-agent": f"iqprobe/{__version__}", "accept": "*/*", "accept-encoding": "identity"}
_FLUSH_SECONDS = 0.02  # a write for each event would be a quarter of a stream's cost

RawHeaders = list[tuple[bytes, bytes]]


class Passed(NamedTuple):
    """Somebody else's request."""

    method: str
    target: bytes  # the path and the query
    headers: RawHeaders
    body: bytes | AsyncIterator[bytes]


class Recorder:
    """Sends to one endpoint, and follows no redirect."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._base_url, self._tls = endpoint.base_url, _tls_context(endpoint)
        # One client for each request in flight: a shared pool gets slower with every connection it holds.
        self._idle = [self._new_client()]

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    async def send(
        self, url: str, headers: Mapping[str, str], body: bytes, exchange: Exchange, folder: Path, timeout: float
    ) -> None:
        """POST the body, or GET if there is none, and fill in the exchange. `timeout` bounds the whole of it."""
        method, exchange.url = "POST" if body else "GET", mask_url(url)
        headers = _HEADERS | ({"content-type": "application/json"} if body else {}) | dict(headers)
        try:
            request = httpx.Request(method, url, headers=headers, content=body or None)
        except (httpx.InvalidURL, UnicodeError) as error:
            raise BadInput(f"{exchange.url} is not a usable URL: {error}") from None
        with closing(Recording(folder, exchange, method, headers.items(), body)) as recording:
            async with self._client(exchange, timeout) as client, _response(client, request, exchange) as response:
                await _receive(response, recording)

    async def forward(
        self,
        passed: Passed,
        exchange: Exchange,
        timeout: float | None,
        begin: Callable[[int, RawHeaders], Awaitable[None]],
        take: Callable[[bytes], Awaitable[None]],
    ) -> None:
        """Pass a request to the endpoint's origin with nothing added, and hand over the reply as it arrives."""
        try:
            url = httpx.URL(self._base_url).copy_with(userinfo=b"", raw_path=passed.target, fragment=None)
        except (httpx.InvalidURL, UnicodeError):
            exchange.ending, exchange.detail = "connect_failed", "the request's path is not part of a usable URL"
            return
        exchange.url = mask_url(str(url))
        request = httpx.Request(passed.method, url, headers=passed.headers, content=passed.body or None)
        async with self._client(exchange, timeout) as client, _response(client, request, exchange) as response:
            await begin(response.status_code, response.headers.raw)
            async for piece in response.aiter_raw():
                await take(piece)
            exchange.ending = "complete"

    @asynccontextmanager
    async def _client(self, exchange: Exchange, timeout: float | None) -> AsyncIterator[httpx.AsyncClient]:
        """Whatever goes wrong on the network becomes the exchange's ending."""
        client = self._idle.pop() if self._idle else self._new_client()
        try:
            async with asyncio.timeout(timeout):
                yield client
        except TimeoutError:
            began, size = exchange.status is not None, sum(size for _, size in exchange.arrivals)
            exchange.ending = "timed_out" if began else "connect_failed"
            waited = f"the reply began ({size} bytes) and did not end" if began else "no reply began"
            exchange.detail = f"{exchange.url}: {waited} within {timeout:g} s"
        except (httpx.HTTPError, ssl.SSLError) as error:
            exchange.ending = "connect_failed" if exchange.status is None else "cut"
            exchange.detail = mask_text(f"{exchange.url}: {_describe(error, exchange)}")
        except (asyncio.CancelledError, KeyboardInterrupt):
            exchange.ending = "interrupted"
            raise
        finally:
            client.cookies.clear()  # never sent, and a long run would pile them up
            self._idle.append(client)

    def _new_client(self) -> httpx.AsyncClient:
        try:
            return httpx.AsyncClient(verify=self._tls, timeout=None)
        except (ImportError, ValueError, httpx.InvalidURL) as error:
            raise BadInput(f"a proxy variable can't be used: {mask_url(str(error))}") from None


@asynccontextmanager
async def _response(
    client: httpx.AsyncClient, request: httpx.Request, exchange: Exchange
) -> AsyncIterator[httpx.Response]:
    async with aclosing(await client.send(request, stream=True)) as response:
        exchange.status, exchange.headers = response.status_code, mask_headers(response.headers.items())
        yield response


async def _receive(response: httpx.Response, recording: Recording) -> None:
    exchange = recording.exchange
    async for piece in response.aiter_raw():
        if recording.is_flushed:
            asyncio.get_running_loop().call_later(_FLUSH_SECONDS, recording.flush)
        recording.write(piece)
        if recording.size > limits.BODY_BYTES:
            mark_too_large(exchange)
            return
    exchange.ending = "complete"


def mark_too_large(exchange: Exchange) -> None:
    exchange.ending, exchange.detail = "over_limit", f"the body is past {limits.BODY_BYTES >> 20} MiB"


def _tls_context(endpoint: Endpoint) -> ssl.SSLContext:
    if urlsplit(endpoint.base_url).scheme == "http":
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # never used, and loading certificates is slow
    try:
        return ssl.create_default_context(cafile=endpoint.ca_file) if endpoint.ca_file else httpx.create_ssl_context()
    except OSError as error:
        raise BadInput(f"the CA file {endpoint.ca_file or 'in SSL_CERT_FILE'} can't be read: {error}") from None


def _describe(error: BaseException, exchange: Exchange) -> str:
    if exchange.status is not None:
        return f"the connection broke inside the body ({str(error) or 'reset by the peer'})"
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"TLS failed: {cause.verify_message}; for a private CA, set ca_file or SSL_CERT_FILE"
        if isinstance(cause, ssl.SSLError):
            return f"TLS failed ({cause.reason or 'the handshake broke off'}); if this is a plain port, use http://"
        if isinstance(cause, socket.gaierror):
            return f"DNS could not resolve the host ({cause.strerror})"
        if isinstance(cause, ConnectionRefusedError):
            return "the connection was refused"
        cause = cause.exceptions[0] if isinstance(cause, BaseExceptionGroup) else cause.__cause__ or cause.__context__
    if isinstance(error, httpx.ProxyError):
        return f"the proxy refused ({error})"
    return f"the connection ended before a reply began ({str(error) or type(error).__name__})"
