"""Options that several commands share."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from iqprobe.checks.case import Rules
from iqprobe.client.config import ALL, endpoint_names, read_rules
from iqprobe.core.errors import BadInput
from iqprobe.store.masking import mask_url
from iqprobe.wire.protocols import CHAT, PROTOCOLS

if TYPE_CHECKING:
    from iqprobe.client.endpoint import Endpoint


def _option(*names: str, metavar: str | None = None, help: str, panel: str) -> object:
    return Option(*names, metavar=metavar, help=help, rich_help_panel=panel, show_default=False)


Json = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
Stream = Annotated[bool | None, Option("--stream/--no-stream", help="Ask for a streamed reply.", show_default=False)]
ExpectOption = Annotated[
    Literal["call", "text"] | None,
    Option("--expect", metavar="call|text", help="What the reply must be.", show_default=False),
]
RunsFolder = Annotated[Path, _option("--runs", metavar="DIR", help="Keep runs here, not in runs/.", panel="Files")]
FailuresFolder = Annotated[
    Path, _option("--failures", metavar="DIR", help="Keep failures here, not in failures/.", panel="Files")
]
RunName = Annotated[str | None, _option("--name", metavar="NAME", help="Name the run.", panel="Files")]
Junit = Annotated[Path | None, _option("--junit", metavar="FILE", help="Write JUnit XML for CI.", panel="Files")]
Summary = Annotated[
    Path | None,
    _option("--summary", metavar="FILE", help="Append a Markdown summary, for a CI job's page.", panel="Files"),
]
ReuseName = Annotated[
    bool, _option("--reuse-name", help="If a run has that name already, rename it to NAME.previous.", panel="Files")
]
MaxRequests = Annotated[int | None, Option(min=1, metavar="N", help="Send at most this many.", show_default=False)]
Port = Annotated[int, Option(min=0, max=65535, metavar="PORT", help="The loopback port; 0 takes any free one.")]
RUNS, FAILURES = Path("runs"), Path("failures")


@dataclass
class LevelOptions:
    ignore: Annotated[
        list[str] | None, _option("--ignore", metavar="CODE", help="Count this code as a warning.", panel="Levels")
    ] = None
    fail_on: Annotated[
        list[str] | None, _option("--fail-on", metavar="CODE", help="Count this code as an error.", panel="Levels")
    ] = None

    def rules(self) -> Rules:
        endpoint = self.endpoint if isinstance(self, EndpointOptions) else None
        return read_rules(self.ignore or [], self.fail_on or [], endpoint)

    def flags(self) -> list[str]:
        given = (("--ignore", self.ignore), ("--fail-on", self.fail_on))
        return [word for flag, codes in given for code in codes or () for word in (flag, code)]


@dataclass
class EndpointOptions:
    base_url: Annotated[
        str | None,
        _option("--base-url", metavar="URL", help="The endpoint; or set IQPROBE_BASE_URL.", panel="Endpoint"),
    ] = None
    endpoints: Annotated[
        list[str] | None,
        _option(
            "--endpoint",
            metavar="NAME",
            help="An endpoint from iqprobe.toml, or all. It can be repeated.",
            panel="Endpoint",
        ),
    ] = None
    model: Annotated[
        str | None, _option("--model", metavar="NAME", help="The model; or set IQPROBE_MODEL.", panel="Endpoint")
    ] = None
    protocol: Annotated[
        str | None,
        _option(
            "--protocol",
            metavar="NAME",
            help=f"One of {', '.join(PROTOCOLS)}. "
            f"The default is the one that the URL or the payload shows, or else {CHAT.name}.",
            panel="Endpoint",
        ),
    ] = None
    header: Annotated[
        list[str] | None, _option("--header", "-H", metavar="'K: V'", help="Add a header.", panel="Endpoint")
    ] = None
    timeout: Annotated[
        float | None,
        _option("--timeout", metavar="SECONDS", help="Bound a whole exchange; 120 by default.", panel="Endpoint"),
    ] = None

    @property
    def has_several_endpoints(self) -> bool:
        """`all` counts as several even if there is one, so that a run has the same form when more are added."""
        return len(set(self.endpoints or ())) > 1 or self.endpoints == [ALL]

    @property
    def endpoint(self) -> str | None:
        """The name of the one endpoint from the file that is in use."""
        if not self.endpoints or self.base_url:
            return None
        first, *others = endpoint_names(self.endpoints)
        if others:
            raise BadInput("this command takes one endpoint, and several were given", "Pass --endpoint once.")
        return first

    def choose(self) -> "Endpoint":
        from iqprobe.client.endpoint import choose_endpoint

        return choose_endpoint(
            os.environ,
            base_url=self.base_url,
            name=self.endpoint,
            model=self.model,
            protocol=self.protocol,
            headers=self.header or (),
            timeout=self.timeout,
        )

    def flags(self) -> list[str]:
        """The options again, for a suggested command. Credentials are left out."""
        given = {
            "--base-url": self.base_url and mask_url(self.base_url),
            "--endpoint": self.endpoint,
            "--model": self.model,
            "--protocol": self.protocol,
        }
        return [word for flag, value in given.items() if value for word in (flag, value)]


@dataclass
class RunOptions(LevelOptions, EndpointOptions):
    """The options of a command that sends requests. They are apart from `LiveOptions`, which loads the HTTP client."""

    name: RunName = None
    reuse_name: ReuseName = False
    runs: RunsFolder = RUNS
    failures: FailuresFolder = FAILURES
