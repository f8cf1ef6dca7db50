"""Which recording the mock answers a request with."""

import gzip

from iqprobe.core.exchange import Exchange
from iqprobe.serve.listener import Listener
from iqprobe.serve.mock import Mock
from tests.support.bodies import REQUEST, encode
from tests.support.proxying import post


def answers(exchanges, *paths):
    with Listener(0).in_background(Mock([("recording", exchange) for exchange in exchanges])) as url:
        responses = [post(url, REQUEST, path) for path in paths]
    return [response.body if response.status == 200 else response.status for response in responses]


def test_two_routes_with_one_body_are_told_apart():
    chat = Exchange(b"chat", REQUEST, url="https://example.test/api/v1/chat/completions")
    tokens = Exchange(b"tokens", REQUEST, url="https://example.test/tokenize")
    paths = ("/tokenize", "/tokenize", "/v1/chat/completions", "/apply-template")
    assert answers([chat, tokens], *paths) == [b"tokens", b"tokens", b"chat", 404]


def test_a_recording_with_no_url_answers_on_any_route():
    assert answers([Exchange(b"chat", REQUEST)], "/v1/chat/completions") == [b"chat"]


def test_a_route_whose_bodies_were_not_stored_is_not_served():
    with Listener(0).in_background(Mock([("recording", Exchange(b"", url="https://example.test/login"))])) as url:
        assert post(url, b"", "/login", method="GET").status == 404


def test_a_compressed_request_with_a_secret_matches_its_masked_recording():
    key = "planted-header-4711"

    def asking(text):
        return {"messages": [{"role": "user", "content": text}]}

    recorded = Exchange(b"chat", asking("*" * len(key)))
    with Listener(0).in_background(Mock([("recording", recorded)])) as url:
        headers = {"content-encoding": "gzip", "x-api-key": key}
        assert post(url, gzip.compress(encode(asking(key))), headers=headers).body == b"chat"
