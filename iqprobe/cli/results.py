"""Print results as they come, for commands that take several inputs."""

from iqprobe.core.finding import worst_status
from iqprobe.core.result import Result
from iqprobe.report.terminal.results import show_result, show_tally
from iqprobe.report.terminal.screen import Screen


class ResultPrinter:
    def __init__(self, as_json: bool) -> None:
        self.screen = Screen()
        self.statuses: list[int] = []
        self._as_json = as_json

    def print(self, result: Result) -> None:
        if self._as_json:
            self.screen.json(result.to_dict())
        else:
            if self.statuses:
                self.screen.line()
            show_result(self.screen, result, named=True)
        self.statuses.append(result.exit_status)

    def finish(self) -> int:
        if len(self.statuses) > 1 and not self._as_json:
            self.screen.line()
            show_tally(self.screen, self.statuses)
        return worst_status(self.statuses)
