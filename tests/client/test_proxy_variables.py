"""A proxy that the environment names."""

import socket

import pytest

from tests.support.bodies import TEXT


@pytest.fixture
def dead_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


@pytest.mark.parametrize(
    ("variable", "scheme"), [("http_proxy", "http"), ("all_proxy", "socks5"), ("all_proxy", "socks")]
)
def test_a_dead_proxy_is_named_and_no_proxy_avoids_it(cli, fake, monkeypatch, dead_port, variable, scheme):
    ping = ("ping", "--base-url", fake(TEXT).url, "--model", "m", "--json")
    for name in ("http_proxy", "no_proxy"):
        monkeypatch.setenv(name, "")
    monkeypatch.setenv(variable, f"{scheme}://me:hunter2hunter2@127.0.0.1:{dead_port}")
    done = cli(*ping)
    assert done.codes == ["CONNECT_FAILED"] and "hunter2" not in done.out
    assert f"127.0.0.1:{dead_port}, which HTTP_PROXY" in done.out
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert cli(*ping).status == 0
