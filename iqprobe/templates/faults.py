"""A template's faults: what the shared detectors find in the sandbox, with what only the sandbox can add."""

from collections.abc import Coroutine, Iterator
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from iqprobe.core.finding import Finding
from iqprobe.dialects.rows import Dialect
from iqprobe.prompts import conversations, parts
from iqprobe.prompts.conversations import FILLER, PastTurn, Request
from iqprobe.prompts.diagnosis import diagnose
from iqprobe.prompts.faults import FaultKind, PromptFault
from iqprobe.templates.facts import role_handling
from iqprobe.templates.messages import OTHER_RESULT_ROLES
from iqprobe.templates.render import RenderError
from iqprobe.templates.samples import DESCRIPTION, TOOLS, VALUES, Samples

T = TypeVar("T")

# Over 20,000 characters. Doctor tries less, since a live server's context may be small.
_LONG_TEXT = FILLER * 400
_LONGEST_TEMPLATE_NAME = 200
_CLEAR_WITHOUT_EVIDENCE: tuple[FaultKind, ...] = ("arguments_encoding", "argument_missing", "tools_missing_later")


class RefusedConversation(NamedTuple):
    """An ordinary conversation on which the template raises an error. The error has the template's line."""

    description: str
    request: Request
    error: RenderError

    @property
    def key(self) -> str:
        return f"refused: {self.description}"

    def finding(self) -> Finding:
        return self.error.finding(f"given {self.description}")


@dataclass(frozen=True, slots=True)
class TemplateFaults:
    in_prompts: tuple[PromptFault, ...] = ()
    refused: RefusedConversation | None = None  # the simplest one

    def has(self, *kinds: FaultKind) -> bool:
        return any(fault.kind in kinds for fault in self.in_prompts)

    def lacks(self, part: parts.RequestPart) -> bool:
        return any(fault.part == part for fault in self.in_prompts)


def refused_question(samples: Samples) -> RefusedConversation | None:
    """Some templates need tools, so a question counts as refused only if it is refused with them too."""
    error = samples.as_server.prompt_or_error(conversations.greeting())
    if isinstance(error, RenderError) and samples.error(samples.first_turn):
        return RefusedConversation("one user message", conversations.greeting(), error)
    return None


def find_faults(samples: Samples, dialect: Dialect | None) -> TemplateFaults:
    found = prompt_faults(samples, dialect)
    return TemplateFaults(found.in_prompts, next(refused_conversations(samples, found), None))


def prompt_faults(samples: Samples, dialect: Dialect | None) -> TemplateFaults:
    return TemplateFaults(tuple(_result_of(diagnose(samples.as_server, (dialect,) if dialect else (), _LONG_TEXT))))


def refused_conversations(samples: Samples, found: TemplateFaults) -> Iterator[RefusedConversation]:
    """The simplest comes first."""
    if found.has("no_tool_support") or found.lacks(parts.USER):
        return
    for description, request in _ordinary_conversations(samples):
        if isinstance(error := samples.as_server.prompt_or_error(request), RenderError):
            yield RefusedConversation(description, request, error)


def _ordinary_conversations(samples: Samples) -> Iterator[tuple[str, Request]]:
    past = PastTurn()
    yield "tools", conversations.control()
    yield "a call and its result", past.one_round()
    yield "arguments that are not all strings", past.typed_arguments()
    yield "a question after a tool loop", past.answered()
    if not samples.refuses_system:
        yield "a system message, two tools and two rounds of calls", past.whole_conversation()


def _result_of(detection: Coroutine[Any, Any, T]) -> T:
    """Detectors are coroutines for a live server's sake. In the sandbox they never wait, so no event loop is needed."""
    try:
        detection.send(None)
    except StopIteration as finished:
        result: T = finished.value
        return result
    raise RuntimeError("a detector waited for something other than its renderer")


def fault_findings(samples: Samples, faults: TemplateFaults) -> Iterator[tuple[str, Finding]]:
    """Each with its fault's key."""
    if faults.refused:
        yield faults.refused.key, faults.refused.finding()
    for fault in faults.in_prompts:
        evidence = "" if fault.kind in _CLEAR_WITHOUT_EVIDENCE else fault.evidence
        finding = copy(fault.finding)
        if detail := _likely_cause(samples, fault) or evidence:
            finding.message += f"; {detail}"
        yield fault.key, finding


def _likely_cause(samples: Samples, fault: PromptFault) -> str:
    """The sandbox can give a template input that no server passes on, which may show why something is missing."""
    if fault.kind == "no_tool_support":
        name = _other_tools_variable(samples)
        return f"it reads tools from `{name}`, which no server sets" if name else ""
    if fault.part == parts.USER:
        text = next(iter(samples.renderer.template.texts.values())).strip()
        is_a_name = len(text) < _LONGEST_TEMPLATE_NAME and "{" not in text
        return f"the whole template is the text {text!r}" if is_a_name else ""
    if fault.part is None or fault.part.plainer:
        return ""
    if fault.finding.code == "TOOL_CALL_DROPPED" and VALUES[0] in samples.text(samples.tool_loop(content=None)):
        return "it is written only if its message's content is null"
    if fault.finding.code == "TOOL_RESULT_DROPPED":
        role = next((role for role in OTHER_RESULT_ROLES if role_handling(samples, role) == "ok"), None)
        return f"the template expects the role {role}" if role else ""
    return ""


def _other_tools_variable(samples: Samples) -> str | None:
    names = (name for name in samples.renderer.outline().variables if "tool" in name or "function" in name)
    return next((name for name in names if DESCRIPTION in samples.text(samples.first_turn, **{name: TOOLS})), None)
