"""Compare a prompt that someone's own code built with the template's, as a list of changes to make."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from iqprobe.core.finding import Finding
from iqprobe.prompts.markers import difference, ends_in_open_thought
from iqprobe.templates.chat_request import ChatRequest
from iqprobe.templates.layout import measure_layout
from iqprobe.templates.learn import learn_dialect
from iqprobe.templates.prompt_spans import Anchor, Gap, PromptSpans, anchors
from iqprobe.templates.render import rendering
from iqprobe.templates.rendered_request import RenderedRequest, render_with
from iqprobe.templates.samples import Samples
from iqprobe.templates.source import ChatTemplate

_CONTEXT = 24


class Difference(NamedTuple):
    part: str
    advice: str
    yours: str
    template: str


Changes = dict[Difference, list[int]]  # each with the messages where it is needed
Placed = tuple[Difference, int | None]


@dataclass(frozen=True, slots=True)
class Alignment:
    rendered: RenderedRequest  # the template's own prompt
    same: bool = False
    changes: Changes = field(default_factory=dict)

    @property
    def findings(self) -> Sequence[Finding]:
        return self.rendered.findings

    @property
    def exit_status(self) -> int:
        return 0 if self.same else 1

    def to_dict(self) -> dict[str, Any]:
        changes = [change._asdict() | {"messages": places} for change, places in self.changes.items()]
        compared = {"same": self.same, "changes": changes}
        return self.rendered.to_dict() | compared if self.rendered.error else compared


def align_prompt(template: ChatTemplate, request: ChatRequest, prompt: str, variables: Mapping[str, Any]) -> Alignment:
    with rendering(template) as renderer:
        rendered = render_with(renderer, request, variables)
        if rendered.error:
            return Alignment(rendered)
        if prompt == rendered.prompt:
            return Alignment(rendered, same=True)
        return Alignment(rendered, changes=_changes(Samples(renderer), request.body, prompt, rendered.prompt))


def _changes(samples: Samples, request: Mapping[str, Any], prompt: str, expected: str) -> Changes:
    layout, learned = measure_layout(samples), learn_dialect(samples)
    ends = (layout.assistant.close.strip(), layout.user.close.strip())
    yours, theirs = (PromptSpans(text, request, (learned.row,) if learned else ()) for text in (prompt, expected))
    changes: Changes = {}
    for change, index in _compare(yours, theirs, list(anchors(request)), ends):
        places = changes.setdefault(change, [])
        if index is not None and index not in places[-1:]:
            places.append(index)
    return changes or {_first_difference("text", "Change the first place where they differ", prompt, expected): []}


def _compare(yours: PromptSpans, theirs: PromptSpans, wanted: list[Anchor], ends: tuple[str, ...]) -> Iterator[Placed]:
    shared = [anchor for anchor in wanted if anchor in yours.spans and anchor in theirs.spans]
    if yours.section_text != theirs.section_text or _place(yours, shared) != _place(theirs, shared):
        yield from ((change, None) for change in _tools(yours, theirs, shared))
    previous: Anchor | None = None
    examples: dict[str, Difference] = {}  # one change stands for all that are the same but for their text
    for anchor in (*wanted, None):
        if anchor and (anchor in yours.spans) != (anchor in theirs.spans):
            if not _is_in_think_tags(anchor, yours if anchor in yours.spans else theirs):
                change = _only_in_one(anchor, yours, theirs)
                yield examples.setdefault(change.advice, change), anchor.message
        elif anchor is None or anchor in yours.spans:
            gaps = (_gap(prompt, previous, anchor, ends) for prompt in (yours, theirs))
            yield from _markers(next(gaps), next(gaps), previous, anchor)
            if anchor:
                for change in _anchor_text(anchor, yours, theirs):
                    yield examples.setdefault(change.advice, change), anchor.message
            previous = anchor


def _gap(prompt: PromptSpans, previous: Anchor | None, following: Anchor | None, ends: tuple[str, ...]) -> Gap:
    start = prompt.spans[previous][1] if previous else 0
    return prompt.gap(start, prompt.spans[following][0] if following else len(prompt.text), ends)


def _place(prompt: PromptSpans, shared: list[Anchor]) -> str:
    start = prompt.section[0] if prompt.section else -1
    following = next((anchor for anchor in shared if prompt.spans[anchor][0] >= start), None)
    return f"before the {following.role} text of messages[{following.message}]" if following else "last"


def _tools(yours: PromptSpans, theirs: PromptSpans, shared: list[Anchor]) -> Iterator[Difference]:
    mine, wanted = yours.section_text, theirs.section_text
    if not wanted:
        yield Difference("tools", "Leave the tools out: this template does not declare them", mine, "")
        return
    if not mine:
        yield Difference("tools", f"Declare the tools as {theirs.form}, {_place(theirs, shared)}", "", wanted)
        return
    if (place := _place(theirs, shared)) != _place(yours, shared):
        yield Difference("tools", "Move the tools section", _place(yours, shared), place)
    if yours.form != theirs.form:
        yield Difference("tools", f"Declare the tools as {theirs.form}, not as {yours.form}", mine, wanted)
    elif mine != wanted:
        yield _first_difference("tools", "Change the text of the tools section", mine, wanted)


def _is_in_think_tags(anchor: Anchor, prompt: PromptSpans) -> bool:
    """Then the change to those tags shows it."""
    start = prompt.spans[anchor][0]
    return anchor.kind == "reasoning" and ends_in_open_thought(prompt.text[max(start - 80, 0) : start])


def _only_in_one(anchor: Anchor, yours: PromptSpans, theirs: PromptSpans) -> Difference:
    what = {"call": "the call", "reasoning": "the reasoning"}.get(anchor.kind, f"the {anchor.role} text")
    part = {"call": "call syntax", "reasoning": "think tags"}.get(anchor.kind, "text")
    if anchor in theirs.spans:
        return Difference(part, f"Add {what}", "", theirs.text[slice(*theirs.spans[anchor])])
    return Difference(part, f"Leave out {what}, as the template does", yours.text[slice(*yours.spans[anchor])], "")


def _anchor_text(anchor: Anchor, yours: PromptSpans, theirs: PromptSpans) -> Iterator[Difference]:
    mine, wanted = (prompt.text[slice(*prompt.spans[anchor])] for prompt in (yours, theirs))
    if mine != wanted and anchor.kind == "call":
        yield _change("call syntax", "Write the call in the template's syntax", mine, wanted)
    elif mine != wanted:
        yield _first_difference("text", "Escape the text as the template does", mine, wanted)


def _markers(mine: Gap, wanted: Gap, previous: Anchor | None, following: Anchor | None) -> Iterator[Placed]:
    if previous and mine.end != wanted.end:
        within = following is not None and following.message == previous.message
        what = "a result" if previous.role == "tool" else "a turn"
        if within:
            what = f"the {previous.kind}"
        yield _change("end of turn", f"Change what ends {what}", mine.end, wanted.end), previous.message
    index = following.message if following else None
    if mine.opening != wanted.opening:
        yield _change(*_opening(previous, following), mine.opening, wanted.opening), index
    if mine.thought != wanted.thought:
        where = "in a past turn" if following else "that end the prompt"
        yield _change("think tags", f"Change the think tags {where}", mine.thought, wanted.thought), index


def _opening(previous: Anchor | None, following: Anchor | None) -> tuple[str, str]:
    if following is None:
        return "generation prompt", "Change how the prompt opens the assistant's turn"
    if following.role == "tool":
        return "result's role", "Change what opens a tool's result"
    if previous and previous.message == following.message:
        return "text", f"Change what stands before the {following.kind}"
    return "role marker", f"Change what opens the {following.role} turn"


def _change(part: str, advice: str, mine: str, wanted: str) -> Difference:
    return Difference("whitespace" if "".join(mine.split()) == "".join(wanted.split()) else part, advice, mine, wanted)


def _first_difference(part: str, advice: str, mine: str, wanted: str) -> Difference:
    """Only where two long texts differ, with a little of what surrounds it."""
    start, old, new = difference(mine, wanted)
    low = max(start - _CONTEXT, 0)
    shown = (text[low : start + len(middle) + _CONTEXT] for text, middle in ((mine, old), (wanted, new)))
    return _change(part, advice, *shown)
