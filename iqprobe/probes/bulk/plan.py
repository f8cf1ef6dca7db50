"""What a bulk run sends. The plan is stored with the run, which is how it can be resumed."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import count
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
    tries: int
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
    position: int  # of the request among the inputs, from 0
    repeat: int  # of this request, from 1


@dataclass(slots=True)
class Plan:
    read: Callable[[], Iterator[Request]]
    inputs: int
    total: int  # tries
    digest: str  # of all that would be sent
    private: bool = False  # the requests may be someone's traffic, so failures stay inside the run

    def __post_init__(self) -> None:
        if self.total > limits.BULK_REQUESTS:
            raise OverLimit(f"{self.total:,} requests are more than the {limits.BULK_REQUESTS:,} that one run holds")

    def tries(self) -> Iterator[Try]:
        numbers = count(1)
        for position, request in enumerate(self.read()):
            for repeat in range(1, request.tries + 1):
                yield Try(next(numbers), request, position, repeat)


def plan_requests(requests: list[Request]) -> Plan:
    payloads = (request.payload for request in requests)
    sent = [None if isinstance(payload, CannotTest) else [payload.request, payload.expect] for payload in payloads]
    return Plan(lambda: iter(requests), len(requests), sum(request.tries for request in requests), checksum(sent))


def plan_probe(path: Path | None, overrides: Overrides, repeat: int) -> Plan:
    if path is None or not holds_lines(path):
        payload = probe_payload(path, overrides)
        overrides.apply(payload)  # a bad --set is refused now, not once for each try
        return plan_requests([Request(path.as_posix() if path else BUILT_IN, lambda: payload, repeat, overrides)])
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
            yield Request(source, partial(_read_line, line, Path(f"{path} line {number}")), repeat, overrides, number)

    return Plan(read, inputs, inputs * repeat, checksum([digest.hexdigest(), overrides]), private=True)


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
