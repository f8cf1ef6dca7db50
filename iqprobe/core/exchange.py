"""One request and the bytes that came back."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from iqprobe.core.paths import FieldPath

Expect = Literal["call", "text"]
Ending = Literal[
    "complete",
    "connect_failed",  # nothing of a reply arrived
    "cut",  # the connection broke inside the body
    "undecodable",  # the body does not match its Content-Encoding
    "timed_out",
    "over_limit",
    "interrupted",  # by Ctrl-C, or by the proxy's client hanging up
    "unfinished",  # as written before sending; it stays if the process is killed
]


@dataclass(frozen=True, slots=True)
class MaskedValue:
    """A string of a stored request in which a secret was replaced by asterisks."""

    path: FieldPath
    variable: str | None = None  # the environment variable that held the secret, if one did
    header: str | None = None  # the request header that carried it too, if one did


class Origin(NamedTuple):
    """The kind of file that an exchange was read from, when iqprobe did not record it."""

    form: str
    place: str = ""  # where in the file, such as a line
    is_rebuilt: bool = False  # the body was written from a printed value, so it is not the bytes that were sent


BARE_BODY = Origin("response body")  # assumed of a file that is in no other form
UNKNOWN_FORM = Origin("unknown")  # concluded of such a file, if nothing in it looks like a reply


@dataclass(slots=True)
class Exchange:
    body: bytes  # without any content encoding
    request: Any = None  # the JSON that was sent, where known
    status: int | None = 200
    url: str | None = None
    headers: dict[str, str] = field(default_factory=dict)  # the response's, names in lower case
    ending: Ending = "complete"
    detail: str = ""  # why it ended that way
    seconds: float | None = None
    arrivals: list[tuple[float, int]] = field(default_factory=list)  # seconds since sending, bytes in that piece
    # Gemini has these two in the URL, so the request alone does not give them.
    model: str | None = None
    stream: bool | None = None
    protocol: str | None = None  # the one that the request was sent in
    server: str | None = None  # as configured or recognised earlier
    request_as_sent: bool = True  # false if it was typed or supplied afterwards, and so may leave fields out
    expect: Expect | None = None
    expect_text: str | None = None  # a value from a tool result, which the answer must hold
    masked: list[MaskedValue] = field(default_factory=list)  # what `request` lacks, if it was read from a file
    body_masked: bool = False  # it was read from a file, and asterisks in `body` stand for a secret
    origin: Origin | None = None
