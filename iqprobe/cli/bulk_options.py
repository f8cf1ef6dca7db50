"""The options of the commands that send many requests."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option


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
