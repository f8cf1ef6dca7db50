"""What the commands that send requests share."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from iqprobe.cli.options import (
    EndpointOptions,
    LevelOptions,
    RunOptions,
)
from iqprobe.cli.output import Output
from iqprobe.client.session import Session
from iqprobe.inputs.payload import Payload
from iqprobe.probes.one_request import probe
from iqprobe.report.terminal.results import show_probe
from iqprobe.report.terminal.screen import Screen
from iqprobe.store.failures import FailureStore
from iqprobe.store.masking import mask_url
from iqprobe.store.runs import RunStore

T = TypeVar("T")


@dataclass
class LiveOptions(RunOptions):
    def run_store(self) -> RunStore:
        return RunStore(self.runs, reuse_names=self.reuse_name)

    def open_session(self, command: str, max_requests: int | None = None) -> Session:
        """Whatever can be refused is refused before a run is made, and so before anything is sent."""
        endpoint, rules = self.choose(), self.rules()
        run = self.run_store().create(command, self.name, levels=dict(rules.levels))
        return Session(endpoint, run, rules, max_requests)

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
    command: str, payload: Payload, options: LiveOptions, output: Output, max_requests: int | None = None
) -> int:
    session = options.open_session(command, max_requests)
    with Screen(stderr=True).waiting(f"Waiting for {mask_url(session.endpoint.base_url)}"):
        outcome = run_session(session, lambda: probe(session, payload, FailureStore(options.failures)))
    return output.report(outcome, partial(show_probe, rerun_flags=options.flags()))
