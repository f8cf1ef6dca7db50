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


class SignatureDropper:
    """Remembers each signature that it drops, since an error message may quote one without its field's name."""

    def __init__(self) -> None:
        self._seen: set[int] = set()  # hashes, because a long run has many large signatures

    def drop(self, *bodies: bytes) -> list[bytes]:
        cleaned = [self._without_fields(body) for body in bodies]
        if not self._seen:
            return cleaned
        return [_LONG_TOKEN.sub(self._drop_if_seen, body) for body in cleaned]

    def drop_from_text(self, text: str) -> str:
        return self.drop(text.encode("utf-8", "backslashreplace"))[0].decode()

    def _without_fields(self, body: bytes) -> bytes:
        if _OPAQUE_TYPE.search(body):
            body = _FLAT_OBJECT.sub(self._drop_opaque_data, body)
        return _IN_CALL_ID.sub(self._drop_value, _FIELD.sub(self._drop_value, body))

    def _drop_opaque_data(self, block: re.Match[bytes]) -> bytes:
        return _DATA.sub(self._drop_value, block[0]) if _OPAQUE_TYPE.search(block[0]) else block[0]

    def _drop_value(self, field: re.Match[bytes]) -> bytes:
        self._seen.add(hash(field["value"]))
        return field[0][: field.start("value") - field.start()] + _DROPPED

    def _drop_if_seen(self, token: re.Match[bytes]) -> bytes:
        return _DROPPED if hash(token[0]) in self._seen else token[0]
