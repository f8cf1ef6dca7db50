"""The options of the commands that send many requests."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from iqprobe.core.errors import BadInput


def _option(name: str, metavar: str, help: str, **limits: Any) -> object:
    return Option(name, metavar=metavar, help=help, rich_help_panel="Many requests", show_default=False, **limits)


MaskedSettings = Annotated[
    list[str] | None,
    Option(
        "--set", metavar="PATH=VALUE", help="Give a secret that is masked in the stored request.", show_default=False
    ),
]


@dataclass
class BulkOptions:
    repeat: Annotated[int | None, _option("--repeat", "N", "Send each request N times, and give rates.", min=1)] = None
    concurrency: Annotated[int | None, _option("--concurrency", "C", "Keep C in flight; 1 by default.", min=1)] = None
    rate: Annotated[float | None, _option("--rate", "R", "Send at most R a second, retries included.")] = None
    max_requests: Annotated[
        int | None, _option("--max-requests", "N", "Send at most N in all, retries included.", min=1)
    ] = None
    max_failure_rate: Annotated[
        float | None, _option("--max-failure-rate", "0..1", "Pass if at most this share of those tested fail.")
    ] = None
    max_untested: Annotated[
        str | None, _option("--max-untested", "N", "Allow this many untested: a count, or a share such as 5%.")
    ] = None
    resume: Annotated[str | None, _option("--resume", "RUN", "Go on with a run that was stopped.")] = None

    def require_no_gate(self, fix: str) -> None:
        """For a command that sends one request or one loop, which gives no rate."""
        if self.max_failure_rate is not None or self.max_untested is not None:
            raise BadInput("a gate needs many requests", fix)
