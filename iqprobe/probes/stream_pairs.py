"""Compare the streamed and the unstreamed reply to one request, when the user gives both."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from iqprobe.checks.case import Rules
from iqprobe.checks.finish import finish
from iqprobe.core.result import Result
from iqprobe.wire.protocols import PROTOCOLS

_WINDOW = 16  # results are held back this long for their other half, so that memory stays bounded
_MODE_FIELDS = ("stream", "stream_options")


def with_streams_compared(results: Iterable[Result], rules: Rules) -> Iterator[Result]:
    """The same results, in the same order."""
    waiting: deque[Result] = deque()
    for result in results:
        if other := next((earlier for earlier in reversed(waiting) if _are_a_pair(earlier, result)), None):
            _compare(other, result, rules)
        waiting.append(result)
        if len(waiting) > _WINDOW:
            yield waiting.popleft()
    yield from waiting


def _are_a_pair(first: Result, second: Result) -> bool:
    if first.stream == second.stream or first.run or second.run:  # a run has its own command's conclusions
        return False
    question = _question(first)
    return question is not None and question == _question(second)


def _question(result: Result) -> dict[str, Any] | None:
    request = result.exchange.request if result.exchange else None
    if not isinstance(request, dict) or not any(protocol.prompt_key in request for protocol in PROTOCOLS.values()):
        return None
    return {key: value for key, value in request.items() if key not in _MODE_FIELDS}


def _compare(first: Result, second: Result, rules: Rules) -> None:
    from iqprobe.checks.stream_comparison import compared_findings  # most inputs hold no pair

    for result in (first, second):
        if result.exchange and not result.exchange.request_as_sent:  # one --request stands for both modes
            result.findings = [finding for finding in result.findings if finding.code != "STREAM_MODE_MISMATCH"]
    for result, other in ((first, second), (second, first)):
        if not any(finding.code == "STREAM_DIVERGES" for finding in result.findings):
            result.findings = finish(compared_findings(result, other), rules)
