"""`tools --mcp`, against a server on the official SDK."""

import json
import os
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from iqprobe.client import mcp_server
from tests.support.bodies import TEXT

SERVER = Path(__file__).parents[1] / "support" / "mcp_server.py"
NAMES = ["read_file", "get_order", "set_light"]
KEYS = {"IQPROBE_API_KEY": "endpoint-key-0123456789", "OPENAI_API_KEY": "openai-key-0123456789"}


def python(*words):
    return shlex.join([sys.executable, *map(str, words)])


def seen():
    return json.loads(Path("seen.json").read_text())


@pytest.fixture(autouse=True)
def keys(home, monkeypatch):
    for name, key in KEYS.items():
        monkeypatch.setenv(name, key)


@pytest.fixture
def http_server(home):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        words = [sys.executable, SERVER, "paged", str(listener.fileno())]
        with subprocess.Popen(words, pass_fds=[listener.fileno()]) as process:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            process.kill()


def test_a_command_is_listed_to_the_last_page_and_gets_only_the_variables_that_are_named(cli, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "shop-token-0123456789")
    done = cli("tools", "--mcp", python(SERVER, "paged"), "--mcp-env", "SHOP_TOKEN", "--mcp-env", "A=b=c", "--json")
    assert (done.status, done.json["names"], done.codes) == (0, NAMES, ["TOOL_KEYWORD_UNSUPPORTED"])
    given = seen()["given"]
    assert (given["SHOP_TOKEN"], given["A"]) == ("shop-token-0123456789", "b=c")
    assert given.keys().isdisjoint(KEYS)


@pytest.mark.skipif(sys.platform == "win32", reason="it passes a socket to the server")
def test_a_url_and_the_endpoint_each_get_only_their_own_headers(cli, fake, http_server):
    endpoint = fake(TEXT)
    words = ["--probe", "--base-url", endpoint.url, "--model", "m", "-H", "x-team: blue", "--json"]
    done = cli("tools", "--mcp", http_server, "--mcp-header", "x-shop: shop-token-0123456789", *words)
    assert [row["name"] for row in done.json["probes"]] == NAMES
    assert seen()["given"].keys() & {"x-shop", "x-team", "authorization"} == {"x-shop"}
    assert not any("x-shop" in request.headers for request in endpoint.seen)
    assert not Path("called.txt").exists()


def test_pages_that_never_end(cli):
    done = cli("tools", "--mcp", python(SERVER, "loops"))
    assert (done.status, "points back to an earlier page" in done.err) == (2, True)


@pytest.mark.skipif(sys.platform == "win32", reason="signal 0 does not test for a process there")
def test_a_silent_server_is_stopped_at_the_timeout(cli):
    silent = python("-c", "import os, time; open('pid', 'w').write(str(os.getpid())); time.sleep(600)")
    assert cli("tools", "--mcp", silent, "--timeout", 2, "--json").codes == ["TIMED_OUT"]
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("pid").read_text()), 0)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--mcp", python("-c", "raise SystemExit('SHOP_TOKEN is missing')")], "SHOP_TOKEN is missing"),
        (["--mcp", "no-such-program-here"], "no-such-program-here"),
        (["--mcp", "python 'server.py"], "quotation"),
        (["--mcp", " "], "is empty"),
        (["--mcp", "python", "server.py"], "Quote a whole command"),
        (["--mcp", "python", "--mcp-env", "NOT_SET_HERE"], "is not set"),
        (["--mcp", "python", "--probe"], "no endpoint is set"),
        ([], "either FILE or --mcp"),
    ],
)
def test_a_clear_error(cli, words, said):
    done = cli("tools", *words)
    assert (done.status, said in done.err, "Traceback" in done.err) == (2, True, False), done.err


def test_a_url_that_is_no_mcp_server(cli, fake):
    done = cli("tools", "--mcp", fake(TEXT).url, "--timeout", 20, "--json")
    assert (done.status, done.codes) == (2, ["CONNECT_FAILED"])


def test_without_the_sdk(cli, monkeypatch):
    monkeypatch.setattr(mcp_server, "find_spec", lambda name: None)
    assert "pip install 'iqprobe[mcp]'" in cli("tools", "--mcp", "python").err
