"""The mock's first line, and the proxy's log: a line for each exchange, its findings under it, and a tally."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath

from iqprobe.core.jsontext import clip
from iqprobe.core.result import Result
from iqprobe.report.terminal.results import BADGES
from iqprobe.report.terminal.screen import Screen, count
from iqprobe.serve.outcomes import MockStarted, ProxiedExchange, TrafficTally


@contextmanager
def ignoring_closed_pipe(screen: Screen) -> Iterator[None]:
    """The proxy goes on when the reader of its log has gone. rich answers a closed pipe with SystemExit."""
    try:
        yield
        print(end="", file=screen.file, flush=True)
    except (OSError, SystemExit):
        os.dup2(os.open(os.devnull, os.O_WRONLY), screen.file.fileno())


def show_mock(screen: Screen, mock: MockStarted) -> None:
    screen.line(f"Serving {count(mock.recordings, 'recording')} at {mock.url} (Ctrl-C stops it)")
    screen.file.flush()


def show_start(screen: Screen, url: str, upstream: str, run: str, unused_settings: list[str]) -> None:
    screen.line("Set your agent's base URL to ", (url, "bold"), wrap=False)
    screen.field("Upstream", upstream, wrap=False)
    screen.field("Run", run, wrap=False)
    if unused_settings:
        screen.field("Not added", f"the configured {' and '.join(unused_settings)}: the agent sends its own")
    screen.line(("Ctrl-C stops it.", "dim"))


class ExchangeView:
    """Prints each code's fix only the first time."""

    def __init__(self) -> None:
        self._advised = {"INTERRUPTED"}  # the agent hung up, which needs no fix

    def __call__(self, screen: Screen, exchange: ProxiedExchange) -> None:
        result, number = exchange.result, PurePosixPath(exchange.folder).name
        word, style = BADGES[result.exit_status] if result else ("-", "dim")
        facts = f" {exchange.method} {clip(exchange.path, 80)}  {exchange.status or 'no reply'}"
        facts += f"  {exchange.seconds:.2f} s  "
        place = f"{result.place_in_traffic}  " if result and result.conversation else ""
        screen.line((f"{number} ", "dim"), (f"{word:<4}", style), facts, (place, "dim"), gist(result), hang=9)
        if result is None:
            return
        for problem in result.problems:
            for finding in problem:
                style = "bold red" if finding.is_error else "bold yellow"
                screen.line((f"{finding.code}:", style), f" {finding.message}")
            if (cause := problem[0]).code not in self._advised:
                self._advised.add(cause.code)
                screen.line(("Fix: ", "bold"), cause.fix, indent=2, hang=5)
        if result.failure:
            screen.line(("Archived ", "dim"), result.failure, indent=2, wrap=False)


def show_tally(screen: Screen, tally: TrafficTally, shrink_flags: list[str]) -> None:
    passed, failed = tally.statuses[0], tally.statuses[1]
    not_judged = tally.exchanges - passed - failed
    screen.line()
    screen.line(f"{count(tally.exchanges, 'exchange')}: {passed} passed, {failed} failed, {not_judged} not judged")
    if tally.codes:
        screen.line(", ".join(f"{number} {code}" for code, number in tally.codes.most_common()), indent=2)
    if tally.first_failure:
        screen.line("To make the first failure small enough for a bug report:")
        screen.command("iqprobe", "shrink", tally.first_failure, *shrink_flags)


def gist(result: Result | None) -> str:
    if result is None:
        return "not checked"
    if result.calls:
        return clip(", ".join(f"{call.name}()" for call in result.calls), 60)
    return {"tool_calls": "a broken call", "text": "text", "none": ""}[result.kind]
