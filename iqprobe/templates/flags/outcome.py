"""The flags that serve a model on one server, and what was proven about them."""

import shlex
from dataclasses import dataclass, field
from typing import Any

from iqprobe.core.action import Action
from iqprobe.core.finding import Finding, exit_status
from iqprobe.servers.package import Package
from iqprobe.servers.server import Parsers, Server
from iqprobe.templates.flags.model_location import ModelLocation
from iqprobe.templates.flags.search import Trial


@dataclass(slots=True)
class ServerFlags:
    source: str
    server: Server
    package: Package
    python: str
    location: ModelLocation
    dialect: str | None = None
    thinks: bool = False
    parsers: Parsers | None = None  # None if there are none to recommend
    version: str | None = None  # of the installed server
    has_model_tokenizer: bool = False
    trials: list[Trial] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def exit_status(self) -> int:
        return exit_status(self.findings)

    @property
    def proven(self) -> bool:
        return bool(self.trials) and not any(trial.problem for trial in self.trials)

    @property
    def server_and_version(self) -> str:
        return f"{self.server.title} {self.version}" if self.version else self.server.title

    @property
    def action(self) -> Action | None:
        if self.parsers is None:
            return None
        return self.server.action_for_parsers(self.parsers, thinks=bool(self.parsers.reasoning))

    @property
    def command(self) -> list[str]:
        """The command that serves the model. It is empty if there are no parsers."""
        if (action := self.action) is None:
            return []
        if self.location.template_file:
            action |= self.server.template_action(self.location.template_file) or Action()
        return [*self.package.serve, self.location.model, *shlex.split(action.flags)]

    def to_dict(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "server": self.server.name,
            "proven": self.proven,
            "action": self.action.to_dict() if self.action else None,
            "findings": [finding.to_dict() for finding in self.findings],
            "command": shlex.join(self.command) or None,
            "version": self.version,
            "python": self.python,
            "dialect": self.dialect,
            "thinks": self.thinks,
            "model_tokenizer": self.has_model_tokenizer,
            "trials": [
                {
                    "reply": trial.reply.label,
                    "text": trial.reply.text,
                    "stream": trial.streamed,
                    "problem": trial.problem,
                }
                for trial in self.trials
            ],
            "notes": self.notes,
        }
