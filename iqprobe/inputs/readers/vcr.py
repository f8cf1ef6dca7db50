"""A cassette in YAML or JSON, as vcrpy, pytest-recording, Ruby's VCR, Betamax and go-vcr write it."""

import base64
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from iqprobe.core.errors import BadInput
from iqprobe.core.exchange import Exchange, Origin
from iqprobe.core.jsontext import encode_json
from iqprobe.core.paths import as_count, as_dict, as_list, as_text, dig
from iqprobe.inputs.captured import CapturedRequest, Headers, captured_exchange, no_model_traffic
from iqprobe.inputs.readers.reader import Entry, InputFile

_START = re.compile(
    rb'^(?:http_)?interactions:|"(?:http_)?interactions"\s*:\s*\[\s*\{\s*"(?:request|rec)', re.MULTILINE
)


def entries(file: InputFile) -> Iterator[Entry]:
    start = _START.search(file.head)
    if not start or b"```" in file.head[: start.start()]:  # a code block is read by itself, later
        return
    cassette = file.json if file.head.startswith(b"{") else _load_yaml(file)
    interactions = as_list(dig(cassette, "interactions") or dig(cassette, "http_interactions"))
    is_empty = True
    for number, interaction in enumerate(interactions, 1):
        request = as_dict(dig(interaction, "request"))
        url = as_text(request.get("uri") or request.get("url"))
        sent = CapturedRequest(url, _headers(request), _body(request).decode("utf-8", "replace"))
        if as_text(request.get("method")).upper() == "POST" and sent.asks_a_model:
            is_empty, response = False, as_dict(interaction.get("response"))
            origin = Origin("VCR cassette", f"interaction {number}")
            yield Entry(partial(_exchange, sent, response), origin, has_reply=bool(response))
    if is_empty:
        raise no_model_traffic(file.path, len(interactions))


def _load_yaml(file: InputFile) -> Any:
    from iqprobe.inputs.yaml_data import load_yaml  # PyYAML is slow to import

    return load_yaml(file.data, file.path)


def _exchange(sent: CapturedRequest, response: dict[str, Any]) -> Exchange:
    status = as_count(dig(response, "status", "code") or response.get("status_code") or response.get("code"))
    return captured_exchange(sent, status or 200, _headers(response), _body(response))


def _headers(message: dict[str, Any]) -> Headers:
    headers = as_dict(message.get("headers")).items()
    return [(str(name), as_text(value)) for name, values in headers for value in as_list(values) or [values]]


def _body(message: dict[str, Any]) -> bytes:
    if "parsed_body" in message:  # pydantic-ai's serializer
        return encode_json(message["parsed_body"])
    body = message.get("body", message.get("content"))
    if encoded := as_text(dig(body, "base64_string")):
        try:
            return base64.b64decode(encoded)
        except ValueError:
            raise BadInput("a body in the cassette is not base64", "Record it again.") from None
    if isinstance(body, dict):
        body = body.get("string")
    return body if isinstance(body, bytes) else as_text(body).encode("utf-8", "backslashreplace")
