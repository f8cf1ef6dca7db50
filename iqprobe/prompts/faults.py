"""A template's fault as data: which conversation shows it, and in what way."""

from typing import Literal, NamedTuple

from iqprobe.core.finding import Finding
from iqprobe.prompts.conversations import Request
from iqprobe.prompts.parts import RequestPart
from iqprobe.prompts.renderer import Prompt

FaultKind = Literal[
    "part_missing",
    "no_tool_support",
    "tools_missing_later",
    "turn_not_opened",
    "turn_markers",
    "call_name_missing",
    "call_syntax",
    "arguments_encoding",
    "argument_names_missing",
    "argument_missing",
    "argument_changed",
    "argument_escaped",
    "argument_cut",
    "result_escaped",
    "result_cut",
]


class PromptFault(NamedTuple):
    kind: FaultKind
    finding: Finding
    evidence: str  # what the prompt shows, for a person to read
    request: Request  # the conversation that shows the fault
    prompt: Prompt
    part: RequestPart | None = None  # the part of the request that is missing, if that is the fault

    @property
    def key(self) -> str:
        """The same for this fault in any template."""
        return f"{self.kind}: {self.part.what}" if self.part else f"{self.kind}: {self.finding.code}"
