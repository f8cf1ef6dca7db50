"""A step declares which other steps it needs, and returns a result that nothing changes afterwards."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, cast

from iqprobe.agents.agent import Agent
from iqprobe.inputs.payload import Payload
from iqprobe.probes.doctor.client import DoctorClient
from iqprobe.probes.doctor.diagnosis import Check
from iqprobe.templates.render import SandboxPromptRenderer

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class DoctorOptions:
    own_request: Payload | None = None
    template: SandboxPromptRenderer | None = None  # stands in where the server renders no prompts
    full: bool = False
    quick: bool = False
    last_step: str | None = None  # if the check of this name passes, the later ones are left out
    agent: Agent | None = None  # the one that the steps are run for
    announce: Callable[[str], None] = lambda text: None  # tells the user of a large request before it is sent


@dataclass(frozen=True, slots=True)
class DoctorState:
    """What a step is given. `state[other]` is the result of a step that it needs."""

    client: DoctorClient
    options: DoctorOptions
    results: Mapping["Step[Any]", Any] = field(default_factory=dict)
    reported: Sequence[Check] = ()  # only for a review, which runs when the other steps have ended

    @property
    def agent(self) -> Agent:
        assert self.options.agent
        return self.options.agent

    def __getitem__(self, needed: "Step[T]") -> T:
        return cast(T, self.results[needed])


@dataclass(frozen=True, eq=False)
class Step(Generic[T]):
    run: Callable[[DoctorState], Awaitable[T]]
    needs: Sequence["Step[Any]"]
    name: str = ""  # only a check has a name and a title
    title: str = ""


# A check that gives None is left out of the report.
CheckStep = Step[Check | None]


def step(*needs: Step[Any]) -> Callable[[Callable[[DoctorState], Awaitable[T]]], Step[T]]:
    """A step that measures something for other steps."""
    return lambda run: Step(run, needs)


def check(
    name: str, title: str, *needs: Step[Any]
) -> Callable[[Callable[[DoctorState], Awaitable[Check | None]]], CheckStep]:
    """A step that is a line of the report."""
    return lambda run: Step(run, needs, name, title)
