"""Stand between an agent and its endpoint. Only forwarding happens here; the disk and the checks come after."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import closing, contextmanager, suppress
from urllib.parse import urlsplit

import anyio
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import Message, Receive, Scope, Send

from iqprobe.checks.case import Rules
from iqprobe.checks.judge import judge
from iqprobe.client.endpoint import Endpoint
from iqprobe.client.recorder import Passed, RawHeaders, Recorder
from iqprobe.core import limits
from iqprobe.core.errors import BadInput, CannotStore
from iqprobe.core.exchange import Exchange
from iqprobe.serve.check_queue import CheckQueue, Report
from iqprobe.serve.check_worker import Judge
from iqprobe.serve.disk_writer import Capture, DiskWriter
from iqprobe.serve.headers import as_pairs, end_to_end, for_upstream
from iqprobe.serve.job import Job
from iqprobe.serve.listener import HOST, Listener
from iqprobe.serve.outcomes import ProxiedExchange, TrafficTally
from iqprobe.serve.routes import chat_protocol
from iqprobe.store.runs import Run

_PIECES_AHEAD = 64  # of a client that reads slowly; then the upstream is made to wait too


def refuse_loop(endpoint: Endpoint, listener: Listener) -> None:
    upstream = urlsplit(endpoint.base_url)
    if upstream.hostname in (HOST, "localhost", "0.0.0.0") and upstream.port == listener.port:
        raise BadInput("the endpoint is the proxy's own address", "Pass the real endpoint with --base-url.")


class Proxy:
    """An ASGI app. `timeout` bounds a whole exchange; without it, the client decides how long to wait."""

    def __init__(self, endpoint: Endpoint, timeout: float | None = None) -> None:
        self._recorder, self._server, self._timeout = Recorder(endpoint), endpoint.server, timeout
        anyio.run(anyio.sleep, 0)  # loads httpcore's backend, which the first request would wait for

    @contextmanager
    def recording(self, run: Run, rules: Rules, report: Report, judge: Judge = judge) -> Iterator[TrafficTally]:
        """Serve inside this. Leaving it waits until every exchange is written, checked and reported."""
        tally = TrafficTally(counts_hang_ups=rules.levels.get("INTERRUPTED") == "error")

        def count_and_report(exchange: ProxiedExchange) -> None:
            tally.add(exchange)
            report(exchange)

        with (
            closing(CheckQueue(run.folder / "failures", rules, count_and_report, judge)) as checks,
            closing(DiskWriter(checks.submit)) as self._writer,
        ):
            self._run = run
            yield tally
        with suppress(CannotStore):  # the run stays marked unfinished, and the tally is still worth having
            run.finish(tally.summary, exchanges=tally.exchanges, codes=tally.codes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope["raw_path"].startswith(b"/"):
            message = "This is no forward proxy. Use it as the base URL, not in HTTP_PROXY."
            return await _refusal(400, message)(scope, receive, send)
        client = _Client(scope, receive, send)
        with suppress(ClientDisconnect):
            body = await client.read_body()
            capture = self._open_capture(scope, body)
            try:
                await self._relay(scope, client, body, capture)
            finally:
                self._writer.end(capture)

    def _open_capture(self, scope: Scope, body: bytes) -> Capture:
        method, path = scope["method"], scope["path"]
        exchange = Exchange(b"", status=None, ending="unfinished", server=self._server)
        if method == "POST" and (protocol := chat_protocol(path)):
            exchange.protocol, exchange.model = protocol.name, protocol.routed_model(path)
            exchange.stream = None if protocol.stream_in_body else ":stream" in path
        job = Job(self._run.next_folder().as_posix(), method, path, exchange)
        url = f"http://{HOST}{_target(scope).decode('latin-1')}"
        return self._writer.open(job, url, as_pairs(scope["headers"]), body)

    async def _relay(self, scope: Scope, client: "_Client", body: bytes, capture: Capture) -> None:
        exchange = capture.exchange
        passed = Passed(scope["method"], _target(scope), for_upstream(scope["headers"]), client.whole_body(body))

        async def take(piece: bytes) -> None:
            capture.add(piece)
            await client.queue(piece)

        def hang_up(_: object) -> None:
            if exchange.ending == "unfinished":
                exchange.detail = "the client hung up before the reply ended"
                forwarding.cancel()

        forwarding = asyncio.create_task(self._recorder.forward(passed, exchange, self._timeout, client.begin, take))
        watching = asyncio.create_task(client.wait_for_hang_up())
        watching.add_done_callback(hang_up)
        writing = asyncio.create_task(client.write_queued())
        try:
            await asyncio.wait([forwarding])
            if not forwarding.cancelled() and not isinstance(forwarding.exception(), ClientDisconnect):
                forwarding.result()
                await client.finish(exchange)
        finally:
            watching.remove_done_callback(hang_up)
            for task in (forwarding, watching, writing):
                task.cancel()
            if exchange.ending == "unfinished":
                exchange.ending = "interrupted"


class _Client:
    """The agent's side of one exchange."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._scope, self._receive, self._send = scope, receive, send
        self._chunks = Request(scope, receive).stream()
        self._body_read = asyncio.Event()
        self._pieces: asyncio.Queue[bytes] = asyncio.Queue(_PIECES_AHEAD)

    async def read_body(self) -> bytes:
        """As much as is recorded. The rest of a larger upload is passed on as it comes."""
        body = bytearray()
        async for chunk in self._chunks:
            body += chunk
            if len(body) > limits.BODY_BYTES:
                return bytes(body)
        self._body_read.set()
        return bytes(body)

    def whole_body(self, start: bytes) -> bytes | AsyncIterator[bytes]:
        async def chunks() -> AsyncIterator[bytes]:
            yield start
            async for chunk in self._chunks:
                yield chunk
            self._body_read.set()

        return start if self._body_read.is_set() else chunks()

    async def wait_for_hang_up(self) -> Message:
        await self._body_read.wait()
        return await self._receive()

    async def begin(self, status: int, headers: RawHeaders) -> None:
        await self._send({"type": "http.response.start", "status": status, "headers": end_to_end(headers)})

    async def queue(self, piece: bytes) -> None:
        await self._pieces.put(piece)

    async def write_queued(self) -> None:
        """Pieces that arrived together leave together, so that a busy proxy does less work for each."""
        while True:
            pieces = [await self._pieces.get()]
            pieces += [self._pieces.get_nowait() for _ in range(self._pieces.qsize())]
            await self._send({"type": "http.response.body", "body": b"".join(pieces), "more_body": True})
            for _ in pieces:
                self._pieces.task_done()

    async def finish(self, exchange: Exchange) -> None:
        """A reply that broke off is left unfinished, which drops the connection as the upstream did."""
        await self._pieces.join()
        if exchange.status is None:
            status = 504 if exchange.ending == "timed_out" else 502
            await _refusal(status, exchange.detail)(self._scope, self._receive, self._send)
        elif exchange.ending == "complete":
            await self._send({"type": "http.response.body"})


def _target(scope: Scope) -> bytes:
    """The request's path and query, as they were sent."""
    path: bytes = scope["raw_path"]
    query: bytes = scope["query_string"]
    return path + b"?" + query if query else path


def _refusal(status: int, message: str) -> JSONResponse:
    return JSONResponse({"error": {"type": "iqprobe_proxy_error", "message": f"iqprobe proxy: {message}"}}, status)
