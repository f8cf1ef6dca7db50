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
from iqprobe.templates.samples import (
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
    TOOLS,
    VALUES,
    Samples,
    chat_message,
)

_LONGEST_MARKER = 120


class Delimiters(NamedTuple):
    open: str
    close: str


class Layout(NamedTuple):
    system: Delimiters | None
    user: Delimiters
    assistant: Delimiters  # of a past turn; its close is the end of turn
    result: Delimiters | None
    result_turn: str | None  # "user", "assistant", or "own"
    generation_prompt: str  # all that follows the user's turn


def measure_layout(samples: Samples) -> Layout:
    tools = None if samples.render(samples.first_turn, None) else TOOLS
    chat = samples.text(samples.followed_up(), tools)
    opened = after(samples.text(samples.first_turn, tools), QUESTION)
    before_answer, after_answer = between(chat, QUESTION, ANSWER), between(chat, ANSWER, FOLLOW_UP)
    user_close = _closer(before_answer or opened, after(samples.history_text(samples.first_turn, tools), QUESTION))
    end_of_turn = _closer(after_answer, after(samples.history_text(samples.answered(), tools), ANSWER))
    user = Delimiters(after_answer[len(end_of_turn) :], user_close)
    assistant = Delimiters(before_answer[len(user_close) :], end_of_turn)
    system = None
    if SYSTEM in (first := samples.text(samples.first_turn, tools)):
        lead, _, rest = first.partition(SYSTEM)
        system = Delimiters(_from_marker(lead), _closer(rest.partition(QUESTION)[0], user_close))
    user = user._replace(open=user.open.partition(SYSTEM)[0])
    result, result_turn = _result(samples, user, assistant)
    return Layout(system, user, assistant, result, result_turn, opened.removeprefix(user_close))


def _closer(gap: str, ending_when_last: str) -> str:
    """The part of the gap between two messages that belongs to the first."""
    closer = before_opener(common_start(gap, ending_when_last))  # some templates always open the next turn
    if closer.strip() and closer != gap:
        return closer
    first = MARKER.search(gap)
    if first and is_closing(first[0]) and not gap[: first.start()].strip():
        return gap[: len(gap) - len(gap[first.end() :].lstrip())]
    return gap[: len(gap) - len(gap.lstrip())]


def _from_marker(text: str) -> str:
    """A text that is too long to be a role's marker is cut to its end, from a marker if it has one."""
    if len(text) <= _LONGEST_MARKER:
        return text
    start = len(text) - _LONGEST_MARKER
    return text[marker.start() :] if (marker := MARKER.search(text, start)) else "…" + text[-30:]


def _result(samples: Samples, user: Delimiters, assistant: Delimiters) -> tuple[Delimiters | None, str | None]:
    """What surrounds a tool's result, and whose turn it is in."""
    loop = samples.history_text(samples.tool_loop())
    if RESULTS[0] not in loop:
        return None, None
    called = samples.history_text(samples.tool_loop()[:-1])
    lead = loop.partition(RESULTS[0])[0]
    gap = after(lead, VALUES[0] if VALUES[0] in lead else QUESTION)
    opener = gap[len(common_start(gap, after(called, VALUES[0] if VALUES[0] in called else QUESTION))) :]
    sides = (_from_marker(opener.removeprefix(assistant.close)), after(loop, RESULTS[0]))
    delimiters = Delimiters(*(side.replace(NAMES[0], "NAME").replace(IDS[0], "ID") for side in sides))
    if user.open.strip() and user.open.strip() in gap:
        return delimiters, "user"
    answered = samples.history_text([*samples.tool_loop(), chat_message("assistant", ANSWER)])
    before_answer = between(answered, RESULTS[0], ANSWER)
    header = THOUGHT_MARKER.split(assistant.open)[0].strip()
    answer_has_no_header = header and before_answer and header not in before_answer
    if answer_has_no_header and assistant.close.strip() not in gap:
        return delimiters, "assistant"
    return delimiters, "own"


def history_rewrite(samples: Samples, has_calls: bool) -> str | None:
    """How text that was already sent changes once the conversation goes on; None if it never does."""
    history = samples.long_history() if has_calls else samples.followed_up(THOUGHT)
    sent = [count for count, message in enumerate(history, 1) if message["role"] in ("user", "tool")]
    final = samples.history_text(history)
    for count in (*sent[:-1], len(history) - 1):
        early = samples.history_text(history[:count])
        # Only the text up to the last message counts: what closes it may be a generation prompt.
        early = early[: early.rfind(history[count - 1]["content"]) + 1]
        if final and not final.startswith(early):
            return _describe_rewrite(early, final)
    return None


def _describe_rewrite(early: str, final: str) -> str:
    changed = early[len(common_start(early, final)) :]
    if THOUGHT in early and THOUGHT not in final:
        return "past reasoning is dropped"
    if DESCRIPTION in changed:
        return "the tools move to the last user turn"
    if SYSTEM in changed:
        return "the system text moves to the last user turn"
    return "past reasoning is dropped" if LAST_THOUGHT in changed else "a past turn's markers change"
