"""Every send is counted, and a connection that the server is closing is not used."""

import asyncio
import gc
import itertools
import socket
import time
from base64 import b64encode
from pathlib import Path

import pytest

from iqprobe.client.endpoint import Endpoint
from iqprobe.client.recorder import Passed, Recorder
from iqprobe.core.exchange import Exchange
from tests.support.bodies import GOOD_CALL, TEXT, encode, streamed
from tests.support.server import FakeServer, Raw


def closes_soon_after(body, status=200, kind="text/event-stream"):
    """As llama.cpp does after a stream: the reply promises to keep the connection, and the next request is not read."""

    def write(connection):
        head = f"HTTP/1.1 {status} OK\r\ncontent-type: {kind}\r\ncontent-length: {len(body)}\r\n\r\n"
        connection.sendall(head.encode() + body)
        time.sleep(0.1)

    return Raw(write)


def forward(url, times):
    async def ignore(*_):
        pass

    async def work():
        recorder, exchanges = Recorder(Endpoint(url)), [Exchange(b"", status=None) for _ in range(times)]
        for exchange in exchanges:
            await recorder.forward(Passed("POST", b"/v1/chat/completions", [], b"{}"), exchange, 30, ignore, ignore)
        await recorder.close()
        return exchanges

    return asyncio.run(work())


def test_no_request_is_lost_after_a_stream(cli, fake):
    server = fake(closes_soon_after(streamed(GOOD_CALL)))
    options = ("--stream", "--repeat", 5, "--concurrency", 1, "--max-requests", 5)
    assert cli("tool-probe", "--base-url", server.url, "--model", "m", *options).status == 0
    assert len(server.posts) == 5


@pytest.mark.parametrize(
    "answer", [closes_soon_after(streamed(TEXT)), closes_soon_after(b"{}", 500, "application/json")]
)
def test_forwarding_loses_no_request_either(home, fake, answer):
    assert [exchange.ending for exchange in forward(fake(answer).url, 3)] == ["complete"] * 3


def test_a_dropped_connection_is_reported_and_not_sent_again(cli, fake):
    answers = itertools.cycle([streamed(GOOD_CALL), Raw(lambda connection: None)])
    server = fake(lambda _: next(answers))
    done = cli("tool-probe", "--base-url", server.url, "--model", "m", "--stream", "--repeat", 4, "--json")
    assert len(server.posts) == 4
    assert sum(line.get("tested") is False for line in done.lines) == 2


def test_a_server_that_drops_a_kept_connection_gets_new_ones(home, fake):
    server = fake(closes_soon_after(encode(TEXT), kind="application/json"))
    endings = [exchange.ending for exchange in forward(server.url, 5)]
    assert endings == ["complete", "connect_failed", "complete", "complete", "complete"]


@pytest.fixture
def accepted(monkeypatch):
    """One entry for each connection that a fake server accepts."""
    connections, accept = [], FakeServer.get_request
    monkeypatch.setattr(FakeServer, "get_request", lambda server: connections.append(1) or accept(server))
    return connections


def test_plain_replies_share_one_connection(home, fake, accepted):
    forward(fake(TEXT).url, 5)
    assert len(accepted) == 1


def slowly(answer):
    return lambda _: time.sleep(0.05) or answer


STREAMED_IN_BULK = ("tool-probe", "--model", "m", "--stream", "--repeat", 60, "--concurrency", 2)


def test_a_server_that_keeps_connections_after_streams_has_them_reused(cli, fake, accepted):
    assert cli(*STREAMED_IN_BULK, "--base-url", fake(slowly(streamed(GOOD_CALL))).url).status == 0
    assert len(accepted) < 30


def test_a_server_that_closes_them_never_has(cli, fake, accepted):
    server = fake(slowly(closes_soon_after(streamed(GOOD_CALL))))
    assert cli(*STREAMED_IN_BULK, "--base-url", server.url).status == 0
    assert len(server.posts) == len(accepted) == 60


def test_a_handshake_that_never_ends_is_no_slow_reply(cli):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"https://127.0.0.1:{silent.getsockname()[1]}"
        assert cli("ping", "--base-url", url, "--timeout", 0.3, "--json").codes == ["CONNECT_FAILED"]


def test_the_url_gives_a_login_a_host_and_a_quoted_path(cli, fake):
    server = fake(TEXT)
    url = server.root.replace("//", "//bob:made%40up-password@") + "/模型 a/v1"
    assert cli("ping", "--base-url", url, "--model", "m").status == 0
    (sent,) = server.posts
    assert sent.path == "/%E6%A8%A1%E5%9E%8B%20a/v1/chat/completions"
    assert sent.headers["host"] == server.root.removeprefix("http://")
    assert sent.headers["authorization"] == "Basic " + b64encode(b"bob:made@up-password").decode()


@pytest.mark.parametrize("proxy", ["ftp://127.0.0.1:1", "http://127.0.0.1:port", "http://"])
def test_a_proxy_variable_that_cannot_be_used(cli, fake, monkeypatch, proxy):
    monkeypatch.setenv("HTTP_PROXY", proxy)
    assert cli("ping", "--base-url", fake(TEXT).url, "--json").codes == ["BAD_INPUT"]


def test_a_request_is_freed_without_the_garbage_collector(home, fake):
    url = fake(TEXT).url

    async def garbage_after(times):
        recorder = Recorder(Endpoint(url))
        gc.collect()
        for _ in range(times):
            await recorder.send(url, {}, b"{}", Exchange(b""), Path("run"), 30)
        await recorder.close()
        return gc.collect()

    gc.disable()
    try:
        few, many = asyncio.run(garbage_after(1)), asyncio.run(garbage_after(51))
    finally:
        gc.enable()
    assert many - few < 50
