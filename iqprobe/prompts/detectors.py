"""Find a chat template's faults by reading the prompts that it renders. Doctor and the audit both use these."""

import html
from collections.abc import Sequence
from typing import NamedTuple

from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.dialects.rows import Dialect
from iqprobe.prompts import arguments, layout, turns
from iqprobe.prompts.conversations import (
    ANSWER,
    CITY,
    FILLER,
    FOLLOW_UP,
    QUESTION,
    RESULT,
    TOOL,
    TOOL_DESCRIPTION,
    PastTurn,
    Request,
    chat,
    control,
    message,
)
from iqprobe.prompts.faults import FaultKind, PromptFault
from iqprobe.prompts.parts import RequestPart, by_conversation, with_texts
from iqprobe.prompts.renderer import Prompt, PromptRenderer

MARK = "Zq7mark"
LONG_TEXT = FILLER * 100


class Presence(NamedTuple):
    """Whether a part's text is in the rendered prompt."""

    is_present: bool
    request: Request
    prompt: Prompt


async def find_parts(renderer: PromptRenderer, parts: Sequence[RequestPart]) -> dict[RequestPart, Presence]:
    """A part whose conversation is refused is left out."""
    groups = [{part: f" {MARK}{number}" for number, part in enumerate(group)} for group in by_conversation(parts)]
    requests = [with_texts(marks) for marks in groups]
    found: dict[RequestPart, Presence] = {}
    for marks, request, prompt in zip(groups, requests, await renderer.render(requests), strict=True):
        if prompt:
            found |= {part: Presence(mark.strip() in prompt.text, request, prompt) for part, mark in marks.items()}
    return found


async def check_opening(renderer: PromptRenderer) -> PromptFault | None:
    """The prompt ends by opening the assistant's turn."""
    continued_request, continued = await _render_two_questions(renderer)
    request = continued_request | {"messages": [message("user", QUESTION)]}
    (opening,) = await renderer.render([request])
    if opening and continued and (evidence := turns.unopened_turn(opening.text, continued.text, QUESTION)):
        finding = Finding("GENERATION_PROMPT_MISSING", "the prompt does not open the assistant's turn")
        return PromptFault("turn_not_opened", finding, evidence, request, opening)
    return None


async def check_turn_markers(renderer: PromptRenderer) -> PromptFault | None:
    """Each role's turn has its own beginning and an end, in tokens that the model knows."""
    request, prompt = await _render_two_questions(renderer)
    if prompt is None:
        return None
    finding = turns.turn_fault(prompt.text)
    if not finding and (foreign := await renderer.unknown_tokens(turns.control_tokens(prompt.text))):
        finding = Finding("TURN_MARKERS_WRONG", f"the model's vocabulary has no {' or '.join(foreign)}")
    if not finding:
        return None
    shown = clip(prompt.text[prompt.text.find(QUESTION) :], 200)
    return PromptFault("turn_markers", finding, f"{prompt.title} has {shown!r}", request, prompt)


async def _render_two_questions(renderer: PromptRenderer) -> tuple[Request, Prompt | None]:
    """Tools are left out, unless the template fails without them."""
    request = chat(message("user", QUESTION), message("assistant", ANSWER), message("user", FOLLOW_UP))
    (prompt,) = await renderer.render([request])
    if prompt is None:
        request = control() | request
        (prompt,) = await renderer.render([request])
    return request, prompt


async def check_tools_stay(renderer: PromptRenderer, past: PastTurn) -> PromptFault | None:
    """Tools that are declared in the first turn are still declared in later ones."""
    later = {"once a tool has answered": past.one_round(), "after the first question": past.answered()}
    first, *prompts = await renderer.render([control(), *later.values()])
    if first is None or TOOL_DESCRIPTION not in first.text:
        return None
    for (when, request), prompt in zip(later.items(), prompts, strict=True):
        if prompt and TOOL_DESCRIPTION not in prompt.text:
            text, need = f"the tools never reach the model {when}", "renders the tools in every turn"
            finding = Finding("TOOLS_IGNORED", text, template_need=need)
            evidence = f"the tool's description is missing from {prompt.title}"
            return PromptFault("tools_missing_later", finding, evidence, request, prompt)
    return None


async def check_written_call(
    renderer: PromptRenderer, past: PastTurn, dialects: tuple[Dialect, ...], model_output: str = ""
) -> PromptFault | None:
    """A call in the history is written whole, and in the right syntax.

    That is the syntax of the `model_output` if it holds a call, and otherwise the one that the instructions ask for.
    """
    request = past.one_round()
    (prompt,) = await renderer.render([request])
    if prompt is None:
        return None
    written = layout.written_call(prompt.text)
    evidence = f"the template writes {layout.shown_call(written)}"
    kind: FaultKind
    finding: Finding | None
    if TOOL not in written and past.turn["tool_calls"][0]["id"] not in written:
        kind, finding = (
            "call_name_missing",
            _corrupts("a call in the history loses its tool's name", "each call's name"),
        )
    elif CITY in written and "city" not in written:
        kind, finding = "argument_names_missing", _corrupts("arguments lose their names", "each argument's name")
    elif finding := layout.call_fault(written, dialects):
        kind = "arguments_encoding"
    elif layout.holds_call(model_output, dialects):
        kind, finding = "call_syntax", layout.mismatch(model_output, written, dialects)
        evidence = f"the model writes {layout.shown_call(model_output)}; {evidence}"
    else:
        kind, finding = "call_syntax", layout.differs_from_instructions(prompt.text)
    return PromptFault(kind, finding, evidence, request, prompt) if finding else None


async def check_arguments(
    renderer: PromptRenderer, past: PastTurn, dialects: tuple[Dialect, ...], long_text: str = LONG_TEXT
) -> PromptFault | None:
    """Arguments of every type are written unchanged, and a long one is neither escaped nor cut."""
    typed_request, long_request = past.typed_arguments(), past.one_round(call=_awkward(long_text))
    typed, long = await renderer.render([typed_request, long_request])
    if typed and CITY in (written := layout.written_call(typed.text)):
        evidence = f"the template writes {layout.shown_call(written)}"
        if lost := arguments.lost_values(written):
            finding = _corrupts(f"an argument that is {' or '.join(lost)} is dropped", "every argument")
            return PromptFault("argument_missing", finding, evidence, typed_request, typed)
        if arguments.is_wrong_python(written, dialects):
            finding = _corrupts("a call in Python's syntax does not keep its values", "arguments as Python literals")
            return PromptFault("argument_changed", finding, evidence, typed_request, typed)
    if long and layout.is_escaped(long.text):
        finding = _corrupts("<, > and & in an argument are escaped as HTML", "arguments as they are")
        return PromptFault("argument_escaped", finding, _escaping_in(long), long_request, long)
    if long and CITY in layout.written_call(long.text) and _is_cut(long, long_text):
        finding = _corrupts("a long argument is cut short", "arguments whole")
        evidence = f"part of an argument of {len(long_text):,} characters is missing from {long.title}"
        return PromptFault("argument_cut", finding, evidence, long_request, long)
    return None


def _corrupts(text: str, must_write: str) -> Finding:
    return Finding("TEMPLATE_CORRUPTS", text, template_need=f"writes {must_write}")


def _awkward(long_text: str) -> str:
    """One value that tests both escaping and cutting."""
    return f" {layout.HTML_TEXT}{long_text} {MARK}"


def _is_cut(prompt: Prompt, long_text: str) -> bool:
    return MARK not in prompt.text or long_text not in prompt.text


def _escaping_in(prompt: Prompt) -> str:
    return f"{layout.HTML_TEXT!r} is {html.escape(layout.HTML_TEXT)!r} in {prompt.title}"


def result_is_escaped() -> Finding:
    text = "<, > and & in a result are escaped as HTML"
    return Finding("TEMPLATE_CORRUPTS", text, template_need="writes results as they are")


def result_is_cut() -> Finding:
    return Finding("TEMPLATE_CORRUPTS", "a long result is cut short", template_need="renders results whole")


async def check_written_result(
    renderer: PromptRenderer, past: PastTurn, long_text: str = LONG_TEXT
) -> PromptFault | None:
    """A result is neither escaped nor cut. The turn before it is ended, and the assistant's is opened after it."""
    long_request = past.one_round(result=_awkward(long_text))
    long, opening, continued = await renderer.render([long_request, past.one_round(), past.answered()])
    if long and layout.is_escaped(long.text):
        return PromptFault("result_escaped", result_is_escaped(), _escaping_in(long), long_request, long)
    if long and RESULT in long.text and _is_cut(long, long_text):
        evidence = f"part of a result of {len(long_text):,} characters is missing from {long.title}"
        return PromptFault("result_cut", result_is_cut(), evidence, long_request, long)
    if opening and continued and (unopened := turns.unopened_turn(opening.text, continued.text, RESULT)):
        finding = Finding("GENERATION_PROMPT_MISSING", "after a result, the prompt does not open the assistant's turn")
        return PromptFault("turn_not_opened", finding, unopened, past.one_round(), opening)
    if continued and (unended := turns.unended_call_turn(continued.text)):
        finding = Finding("TURN_MARKERS_WRONG", "an assistant's turn that holds a call never ends")
        return PromptFault("turn_markers", finding, unended, past.answered(), continued)
    return None
