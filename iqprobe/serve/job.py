"""One proxied exchange on its way from the traffic, through the disk writer, to the checks."""

from dataclasses import dataclass, field

from iqprobe.core.exchange import Exchange
from iqprobe.core.finding import Finding
from iqprobe.store.credentials import Secret

_OVERHEAD_BYTES = 4096


@dataclass(slots=True)
class Job:
    """It holds the true bytes. The files in `folder` are masked, so judging them could give another verdict."""

    folder: str
    method: str
    path: str
    exchange: Exchange
    request_body: bytes = b""  # decompressed
    secrets: list[Secret] = field(default_factory=list)  # to mask in all that is written or printed about it
    unread_request: Finding | None = None  # why only the reply can be checked
    unchecked: Finding | None = None  # why nothing can be checked

    @property
    def is_chat(self) -> bool:
        return self.exchange.protocol is not None

    @property
    def size(self) -> int:
        """About how many bytes of memory it takes."""
        return len(self.request_body) + len(self.exchange.body) + _OVERHEAD_BYTES

    def check_failed(self, reason: str) -> Finding:
        fix = f"The exchange is recorded. `iqprobe parse-check {self.folder}` runs the checks again."
        return Finding("CHECK_FAILED", reason, fix=fix)

    def drop_bodies(self) -> None:
        self.request_body, self.exchange.body, self.exchange.request, self.exchange.arrivals = b"", b"", None, []
