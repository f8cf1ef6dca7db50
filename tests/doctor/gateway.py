"""A gateway in front of a server, which may hide routes and change what passes."""

import json
import re
import urllib.error
import urllib.request
from contextlib import contextmanager

from tests.support.bodies import encode
from tests.support.server import Answer, FakeServer

NOT_FOUND = Answer({"error": {"message": "no such route"}}, 404)
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def passed_through(reply, request):
    return reply


def anonymous(reply, request):
    return {key: value for key, value in reply.items() if key not in ("timings", "system_fingerprint")}


def without_usage(reply, request):
    return {key: value for key, value in anonymous(reply, request).items() if key != "usage"}


def counting(measure):
    def change(reply, request):
        usage = {"usage": {"prompt_tokens": measure(request), "completion_tokens": 20}} if reply.get("usage") else {}
        return anonymous(reply, request) | usage

    return change


USAGES = {
    "true": anonymous,
    "missing": without_usage,
    "constant": counting(lambda request: 42),
    "json": counting(lambda request: len(json.dumps([request["messages"], request.get("tools")])) // 4),
    "text": counting(lambda request: sum(len(message["content"].split()) for message in request["messages"])),
}


def forward(url, body):
    request = urllib.request.Request(url, body or None, {"content-type": "application/json"})
    try:
        with _OPENER.open(request, timeout=300) as response:
            return Answer(response.read())
    except urllib.error.HTTPError as error:
        with error:
            return Answer(error.read(), error.code)


@contextmanager
def gateway(upstream, on_reply=anonymous, on_request=lambda request: request, *, chat_only=True):
    """Yield its base URL. `on_reply` gets each body, or each event of a stream, and the request."""
    root = upstream.removesuffix("/v1")

    def answer(seen):
        if seen.path != "/v1/chat/completions":
            return NOT_FOUND if chat_only else forward(root + seen.path, seen.body)
        got = forward(root + seen.path, encode(on_request(seen.json)))
        if got.status != 200:
            return got
        return re.sub(rb"(?m)\{.*\}$", lambda found: encode(on_reply(json.loads(found[0]), seen.json)), got.body)

    server = FakeServer(answer, get=answer)
    try:
        yield server.url
    finally:
        server.stop()
