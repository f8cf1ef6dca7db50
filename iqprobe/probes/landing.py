"""The outcome of `ping` and `tool-probe`, which adds where each call landed in the response."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from iqprobe.core.ci_case import CiCase
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import type_name
from iqprobe.core.paths import format_path
from iqprobe.core.result import Result


class Landing(NamedTuple):
    """Where one part of a call is in the body."""

    call: int  # from 1
    field: str
    path: str | None
    type: str
    value: Any


@dataclass(frozen=True, slots=True)
class ProbeOutcome:
    result: Result

    @property
    def findings(self) -> list[Finding]:
        return self.result.findings

    @property
    def exit_status(self) -> int:
        return self.result.exit_status

    @property
    def landing(self) -> list[Landing]:
        return _structured_calls(self.result) or _calls_in_text(self.result)

    def ci_cases(self) -> list[CiCase]:
        seconds = self.result.exchange.seconds if self.result.exchange else None
        return [CiCase("iqprobe.probe", "request", self.findings, seconds=seconds)]

    def to_dict(self) -> dict[str, Any]:
        document = self.result.to_dict()
        if self.result.kind == "tool_calls":
            document["landing"] = [part._asdict() for part in self.landing]
        return document


def _structured_calls(result: Result) -> list[Landing]:
    return [
        Landing(number, field, format_path(at), type_name(value), value)
        for number, call in enumerate(result.reply.calls, 1)
        for field, at, value in (
            ("id", call.id_at, call.id),
            ("name", call.name_at, call.name),
            ("arguments", call.arguments_at, call.arguments),
        )
        if at is not None
    ]


def _calls_in_text(result: Result) -> list[Landing]:
    return [
        Landing(number, "name and arguments", call.path, "string", call.name)
        for number, call in enumerate(result.calls, 1)
    ]
