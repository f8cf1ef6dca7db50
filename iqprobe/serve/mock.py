"""Serve recordings back, byte for byte, to the request that got them."""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from iqprobe.core.errors import OverLimit
from iqprobe.core.exchange import Exchange
from iqprobe.serve.headers import as_pairs
from iqprobe.serve.request_body import decompress, parse_request
from iqprobe.serve.routes import chat_protocol, is_model_route
from iqprobe.store.credentials import find_secrets
from iqprobe.store.masking import mask_json, protecting
from iqprobe.wire.protocols import PROTOCOLS

Recorded = tuple[str, Exchange]
_CONVERSATION = sorted({protocol.prompt_key for protocol in PROTOCOLS.values()})


def _keys(request: Any, path: str) -> list[str]:
    """What a request is matched on, the strictest first: all of it, all but the model, then its conversation."""
    if not isinstance(request, dict):
        return [f"GET {path}"]
    stream = request.get("stream") is True or "streamGenerateContent" in path
    body = {key: value for key, value in request.items() if key != "stream"}
    conversation = [body.get(key) for key in _CONVERSATION]
    views = (body, body | {"model": None}, [conversation, body.get("tools")])
    return [json.dumps([rank, stream, view], sort_keys=True) for rank, view in enumerate(views)]


def _route(path: str) -> str:
    """A path's name for matching. A chat route is known by its protocol, since base URLs differ in their prefix."""
    protocol = chat_protocol(path)
    return protocol.name if protocol else path.rstrip("/")


def _lacks_bodies(exchange: Exchange) -> bool:
    """The proxy keeps no bodies of a route that is not a model's."""
    if exchange.body or exchange.request is not None or exchange.url is None:
        return False
    return not is_model_route(urlsplit(exchange.url).path)


class Mock:
    """An ASGI app. Recordings of one request are served in turn, so a flaky fault stays flaky."""

    def __init__(
        self, recordings: Sequence[Recorded], *, any_request: bool = False, log: Callable[[str], None] | None = None
    ) -> None:
        self._log = log or (lambda line: None)
        recordings = [(source, exchange) for source, exchange in recordings if not _lacks_bodies(exchange)]
        self._fallback = deque(recordings if any_request else ())
        self._models = list(dict.fromkeys(exchange.model for _, exchange in recordings if exchange.model)) or ["mock"]
        self._by_key: dict[tuple[str | None, str], deque[Recorded]] = defaultdict(deque)
        for source, exchange in recordings:
            if exchange.request is None and exchange.url is None:
                self._fallback.append((source, exchange))  # a saved body has no request to match
            path = urlsplit(exchange.url or "").path
            route = _route(path) if exchange.url else None  # with no URL, it answers on any route
            for key in _keys(exchange.request, path):
                self._by_key[route, key].append((source, exchange))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        method, path = scope["method"], scope["path"]
        request = await _read_request(Request(scope, receive))
        with protecting(find_secrets(headers=as_pairs(scope["headers"]), request=request)):
            masked = mask_json(request)  # as it would have been stored
        key_pairs = zip(_keys(request, path), _keys(masked, path), strict=True)
        keys = [(route, key) for pair in key_pairs for key in pair for route in (_route(path), None)]
        matches = (self._by_key[key] for key in keys if key in self._by_key)
        if queue := next(matches, self._fallback if method == "POST" else None):
            source, exchange = queue[0]
            queue.rotate(-1)
            self._log(f"{method} {path}  {exchange.status}  {source}")
            await _replay(exchange, send)
        elif method == "GET" and (listers := [p for p in PROTOCOLS.values() if path.endswith(p.models_route)]):
            # Several protocols share a route, and each reads its own key of the list.
            listing = {key: value for p in listers for key, value in p.model_list(self._models).items()}
            await JSONResponse(listing)(scope, receive, send)
        else:
            self._log(f"{method} {path}  404  no recording matches")
            message = "No recording matches this request. Start `iqprobe mock` with --any to answer every request."
            await JSONResponse({"error": {"message": message}}, 404)(scope, receive, send)


async def _read_request(request: Request) -> Any:
    try:
        return parse_request(decompress(await request.body(), request.headers.get("content-encoding", "")))
    except (ValueError, OverLimit):
        return None


async def _replay(exchange: Exchange, send: Send) -> None:
    body = exchange.body
    guessed = "text/event-stream" if body.lstrip().startswith((b"data:", b"event:", b":")) else "application/json"
    headers = {"content-type": guessed} | {
        name: value
        for name, value in exchange.headers.items()
        if name in ("content-type", "server", "retry-after") and value.isascii() and value.isprintable()
    }
    start = {"status": exchange.status or 502, "headers": [(k.encode(), v.encode()) for k, v in headers.items()]}
    await send({"type": "http.response.start", **start})
    for begin, end in pairwise([0, *accumulate(size for _, size in exchange.arrivals[:-1]), len(body)]):
        await send({"type": "http.response.body", "body": body[begin:end], "more_body": True})
    # Returning without this drops the connection, as happened to a reply that was cut.
    if exchange.ending == "complete":
        await send({"type": "http.response.body"})
