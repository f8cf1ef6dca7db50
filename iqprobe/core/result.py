"""The verdict on one input."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from iqprobe.core.exchange import BARE_BODY, Exchange, Origin
from iqprobe.core.finding import Finding, exit_status, problems
from iqprobe.core.paths import FieldPath, format_path
from iqprobe.core.reply import Reply
from iqprobe.core.request_view import RequestView


@dataclass(slots=True)
class Call:
    """A call that was recovered whole. `repairs` is empty if it came exactly as a client needs it."""

    id: str | None
    name: str
    args: dict[str, Any]
    at: FieldPath | None = None
    dialect: str | None = None  # set when it was found in text
    repairs: list[str] = field(default_factory=list)

    @property
    def path(self) -> str | None:
        return None if self.at is None else format_path(self.at)

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "name": self.name,
            "args": self.args,
            "path": self.path,
            "dialect": self.dialect,
            "repairs": self.repairs,
        }


class Syntax(NamedTuple):
    """The dialect of calls that were found in text."""

    name: str
    families: list[str]
    flags: dict[str, str]  # by server: the flags that make it parse this dialect
    example: str


class SeenGateway(NamedTuple):
    """The gateway that a reply came through."""

    name: str
    model: str = ""  # as the gateway's own settings name it, if it says


@dataclass(slots=True)
class Result:
    findings: list[Finding] = field(default_factory=list)  # the one to act on first leads
    calls: list[Call] = field(default_factory=list)
    text: str | None = None
    reasoning: str | None = None
    skipped: list[str] = field(default_factory=list)
    server: str | None = None
    source: str | None = None
    run: str | None = None
    failure: str | None = None
    dialect: Syntax | None = None
    retries: int = 0
    gateway: SeenGateway | None = None
    # Set for an exchange of an agent's traffic. Both count from 1.
    conversation: int | None = None
    turn: int | None = None
    origin: Origin | None = None
    # The evidence, for reports.
    exchange: Exchange | None = field(default=None, repr=False)
    reply: Reply = field(default_factory=Reply, repr=False)
    request_view: RequestView | None = field(default=None, repr=False)  # None if the checks did not read the request
    refused_output: str = field(default="", repr=False)  # the model's output, where the server's error quotes it

    @property
    def exit_status(self) -> int:
        return exit_status(self.findings)

    @property
    def ok(self) -> bool:
        return self.exit_status == 0

    @property
    def tested(self) -> bool:
        return self.exit_status != 2

    @property
    def kind(self) -> Literal["tool_calls", "text", "none"]:
        if self.calls or self.reply.calls:
            return "tool_calls"
        return "text" if self.text and not self.text.isspace() else "none"

    @property
    def protocol(self) -> str | None:
        return self.reply.protocol

    @property
    def stream(self) -> bool:
        return self.reply.stream

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_error]

    @property
    def lead(self) -> Finding | None:
        """The error to act on first."""
        return next(iter(self.errors), None)

    @property
    def problems(self) -> list[list[Finding]]:
        return problems(self.findings)

    @property
    def place_in_traffic(self) -> str:
        return f"conversation {self.conversation}, turn {self.turn}" if self.conversation else ""

    @property
    def extra(self) -> dict[str, Any]:
        """The keys that the JSON object has only when there is something to say."""
        optional: dict[str, Any] = {"dialect": self.dialect and self.dialect._asdict(), "retries": self.retries}
        if self.origin and self.origin != BARE_BODY:
            optional |= {"form": self.origin.form, "place": self.origin.place, "rebuilt": self.origin.is_rebuilt}
        optional |= {"conversation": self.conversation, "turn": self.turn}
        return {key: value for key, value in optional.items() if value}

    def to_dict(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "ok": self.ok,
            "tested": self.tested,
            "skipped": self.skipped,
            "kind": self.kind,
            "protocol": self.protocol,
            "stream": self.stream,
            "text": self.text,
            "reasoning": self.reasoning,
            "calls": [call.to_dict() for call in self.calls],
            "findings": [finding.to_dict() for finding in self.findings],
            "run": self.run,
            "failure": self.failure,
            "server": self.server,
            "gateway": self.gateway.name if self.gateway else None,
            "status": self.exchange.status if self.exchange else None,
            "seconds": self.exchange.seconds if self.exchange else None,
            "usage": {"prompt_tokens": self.reply.prompt_tokens, "completion_tokens": self.reply.completion_tokens},
            **self.extra,
        }
