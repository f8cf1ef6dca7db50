"""Find the server's own error message, in any of the shapes that providers use."""

from typing import Any

from iqprobe.core.jsontext import dump_json
from iqprobe.core.paths import FieldPath, as_list, as_text, dig

_MESSAGE_KEYS = ("message", "detail", "msg", "error_msg", "status_msg", "Message")
_INNER_KEYS = ("error", "upstream_error", "detail")
_CODE_KEYS = ("code", "error_code")
_ENVELOPE_KEYS = frozenset({*_CODE_KEYS, "type", "object", "status", "param", "request_id"})
_SUCCESS_CODES = ("0", "200", "ok", "success")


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
        if "base_resp" in document and dig(
            document, "base_resp", "status_code"
        ):  # MiniMax, which sends 0 beside a good reply
            return _message(document["base_resp"], ("base_resp",))
        failed = failed or document.get("object") == "error" or document.get("type") == "error"
    return _message(document, ()) if failed else None


def looks_like_error(document: Any) -> bool:
    """For a body that came with a good status, and is no protocol's reply."""
    if not isinstance(document, dict):
        return False
    if document.get("detail") or document.get("Message") or dig(document, "errors", 0, "message"):
        return True
    has_failed = document.get("success") is False or any(_is_error_code(document.get(key)) for key in _CODE_KEYS)
    return has_failed and any(as_text(document.get(key)) for key in _MESSAGE_KEYS)


def is_error_envelope(document: Any) -> bool:
    """For an object that is printed inside an error's message, and may as well be a part of the request."""
    if not isinstance(document, dict) or "loc" in document or "path" in document:
        return False  # a validator's fault means little without its place
    has_message = any(document.get(key) for key in _MESSAGE_KEYS)
    return bool(document.get("error")) or (
        has_message and (len(document) == 1 or not _ENVELOPE_KEYS.isdisjoint(document))
    )


def _is_error_code(code: Any) -> bool:
    return bool(code) and str(code).lower() not in _SUCCESS_CODES


def _message(error: Any, at: FieldPath) -> tuple[str, FieldPath]:
    if isinstance(details := dig(error, "detail") or dig(error, "message", "detail"), list):
        # A validator's list of faults also quotes the input, which must not be read as the server's own words.
        faults = (f"{'.'.join(map(str, as_list(dig(d, 'loc'))))}: {as_text(dig(d, 'msg'))}" for d in details)
        if all(dig(detail, "msg") for detail in details):
            return "; ".join(fault.removeprefix("body.") for fault in faults), (*at, "detail")
    if dig(error, "errors", 0, "message"):
        return _message(error["errors"][0], (*at, "errors", 0))
    for key in _MESSAGE_KEYS:
        if text := as_text(dig(error, key)):
            # A router's own message is often only "Provider returned error".
            upstream = as_text(dig(error, "metadata", "raw"))
            return f"{text}: {upstream}" if upstream else text, (*at, key)
    for key in _INNER_KEYS:
        if isinstance(dig(error, key), dict):
            return _message(error[key], (*at, key))
    return error if isinstance(error, str) else dump_json(error), at
