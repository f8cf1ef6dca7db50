"""What is known of one agent."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from iqprobe.agents.configuration import Configuration, Target
from iqprobe.agents.shape import Shape
from iqprobe.core.action import Action
from iqprobe.core.jsontext import clip
from iqprobe.core.paths import dig
from iqprobe.core.result import Result


class Setting(NamedTuple):
    """A setting of the agent: an environment variable, or else a sentence about its configuration file."""

    variable: str = ""
    value: str = ""
    text: str = ""

    def with_value(self, value: int) -> "Setting":
        return self._replace(value=str(value), text=self.text.replace("{value}", str(value)))

    @property
    def action(self) -> Action:
        return Action(agent_env={self.variable: self.value}) if self.variable else Action()


class Fallback(NamedTuple):
    """A form in which the agent sends its request again, after the status 400 or 422."""

    description: str  # completes "it sends the request again ..."
    apply: Callable[[Shape], Shape]


@dataclass(frozen=True, eq=False)
class Agent:
    name: str
    title: str
    version: str  # the release that these facts came from
    shape: Shape
    configure: Callable[[Target], Configuration]
    limit_setting: Setting | None = None  # lowers its output limit
    settings: Mapping[str, Setting] = field(default_factory=dict)  # by the name of the feature that each turns off
    fallbacks: tuple[Fallback, ...] = ()
    tolerates: tuple[str, ...] = ()  # errors in a reply that it reads past
    # What else stops it in a streamed reply, as words that complete "it can't read ...".
    cannot_read: Callable[[Result], str | None] = lambda result: None


def missing_event(result: Result, event: str) -> str | None:
    is_missing = result.exchange and f'"{event}"'.encode() not in result.exchange.body
    return f"a stream without the event {event}" if is_missing else None


def missing_finish_reason(result: Result) -> str | None:
    return None if _finish_reason(result) else "a stream without a finish reason"


def unknown_finish_reason(result: Result, known: tuple[str, ...]) -> str | None:
    reason = _finish_reason(result)
    return f"the finish reason {clip(str(reason))!r}" if reason and reason not in known else None


def _finish_reason(result: Result) -> Any:
    return dig(result.reply.document, "choices", 0, "finish_reason")
