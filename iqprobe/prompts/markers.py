"""Compare pieces of prompts without cutting a marker in half."""

import re
from os.path import commonprefix

MARKER = re.compile(r"<[^\s<>]{1,60}>|\[/?[A-Z_]{3,30}\]")
# Markers are never matched to a model, only to what they say of themselves.
THOUGHT_MARKER = re.compile(r"<[^\s<>]{0,30}(?:think|thought|reason)[^\s<>]{0,20}>|\[/?THINK\w{0,9}\]|◁/?think▷", re.I)
_CLOSING = re.compile(r"^.{1,2}/|end|close|stop|suffix|eo[tsm]|^<\w+\|>", re.I)
_OPENING = re.compile(r"start|begin|open", re.I)
_HALF_OPEN = re.compile(r"<[^\s<>]{0,60}\Z|\[/?[A-Z_]{1,30}\Z")
_HALF_CLOSED = re.compile(r"[^<\[{\s]{0,60}?[>\]]")


def is_closing(marker: str) -> bool:
    return bool(_CLOSING.search(marker))


def before_opener(text: str) -> str:
    """The text up to its first marker that says that it begins something."""
    opener = next((found for found in MARKER.finditer(text) if _OPENING.search(found[0])), None)
    return text[: opener.start()] if opener else text


def _shared(a: str, b: str) -> str:
    return commonprefix([a, b])  # noqa: RUF071  (these are texts, not paths)


def common_start(a: str, b: str) -> str:
    shared = _shared(a, b)
    half = None if shared in (a, b) else _HALF_OPEN.search(shared, max(len(shared) - 62, 0))
    return shared[: half.start()] if half else shared


def common_end(a: str, b: str) -> str:
    shared = _shared(a[::-1], b[::-1])[::-1]
    half = None if shared in (a, b) else _HALF_CLOSED.match(shared)
    return shared[half.end() :] if half else shared


def difference(a: str, b: str) -> tuple[int, str, str]:
    """Where two texts part, and what each has there before they join again."""
    start = len(common_start(a, b))
    end = common_end(a[start:], b[start:])
    return start, a[start:].removesuffix(end), b[start:].removesuffix(end)


def after(text: str, mark: str) -> str:
    return text.rpartition(mark)[2] if mark in text else ""


def between(text: str, first: str, second: str) -> str:
    rest, found, _ = after(text, first).partition(second)
    return rest if found else ""


def ends_in_open_thought(text: str) -> bool:
    text = text.rstrip()[-80:]
    return any(found.end() == len(text) and not is_closing(found[0]) for found in THOUGHT_MARKER.finditer(text))
