"""Find a chat template's faults by reading the prompts that it renders. Doctor and the audit both use these."""

import html
from collections.abc import Sequence
from typing import NamedTuple

from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.dialects.rows import Dialect
from iqprobe.prompts import layout
from iqprobe.prompts.conversations import (
    ANSWER,
    FILLER,
    FOLLOW_UP,
    QUESTION,
    RESULT,
    TOOL,
    PastTurn,
    Request,
    chat,
    message,
)
from iqprobe.prompts.parts import RequestPart, by_conversation, with_texts
from iqprobe.prompts.renderer import Prompt, PromptRenderer

MARK = "Zq7mark"
_LONG_TEXT = FILLER * 100


class PromptFault(NamedTuple):
    finding: Finding
    evidence: str
    request: Request  # the conversation that shows it
    prompt: Prompt


class Presence(NamedTuple):
    """Whether a part's text is in the rendered prompt."""

    is_present: bool
    request: Request
    prompt: Prompt


async def find_parts(renderer: PromptRenderer, parts: Sequence[RequestPart]) -> dict[RequestPart, Presence]:
    """A part whose conversation is refused is left out."""
    groups = [{part: f" {MARK}{number}" for number, part in enumerate(group)} for group in by_conversation(parts)]
    requests = [with_texts(marks) for marks in groups]
    found = {}
    for marks, request, prompt in zip(groups, requests, await renderer.render(requests), strict=True):
        if prompt:
            found |= {part: Presence(mark.strip() in prompt.text, request, prompt) for part, mark in marks.items()}
    return found


async def check_opening(renderer: PromptRenderer) -> PromptFault | None:
    """The prompt ends by opening the assistant's turn."""
    request = chat(message("user", QUESTION))
    opening, continued = await renderer.render([request, _continued()])
    if opening and continued and (evidence := layout.unopened_turn(opening.text, continued.text, QUESTION)):
        finding = Finding("GENERATION_PROMPT_MISSING", "the prompt does not open the assistant's turn")
        return PromptFault(finding, evidence, request, opening)
    return None


async def check_turn_markers(renderer: PromptRenderer) -> PromptFault | None:
    """Each role's turn has its own beginning and an end, in tokens that the model knows."""
    (prompt,) = await renderer.render([_continued()])
    if prompt is None:
        return None
    finding = layout.turn_fault(prompt.text)
    if not finding and (foreign := await renderer.unknown_tokens(layout.control_tokens(prompt.text))):
        finding = Finding("TURN_MARKERS_WRONG", f"the model's vocabulary has no {' or '.join(foreign)}")
    if not finding:
        return None
    turns = clip(prompt.text[prompt.text.find(QUESTION) :], 200)
    return PromptFault(finding, f"{prompt.title} has {turns!r}", _continued(), prompt)


def _continued() -> Request:
    return chat(message("user", QUESTION), message("assistant", ANSWER), message("user", FOLLOW_UP))


async def check_written_call(
    renderer: PromptRenderer, past: PastTurn, dialects: tuple[Dialect, ...], model_output: str = ""
) -> PromptFault | None:
    """A call in the history is written whole, and in the syntax of the `model_output`, if that holds a call."""
    request = past.one_round()
    (prompt,) = await renderer.render([request])
    if prompt is None:
        return None
    written = layout.written_call(prompt.text)
    evidence = f"the template writes {layout.shown_call(written)}"
    if TOOL not in written and past.turn["tool_calls"][0]["id"] not in written:
        finding = Finding(
            "TEMPLATE_CORRUPTS", "a call in the history loses its tool's name", template_need="writes each call's name"
        )
        return PromptFault(finding, evidence, request, prompt)
    if fault := layout.call_fault(written, dialects):
        fault.template_need = fault.template_need or "writes arguments as plain JSON"
        return PromptFault(fault, evidence, request, prompt)
    if fault := layout.mismatch(model_output, written, dialects):
        return PromptFault(fault, f"the model writes {layout.shown_call(model_output)}; {evidence}", request, prompt)
    return None


def result_is_escaped() -> Finding:
    text = "<, > and & in a result are escaped as HTML"
    return Finding("TEMPLATE_CORRUPTS", text, template_need="writes results as they are")


def result_is_cut() -> Finding:
    return Finding("TEMPLATE_CORRUPTS", "a long result is cut short", template_need="renders results whole")


async def check_written_result(renderer: PromptRenderer, past: PastTurn) -> PromptFault | None:
    """A result is neither escaped nor cut, and the assistant's turn is opened after it."""
    long_request = past.one_round(result=f" {layout.HTML_TEXT}{_LONG_TEXT} {MARK}")
    long, opening, continued = await renderer.render([long_request, past.one_round(), past.answered()])
    if long and layout.is_escaped(long.text):
        evidence = f"{layout.HTML_TEXT!r} is {html.escape(layout.HTML_TEXT)!r} in {long.title}"
        return PromptFault(result_is_escaped(), evidence, long_request, long)
    if long and RESULT in long.text and (MARK not in long.text or _LONG_TEXT not in long.text):
        evidence = f"part of a result of {len(_LONG_TEXT):,} characters is missing from {long.title}"
        return PromptFault(result_is_cut(), evidence, long_request, long)
    if opening and continued and (unopened := layout.unopened_turn(opening.text, continued.text, RESULT)):
        finding = Finding("GENERATION_PROMPT_MISSING", "after a result, the prompt does not open the assistant's turn")
        return PromptFault(finding, unopened, past.one_round(), opening)
    return None
