"""An endpoint that costs next to nothing: prepared bytes over bare sockets, in a process of its own."""

import asyncio
import multiprocessing
import re
import socket
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import cycle

_LENGTH = re.compile(rb"(?i)\r\ncontent-length: *(\d+)")
_OK = b"HTTP/1.1 200 OK\r\ncontent-type: %s\r\n%s\r\n\r\n"


def whole(body: bytes) -> list[bytes]:
    return [_OK % (b"application/json", b"content-length: %d" % len(body)) + body]


def chunked(events: Sequence[bytes]) -> list[bytes]:
    """One HTTP chunk for each event, as servers send them."""
    pieces = [b"%x\r\n%s\r\n" % (len(event), event) for event in events]
    return [_OK % (b"text/event-stream", b"transfer-encoding: chunked"), *pieces[:-1], pieces[-1] + b"0\r\n\r\n"]


class _Connection(asyncio.Protocol):
    def __init__(self, replies: Iterator[Sequence[bytes]], gap: float) -> None:
        self._replies, self._gap, self._received = replies, gap, bytearray()
        self._pieces: Sequence[bytes] = ()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def data_received(self, data: bytes) -> None:
        self._received += data
        if (head := self._received.find(b"\r\n\r\n")) >= 0:
            length = _LENGTH.search(self._received, 0, head)
            if len(self._received) >= head + 4 + (int(length[1]) if length else 0):
                self._received.clear()
                self._pieces = next(self._replies)
                self._schedule(0, asyncio.get_running_loop().time())

    def _schedule(self, position: int, began: float) -> None:
        """By the clock, so that this process's own late wake-ups don't add up to a slower stream."""
        asyncio.get_running_loop().call_at(began + self._gap * (position + 1), self._write, position, began)

    def _write(self, position: int, began: float) -> None:
        if not self._transport.is_closing():
            self._transport.write(self._pieces[position])
            if position + 1 < len(self._pieces):
                self._schedule(position + 1, began)


def _serve(listener: socket.socket, replies: Sequence[Sequence[bytes]], gap: float) -> None:
    loop, in_turn = asyncio.new_event_loop(), cycle(replies)
    loop.run_until_complete(loop.create_server(lambda: _Connection(in_turn, gap), sock=listener, backlog=1024))
    loop.run_forever()


def serving(pieces: Sequence[bytes], gap: float = 0) -> AbstractContextManager[str]:
    """Yield the base URL of a server that answers any request with these pieces, waiting `gap` before each."""
    return serving_in_turn([pieces if gap else [b"".join(pieces)]], gap)


@contextmanager
def serving_in_turn(replies: Sequence[Sequence[bytes]], gap: float = 0) -> Iterator[str]:
    """Each request gets the next reply, and after the last one they begin again."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        arguments = (listener, replies, gap)
        process = multiprocessing.get_context("spawn").Process(target=_serve, args=arguments, daemon=True)
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        finally:
            process.terminate()
            process.join()
