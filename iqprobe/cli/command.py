"""What every command shares: option groups, and one way to end when nothing could be tested."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import typer

from iqprobe.cli.output import Output
from iqprobe.core.ci_case import CiCase
from iqprobe.core.errors import CannotTest
from iqprobe.core.finding import Finding
from iqprobe.core.outcome import Outcome
from iqprobe.core.result import Result
from iqprobe.report.terminal.results import show_findings
from iqprobe.report.terminal.screen import Screen

Command = Callable[..., int | None]


@dataclasses.dataclass(frozen=True, slots=True)
class Refusal:
    """The outcome of a command that could not begin."""

    command: str
    result: Result
    keys: dict[str, Any]  # more keys for the JSON object, so that it has the command's usual shape
    exit_status: int = 2

    @property
    def findings(self) -> list[Finding]:
        return self.result.findings

    def to_dict(self) -> dict[str, Any]:
        return self.result.to_dict() | self.keys

    def ci_cases(self) -> list[CiCase]:
        return [CiCase(f"iqprobe.{self.command}", "input", self.findings)]


def new_app(**settings: Any) -> typer.Typer:
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False, **settings)


def command(
    app: typer.Typer,
    *,
    example: str,
    name: str | None = None,
    untested: dict[str, Any] | None = None,
    each_endpoint: bool = False,
) -> Callable[[Command], Command]:
    """Register a function that returns its exit status.

    A parameter whose type is a dataclass stands for that class's fields, as options. If the command raises
    CannotTest under --json, it prints an untested result, with the keys in `untested` added. With `each_endpoint`, the
    function runs once for each of several endpoints, with its own `options` and `output`.
    """

    def register(function: Command) -> Command:
        command_name = name or function.__name__.replace("_", "-")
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
            for key, group in groups.items():
                values[key] = group(**{name: values.pop(name) for name in inspect.signature(group).parameters})
            output = values.get("output") or Output()
            output.command = command_name
            try:
                if each_endpoint and values["options"].has_several_endpoints:
                    from iqprobe.cli.each_endpoint import run_on_each

                    status = run_on_each(command_name, values["options"], output, functools.partial(run_part, values))
                else:
                    status = function(**values) or 0
            except CannotTest as error:
                status = refuse(error, output)
            raise typer.Exit(status)

        def run_part(values: dict[str, Any], options: object, output: Output) -> int:
            try:
                return function(**values | {"options": options, "output": output}) or 0
            except CannotTest as error:
                return refuse(error, output)

        def refuse(error: CannotTest, output: Output) -> int:
            refusal = Refusal(command_name, Result([error.finding()], source=error.source), untested or {})
            if output.as_json:
                show_refusal(Screen(), refusal)
            # The refusal may be that a report's file can't be written.
            with suppress(CannotTest):
                output.report(refusal, show_refusal)
            return 2

        run.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in parameters])  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        app.command(name, epilog=f"Example: {example}")(run)
        return function

    return register


def show_refusal(_: Screen, outcome: Outcome) -> None:
    """The view for a command that could not begin. It writes to stderr, as errors do."""
    show_findings(Screen(stderr=True), outcome.findings, spaced=False)
