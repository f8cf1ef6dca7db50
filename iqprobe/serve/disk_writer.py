"""Write the proxy's exchanges from a thread, so that a slow or full disk never holds up the traffic."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from iqprobe.client.recorder import mark_too_large
from iqprobe.core import limits
from iqprobe.core.errors import CannotStore
from iqprobe.core.exchange import Exchange
from iqprobe.serve.check_queue import Job
from iqprobe.serve.headers import Pairs
from iqprobe.store.recording import Recording

_FLUSH_SECONDS = 0.1
# Of ended exchanges that wait for the disk. Past it, new ones pass unrecorded.
_BACKLOG_BYTES = 4 * limits.BODY_BYTES
_OVERHEAD_BYTES = 4096


class Tape:
    """One exchange on its way to the disk. The traffic calls `add` and `end`, and the scribe `flush`."""

    def __init__(self, job: Job, exchange: Exchange, headers: Pairs, body: bytes) -> None:
        self.job, self.exchange = job, exchange
        self.weight = len(body) + _OVERHEAD_BYTES
        self.size = 0
        self.ended = False
        self._headers, self._body = headers, body
        self._pieces: deque[bytes] = deque()
        self._recording: Recording | None = None
        self._started = time.perf_counter()

    def add(self, piece: bytes) -> None:
        if self.size <= limits.BODY_BYTES and not self.job.error:
            self.size += len(piece)
            self.exchange.arrivals.append((round(time.perf_counter() - self._started, 4), len(piece)))
            self._pieces.append(piece)

    def end(self) -> None:
        self.exchange.seconds = round(time.perf_counter() - self._started, 4)
        if self.size > limits.BODY_BYTES:
            mark_too_large(self.exchange)
        self.job.status, self.job.seconds = self.exchange.status, self.exchange.seconds
        self.ended = True

    def flush(self, last: bool) -> None:
        if self.job.error:
            return
        try:
            self._write(last)
        except CannotStore as error:
            self.job.error = str(error)
            if self._recording:
                self._recording.exchange.ending = "unfinished"
                with suppress(CannotStore):
                    self._recording.close()

    def _write(self, last: bool) -> None:
        if self._recording is None:
            copy = replace(self.exchange, arrivals=[])  # a Recording changes its exchange
            self._recording = Recording(Path(self.job.folder), copy, self.job.method, self._headers, self._body)
        if self._pieces:
            self._recording.write(b"".join([self._pieces.popleft() for _ in range(len(self._pieces))]))
            self._recording.flush()
        if last:
            self._recording.exchange = self.exchange
            self._recording.close(self.exchange.seconds)


class DiskWriter:
    def __init__(self, written: Callable[[Job], None]) -> None:
        self._written = written
        self._new: deque[Tape] = deque()
        self._wake = threading.Event()
        self._closing = False
        self._bytes_ended = self._bytes_written = 0  # each is changed by one thread only
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def open(self, job: Job, exchange: Exchange, headers: Pairs, body: bytes) -> Tape:
        if self._bytes_ended - self._bytes_written > _BACKLOG_BYTES:
            job.error, body = f"{job.folder} was not written: the disk can't keep up", b""
        self._new.append(tape := Tape(job, exchange, headers, body))
        return tape

    def end(self, tape: Tape) -> None:
        self._bytes_ended += tape.weight + tape.size
        tape.end()
        self._wake.set()

    def close(self) -> None:
        """Call when the traffic has stopped. Returns once everything is written."""
        self._closing = True
        self._wake.set()
        self._thread.join()

    def _work(self) -> None:
        running: list[Tape] = []
        closing = False
        while not closing:
            self._wake.wait(_FLUSH_SECONDS)
            self._wake.clear()
            closing = self._closing
            running += [self._new.popleft() for _ in range(len(self._new))]
            running = [tape for tape in running if not self._flush(tape)]

    def _flush(self, tape: Tape) -> bool:
        ended = tape.ended  # read first, so that no piece can follow the last write
        tape.flush(ended)
        if ended:
            self._bytes_written += tape.weight + tape.size
            self._written(tape.job)
        return ended
