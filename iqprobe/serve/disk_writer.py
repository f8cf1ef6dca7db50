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
from iqprobe.core.errors import CannotStore, OverLimit
from iqprobe.core.finding import Finding
from iqprobe.core.paths import as_text, dig
from iqprobe.serve.headers import Pairs
from iqprobe.serve.job import Job
from iqprobe.serve.request_body import decompress, parse_request
from iqprobe.serve.routes import is_model_route
from iqprobe.store.credentials import find_secrets
from iqprobe.store.masking import current_masker, protect_recent
from iqprobe.store.recording import Recording

_FLUSH_SECONDS = 0.1
# Of ended exchanges that wait for the disk. Past it, new ones pass unrecorded.
_BACKLOG_BYTES = 4 * limits.BODY_BYTES


class Capture:
    """One exchange on its way to the disk. The traffic calls `add` and `end`, and the writer's thread `flush`."""

    def __init__(self, job: Job, url: str, headers: Pairs, body: bytes) -> None:
        self.job, self.exchange = job, job.exchange
        self.ended = False
        self._keeps_bodies = is_model_route(job.path) and not job.unchecked
        self._url, self._headers = url, headers
        self._body = body if self._keeps_bodies else b""
        self._request_size, self._reply_size = job.size + len(self._body), 0
        self._pieces: deque[bytes] = deque()
        self._recording: Recording | None = None
        self._started = time.perf_counter()

    @property
    def size(self) -> int:
        return self._request_size + self._reply_size

    def add(self, piece: bytes) -> None:
        if self._keeps_bodies and self._reply_size <= limits.BODY_BYTES:
            self._reply_size += len(piece)
            self.exchange.arrivals.append((round(time.perf_counter() - self._started, 4), len(piece)))
            self._pieces.append(piece)

    def end(self) -> None:
        self.exchange.seconds = round(time.perf_counter() - self._started, 4)
        if self._reply_size > limits.BODY_BYTES:
            mark_too_large(self.exchange)
        self.ended = True

    def flush(self, last: bool) -> None:
        if self.job.unchecked:
            # Its path is still printed.
            self.job.secrets = self.job.secrets or find_secrets(url=self._url, headers=self._headers)
            return
        try:
            self._write(last)
        except CannotStore as error:
            self.job.unchecked, self._keeps_bodies = error.finding(), False
            if self._recording:
                self._recording.exchange.ending = "unfinished"
                with suppress(CannotStore):
                    self._recording.close()

    def _write(self, last: bool) -> None:
        if self._recording is None:
            self._recording = self._open_recording()
        if self._pieces:
            self._recording.write(b"".join([self._pieces.popleft() for _ in range(len(self._pieces))]))
            self._recording.flush()
        if last:
            self._recording.exchange = self.exchange
            self._recording.close(self.exchange.seconds)

    def _open_recording(self) -> Recording:
        job = self.job
        body = job.request_body = self._readable_body()
        request = parse_request(body)
        if job.is_chat:
            self.exchange.model = self.exchange.model or as_text(dig(request, "model")) or None
        # A reply may echo an earlier request's credential too, so the latest ones stay masked.
        protect_recent(find_secrets(url=self._url, headers=self._headers, request=request, body=body))
        job.secrets = current_masker().secrets
        copy = replace(self.exchange, arrivals=[], request=request)  # a Recording changes its exchange
        return Recording(Path(job.folder), copy, job.method, self._headers, body, job.secrets)

    def _readable_body(self) -> bytes:
        """A body that can't be read can't be masked either, so it is left out."""
        encoding = ",".join(value for name, value in self._headers if name == "content-encoding")
        try:
            return decompress(self._body, encoding)
        except OverLimit as error:
            self.job.unread_request = Finding(error.code, f"{error}, so only the reply was checked")
        except ValueError as error:
            fix = "Make the agent send its requests uncompressed, or in gzip, deflate or zstd."
            self.job.unread_request = Finding("CHECK_FAILED", f"{error}, so only the reply was checked", fix=fix)
        return b""


class DiskWriter:
    """Calls `written` with each job once its exchange has ended and is on the disk."""

    def __init__(self, written: Callable[[Job], None]) -> None:
        self._written = written
        self._new: deque[Capture] = deque()
        self._wake = threading.Event()
        self._closing = False
        self._bytes_ended = self._bytes_written = 0  # each is changed by one thread only
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def open(self, job: Job, url: str, headers: Pairs, body: bytes) -> Capture:
        if self._bytes_ended - self._bytes_written > _BACKLOG_BYTES:
            job.unchecked = CannotStore(f"{job.folder} was not written: the disk can't keep up").finding()
        capture = Capture(job, url, headers, body)
        self._new.append(capture)
        return capture

    def end(self, capture: Capture) -> None:
        self._bytes_ended += capture.size
        capture.end()
        self._wake.set()

    def close(self) -> None:
        """Call when the traffic has stopped. Returns once everything is written."""
        self._closing = True
        self._wake.set()
        self._thread.join()

    def _work(self) -> None:
        running: list[Capture] = []
        closing = False
        while not closing:
            self._wake.wait(_FLUSH_SECONDS)
            self._wake.clear()
            closing = self._closing
            running += [self._new.popleft() for _ in range(len(self._new))]
            running = [capture for capture in running if not self._flush(capture)]

    def _flush(self, capture: Capture) -> bool:
        """Whether the exchange has ended."""
        ended = capture.ended  # read first, so that no piece can follow the last write
        capture.flush(ended)
        if ended:
            self._bytes_written += capture.size
            self._written(capture.job)
        return ended
