"""Give a value that arrived as raw text the type that its schema declares."""

from collections.abc import Mapping
from typing import Any

from iqprobe.core.literal import LiteralError, read_whole
from iqprobe.core.paths import as_list, dig


def type_arguments(raw: Mapping[str, str], schema: Any) -> dict[str, Any]:
    return {key: _type_value(text, dig(schema, "properties", key, "type")) for key, text in raw.items()}


def _type_value(text: str, declared: Any) -> Any:
    if "string" in (as_list(declared) or [declared]):
        return text
    try:
        return read_whole(text).value
    except LiteralError:
        return text
