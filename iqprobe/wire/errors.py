"""Find the server's own error message, in any of the shapes that providers use."""

from typing import Any

from iqprobe.core.jsontext import dump_json
from iqprobe.core.paths import FieldPath, as_list, as_text, dig


def find_error(document: Any, *, failed: bool) -> tuple[str, FieldPath] | None:
    """The message and its place. `failed` says that the status or the event's name already marks an error."""
    if isinstance(document, list):
        inner = next(((i, entry) for i, entry in enumerate(document) if dig(entry, "error")), None)
        if inner:
            return _message(inner[1]["error"], (inner[0], "error"))
    elif isinstance(document, dict):
        if document.get("error"):
            if isinstance(document["error"], str) and as_text(document.get("message")):
                return f"{document['error']}: {document['message']}", ("message",)
            return _message(document["error"], ("error",))
        failed = failed or document.get("object") == "error" or document.get("type") == "error"
    return _message(document, ()) if failed else None


def _message(error: Any, at: FieldPath) -> tuple[str, FieldPath]:
    if isinstance(details := dig(error, "detail") or dig(error, "message", "detail"), list):
        # A validator's list of faults also quotes the input, whose words must not be taken for the server's.
        faults = (f"{'.'.join(map(str, as_list(dig(d, 'loc'))))}: {as_text(dig(d, 'msg'))}" for d in details)
        if all(dig(detail, "msg") for detail in details):
            return "; ".join(faults), (*at, "detail")
    for key in ("message", "detail", "msg"):
        if text := as_text(dig(error, key)):
            # A router's own message is often only "Provider returned error".
            upstream = as_text(dig(error, "metadata", "raw"))
            return f"{text}: {upstream}" if upstream else text, (*at, key)
    return error if isinstance(error, str) else dump_json(error), at
