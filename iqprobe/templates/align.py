"""Compare a prompt that someone's own code built with the template's, as a list of changes to make."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from iqprobe.prompts.markers import difference, ends_in_open_thought
from iqprobe.templates.layout import measure_layout
from iqprobe.templates.learn import learn_dialect
from iqprobe.templates.pieces import Anchor, Gap, Prompt, anchors
from iqprobe.templates.render import Renderer
from iqprobe.templates.scene import Scene

_CONTEXT = 24


class Difference(NamedTuple):
    part: str
    advice: str
    yours: str
    template: str


@dataclass(slots=True)
class Alignment:
    same: bool
    changes: dict[Difference, list[int]] = field(default_factory=dict)  # with the messages that each is needed at

    def to_dict(self) -> dict[str, Any]:
        changes = [change._asdict() | {"messages": places} for change, places in self.changes.items()]
        return {"same": self.same, "changes": changes}


Placed = tuple[Difference, int | None]


def align(
    renderer: Renderer, request: Mapping[str, Any], prompt: str, variables: Mapping[str, Any] | None = None
) -> Alignment:
    """Raises RenderError."""
    expected = renderer.render_request(request, variables)
    alignment = Alignment(prompt == expected)
    if alignment.same:
        return alignment
    scene = Scene(renderer)
    layout, learned = measure_layout(scene), learn_dialect(scene)
    ends = (layout.assistant.close.strip(), layout.user.close.strip())
    yours, theirs = (Prompt(text, request, (learned.row,) if learned else ()) for text in (prompt, expected))
    for change, index in _compare(yours, theirs, list(anchors(request)), ends):
        places = alignment.changes.setdefault(change, [])
        places += [] if index is None or index in places[-1:] else [index]
    if not alignment.changes:
        alignment.changes[_closely("text", "Change the first place where they differ", prompt, expected)] = []
    return alignment


def _compare(yours: Prompt, theirs: Prompt, wanted: list[Anchor], ends: tuple[str, ...]) -> Iterator[Placed]:
    shared = [anchor for anchor in wanted if anchor in yours.spans and anchor in theirs.spans]
    if yours.section_text != theirs.section_text or _place(yours, shared) != _place(theirs, shared):
        yield from ((change, None) for change in _tools(yours, theirs, shared))
    previous: Anchor | None = None
    examples: dict[str, Difference] = {}  # one change stands for all that are the same but for their text
    for anchor in (*wanted, None):
        if anchor and (anchor in yours.spans) != (anchor in theirs.spans):
            if not _is_in_think_tags(anchor, yours if anchor in yours.spans else theirs):
                change = _one_sided(anchor, yours, theirs)
                yield examples.setdefault(change.advice, change), anchor.message
        elif anchor is None or anchor in yours.spans:
            gaps = (_gap(prompt, previous, anchor, ends) for prompt in (yours, theirs))
            yield from _markers(next(gaps), next(gaps), previous, anchor)
            if anchor:
                for change in _own_text(anchor, yours, theirs):
                    yield examples.setdefault(change.advice, change), anchor.message
            previous = anchor


def _gap(prompt: Prompt, previous: Anchor | None, following: Anchor | None, ends: tuple[str, ...]) -> Gap:
    start = prompt.spans[previous][1] if previous else 0
    return prompt.gap(start, prompt.spans[following][0] if following else len(prompt.text), ends)


def _place(prompt: Prompt, shared: list[Anchor]) -> str:
    start = prompt.section[0] if prompt.section else -1
    following = next((anchor for anchor in shared if prompt.spans[anchor][0] >= start), None)
    return f"before the {following.role} text of messages[{following.message}]" if following else "last"


def _tools(yours: Prompt, theirs: Prompt, shared: list[Anchor]) -> Iterator[Difference]:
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
        yield _closely("tools", "Change the text of the tools section", mine, wanted)


def _is_in_think_tags(anchor: Anchor, prompt: Prompt) -> bool:
    """Then the change to those tags shows it."""
    start = prompt.spans[anchor][0]
    return anchor.kind == "reasoning" and ends_in_open_thought(prompt.text[max(start - 80, 0) : start])


def _one_sided(anchor: Anchor, yours: Prompt, theirs: Prompt) -> Difference:
    what = {"call": "the call", "reasoning": "the reasoning"}.get(anchor.kind, f"the {anchor.role} text")
    part = {"call": "call syntax", "reasoning": "think tags"}.get(anchor.kind, "text")
    if anchor in theirs.spans:
        return Difference(part, f"Add {what}", "", theirs.text[slice(*theirs.spans[anchor])])
    return Difference(part, f"Leave out {what}, as the template does", yours.text[slice(*yours.spans[anchor])], "")


def _own_text(anchor: Anchor, yours: Prompt, theirs: Prompt) -> Iterator[Difference]:
    mine, wanted = (prompt.text[slice(*prompt.spans[anchor])] for prompt in (yours, theirs))
    if mine != wanted and anchor.kind == "call":
        yield _change("call syntax", "Write the call in the template's syntax", mine, wanted)
    elif mine != wanted:
        yield _closely("text", "Escape the text as the template does", mine, wanted)


def _markers(mine: Gap, wanted: Gap, previous: Anchor | None, following: Anchor | None) -> Iterator[Placed]:
    if previous and mine.end != wanted.end:
        within = following is not None and following.message == previous.message
        what = f"the {previous.kind}" if within else "a result" if previous.role == "tool" else "a turn"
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


def _closely(part: str, advice: str, mine: str, wanted: str) -> Difference:
    """Only where two long texts differ, with a little of what surrounds it."""
    start, old, new = difference(mine, wanted)
    low = max(start - _CONTEXT, 0)
    shown = (text[low : start + len(middle) + _CONTEXT] for text, middle in ((mine, old), (wanted, new)))
    return _change(part, advice, *shown)
