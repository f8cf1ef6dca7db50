"""What is wrong with one draft of a template, and which conversations it renders rightly."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import unescape
from typing import NamedTuple

from iqprobe.core.finding import Finding
from iqprobe.prompts.conversations import Request
from iqprobe.prompts.faults import PromptFault
from iqprobe.prompts.markers import after
from iqprobe.templates.facts import differ_only_in_spelling
from iqprobe.templates.faults import prompt_faults, refused_conversations, refused_question
from iqprobe.templates.input_forms import prints_parts_as_list
from iqprobe.templates.learn import learn_dialect
from iqprobe.templates.mend.cases import ENCODED_TWICE, ONLY_COMPARED, QUESTION, REQUIRED, TOOL_ROUND, Case
from iqprobe.templates.render import Renderer, RenderError, TooDeep
from iqprobe.templates.samples import Samples

Rendered = str | RenderError
_LOSSES = ("part_missing", "no_tool_support")
_CODES = {
    "null_content": "NULL_CONTENT_BREAKS",
    "string_arguments": "STRING_ARGUMENTS_BREAK",
    "call_id": "CALL_ID_REJECTED",
}


class Fault(NamedTuple):
    key: str  # the same in every draft that has this fault
    topic: str  # chooses the mends: a detector's kind of fault, a missing part's code, or a case's topic
    finding: Finding
    request: Request  # the conversation that shows it
    rendered: Rendered
    case: Case | None = None
    is_loss: bool = False  # text is missing from the prompt

    @property
    def error(self) -> RenderError | None:
        return self.rendered if isinstance(self.rendered, RenderError) else None

    @property
    def prompt(self) -> str:
        return self.rendered if isinstance(self.rendered, str) else ""

    @property
    def role(self) -> str:
        return self.case.role if self.case else ""


@dataclass(slots=True)
class Measurement:
    faults: dict[str, Fault] = field(default_factory=dict)  # the audit's errors come first

    def distinct_faults(self) -> list[Fault]:
        """Without those that only repeat the fault of a plainer conversation."""
        errors = [fault for fault in self.faults.values() if fault.case is None]
        refusals = [fault for fault in errors if fault.error]
        if refusals:
            return [refusals[0], *(fault for fault in errors if not fault.error)]
        cases = [fault for fault in self.faults.values() if fault.case]
        if QUESTION.description in self.faults:
            return errors or cases[:1]
        if TOOL_ROUND.description in self.faults:
            cases = [fault for fault in cases if not has_calls(fault.request) or fault.case is TOOL_ROUND]
        return errors + [fault for fault in cases if not (errors and fault.topic == "plain")]


def has_calls(request: Request) -> bool:
    return any(message.get("tool_calls") for message in request["messages"])


class Trial:
    """One draft in the sandbox. It renders each case once."""

    def __init__(self, renderer: Renderer) -> None:
        self._renderer = renderer
        self._rendered: dict[tuple[int, bool], tuple[Request, Rendered]] = {}

    def render(self, request: Request, case: Case | None = None) -> Rendered:
        is_converted = case is None or case.is_converted
        key = id(request), is_converted
        if key not in self._rendered:  # the request is kept too, so that its id is not used again
            self._rendered[key] = request, self._render(request, is_converted)
        return self._rendered[key][1]

    def _render(self, request: Request, is_converted: bool) -> Rendered:
        try:
            if is_converted:
                return self._renderer.render_as_server(request)
            return self._renderer.render(request["messages"], request.get("tools"))
        except RenderError as error:
            return error
        except TooDeep:
            return RenderError("it recurses without end", None, "", refused=False)

    def measure(self) -> Measurement:
        measured = Measurement({fault.key: fault for fault in _errors(Samples(self._renderer))})
        for case in REQUIRED:
            if problem := self.problem(case):
                rendered = self.render(case.request, case)
                finding = Finding(_code(case, rendered), f"given {case.description}, {problem}", level="warning")
                fault = Fault(case.description, case.topic, finding, case.request, rendered, case)
                measured.faults[fault.key] = fault
        return measured

    def right_prompts(self) -> Iterator[tuple[Case, Rendered]]:
        """Those that hold their whole conversation."""
        for case in (*REQUIRED, *ONLY_COMPARED):
            prompt = self.render(case.request, case)
            functions = [tool["function"] for tool in case.request.get("tools", ())[:2]]
            declared = [text for each in functions for text in (each["description"], *each["parameters"]["properties"])]
            if not self.problem(case) and all(mark in str(prompt) for mark in declared):
                yield case, prompt

    def problem(self, case: Case) -> str:
        """What is wrong with a case's prompt, or an empty string."""
        prompt = self.render(case.request, case)
        if isinstance(prompt, RenderError):
            return f"the template fails{' at' if prompt.line else ':'} {prompt}"
        if any(mark not in prompt for mark in case.marks):
            return "part of the conversation never reaches the model"
        if case.topic == "parts" and any(
            prints_parts_as_list(unescape(prompt), re.escape(mark)) for mark in case.marks
        ):
            return "the list is written out with its keys"
        if case.topic == "null_content" and "None" in after(prompt, case.marks[0]):
            return 'the template writes "None"'
        expected = self.render(case.same_as, case) if case.same_as else None
        if isinstance(expected, str) and not differ_only_in_spelling(prompt, expected):
            return "they are encoded a second time" if ENCODED_TWICE in prompt else "the call is written in another way"
        return ""


def _errors(samples: Samples) -> Iterator[Fault]:
    """The audit's errors, with every conversation that is refused and not only the simplest."""
    if question := refused_question(samples):
        refusals = [question]
        in_prompts: tuple[PromptFault, ...] = ()
    else:
        learned = learn_dialect(samples)
        found = prompt_faults(samples, learned.row if learned else None)
        refusals, in_prompts = list(refused_conversations(samples, found)), found.in_prompts
    for refused in refusals:
        yield Fault(refused.key, "refused", refused.finding(), refused.request, refused.error)
    for fault in in_prompts:
        is_loss = fault.kind in _LOSSES
        topic = fault.finding.code if is_loss else fault.kind
        yield Fault(fault.key, topic, fault.finding, fault.request, fault.prompt.text, is_loss=is_loss)


def _code(case: Case, rendered: Rendered) -> str:
    """The audit's code for the same fault."""
    if case.topic == "string_arguments" and ENCODED_TWICE in str(rendered):
        return "TEMPLATE_DOUBLE_ENCODES"
    if case.topic in _CODES:
        return _CODES[case.topic]
    if isinstance(rendered, RenderError):
        return "TEMPLATE_REFUSES"
    if case.topic == "parts":
        return "FIELD_NOT_RENDERED"
    return {"parallel": "PARALLEL_CALL_DROPPED", "prose": "TOOL_CALL_DROPPED"}.get(case.topic, "ROLE_DROPPED")
