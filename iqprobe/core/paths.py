"""Field paths: tuples inside iqprobe, JMESPath expressions outside."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

FieldPath = tuple[str | int, ...]
Span = tuple[int, int]

_PLAIN_KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def format_path(path: FieldPath) -> str:
    return "".join(map(_format_step, path)).removeprefix(".") or "@"


@lru_cache(maxsize=1024)
def _format_step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    return "." + (step if _PLAIN_KEY.fullmatch(step) else json.dumps(step, ensure_ascii=False))


def dig(value: Any, *path: str | int) -> Any:
    """The value at a path, or None wherever the document has another shape."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and -len(value) <= step < len(value):
            value = value[step]
        else:
            return None
    return value


def leaves(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield from leaves(child, (*path, key))
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from leaves(child, (*path, index))
    else:
        yield path, value


def as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_count(value: Any) -> int | None:
    return value if type(value) is int else None
