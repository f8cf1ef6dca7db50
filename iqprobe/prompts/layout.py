"""Faults in how a rendered prompt writes a call."""

import html
import re

from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.dialects.rows import Dialect
from iqprobe.dialects.scan import read_text
from iqprobe.prompts.conversations import CITY, QUESTION, RESULT, TOOL, control_tool
from iqprobe.prompts.markers import MARKER, after
from iqprobe.schemas.tools import tools_by_name

TOOLS = tools_by_name([control_tool()])
HTML_TEXT = "if a < b && b > c"
_CALL_MARKER = re.compile(r"(?:tool|function)[_▁]?calls?\W*$", re.I)
# The two keys of a JSON call: in an example that the instructions give, and in the call that the template wrote.
_EXAMPLE_KEYS = re.compile(rf'\{{\s*"(\w*name)":(?!\s*"{TOOL}")[^,{{}}]{{1,60}},\s*"(\w*(?:arg|param|input)\w*)":')
_WRITTEN_KEYS = re.compile(rf'"(\w+)":\s*"{TOOL}"|"(\w+)":\s*\{{\s*"city"')
_WRITES_JSON = "writes arguments as plain JSON"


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
    """Whether the instructions so much as name a marker or a key that the call in the history lacks.

    That proves no fault, but it is a reason to compare the call with one that the model writes.
    """
    if differs_from_instructions(prompt):
        return True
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


def call_markers(instructions: str) -> list[str]:
    """The markers that are named for calls, such as <tool_call>."""
    return list(dict.fromkeys(marker for marker in MARKER.findall(instructions) if _CALL_MARKER.search(marker)))


def _lacking_marker(instructions: str, written: str) -> str | None:
    """A pair of tags counts as an example, and a tag that is only named does not. One whole pair must be used."""
    markers = call_markers(instructions)
    pairs = [(opener, closer) for closer in markers if (opener := closer.replace("/", "", 1)) != closer]
    lacking = [[tag for tag in pair if tag not in written] for pair in pairs if pair[0] in markers]
    return min(lacking, key=len)[0] if lacking and all(lacking) else None


def written_keys(written: str) -> list[str]:
    """The keys of the name and of the arguments, in a call that is written as JSON."""
    return [name_key or arguments_key for name_key, arguments_key in _WRITTEN_KEYS.findall(written)]


def example_keys(instructions: str) -> list[tuple[str, str]]:
    """The same two keys, in each example that the instructions give."""
    return _EXAMPLE_KEYS.findall(instructions.replace('\\"', '"'))


def json_call_example(prompt: str) -> tuple[str, str, str] | None:
    """The text before the name, before the arguments and after them, if the instructions show a call between tags."""
    instructions = prompt.partition(QUESTION)[0]
    for marker in call_markers(instructions):
        closer = f"</{marker[1:]}"
        example = re.search(rf"{re.escape(marker)}(\s*)(\{{.{{1,200}}\}})(\s*){re.escape(closer)}", instructions)
        if example and (keys := example_keys(example[2])):
            name_key, arguments_key = keys[0]
            return f'{marker}{example[1]}{{"{name_key}": "', f'", "{arguments_key}": ', f"}}{example[3]}{closer}"
    return None


def _lacking_key(instructions: str, written: str) -> str | None:
    used = set(written_keys(written))
    lacking = [[key for key in keys if key not in used] for keys in example_keys(instructions)]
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
