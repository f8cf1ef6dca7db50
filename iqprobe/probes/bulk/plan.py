"""What a bulk run sends. The plan is stored with the run, which is how it can be resumed."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from iqprobe.core import limits
from iqprobe.core.errors import BadInput, CannotTest, OverLimit
from iqprobe.core.paths import as_list, dig
from iqprobe.inputs.lines import holds_lines, parse_line, read_lines
from iqprobe.inputs.payload import Overrides, Payload, read_payload
from iqprobe.probes.single import probe_payload
from iqprobe.store.failures import checksum, is_failure

BUILT_IN = "built-in"
# Two runs hold the same request even if these differ.
_NOT_THE_REQUEST = ("model", "stream", "stream_options")


@dataclass
class Request:
    """One input, which is read only if it is going to be sent."""

    source: str
    read: Callable[[], Payload]
    overrides: Overrides = field(default_factory=Overrides)
    line: int | None = None

    @cached_property
    def written(self) -> Payload | CannotTest:
        try:
            return self.read()
        except CannotTest as error:
            return error

    @cached_property
    def payload(self) -> Payload | CannotTest:
        if isinstance(self.written, CannotTest):
            return self.written
        try:
            return self.overrides.apply(self.written)
        except CannotTest as error:
            return type(error)(f"{self.source}: {error}", error.fix)

    @cached_property
    def key(self) -> str | None:
        """The same for the same request as written, so that runs with different settings can be paired."""
        if isinstance(self.written, CannotTest):
            return None
        return checksum({k: v for k, v in self.written.request.items() if k not in _NOT_THE_REQUEST})[-16:]


class Try(NamedTuple):
    number: int  # in the run, from 1
    request: Request
    repeat: int  # of this request, from 1


@dataclass(slots=True)
class Plan:
    read: Callable[[], Iterator[Request]]
    inputs: int
    repeat: int
    digest: str  # of all that would be sent
    private: bool = False  # the requests may be someone's traffic, so failures stay inside the run

    def __post_init__(self) -> None:
        if self.total > limits.BULK_REQUESTS:
            raise OverLimit(f"{self.total:,} requests are more than the {limits.BULK_REQUESTS:,} that one run holds")

    @property
    def total(self) -> int:
        return self.inputs * self.repeat

    def tries(self) -> Iterator[Try]:
        for position, request in enumerate(self.read()):
            for repeat in range(1, self.repeat + 1):
                yield Try(position * self.repeat + repeat, request, repeat)


def plan_requests(requests: list[Request], repeat: int) -> Plan:
    sent = [None if isinstance(p := request.payload, CannotTest) else [p.request, p.expect] for request in requests]
    return Plan(lambda: iter(requests), len(requests), repeat, checksum(sent))


def plan_probe(path: Path | None, overrides: Overrides, repeat: int) -> Plan:
    if path is None or not holds_lines(path):
        payload = probe_payload(path, bool(overrides.stream))
        overrides.apply(payload)  # a bad --set is refused now, not once for each try
        return plan_requests([Request(path.as_posix() if path else BUILT_IN, lambda: payload, overrides)], repeat)
    if path.exists() and not path.is_file():
        raise BadInput(f"{path} is not a regular file, and a JSONL is read twice", "Save it to a file first.")
    stamp, digest, inputs = _stamp(path), hashlib.sha256(), 0
    for _, line in read_lines(path):
        if not inputs and (line.startswith("[") or line == "{"):
            fix = "Put each request on a line of its own: jq -c '.[]' does that for an array."
            raise BadInput(f"{path} is one JSON {'object' if line == '{' else 'array'}, not JSON lines", fix)
        digest.update(line.encode("utf-8", "surrogatepass") + b"\n")
        inputs += 1
    if not inputs:
        raise BadInput(f"{path} holds no requests")

    def read() -> Iterator[Request]:
        for number, line in read_lines(path):
            if _stamp(path) not in (stamp, None):
                raise BadInput(f"{path} was changed while its requests were being sent")
            source = f"{path.as_posix()}:{number}"
            yield Request(source, partial(_read_line, line, Path(f"{path} line {number}")), overrides, number)

    return Plan(read, inputs, repeat, checksum([digest.hexdigest(), overrides]), private=True)


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        return (status := path.stat()).st_mtime_ns, status.st_size
    return None


def _read_line(line: str, source: Path) -> Payload:
    value = parse_line(line, source)
    if not is_failure(value) and isinstance(dig(value, "body"), dict):
        value = value["body"]  # a line of a batch file
    payload = read_payload(value, source)
    for message in as_list(payload.request.get("messages")):
        _rename_input_role(message)
    return payload


def _rename_input_role(message: Any) -> None:
    if dig(message, "role") == "_input":  # K2-Vendor-Verifier's name for it
        message["role"] = "system"
