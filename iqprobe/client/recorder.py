"""Send requests, each exactly once. Whatever happens, the bytes that arrived are on disk."""

import asyncio
import socket
import ssl
from base64 import b64encode
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

import httpcore
from socksio import SOCKSError

from iqprobe import __version__
from iqprobe.client.connections import Connections, ReplyKind, user_and_password
from iqprobe.client.endpoint import Endpoint
from iqprobe.core import limits
from iqprobe.core.errors import BadInput
from iqprobe.core.exchange import Exchange
from iqprobe.store.masking import mask_headers, mask_text, mask_url
from iqprobe.store.recording import Recording

_HEADERS = {"user-agent": f"iqprobe/{__version__}", "accept": "*/*", "accept-encoding": "identity"}
_FLUSH_SECONDS = 0.02  # a write for each event would be a quarter of a stream's cost
_URL_PUNCTUATION = "%/?:@!$&'()*+,;=[]"
_STREAM_TYPES = ("text/event-stream", "application/x-ndjson")
_NETWORK_ERRORS = (SOCKSError, httpcore.NetworkError, httpcore.ProtocolError, httpcore.ProxyError, ssl.SSLError)

RawHeaders = list[tuple[bytes, bytes]]


class Passed(NamedTuple):
    """A request as it goes on the wire, apart from its Host and Content-Length headers."""

    method: str
    target: bytes  # the path and the query
    headers: RawHeaders
    body: bytes | AsyncIterator[bytes]


class _Progress:
    """How far a request got, from httpcore's trace events."""

    def __init__(self) -> None:
        self.is_on_new_connection = self.is_sent = False

    async def note(self, event: str, details: dict[str, Any]) -> None:
        if event.endswith("connect_tcp.started"):
            self.is_on_new_connection = True
        elif event.endswith("send_request_headers.started"):
            self.is_sent = details["request"].method != b"CONNECT"  # that one only asks a proxy for a tunnel


class Recorder:
    """Sends to one endpoint, and follows no redirect."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._address = urlsplit(endpoint.base_url)
        try:
            self._host = (self._address.hostname or "").encode("idna")
        except UnicodeError as error:
            raise BadInput(f"{mask_url(endpoint.base_url)} is not a usable URL: {error}") from None
        self._authority = b"[%s]" % self._host if b":" in self._host else self._host
        if self._address.port:
            self._authority += b":%d" % self._address.port
        self._connections = Connections(endpoint)

    async def close(self) -> None:
        await self._connections.close()

    async def send(
        self, url: str, headers: Mapping[str, str], body: bytes, exchange: Exchange, folder: Path, timeout: float
    ) -> None:
        """POST the body, or GET if there is none, and fill in the exchange. `timeout` bounds the whole of it."""
        method, exchange.url = "POST" if body else "GET", mask_url(url)
        headers = _HEADERS | ({"content-type": "application/json"} if body else {}) | dict(headers)
        if login := user_and_password(self._address):
            headers["authorization"] = "Basic " + b64encode(b":".join(login)).decode()
        raw_headers = [(name.encode(), value.encode()) for name, value in headers.items()]
        request = Passed(method, _target_of(url), raw_headers, body)
        with closing(Recording(folder, exchange, method, headers.items(), body)) as recording:
            await self._transfer(request, exchange, timeout, partial(_record, recording))

    async def forward(
        self,
        passed: Passed,
        exchange: Exchange,
        timeout: float | None,
        begin: Callable[[int, RawHeaders], Awaitable[None]],
        take: Callable[[bytes], Awaitable[None]],
    ) -> None:
        """Pass a request to the endpoint's origin with nothing added, and hand over the reply as it arrives."""

        async def hand_over(response: httpcore.Response) -> None:
            await begin(response.status, response.headers)
            async for piece in response.aiter_stream():
                await take(piece)
            exchange.ending = "complete"

        exchange.url = mask_url(f"{self._address.scheme}://{(self._authority + passed.target).decode('latin-1')}")
        await self._transfer(passed, exchange, timeout, hand_over)

    async def _transfer(
        self,
        request: Passed,
        exchange: Exchange,
        timeout: float | None,
        receive: Callable[[httpcore.Response], Awaitable[None]],
    ) -> None:
        """Whatever goes wrong on the network becomes the exchange's ending."""
        progress = _Progress()
        try:
            async with asyncio.timeout(timeout):
                await self._round_trip(request, exchange, progress, receive)
        except TimeoutError:
            exchange.ending = "timed_out" if progress.is_sent else "connect_failed"
            exchange.detail = f"{exchange.url}: {_describe_wait(exchange, progress)} within {timeout:g} s"
            if not progress.is_sent:
                self._name_the_proxy(exchange)
        except _NETWORK_ERRORS as error:
            exchange.ending = "connect_failed" if exchange.status is None else "cut"
            exchange.detail = mask_text(f"{exchange.url}: {_describe_error(error, exchange)}")
            if not progress.is_sent:
                self._name_the_proxy(exchange)
            was_dropped = exchange.status is None and not isinstance(error, httpcore.LocalProtocolError)
            if was_dropped and not progress.is_on_new_connection:
                self._connections.stop_reusing()
                exchange.detail += "; the connection had been kept open, so later requests will each get a new one"
        except (asyncio.CancelledError, KeyboardInterrupt):
            exchange.ending = "interrupted"
            raise

    def _name_the_proxy(self, exchange: Exchange) -> None:
        """With a proxy, iqprobe never connects to the server itself, so a failure to connect says nothing about it."""
        if proxy := self._connections.proxy_address:
            exchange.detail += (
                f". The connection was to the proxy at {proxy}, which HTTP_PROXY, HTTPS_PROXY or ALL_PROXY names,"
                f" so the server may be running. To connect directly, add {self._address.hostname} to NO_PROXY"
            )

    async def _round_trip(
        self,
        request: Passed,
        exchange: Exchange,
        progress: _Progress,
        receive: Callable[[httpcore.Response], Awaitable[None]],
    ) -> None:
        url = httpcore.URL(scheme=self._address.scheme, host=self._host, port=self._address.port, target=request.target)
        headers = request.headers
        if not any(name.lower() == b"host" for name, _ in headers):
            headers = [(b"host", self._authority), *headers]
        async with (
            self._connections.borrow() as connection,
            connection.pool.stream(
                request.method, url, headers=headers, content=request.body or None, extensions={"trace": progress.note}
            ) as response,
        ):
            exchange.status = response.status
            exchange.headers = mask_headers(
                (name.decode(), value.decode("utf-8", "replace")) for name, value in response.headers
            )
            connection.last_reply = _reply_kind(exchange)
            await receive(response)


def _target_of(url: str) -> bytes:
    parts = urlsplit(url)
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return quote(target, _URL_PUNCTUATION, errors="replace").encode()


async def _record(recording: Recording, response: httpcore.Response) -> None:
    async for piece in response.aiter_stream():
        if recording.is_flushed:
            asyncio.get_running_loop().call_later(_FLUSH_SECONDS, recording.flush)
        recording.write(piece)
        if recording.size > limits.BODY_BYTES:
            mark_too_large(recording.exchange)
            return
    recording.exchange.ending = "complete"


def mark_too_large(exchange: Exchange) -> None:
    exchange.ending, exchange.detail = "over_limit", f"the body is past {limits.BODY_BYTES >> 20} MiB"


def _reply_kind(exchange: Exchange) -> ReplyKind:
    if (exchange.status or 0) >= 400:
        return "error"
    is_stream = exchange.stream or exchange.headers.get("content-type", "").startswith(_STREAM_TYPES)
    return "stream" if is_stream else "plain"


def _describe_wait(exchange: Exchange, progress: _Progress) -> str:
    if exchange.status is not None:
        return f"the reply began ({sum(size for _, size in exchange.arrivals)} bytes) and did not end"
    return "the request was sent, and no reply began" if progress.is_sent else "no connection was made"


def _describe_error(error: BaseException, exchange: Exchange) -> str:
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
    if isinstance(error, httpcore.ProxyError):
        return f"the proxy refused ({error})"
    if isinstance(error, httpcore.LocalProtocolError):
        return f"the request is not valid HTTP ({error})"
    return f"the connection ended before a reply began ({str(error) or type(error).__name__})"
