"""The markers around each role's text, and whether a past turn stays as it was."""

from typing import NamedTuple

from iqprobe.prompts.markers import (
    MARKER,
    THOUGHT_MARKER,
    after,
    before_opener,
    between,
    common_start,
    is_closing,
)
from iqprobe.templates.scene import (
    ANSWER,
    DESCRIPTION,
    FOLLOW_UP,
    IDS,
    LAST_THOUGHT,
    NAMES,
    QUESTION,
    RESULTS,
    SYSTEM,
    THOUGHT,
    VALUES,
    Scene,
    said,
)

_LONGEST_MARKER = 120


class Frame(NamedTuple):
    open: str
    close: str


class Layout(NamedTuple):
    system: Frame | None
    user: Frame
    assistant: Frame  # of a past turn; its close is the end of turn
    result: Frame | None
    result_turn: str | None  # "user", "assistant", or "own"
    generation_prompt: str  # all that follows the user's turn


def measure_layout(scene: Scene) -> Layout:
    tools = None if scene.show(scene.opening, None) else scene.tools
    chat = scene.text(scene.followed_up(), tools)
    opened = after(scene.text(scene.opening, tools), QUESTION)
    handed_over, handed_back = between(chat, QUESTION, ANSWER), between(chat, ANSWER, FOLLOW_UP)
    user_close = _closer(handed_over or opened, after(scene.finished(scene.opening, tools), QUESTION))
    end_of_turn = _closer(handed_back, after(scene.finished(scene.answered(), tools), ANSWER))
    user = Frame(handed_back[len(end_of_turn) :], user_close)
    assistant = Frame(handed_over[len(user_close) :], end_of_turn)
    system = None
    if SYSTEM in (first := scene.text(scene.opening, tools)):
        lead, _, rest = first.partition(SYSTEM)
        system = Frame(_from_marker(lead), _closer(rest.partition(QUESTION)[0], user_close))
    user = user._replace(open=user.open.partition(SYSTEM)[0])
    result, result_turn = _result(scene, user, assistant)
    return Layout(system, user, assistant, result, result_turn, opened.removeprefix(user_close))


def _closer(gap: str, at_the_end: str) -> str:
    """The part of the gap between two messages that belongs to the first."""
    closer = before_opener(common_start(gap, at_the_end))  # some templates always open the next turn
    if closer.strip() and closer != gap:
        return closer
    first = MARKER.search(gap)
    if first and is_closing(first[0]) and not gap[: first.start()].strip():
        return gap[: len(gap) - len(gap[first.end() :].lstrip())]
    return gap[: len(gap) - len(gap.lstrip())]


def _from_marker(text: str) -> str:
    """The last of a text that is too long to be a role's marker."""
    if len(text) <= _LONGEST_MARKER:
        return text
    start = len(text) - _LONGEST_MARKER
    return text[marker.start() :] if (marker := MARKER.search(text, start)) else "…" + text[-30:]


def _result(scene: Scene, user: Frame, assistant: Frame) -> tuple[Frame | None, str | None]:
    loop = scene.finished(scene.loop())
    if RESULTS[0] not in loop:
        return None, None
    called = scene.finished(scene.loop()[:-1])
    lead = loop.partition(RESULTS[0])[0]
    gap = after(lead, VALUES[0] if VALUES[0] in lead else QUESTION)
    opener = gap[len(common_start(gap, after(called, VALUES[0] if VALUES[0] in called else QUESTION))) :]
    sides = (_from_marker(opener.removeprefix(assistant.close)), after(loop, RESULTS[0]))
    frame = Frame(*(side.replace(NAMES[0], "NAME").replace(IDS[0], "ID") for side in sides))
    if user.open.strip() and user.open.strip() in gap:
        return frame, "user"
    resumed = between(scene.finished([*scene.loop(), said("assistant", ANSWER)]), RESULTS[0], ANSWER)
    header = THOUGHT_MARKER.split(assistant.open)[0].strip()
    ended = assistant.close.strip() in gap
    return frame, "assistant" if header and resumed and header not in resumed and not ended else "own"


def missing_generation_prompt(scene: Scene) -> str:
    """The assistant's header, if past turns have one and the prompt ends without it."""
    opened = after(scene.text(scene.opening), QUESTION)
    if opened != after(scene.finished(scene.opening), QUESTION):
        return ""
    header = between(scene.finished(scene.answered()), QUESTION, ANSWER)
    header = header[len(common_start(header, opened)) :]
    # A template that always adds the header leaves at most the thought's markers over.
    always = any(not is_closing(marker) for marker in MARKER.findall(opened))
    return "" if always else THOUGHT_MARKER.sub("", header).strip()


def closed_generation_prompt(scene: Scene) -> str:
    """The end of turn, if the prompt has one after the assistant's header."""
    header = between(scene.finished(scene.answered()), QUESTION, ANSWER).rstrip()
    opened, closer = after(scene.text(scene.opening), QUESTION), scene.end_of_turn().strip()
    return closer if header and opened.startswith(header) and opened[len(header) :].strip() == closer else ""


def history_rewrite(scene: Scene, has_calls: bool) -> str | None:
    """How text that was already sent changes once the conversation goes on; None if it never does."""
    history = scene.long_history() if has_calls else scene.followed_up(THOUGHT)
    sent = [count for count, message in enumerate(history, 1) if message["role"] in ("user", "tool")]
    final = scene.finished(history)
    for count in (*sent[:-1], len(history) - 1):
        early = scene.finished(history[:count])
        # Only the text up to the last message counts: what closes it may be a generation prompt.
        early = early[: early.rfind(history[count - 1]["content"]) + 1]
        if final and not final.startswith(early):
            lost = early[len(common_start(early, final)) :]
            if THOUGHT in early and THOUGHT not in final:
                return "past reasoning is dropped"
            if any(mark in lost for mark in (DESCRIPTION, SYSTEM)):
                return f"the {'tools move' if DESCRIPTION in lost else 'system text moves'} to the last user turn"
            return "past reasoning is dropped" if LAST_THOUGHT in lost else "a past turn's markers change"
    return None
