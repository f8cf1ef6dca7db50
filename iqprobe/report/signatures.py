"""Drop reasoning signatures and encrypted reasoning, which can hold an account's id, from bytes to be shared."""

import re

_DROPPED = b"[dropped]"
_NAME = rb"(?:(?:thought|thinking|reasoning)_?)?signature|encrypted_?(?:content|index)|reasoning_opaque|redactedContent"
# Written for bytes, not parsed values: a body may be cut off or broken, or quote JSON inside a string.
_TOKEN = rb"(?P<value>(?:[\w+/=.:#|~\x80-\xff-]|\\++[/un])++)"
_VALUE = rb"""\\*+["']\s*+:\s*+\\*+["']%s(?=\\*+(?:["'\r\n]|\Z))""" % _TOKEN
_FIELD = re.compile(rb"""["'](?:%s)%s""" % (_NAME, _VALUE), re.IGNORECASE)
# `data` is opaque reasoning only in a block of one of these types.
_OPAQUE_TYPE = re.compile(rb"redacted_thinking|reasoning\.encrypted")
_FLAT_OBJECT = re.compile(rb"\{[^{}]*")
_DATA = re.compile(rb"""["']data%s""" % _VALUE)
_IN_CALL_ID = re.compile(rb"__thought__" + _TOKEN)  # as LiteLLM carries Gemini's
_LONG_TOKEN = re.compile(rb"[\w+/-]{16,}=*")


def drop_signatures(*bodies: bytes) -> list[bytes]:
    """A signature in one body is dropped from the others too, where an error may quote it without its name."""
    found: set[bytes] = set()

    def drop(field: re.Match[bytes]) -> bytes:
        found.add(field["value"])
        return field[0][: field.start("value") - field.start()] + _DROPPED

    def without_fields(body: bytes) -> bytes:
        if _OPAQUE_TYPE.search(body):
            body = _FLAT_OBJECT.sub(lambda o: _DATA.sub(drop, o[0]) if _OPAQUE_TYPE.search(o[0]) else o[0], body)
        return _IN_CALL_ID.sub(drop, _FIELD.sub(drop, body))

    cleaned = [without_fields(body) for body in bodies]
    if not found:
        return cleaned
    return [_LONG_TOKEN.sub(lambda token: _DROPPED if token[0] in found else token[0], body) for body in cleaned]


def drop_from_text(text: str) -> str:
    return drop_signatures(text.encode("utf-8", "backslashreplace"))[0].decode()
