"""One exchange as a folder of files, written as the bytes arrive."""

import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from iqprobe.core import limits
from iqprobe.core.errors import BadInput
from iqprobe.core.exchange import Exchange, MaskedValue
from iqprobe.core.jsontext import encode_json
from iqprobe.store.credentials import Secret, find_secrets
from iqprobe.store.exchange_fields import restore_fields, still_masked, stored_fields
from iqprobe.store.files import FORMAT, check_format, read_bytes, read_json, storing, write_atomically, write_json
from iqprobe.store.masking import (
    PieceMasker,
    current_masker,
    protect_exchange,
    protect_recent,
)

REQUEST, RAW, ASSEMBLED, META = "request.json", "response.raw", "response.json", "meta.json"
FILES = (REQUEST, RAW, ASSEMBLED, META)
_COMPRESSED = ("gzip", "x-gzip", "deflate")


def timestamp() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


class Recording:
    """Marked unfinished from the start, so that a killed process leaves an honest record."""

    def __init__(
        self,
        folder: Path,
        exchange: Exchange,
        method: str,
        headers: Iterable[tuple[str, str]],
        body: bytes,
        secrets: Iterable[Secret] | None = None,
    ) -> None:
        """`secrets` are those that `find_secrets` gave for this request. They are masked in these files only.

        Without them, they are found here, and masked in every output for a while.
        """
        self.folder, self.exchange = folder, exchange
        self.size, self.is_flushed = 0, True
        self._pieces: list[bytes] = []
        headers = list(headers)
        self._is_own_request = secrets is None
        if secrets is None:
            secrets = find_secrets(url=exchange.url or "", headers=headers, request=exchange.request, body=body)
            protect_recent(secrets)
        self._masker = current_masker().including(secrets).for_request(body)
        self._piece_masker = PieceMasker(self._masker)
        self._meta = {
            "format": FORMAT,
            "time": timestamp(),
            "method": method,
            "request_headers": self._masker.mask_headers(headers),
        }
        self._masked: list[MaskedValue] = []
        self._body_masked = False
        if self._masker.mask_known(body) != body:
            self._masked = self._masker.masked_values(exchange.request)
            body = self._masker.mask(body)
        exchange.status, exchange.ending = None, "unfinished"
        with storing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            self._write_meta()
            if body:
                (folder / REQUEST).write_bytes(body)
            self._file = (folder / RAW).open("wb")
        self._started = time.perf_counter()

    def write(self, piece: bytes) -> None:
        self.size += len(piece)
        self.exchange.arrivals.append((round(time.perf_counter() - self._started, 4), len(piece)))
        self._pieces.append(piece)
        self._append(self._piece_masker.feed(piece))

    def flush(self) -> None:
        """What a full disk refuses stays in the buffer, so a later write or `close` reports it."""
        self.is_flushed = True
        with suppress(OSError, ValueError):
            self._file.flush()

    def close(self, seconds: float | None = None) -> None:
        """Leaves the true body on the exchange. `seconds` is for an exchange that was timed by someone else."""
        exchange = self.exchange
        exchange.seconds = seconds or round(time.perf_counter() - self._started, 4)
        if not self._file.closed:  # by an earlier try that met a full disk
            with storing(self.folder), self._file:
                self._append(self._piece_masker.held)
        received = b"".join(self._pieces)
        set_decoded_body(exchange, received)
        if (masked := self._masker.mask_stream(exchange.body)) != exchange.body:
            self._body_masked = True
            was_inflated = exchange.body != received
            write_atomically(self.folder / RAW, zlib.compress(masked, wbits=31) if was_inflated else masked)
            if self._is_own_request:
                protect_exchange(exchange)
        self._write_meta()

    def _append(self, data: bytes) -> None:
        self.is_flushed = False
        try:
            self._file.write(data)
        except OSError:
            with storing(self.folder / RAW):  # entered only now, since this runs for every event of a stream
                raise

    def _write_meta(self) -> None:
        fields = stored_fields(self.exchange, self._masker, self._masked, body_masked=self._body_masked)
        write_atomically(self.folder / META, encode_json(self._meta | fields) + b"\n")


def write_assembled(folder: Path, document: Any) -> None:
    write_json(folder / ASSEMBLED, document)


def is_recording(folder: Path) -> bool:
    return (folder / RAW).is_file() or (folder / META).is_file()


def load_recording(folder: Path) -> Exchange:
    exchange = Exchange(b"")
    if (folder / META).exists():
        meta = check_format(read_json(folder / META), folder / META)
        restore_fields(exchange, meta, folder / META)
    if exchange.ending != "unfinished":
        set_decoded_body(exchange, read_bytes(folder / RAW))
    elif (folder / RAW).exists():
        exchange.body = read_bytes(folder / RAW)
    if (folder / REQUEST).exists():
        try:
            exchange.request = read_json(folder / REQUEST)
        except BadInput:
            exchange.request = None  # an agent may send anything; its reply can still be judged
    exchange.masked = still_masked(exchange)
    protect_exchange(exchange)  # an older version may have stored a secret that it did not know for one
    return exchange


def _is_compressed(exchange: Exchange) -> bool:
    return exchange.headers.get("content-encoding", "").lower() in _COMPRESSED


def set_decoded_body(exchange: Exchange, raw: bytes) -> None:
    """Inflates no further than the limit, since a small body can hold gigabytes."""
    exchange.body = raw
    if not (raw and _is_compressed(exchange)):
        return
    inflater = zlib.decompressobj(wbits=47)  # a gzip or a zlib header
    try:
        exchange.body = inflater.decompress(raw, limits.BODY_BYTES + 1)
    except zlib.error as error:
        exchange.ending, exchange.detail = "undecodable", f"the body is not in its Content-Encoding: {error}"
    if len(exchange.body) > limits.BODY_BYTES:
        exchange.body = exchange.body[:4096]
        exchange.ending, exchange.detail = "over_limit", f"the body inflates past {limits.BODY_BYTES >> 20} MiB"
