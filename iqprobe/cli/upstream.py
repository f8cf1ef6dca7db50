"""Doctor's options for the server behind a gateway."""

import asyncio
import os
from dataclasses import dataclass
from typing import Annotated

from typer import Option

from iqprobe.client.endpoint import Endpoint
from iqprobe.core.errors import BadInput
from iqprobe.probes.doctor.diagnosis import Diagnosis
from iqprobe.probes.doctor.upstream import KEY_VARIABLE, UpstreamComparison, choose_upstream, needs_comparison
from iqprobe.report.terminal.screen import Screen, count
from iqprobe.store.failures import FailureStore


@dataclass
class UpstreamOptions:
    upstream: Annotated[
        str | None,
        Option(
            metavar="URL",
            help="The server behind the gateway, or its name in iqprobe.toml. A step that fails is repeated there. "
            f"Its own key is read from {KEY_VARIABLE}.",
            rich_help_panel="Gateway",
        ),
    ] = None
    upstream_model: Annotated[
        str | None,
        Option(metavar="NAME", help="The model's name on that server, if it has several.", rich_help_panel="Gateway"),
    ] = None

    def upstream_endpoint(self, timeout: float | None) -> Endpoint | None:
        if self.upstream_model and not self.upstream:
            raise BadInput("--upstream-model needs --upstream", "Add --upstream URL.")
        return choose_upstream(os.environ, self.upstream, self.upstream_model, timeout) if self.upstream else None


def compare_upstream(comparison: UpstreamComparison, diagnosis: Diagnosis, failures: FailureStore) -> Diagnosis:
    screen, most = Screen(stderr=True), count(comparison.budget, "more request")
    if not needs_comparison(diagnosis):
        screen.line(("There is no failed step to repeat, so nothing is sent to --upstream.", "dim"))
        return diagnosis
    screen.line((f"Repeating the failed step on the server itself, with at most {most}.", "dim"))
    with screen.waiting("Waiting for the server"):
        return asyncio.run(comparison.run(diagnosis, failures))
