"""A whole run's exchanges in one JSONL file, for replaying it."""

import gzip
from collections.abc import Iterable
from pathlib import Path

from iqprobe.core.exchange import Exchange
from iqprobe.core.jsontext import encode_json, parse_json

_FIELDS = ("url", "model", "status", "headers", "request")


def write_tape(path: Path, exchanges: Iterable[Exchange]) -> None:
    rows = ({name: getattr(each, name) for name in _FIELDS} | {"body": each.body.decode()} for each in exchanges)
    path.write_bytes(gzip.compress(b"".join(encode_json(row) + b"\n" for row in rows), mtime=0))


def read_tape(path: Path) -> list[Exchange]:
    rows = (parse_json(line.decode()) for line in gzip.decompress(path.read_bytes()).splitlines())
    return [Exchange(row.pop("body").encode(), **row) for row in rows]
