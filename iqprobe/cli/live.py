"""What the commands that send requests share."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from iqprobe.cli.options import (
    FAILURES,
    RUNS,
    EndpointOptions,
    FailuresFolder,
    LevelOptions,
    RunName,
    RunsFolder,
)
from iqprobe.client.session import Session
from iqprobe.core.result import Result
from iqprobe.inputs.payload import Payload
from iqprobe.probes.single import ask_with_room_to_think, landing
from iqprobe.report.terminal.results import show_result
from iqprobe.report.terminal.screen import Screen
from iqprobe.store.failures import FailureStore
from iqprobe.store.masking import mask_url
from iqprobe.store.runs import RunStore

T = TypeVar("T")


@dataclass
class LiveOptions(LevelOptions, EndpointOptions):
    name: RunName = None
    runs: RunsFolder = RUNS
    failures: FailuresFolder = FAILURES

    def open_session(self, command: str, max_requests: int | None = None) -> Session:
        """Whatever can be refused is refused before a run is made, and so before anything is sent."""
        endpoint, rules = self.choose(), self.rules()
        return Session(endpoint, RunStore(self.runs).create(command, self.name), rules, max_requests)

    def flags(self) -> list[str]:
        return EndpointOptions.flags(self) + LevelOptions.flags(self)


def run_session(session: Session, work: Callable[[], Awaitable[T]]) -> T:
    async def closing() -> T:
        async with session:
            return await work()

    with asyncio.Runner(loop_factory=_new_loop) as runner:
        return runner.run(closing())


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


def probe_once(
    command: str, payload: Payload, options: LiveOptions, as_json: bool, max_requests: int | None = None
) -> Result:
    session = options.open_session(command, max_requests)
    with Screen(stderr=True).waiting(f"Waiting for {mask_url(session.endpoint.base_url)}"):
        result = run_session(session, lambda: ask_with_room_to_think(session, payload, session.run.folder))
    if result.kind == "tool_calls":
        result.extra["landing"] = landing(result)
    session.run.finish(result.lead.code if result.lead else "ok")
    FailureStore(options.failures).archive(result)
    screen = Screen()
    if as_json:
        screen.json(result.to_dict())
    else:
        show_result(screen, result)
        suggest_rerun(screen, result, options.flags())
    return result


def suggest_rerun(screen: Screen, result: Result, flags: list[str]) -> None:
    if result.failure:
        screen.line()
        screen.line("After a change, run it again:")
        screen.command("iqprobe", "rerun", result.failure, *flags)
