"""The library's few functions. They print nothing, and return findings for bad model output."""

from typing import Any, cast

from iqprobe.checks.judge import judge
from iqprobe.core.errors import OverLimit
from iqprobe.core.exchange import Exchange, Expect
from iqprobe.core.result import Result
from iqprobe.differ.changes import Change, Diff
from iqprobe.differ.compare import compare


def check(
    body: bytes, request: dict[str, Any] | None = None, *, status: int = 200, expect: str | None = None
) -> Result:
    """Judge a response body, JSON or streamed, in any protocol. A call left in the text is a fault here.

    With the `request`, calls are checked against its tools. `expect` is "call" or "text".
    """
    if expect not in (None, "call", "text"):
        raise ValueError(f'expect is "call", "text" or None, not {expect!r}')
    return judge(Exchange(body, request, status, expect=cast(Expect | None, expect)))


def diff(a: bytes, b: bytes, *, values: bool = False) -> Diff:
    """Compare the structure of two response bodies by field path; with `values`, their values too."""
    try:
        return compare(a, b, values=values)
    except OverLimit as error:
        return Diff([Change("@", "type", None, str(error), True)], values, same_parser=False, note=str(error))
