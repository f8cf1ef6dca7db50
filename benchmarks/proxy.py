"""Traffic through `iqprobe proxy`, against the same traffic direct."""

import asyncio
import http.client
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks import traffic
from benchmarks.measure import IQPROBE, Figure, environment, shown
from benchmarks.server import chunked, serving, serving_in_turn, whole

EVENTS = 1000
GAPS = (0.005, 0.001)  # a fast model, and one of the fastest
ROUNDS = 3
TARGET = 1.03

_BODY = b'{"model": "m", "stream": true, "messages": [{"role": "user", "content": "Count."}]}'
_REQUEST = b"POST /v1/chat/completions HTTP/1.1\r\nhost: bench\r\ncontent-length: %d\r\n\r\n%s" % (len(_BODY), _BODY)
_EVENT = b'data: {"id":"c","object":"chat.completion.chunk","choices":[{"index":0,"delta":%s,"finish_reason":%s}]}\n\n'


async def _read_stream(url: str) -> float:
    """Over a bare socket, so that the client costs next to nothing."""
    address, started, received = urlsplit(url), time.perf_counter(), bytearray()
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    writer.write(_REQUEST)
    while not received.endswith(b"\r\n0\r\n\r\n") and (data := await reader.read(1 << 16)):
        received += data
    seconds = time.perf_counter() - started
    writer.close()
    if received.count(b"data: ") != EVENTS:
        raise RuntimeError(f"{url} did not send the whole stream")
    return seconds


async def _slowest(url: str, clients: int) -> float:
    return max(await asyncio.gather(*(_read_stream(url) for _ in range(clients))))


@contextmanager
def _proxy(upstream: str, exchanges: int) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        command = [*IQPROBE, "proxy", "--base-url", upstream, "--port", "0"]
        process = subprocess.Popen(command, cwd=Path(folder), env=environment(), stdout=subprocess.PIPE, text=True)
        try:
            yield re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.terminate()
            log = process.communicate()[0]
    if f"{exchanges} passed" not in log:
        raise RuntimeError(f"the proxy did not check every exchange: {log[-500:]}")


def paced(_: Path) -> Iterator[Figure]:
    for gap in GAPS:
        yield from _figures(gap)


def _figures(gap: float) -> Iterator[Figure]:
    words = [_EVENT % (b'{"content":"word "}', b"null")] * (EVENTS - 2)
    with serving(chunked([*words, _EVENT % (b"{}", b'"stop"'), b"data: [DONE]\n\n"]), gap) as upstream:
        for clients in (1, 32):
            with _proxy(upstream, clients * ROUNDS) as url:
                rounds = [[asyncio.run(_slowest(way, clients)) for way in (url, upstream)] for _ in range(ROUNDS)]
            through, direct = map(statistics.median, zip(*rounds, strict=True))
            work = f"`proxy`, {EVENTS:,} events {gap * 1000:g} ms apart, {clients} at once"
            ratio, target = through / direct, f"at most {TARGET}"
            yield Figure(work, shown(through), f"direct: {shown(direct)}", f"{ratio:.3f}", target, ratio <= TARGET)


def conversation(_: Path) -> Iterator[Figure]:
    for turns in (10, 500):
        requests, replies = zip(*traffic.conversation(turns), strict=True)
        with serving_in_turn([whole(reply) for reply in replies]) as upstream:
            _send_each(upstream, requests)  # waits for the server to start
            direct, cpu_before = _send_each(upstream, requests), _children_cpu()
            with _proxy(upstream, turns) as url:
                through = _send_each(url, requests)
            cpu = _children_cpu() - cpu_before
        work = f"`proxy`, a turn of {turns}, requests of up to {len(requests[-1]) / 1000:.0f} KB"
        ours = f"{shown(through / turns)}, and {shown(cpu / turns)} of CPU"
        yield Figure(work, ours, f"direct: {shown(direct / turns)}", f"{shown((through - direct) / turns)} added")


def _send_each(url: str, requests: Sequence[bytes]) -> float:
    with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        started = time.perf_counter()
        for request in requests:
            connection.request("POST", "/v1/chat/completions", request)
            connection.getresponse().read()
        return time.perf_counter() - started


def _children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system
