"""One exchange as a folder of files, written as the bytes arrive."""

import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from iqprobe.core import limits
from iqprobe.core.errors import BadInput
from iqprobe.core.exchange import Exchange
from iqprobe.core.jsontext import encode_json
from iqprobe.store.files import FORMAT, check_format, read_bytes, read_json, storing, write_json, write_whole
from iqprobe.store.masking import PieceMasker, mask, mask_headers, mask_stream

REQUEST, RAW, ASSEMBLED, META = "request.json", "response.raw", "response.json", "meta.json"
FILES = (REQUEST, RAW, ASSEMBLED, META)
# The fields of an Exchange that are stored as they are, with the type that each must have.
STORED_FIELDS: dict[str, Any] = {
    **dict.fromkeys(("url", "ending", "detail", "model", "protocol", "server", "expect", "expect_text"), str),
    "status": int,
    "seconds": int | float,
    "stream": bool,
    "headers": dict,
}
_COMPRESSED = ("gzip", "x-gzip", "deflate")


def timestamp() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


class Recording:
    """Marked unfinished from the start, so that a killed process leaves an honest record."""

    def __init__(
        self, folder: Path, exchange: Exchange, method: str, headers: Iterable[tuple[str, str]], body: bytes
    ) -> None:
        self.folder, self.exchange = folder, exchange
        self.size, self.is_flushed = 0, True
        self._pieces: list[bytes] = []
        self._masker = PieceMasker()
        self._meta = {"format": FORMAT, "time": timestamp(), "method": method, "request_headers": mask_headers(headers)}
        exchange.status, exchange.ending = None, "unfinished"
        with storing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            self._write_meta()
            if body:
                (folder / REQUEST).write_bytes(mask(body))
            self._file = (folder / RAW).open("wb")
        self._started = time.perf_counter()

    def write(self, piece: bytes) -> None:
        self.size += len(piece)
        self.exchange.arrivals.append((round(time.perf_counter() - self._started, 4), len(piece)))
        self._append(self._masker.feed(piece))

    def flush(self) -> None:
        """What a full disk refuses stays in the buffer, so a later write or `close` reports it."""
        self.is_flushed = True
        with suppress(OSError, ValueError):
            self._file.flush()

    def close(self, seconds: float | None = None) -> None:
        """`seconds` is for an exchange that was timed by someone else."""
        exchange = self.exchange
        exchange.seconds = seconds or round(time.perf_counter() - self._started, 4)
        if not self._file.closed:  # by an earlier try that met a full disk
            with storing(self.folder), self._file:
                self._append(self._masker.held)
        _set_body(exchange, b"".join(self._pieces))
        if (masked := mask_stream(exchange.body)) != exchange.body:
            exchange.body = masked
            write_whole(self.folder / RAW, zlib.compress(masked, wbits=31) if _is_compressed(exchange) else masked)
        self._write_meta()

    def _append(self, data: bytes) -> None:
        self._pieces.append(data)
        self.is_flushed = False
        try:
            self._file.write(data)
        except OSError:
            with storing(self.folder / RAW):  # entered only now, since this runs for every event of a stream
                raise

    def _write_meta(self) -> None:
        fields = {name: getattr(self.exchange, name) for name in (*STORED_FIELDS, "arrivals")}
        write_whole(self.folder / META, encode_json(self._meta | fields) + b"\n")


def write_assembled(folder: Path, document: Any) -> None:
    write_json(folder / ASSEMBLED, document)


def is_recording(folder: Path) -> bool:
    return (folder / RAW).is_file() or (folder / META).is_file()


def load_recording(folder: Path) -> Exchange:
    exchange = Exchange(b"")
    if (folder / META).exists():
        meta = check_format(read_json(folder / META), folder / META)
        restore_fields(exchange, meta, folder / META)
        try:
            exchange.arrivals = [(float(seconds), int(size)) for seconds, size in meta.get("arrivals", ())]
        except (TypeError, ValueError):
            raise BadInput(f"{folder / META}: arrivals is not a list of times and sizes") from None
    if exchange.ending != "unfinished":
        _set_body(exchange, read_bytes(folder / RAW))
    elif (folder / RAW).exists():
        exchange.body = read_bytes(folder / RAW)
    if (folder / REQUEST).exists():
        try:
            exchange.request = read_json(folder / REQUEST)
        except BadInput:
            exchange.request = None  # an agent may send anything; its reply can still be judged
    return exchange


def restore_fields(exchange: Exchange, stored: dict[str, Any], path: Path) -> None:
    for name, kind in STORED_FIELDS.items():
        if (value := stored.get(name)) is not None:
            if not isinstance(value, kind) or (name == "expect" and value not in ("call", "text")):
                raise BadInput(f"{path}: {name} can't be {value!r}")
            setattr(exchange, name, value)
    exchange.headers = {name.lower(): str(value) for name, value in exchange.headers.items()}
    if exchange.ending != "complete" and stored.get("status") is None:
        exchange.status = None


def _is_compressed(exchange: Exchange) -> bool:
    return exchange.headers.get("content-encoding", "").lower() in _COMPRESSED


def _set_body(exchange: Exchange, raw: bytes) -> None:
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
