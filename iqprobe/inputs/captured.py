"""An HTTP exchange that another tool captured, as HAR files and VCR cassettes hold them."""

import re
from typing import NamedTuple

from iqprobe.core.errors import BadInput
from iqprobe.core.exchange import Exchange
from iqprobe.core.jsontext import json_or_none
from iqprobe.core.paths import as_text, dig
from iqprobe.store.credentials import in_text, outside_body
from iqprobe.store.masking import mask_headers, mask_url, protect_recent
from iqprobe.store.recording import set_decoded_body
from iqprobe.wire.protocols import CHAT, protocol_of_route

Headers = list[tuple[str, str]]

_PROMPT = re.compile(r'"(?:messages|contents|input)"\s*:')
_CONVERSATION = re.compile(r'"messages"\s*:\s*\[\s*\{\s*"(?:role|content)"')
_NOT_GENERATION = re.compile(r"(?:count_?tokens|tokenize|apply-template|/threads.*)/?$", re.IGNORECASE)
_COMPRESSED = (b"\x1f\x8b", b"\x78\x01", b"\x78\x9c", b"\x78\xda")  # how gzip and zlib begin
_DROPPED_HEADERS = ("content-encoding", "content-length", "set-cookie", "transfer-encoding")


class CapturedRequest(NamedTuple):
    url: str
    headers: Headers
    body: str

    @property
    def path(self) -> str:
        return self.url.partition("?")[0]

    @property
    def asks_a_model(self) -> bool:
        """For a POST. The route is not enough: other services have /messages too, and gateways have their own."""
        if _NOT_GENERATION.search(self.path):
            return False
        if protocol := protocol_of_route(self.path):
            return bool(_PROMPT.search(self.body)) or (protocol is CHAT and not self.body)
        return bool(_CONVERSATION.search(self.body)) and '"model"' in self.body


def captured_exchange(sent: CapturedRequest, status: int, headers: Headers, body: bytes) -> Exchange:
    """From now on, the credentials in its headers and its URL are masked in all output."""
    request = json_or_none(sent.body)
    model, request_body = as_text(dig(request, "model")), sent.body.encode("utf-8", "replace")
    protect_recent(outside_body(sent.url, [*sent.headers, *headers], model, request_body))
    if request is None:  # any other body stays in the exchange, which `load_entry` searches
        protect_recent(in_text(request_body))
    kept = mask_headers((name.lower(), value) for name, value in headers if name.lower() not in _DROPPED_HEADERS)
    exchange = Exchange(body, request, status, mask_url(sent.url), kept)
    exchange.model, exchange.stream = model or None, dig(request, "stream") is True
    if protocol := protocol_of_route(sent.path):
        exchange.protocol = protocol.name
        exchange.model = protocol.routed_model(sent.path) or exchange.model
        exchange.stream = protocol.url_asks_for_stream(sent.url) or exchange.stream
    _decompress(exchange, {name.lower(): value for name, value in headers}.get("content-encoding", ""))
    return exchange


def _decompress(exchange: Exchange, encoding: str) -> None:
    """Some tools store the body as it came, and others decode it and keep the header, so only the bytes can tell."""
    if exchange.body.startswith(_COMPRESSED):
        exchange.headers["content-encoding"] = "gzip"
        set_decoded_body(exchange, exchange.body)
        del exchange.headers["content-encoding"]
    elif encoding in ("br", "zstd") and not re.match(rb"\s*(?:[{\[<:]|data:|event:|$)", exchange.body):
        raise BadInput(
            f"the reply was stored in the {encoding} encoding, which iqprobe does not decode",
            "Record it again with the header `Accept-Encoding: gzip`, or with vcrpy's decode_compressed_response=True.",
        )


def no_model_traffic(path: object, count: int) -> BadInput:
    return BadInput(
        f"{path} holds no request to a model's chat route (HTTP exchanges in it: {count:,})",
        "Record it again while the client calls the model.",
    )
