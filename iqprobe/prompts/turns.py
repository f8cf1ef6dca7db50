"""Faults in how a rendered prompt begins and ends its turns. Markers are judged by their form alone."""

import re

from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.prompts.conversations import ANSWER, CITY, FOLLOW_UP, QUESTION
from iqprobe.prompts.layout import written_call
from iqprobe.prompts.markers import MARKER, THOUGHT_MARKER, after, between, common_start, is_closing

_CONTROL_TOKEN = re.compile(r"<[|｜][^\s<>]+[|｜]>")
# What looks like one of the model's own tokens, unlike a tag such as </tool_call>.
_TOKEN = re.compile(rf"{_CONTROL_TOKEN.pattern}|<\w+\|>|<end_of_\w+>|<\w+:eos>")
# Several families were trained on these as plain text.
_PLAIN_ROLE = re.compile(r"<\|(system|user|assistant)\|>")
_ASSISTANT = re.compile(r"assistant|model|bot\b|\bai\b", re.I)
_SHORTEST_MARKER = len("<s>")
_USER_HEADER = re.compile(rf"(.{{{_SHORTEST_MARKER},}}?)(?:user|human)\W*", re.I)


def _squeezed(text: str) -> str:
    """The text without white space and thought markers, which rightly differ from turn to turn."""
    return "".join(THOUGHT_MARKER.sub("", text).split())


def unopened_turn(opening: str, continued: str, last: str) -> str | None:
    """Evidence that a prompt ending after `last` does not open the assistant's turn as a past answer's is opened."""
    ending, header = after(opening, last), between(continued, last, ANSWER)
    if last not in opening or not header or _opens_answer(ending, header, between(continued, ANSWER, FOLLOW_UP)):
        return None
    return f"past answers follow {clip(header, 70)!r}, and the prompt ends {clip(ending, 70)!r}"


def _opens_answer(ending: str, header: str, after_answer: str) -> bool:
    if _squeezed(ending) == _squeezed(header):
        return True
    if _ends_as_after_an_answer(_squeezed(ending), _squeezed(header), _squeezed(after_answer)):
        return False
    if _ASSISTANT.search(header):
        return bool(_ASSISTANT.search(ending))
    missing = header[len(common_start(header, ending)) :]
    return not _squeezed(missing) or any(not is_closing(marker) for marker in MARKER.findall(ending))


def _ends_as_after_an_answer(ending: str, header: str, after_answer: str) -> bool:
    """Whether the prompt ends with what closes an answer, or with a marker that opens only the user's turn."""
    closers = (after_answer[:length] for length in range(_SHORTEST_MARKER, min(len(ending), len(after_answer)) + 1))
    if any(ending.endswith(closer) and not header.endswith(closer) for closer in closers):
        return True
    last_marker = MARKER.findall(ending)[-1:]
    return any(after_answer.endswith(marker) and marker not in header for marker in last_marker)


def turn_fault(conversation: str) -> Finding | None:
    """`conversation` is the prompt of a question, an answer and a second question."""
    to_answer, to_user = between(conversation, QUESTION, ANSWER), between(conversation, ANSWER, FOLLOW_UP)
    if ANSWER not in conversation or not to_answer.strip():
        return None
    if _squeezed(to_answer) == _squeezed(to_user):
        text = f"both roles' turns begin with {clip(to_user.strip(), 70)!r}"
    elif end := _end_of_user_turn_only(to_answer.strip(), to_user.strip()):
        text = f"the user's turn ends with {end}, and the assistant's never ends"
    elif end := _end_of_answer_only(to_answer.strip(), to_user.strip()):
        text = f"the assistant's turn ends with {end}, and the user's never ends"
    else:
        return None
    return Finding("TURN_MARKERS_WRONG", text)


def _end_of_user_turn_only(to_answer: str, to_user: str) -> str | None:
    """Some families end no turn at all, so an answer's missing end shows only where the user's turn has one."""
    user_end, next_marker = _first_marker(to_answer), _first_marker(to_user)
    if _is_end_token(user_end) and not is_closing(next_marker):
        return user_end
    # The user's text is inside a pair of tags, as in [INST] and [/INST], and the next pair follows the answer directly.
    if "/" in user_end and user_end.replace("/", "", 1) == next_marker:
        return user_end
    # Every role's header begins alike, and only the assistant's has something before it.
    if header := _USER_HEADER.fullmatch(_squeezed(to_user)):
        end, has_header, role = _squeezed(to_answer).partition(header[1])
        if end and has_header and _ASSISTANT.match(role):
            return end
    return None


def _end_of_answer_only(to_answer: str, to_user: str) -> str | None:
    """The header that comes after an answer's end comes directly after the user's text."""
    answer_end, after_question = _first_marker(to_user), _first_marker(to_answer)
    header = MARKER.search(to_user, len(answer_end))
    if is_closing(answer_end) and header and header[0] == after_question and not is_closing(after_question):
        return answer_end
    return None


def unended_call_turn(conversation: str) -> str | None:
    """Evidence that a turn with a call runs into the result's turn, in a template that ends its other turns."""
    end_and_header = MARKER.findall(between(conversation, ANSWER, FOLLOW_UP))[:2]
    if len(end_and_header) < 2 or not _is_end_token(end_and_header[0]) or is_closing(end_and_header[1]):
        return None
    end, header = end_and_header
    rest_of_call, has_header, _ = after(written_call(conversation), CITY).partition(header)
    if not has_header or _TOKEN.search(rest_of_call):
        return None
    # Command R+ was published with a code block as the end of such a turn, so that can't be called a fault.
    if rest_of_call.rstrip().endswith("```"):
        return None
    return f"an answer ends with {end}, and a call is followed directly by {header}"


def control_tokens(conversation: str) -> list[str]:
    found = dict.fromkeys(_CONTROL_TOKEN.findall(after(conversation, QUESTION)))
    return [marker for marker in found if not _PLAIN_ROLE.fullmatch(marker)]


def _first_marker(text: str) -> str:
    """The marker that the text begins with, or an empty string."""
    marker = MARKER.match(text)
    return marker[0] if marker else ""


def _is_end_token(marker: str) -> bool:
    return bool(_TOKEN.fullmatch(marker)) and is_closing(marker)
