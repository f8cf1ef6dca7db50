"""What every command shares: option groups, and one way to end when nothing could be tested."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

import typer

from iqprobe.core.errors import CannotTest
from iqprobe.core.outcome import Outcome
from iqprobe.core.result import Result
from iqprobe.report.terminal.results import show_findings
from iqprobe.report.terminal.screen import Screen

Command = Callable[..., int | None]


def new_app(**settings: Any) -> typer.Typer:
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False, **settings)


def command(
    app: typer.Typer, *, example: str, name: str | None = None, untested: dict[str, Any] | None = None
) -> Callable[[Command], Command]:
    """Register a function that returns its exit status.

    A parameter whose type is a dataclass stands for that class's fields, as options. If the command raises
    CannotTest under --json, it prints an untested result, with the keys in `untested` added.
    """

    def register(function: Command) -> Command:
        parameters: list[inspect.Parameter] = []
        groups: dict[str, Any] = {}
        for parameter in inspect.signature(function).parameters.values():
            if dataclasses.is_dataclass(parameter.annotation):
                groups[parameter.name] = parameter.annotation
            else:
                parameters.append(parameter)
        for group in groups.values():
            parameters += inspect.signature(group).parameters.values()

        @functools.wraps(function)
        def run(**values: Any) -> None:
            as_json = values.get("as_json", False)
            for key, group in groups.items():
                values[key] = group(**{field.name: values.pop(field.name) for field in dataclasses.fields(group)})
            try:
                status = function(**values)
            except CannotTest as error:
                status = _refuse(error, as_json, untested or {})
            raise typer.Exit(status or 0)

        run.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in parameters])  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        app.command(name, epilog=f"Example: {example}")(run)
        return function

    return register


def _refuse(error: CannotTest, as_json: bool, keys: dict[str, Any]) -> int:
    if as_json:
        Screen().json(Result([error.finding()], source=error.source).to_dict() | keys)
    show_refusal(Screen(), Result([error.finding()]))
    return 2


def show_refusal(_: Screen, outcome: Outcome) -> None:
    """The view for a command that could not begin. It writes to stderr, as errors do."""
    show_findings(Screen(stderr=True), outcome.findings, spaced=False)
