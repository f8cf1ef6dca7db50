"""Faults in a rendered prompt: its turns' markers, and how it writes a call. Nothing here does I/O."""

import html
import re

from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.dialects.rows import Dialect
from iqprobe.dialects.scan import read_text
from iqprobe.prompts.conversations import ANSWER, CITY, FOLLOW_UP, QUESTION, RESULT, TOOL, control_tool
from iqprobe.prompts.markers import MARKER, THOUGHT_MARKER, after, between, common_start, is_closing
from iqprobe.schemas.tools import tools_by_name

TOOLS = tools_by_name([control_tool()])
HTML_TEXT = "if a < b && b > c"
_CONTROL_TOKEN = re.compile(r"<[|｜][^\s<>]+[|｜]>")
_TURN_TOKEN = re.compile(rf"{_CONTROL_TOKEN.pattern}|<\w+\|>|<end_of_\w+>|<\w+:eos>")
# Several families were trained on these as plain text.
_PLAIN_ROLE = re.compile(r"<\|(system|user|assistant)\|>")
_ASSISTANT = re.compile(r"assistant|model|bot\b|\bai\b", re.I)
_CALL_MARKER = re.compile(r"(?:tool|function)[_▁]?calls?\W*$", re.I)
# The two keys of a JSON call: in an example that the instructions give, and in the call that the template wrote.
_EXAMPLE_KEYS = re.compile(rf'\{{\s*"(\w*name)":(?!\s*"{TOOL}")[^,{{}}]{{1,60}},\s*"(\w*(?:arg|param|input)\w*)":')
_WRITTEN_KEYS = re.compile(rf'"(\w+)":\s*"{TOOL}"|"(\w+)":\s*\{{\s*"city"')
_WRITES_JSON = "writes arguments as plain JSON"


def _squeezed(text: str) -> str:
    """The text without white space and thought markers, which rightly differ from turn to turn."""
    return "".join(THOUGHT_MARKER.sub("", text).split())


def unopened_turn(opening: str, continued: str, last: str) -> str | None:
    """Evidence that a prompt ending after `last` does not open the assistant's turn as a past answer's is opened."""
    ending, header = after(opening, last), between(continued, last, ANSWER)
    if last not in opening or not header or _squeezed(ending) == _squeezed(header):
        return None
    answer_end = MARKER.match(_squeezed(after(continued, ANSWER)))
    if answer_end and _squeezed(ending).endswith(answer_end[0]) and not _squeezed(header).endswith(answer_end[0]):
        is_open = False
    elif _ASSISTANT.search(header):
        is_open = bool(_ASSISTANT.search(ending))
    else:
        missing = header[len(common_start(header, ending)) :]
        is_open = not _squeezed(missing) or any(not is_closing(marker) for marker in MARKER.findall(ending))
    return None if is_open else f"past answers follow {clip(header, 70)!r}, and the prompt ends {clip(ending, 70)!r}"


def turn_fault(conversation: str) -> Finding | None:
    """Of a question, an answer and a second question."""
    to_answer, to_user = between(conversation, QUESTION, ANSWER), between(conversation, ANSWER, FOLLOW_UP)
    if ANSWER not in conversation or not to_answer.strip():
        return None
    if _squeezed(to_answer) == _squeezed(to_user):
        return Finding("TURN_MARKERS_WRONG", f"both roles' turns begin with {clip(to_user.strip(), 70)!r}")
    user_end, answer_end = (MARKER.match(gap.lstrip()) for gap in (to_answer, to_user))
    if user_end and _ends_turn(user_end[0]) and not (answer_end and is_closing(answer_end[0])):
        return Finding("TURN_MARKERS_WRONG", f"the user's turn ends with {user_end[0]}, and the assistant's never ends")
    header = MARKER.search(to_user, answer_end.end()) if answer_end and is_closing(answer_end[0]) else None
    if user_end and answer_end and header and header[0] == user_end[0] and not is_closing(header[0]):
        return Finding(
            "TURN_MARKERS_WRONG", f"the assistant's turn ends with {answer_end[0]}, and the user's never ends"
        )
    return None


def unended_call_turn(conversation: str) -> str | None:
    """Evidence that a turn with a call runs into the result's turn, in a template that ends its other turns."""
    end_and_header = MARKER.findall(between(conversation, ANSWER, FOLLOW_UP))[:2]
    if len(end_and_header) < 2 or not _ends_turn(end_and_header[0]) or is_closing(end_and_header[1]):
        return None
    end, header = end_and_header
    rest_of_call, has_header, _ = after(written_call(conversation), CITY).partition(header)
    if not has_header or any(_is_token(marker) for marker in MARKER.findall(rest_of_call)):
        return None
    # Command R+ was published with a code block as the end of such a turn, so that can't be called a fault.
    if rest_of_call.rstrip().endswith("```"):
        return None
    return f"an answer ends with {end}, and a call is followed directly by {header}"


def _is_token(marker: str) -> bool:
    """Whether a marker looks like one of the model's own tokens, unlike a tag such as </tool_call>."""
    return bool(_TURN_TOKEN.fullmatch(marker))


def _ends_turn(marker: str) -> bool:
    return _is_token(marker) and is_closing(marker)


def control_tokens(conversation: str) -> list[str]:
    found = dict.fromkeys(_CONTROL_TOKEN.findall(after(conversation, QUESTION)))
    return [marker for marker in found if not _PLAIN_ROLE.fullmatch(marker)]


def written_call(prompt: str) -> str:
    """The part of a second turn's prompt that holds the call."""
    return after(prompt, QUESTION).rpartition(RESULT)[0] or after(prompt, QUESTION)


def call_fault(written: str, dialects: tuple[Dialect, ...]) -> Finding | None:
    if quoted := re.search(rf'"?\{{\s*\\+"city\\+":\s*\\+"{CITY}\\+"\s*\}}"?', written):
        return Finding("TEMPLATE_DOUBLE_ENCODES", f"arguments in the history reach the model as {quoted[0]}")
    if escaped := re.search(r"&(?:quot|#34);city\S+", written):
        text = f"arguments in the history are escaped as HTML: {clip(escaped[0], 60)}"
        return Finding("TEMPLATE_CORRUPTS", text, template_need=_WRITES_JSON)
    # Some models do write Python, but none puts a Python dict inside a JSON call.
    python = re.search(rf"\{{'city': '{CITY}'\}}", written)
    if python and (f'"{TOOL}"' in written or any(call.bad_json for call in read_text(written, TOOLS, dialects).calls)):
        text = f"arguments in the history are written as Python, not JSON: {python[0]}"
        return Finding("TEMPLATE_CORRUPTS", text, template_need=_WRITES_JSON)
    return None


def asks_for_another_syntax(prompt: str) -> bool:
    """Whether the instructions show a marker or a key for calls that the call in the history lacks."""
    instructions, written = prompt.partition(QUESTION)[0], written_call(prompt)
    shown = [marker for marker in MARKER.findall(instructions) if "call" in marker.lower()]
    return any(piece in instructions and piece not in written for piece in (*shown, '"arguments"'))


def differs_from_instructions(prompt: str) -> Finding | None:
    """Compare the call in the history with the example of a call that the same prompt gives the model."""
    instructions, written = prompt.partition(QUESTION)[0], written_call(prompt)
    lacking = _lacking_marker(instructions, written) or _lacking_key(instructions, written)
    if lacking is None:
        return None
    return Finding("DIALECT_MISMATCH", f"the model is told to write calls with {lacking}, and past calls lack it")


def _lacking_marker(instructions: str, written: str) -> str | None:
    """A pair of tags counts as an example, and a tag that is only named does not. One whole pair must be used."""
    markers = [marker for marker in MARKER.findall(instructions) if _CALL_MARKER.search(marker)]
    pairs = [(opener, closer) for closer in markers if (opener := closer.replace("/", "", 1)) != closer]
    lacking = [[tag for tag in pair if tag not in written] for pair in pairs if pair[0] in markers]
    return min(lacking, key=len)[0] if lacking and all(lacking) else None


def _lacking_key(instructions: str, written: str) -> str | None:
    used = {name_key or arguments_key for name_key, arguments_key in _WRITTEN_KEYS.findall(written)}
    lacking = [[key for key in keys if key not in used] for keys in _EXAMPLE_KEYS.findall(instructions)]
    is_json_call = f'"{TOOL}"' in written and len(used) > 1
    return f'"{lacking[0][0]}"' if is_json_call and lacking and all(lacking) else None


def is_escaped(prompt: str) -> bool:
    return HTML_TEXT not in prompt and HTML_TEXT in html.unescape(prompt)


def holds_call(output: str, dialects: tuple[Dialect, ...]) -> bool:
    return bool(read_text(output, TOOLS, dialects).calls)


def mismatch(output: str, written: str, dialects: tuple[Dialect, ...]) -> Finding | None:
    """Compare a call that the model wrote with one that the template wrote."""
    own = next(iter(read_text(output, TOOLS, dialects).calls), None)
    text = output[own.start : own.end] if own else ""
    # A server may strip the model's markers, so their absence proves nothing.
    if own is None or own.weak or not (markers := [m for m in MARKER.findall(text) if TOOL not in m]):
        return None
    keys = [f'"{key}"' for key in (own.row.name_key, own.row.arguments_key) if key and f'"{key}"' in text]
    # Within one syntax, some markers are optional.
    if any(call.row is own.row and not call.repairs for call in read_text(written, TOOLS, dialects).calls):
        markers = []
    lacking = next((piece for piece in (*markers, *keys) if piece not in written), None)
    message = f"the model writes calls with {lacking}, and the template does not"
    return Finding("DIALECT_MISMATCH", message) if lacking else None


def shown_call(text: str) -> str:
    """The call in a text, with a little of what surrounds it."""
    before, name, rest = text.partition(TOOL if TOOL in text else CITY)
    markers = [marker.start() for marker in MARKER.finditer(before)]
    ending = MARKER.search(rest, max(rest.find(CITY), 0))
    call = before[markers[-1] if markers else -30 :] + name + rest[: ending.end() if ending else 80]
    return clip(" ".join(call.split()), 140)
