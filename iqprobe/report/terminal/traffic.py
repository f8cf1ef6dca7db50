"""The proxy's log: a line for each exchange, its findings under it, and a tally."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath

from iqprobe.core.finding import worst_status
from iqprobe.core.jsontext import clip
from iqprobe.core.result import Result
from iqprobe.report.terminal.results import BADGES
from iqprobe.report.terminal.screen import Screen, count
from iqprobe.serve.check_queue import Job


@contextmanager
def _surviving(screen: Screen) -> Iterator[Screen]:
    """The proxy outlives whoever reads its log. rich answers a closed pipe with SystemExit."""
    try:
        yield screen
        print(end="", file=screen.file, flush=True)
    except (OSError, SystemExit):
        os.dup2(os.open(os.devnull, os.O_WRONLY), screen.file.fileno())


class TrafficLog:
    def __init__(self, as_json: bool) -> None:
        self.exchanges = 0
        self.statuses: Counter[int] = Counter()
        self.codes: Counter[str] = Counter()
        self.first_failure: str | None = None
        self._as_json, self._screen = as_json, Screen(stderr=as_json)
        self._advised: set[str] = set()

    @property
    def exit_status(self) -> int:
        return worst_status(self.statuses)

    @property
    def outcome(self) -> str:
        return ", ".join(code for code, _ in self.codes.most_common()) or ("ok" if self.statuses else "nothing checked")

    def start(self, url: str, upstream: str, run: str, unused: list[str]) -> None:
        with _surviving(self._screen) as screen:
            screen.line("Set your agent's base URL to ", (url, "bold"), wrap=False)
            screen.field("Upstream", upstream, wrap=False)
            screen.field("Run", run, wrap=False)
            if unused:
                screen.field("Not added", f"the configured {' and '.join(unused)}: the agent sends its own")
            screen.line(("Ctrl-C stops it.", "dim"))

    def add(self, job: Job, result: Result | None) -> None:
        self.exchanges += 1
        hung_up = bool(result and result.lead and result.lead.code == "INTERRUPTED")
        if result and not hung_up:  # which says nothing of the endpoint
            self.statuses[result.exit_status] += 1
            self.codes.update([result.lead.code] if result.lead else [])
            self.first_failure = self.first_failure or result.failure
        with _surviving(Screen() if self._as_json and result else self._screen) as screen:
            if self._as_json and result:
                screen.json(result.to_dict())
            else:
                self._show(screen, job, result)

    def _show(self, screen: Screen, job: Job, result: Result | None) -> None:
        word, style = BADGES[result.exit_status] if result else ("-", "dim")
        facts = f" {job.method} {clip(job.path, 80)}  {job.status or 'no reply'}  {job.seconds:.2f} s  "
        screen.line((f"{PurePosixPath(job.folder).name} ", "dim"), (f"{word:<4}", style), facts, gist(result), hang=9)
        if result is None:
            return
        for problem in result.problems:
            for finding in problem:
                style = "bold red" if finding.is_error else "bold yellow"
                screen.line((f"{finding.code}:", style), f" {finding.message}")
            if (cause := problem[0]).code not in self._advised and cause.code != "INTERRUPTED":
                self._advised.add(cause.code)
                screen.line(("Fix: ", "bold"), cause.fix, indent=2, hang=5)
        if result.failure:
            screen.line(("Archived ", "dim"), result.failure, indent=2, wrap=False)

    def finish(self, flags: list[str]) -> None:
        passed, failed, untested = (self.statuses[status] for status in range(3))
        unchecked = self.exchanges - passed - failed
        with _surviving(self._screen) as screen:
            screen.line()
            screen.line(
                f"{count(self.exchanges, 'exchange')}: {passed} passed, {failed} failed, {unchecked} not judged"
            )
            if failed or untested:
                screen.line(", ".join(f"{number} {code}" for code, number in self.codes.most_common()), indent=2)
            if self.first_failure:
                screen.line("To make the first failure small enough for a bug report:")
                screen.command("iqprobe", "shrink", self.first_failure, *flags)


def gist(result: Result | None) -> str:
    if result is None:
        return "not checked"
    if result.calls:
        return clip(", ".join(f"{call.name}()" for call in result.calls), 60)
    return {"tool_calls": "a broken call", "text": "text", "none": ""}[result.kind]
