"""What the checks share while one exchange is judged."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from iqprobe.core.code import Level
from iqprobe.core.exchange import Exchange
from iqprobe.core.reply import Reply
from iqprobe.core.request_view import RequestView
from iqprobe.core.result import Result
from iqprobe.dialects.rows import Dialect
from iqprobe.schemas.toolbox import Toolbox
from iqprobe.schemas.tools import Tool


@dataclass(frozen=True, slots=True)
class Rules:
    """The user's own settings for judging."""

    levels: Mapping[str, Level] = field(default_factory=dict)
    dialects: tuple[Dialect, ...] = ()  # tried before the table's


@dataclass(slots=True)
class Case:
    exchange: Exchange
    reply: Reply
    request_view: RequestView | None  # None without the request
    tools: Toolbox | None  # None if unknown, empty if none were offered
    rules: Rules
    result: Result  # checks add recovered calls and skipped checks to it
    attempted_call: bool = False  # the model tried to call, whether or not a call could be recovered
    dialect: Dialect | None = None  # of the calls that were found in text
    thinks: bool = False  # reasoning was found in text
    unknown_calls: int = 0  # how many calls so far named a tool that was not offered
    request_tokens: set[str] | None = None  # the control tokens in the request, once they have been looked for
    namespaced_tools: list[Tool] | None = None  # every offered tool if any is in a namespace, once they are read

    def skip(self, check: str) -> None:
        if check not in self.result.skipped:
            self.result.skipped.append(check)
