"""The `failures/` store: one JSON file for each failure, which stands alone."""

import base64
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from iqprobe.checks.case import Rules
from iqprobe.core.catalog import CATALOG
from iqprobe.core.code import Level
from iqprobe.core.errors import BadInput, CannotStore, CannotTest
from iqprobe.core.exchange import Exchange, MaskedValue
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import encode_json
from iqprobe.core.paths import as_dict, as_text
from iqprobe.core.result import Result
from iqprobe.core.shapes import read_shape
from iqprobe.schemas.tools import read_tools
from iqprobe.store.exchange_fields import restore_fields, still_masked, stored_fields
from iqprobe.store.files import FORMAT, check_format, read_json, storing, write_atomically
from iqprobe.store.masking import (
    Masker,
    current_masker,
    protect_exchange,
    secrets_in,
)
from iqprobe.store.recording import timestamp
from iqprobe.store.runs import time_prefix
from iqprobe.wire.protocols import CHAT, PROTOCOLS

_CODE = re.compile(r"[A-Z]+(?:_[A-Z]+)+\b")
# These describe one transfer, and say nothing about the server or a gateway.
_TRANSFER_HEADERS = frozenset(
    {"connection", "content-encoding", "content-length", "date", "keep-alive", "set-cookie", "transfer-encoding"}
)


@dataclass(frozen=True, slots=True)
class Seen:
    """The request failed in this way `failed` times in `tries` tries."""

    failed: int
    tries: int

    def __post_init__(self) -> None:
        if not 1 <= self.failed <= self.tries:
            raise ValueError("`failed` must be at least 1, and at most `tries`")


@dataclass(slots=True)
class Failure:
    path: Path
    exchange: Exchange
    code: str | None  # the leading one, if the file gives it
    edited: bool  # the request no longer matches its checksum
    hand_typed: bool
    levels: dict[str, Level] = field(default_factory=dict)  # of each code that was found, when it was archived
    seen: Seen | None = None  # None if the file does not say

    @property
    def masked(self) -> list[MaskedValue]:
        """The values that the stored request lacks."""
        return self.exchange.masked

    def rules(self, base: Rules) -> Rules:
        """The levels that archived it, whether an option or doctor set them. The user's present options win."""
        changed = {
            code: level
            for code, level in self.levels.items()
            if code in CATALOG and level != CATALOG[code].level and not CATALOG[code].untested
        }
        return replace(base, levels={**changed, **base.levels})


@dataclass(slots=True)
class _Verdict:
    """What a file says about its fault. Older and hand-typed files have only the sentence in `error`."""

    code: str | None = None
    levels: dict[str, Level] = field(default_factory=dict)
    seen: Seen | None = None


def checksum(request: Any) -> str:
    import hashlib

    return "sha256:" + hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()


def is_failure(value: Any) -> bool:
    return isinstance(value, dict) and ("raw_output" in value or {"prompt", "tool_schema"} <= value.keys())


def load_failure(path: Path) -> Failure:
    return read_failure(read_json(path), path)


def read_failure(value: Any, path: Path) -> Failure:
    failure = _parse_failure(value, path)
    protect_exchange(failure.exchange)  # a hand-typed or older file may hold a secret
    return failure


def _parse_failure(value: Any, path: Path) -> Failure:
    if not is_failure(value):
        raise BadInput(f"{path} is not a failure file", "It needs raw_output, prompt and tool_schema.")
    stored = check_format(value, path)
    hand_typed = "checksum" not in stored
    exchange = Exchange(_read_body(stored, path), request_as_sent=stored.get("request_as_sent", not hand_typed) is True)
    restore_fields(exchange, stored, path)
    if exchange.protocol and exchange.protocol not in PROTOCOLS:
        raise BadInput(f"{path}: iqprobe knows no protocol {exchange.protocol!r}")
    exchange.request = _read_request(stored, exchange, hand_typed)
    exchange.masked = still_masked(exchange)
    verdict = _Verdict() if hand_typed else read_shape(stored, _Verdict, path)
    code = verdict.code
    if code is None and (match := _CODE.match(as_text(stored.get("error")))):
        code = match[0]
    if hand_typed and code == "NO_TOOL_CALL":
        exchange.expect = exchange.expect or "call"
    levels = verdict.levels
    if code:
        levels[code] = "error"
    edited = not hand_typed and stored["checksum"] != checksum(exchange.request)
    return Failure(path, exchange, code, edited, hand_typed, levels, verdict.seen)


def _read_body(stored: dict[str, Any], path: Path) -> bytes:
    if "raw_output_base64" in stored:
        try:
            return base64.b64decode(as_text(stored["raw_output_base64"]), validate=True)
        except ValueError:
            raise BadInput(f"{path}: raw_output_base64 is not base64") from None
    raw = stored.get("raw_output") or ""
    return raw.encode("utf-8", "backslashreplace") if isinstance(raw, str) else encode_json(raw)


def _read_request(stored: dict[str, Any], exchange: Exchange, hand_typed: bool) -> dict[str, Any] | None:
    protocol = PROTOCOLS.get(exchange.protocol or "", CHAT)
    request, prompt, tools = dict(as_dict(stored.get("request"))), stored.get("prompt"), stored.get("tool_schema")
    if hand_typed and (protocol is CHAT or isinstance(prompt, str)):
        prompt = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        tools = [_nested(tool.declaration) for tool in read_tools(tools)] or None
        if protocol is not CHAT:
            request = protocol.build(request | {"messages": prompt} | ({"tools": tools} if tools else {}))
            prompt = tools = None
    if prompt is not None:
        request[protocol.prompt_key] = prompt
    if tools is not None:
        request["tools"] = tools
    return protocol.with_model(request, exchange.model) if exchange.model else request or None


def _nested(declaration: dict[str, Any]) -> dict[str, Any]:
    return {"type": "function", "function": {key: value for key, value in declaration.items() if key != "type"}}


def failure_document(result: Result, seen: Seen | None = None) -> dict[str, Any]:
    """The content of a failure file, with every secret masked."""
    exchange = result.exchange
    assert exchange is not None
    masker = current_masker().including(secrets_in(exchange)).for_request(encode_json(exchange.request))
    document = {
        "format": FORMAT,
        **_verdict_fields(result, seen or Seen(1, 1), masker),
        "timestamp": timestamp(),
        **_exchange_fields(result, exchange, masker),
    }
    # The checksum is of the request as it will be read back.
    stored = _parse_failure(document | {"checksum": ""}, Path()).exchange.request
    return document | {"checksum": checksum(stored)}


def _verdict_fields(result: Result, seen: Seen, masker: Masker) -> dict[str, Any]:
    lead = result.lead
    assert lead is not None
    levels = {finding.code: finding.level for finding in result.findings}
    levels |= {finding.code: finding.level for finding in result.errors}
    error = f"{lead.code}: {masker.mask_text(lead.message)}"
    if others := [code for code in levels if code != lead.code]:
        error += f" (also {', '.join(others)})"
    return {"error": error, "code": lead.code, "levels": levels, "seen": asdict(seen)}


def _exchange_fields(result: Result, exchange: Exchange, masker: Masker) -> dict[str, Any]:
    protocol = PROTOCOLS.get(exchange.protocol or result.protocol or "", CHAT)
    sent, masked = as_dict(exchange.request), exchange.masked
    request = dict(masker.mask_json(sent))
    if request != sent:
        masked = list(dict.fromkeys([*masked, *masker.masked_values(sent)]))
    body = masker.mask_stream(exchange.body)
    fields = stored_fields(exchange, masker, masked, body_masked=exchange.body_masked or body != exchange.body)
    del fields["seconds"], fields["arrivals"]
    fields |= {
        "model": fields["model"] or as_text(request.get("model")) or None,
        "protocol": protocol.name,
        "server": result.server,
        "headers": {name: value for name, value in fields["headers"].items() if name not in _TRANSFER_HEADERS},
        "prompt": request.pop(protocol.prompt_key) if request.get(protocol.prompt_key) is not None else None,
        "tool_schema": request.pop("tools") if request.get("tools") is not None else None,
        "request": {key: value for key, value in request.items() if not (key == "model" and as_text(value))},
        "request_as_sent": exchange.request_as_sent,
        "raw_output": body.decode("utf-8", "replace"),
    }
    if fields["raw_output"].encode() != body:
        fields["raw_output_base64"] = base64.b64encode(body).decode()
    return fields


def write_failure(path: Path, document: dict[str, Any]) -> None:
    write_atomically(path, encode_json(document, indent=2) + b"\n")


def record_seen(path: Path, seen: Seen) -> None:
    """Say how often an archived fault was seen, once all the tries are in."""
    stored = check_format(read_json(path), path)
    if "checksum" in stored:  # rewriting a hand-typed file would lose its comments
        write_failure(path, stored | {"seen": asdict(seen)})


class FailureStore:
    def __init__(self, folder: Path, *, shared: bool = True) -> None:
        """A folder that is not `shared` has no other writer, and is listed only once."""
        self.folder, self._shared = folder, shared
        self._scanned: set[str] = set()
        self._known: dict[tuple[str | None, str], Path] = {}

    def archive(self, result: Result, seen: Seen | None = None) -> None:
        """Keep a failing result, unless its request and leading code are here already, and note the file on it."""
        if result.exit_status != 1 or result.lead is None:
            return
        try:
            path = self._keep(failure_document(result, seen), result.lead.code)
            result.failure = path.as_posix()
            if seen:
                record_seen(path, seen)
        except CannotStore as error:
            # The verdict stands, and a live request is still in its run.
            result.findings.append(Finding(error.code, str(error), level="warning"))

    def _keep(self, document: dict[str, Any], code: str) -> Path:
        identity = _identity(_parse_failure(document, self.folder))
        with storing(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            with _locked(self.folder):
                if self._shared or not self._scanned:
                    self._scan()
                if identity not in self._known:
                    path = self.free_path(f"{time_prefix()}-{code.lower().replace('_', '-')}")
                    write_failure(path, document)
                    self._scanned.add(path.name)
                    self._known[identity] = path
        return self._known[identity]

    def free_path(self, stem: str) -> Path:
        attempt, path = 1, self.folder / f"{stem}.json"
        while path.exists():
            attempt += 1
            path = self.folder / f"{stem}-{attempt}.json"
        return path

    def _scan(self) -> None:
        for name in sorted(set(os.listdir(self.folder)) - self._scanned):
            self._scanned.add(name)
            if name.endswith(".json"):
                with suppress(CannotTest):  # a file that can't be read is no duplicate
                    path = self.folder / name
                    self._known.setdefault(_identity(_parse_failure(read_json(path), path)), path)


def _identity(failure: Failure) -> tuple[str | None, str]:
    exchange = failure.exchange
    # Without the request that was really sent, only the bytes tell two failures apart.
    body = None if exchange.request and exchange.request_as_sent else exchange.body.decode("latin-1")
    return failure.code, checksum([exchange.request, exchange.model, body])


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keep other processes out between looking for a duplicate and writing. Locking the folder leaves no file."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
