"""A tool's result that is a program's name for an object, where the object's data should be."""

import re
from collections.abc import Iterator

from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.core.paths import leaves
from iqprobe.core.request_view import RequestView, decoded

_LONGEST_RESULT = 2000  # characters; a longer one has data in it
_NOT_AWAITED = (
    r"<coroutine object [\w.<>]+ at 0x\w+>|<(?:Task|Future) pending\b.*>|<Future at 0x\w+ state=\w+.*>"
    r"|\[object Promise\]|Promise \{ <pending> \}"
)
_NOT_CONVERTED = (
    r"\[object (?:Object|Response|Map|Set|ReadableStream|(?:Async)?Generator)\]"
    r"|<(?:(?:async_)?generator object [\w.<>]+|function [\w.<>]+|[\w.<>]+ object) at 0x\w+>|<Response \[\d{3}[\w ]*\]>"
)
_OBJECT = f"(?:{_NOT_AWAITED}|{_NOT_CONVERTED})"
# One such name or a list of them, which may follow a label such as "Error: ".
_ONLY_OBJECTS = rf"(?P<label>\w[\w ]{{0,40}}: )?\[?{_OBJECT}(?:,\s?{_OBJECT})*+\]?"
_CODE = r"\w\("
_AWAIT_FIX = "The tool is asynchronous, and the agent did not wait for it. Await it, and send what it returns."


def result_faults(request_view: RequestView) -> Iterator[Finding]:
    """Only the results since the model's last call, so that one fault is not reported again in every later turn."""
    results, calls = [], []
    for turn in reversed(request_view.turns):
        if turn.role == "assistant":
            calls = turn.calls
            break
        if turn.role == "tool":
            results.append(turn)
    for result in reversed(results):
        text = _unwrapped(result.text or "")
        if text.endswith((">", "]", "> }")) and (found := re.fullmatch(_ONLY_OBJECTS, text)):
            # A tool that runs the model's code may rightly print such a name.
            is_doubtful = found["label"] or any(re.search(_CODE, str(call.arguments)) for call in calls)
            yield Finding(
                "RESULT_NOT_SERIALISED",
                f"a tool's result is {clip(text, 100)!r}, so the model does not get the data",
                request_at=result.at,
                level="warning" if is_doubtful else "error",
                fix=_AWAIT_FIX if re.search(_NOT_AWAITED, text) else "",
            )


def _unwrapped(result: str) -> str:
    """The result without any JSON around its only value, as in {"output": "..."}. Empty if it is too long."""
    if len(result) > _LONGEST_RESULT:
        return ""
    values = [value for _, value in leaves(decoded(result))] if result.startswith(('"', "{", '["')) else []
    return (values[0] if len(values) == 1 and isinstance(values[0], str) else result).strip()
