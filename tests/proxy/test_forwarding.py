import base64
import gzip
import http.client
import json
import os
import signal
import socket
import threading
import zlib
from pathlib import Path

import pytest

from iqprobe.serve.request_body import zstd
from tests.support.bodies import BAD_CALL, GOOD_CALL, REQUEST, TEXT, chunk, encode, sse, streamed
from tests.support.proxying import CHAT, RUN, open_request
from tests.support.server import Answer, Raw

STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
FIRST_EVENT = sse(chunk({"role": "assistant", "content": "Hi"}), done=False)
STREAMING = REQUEST | {"stream": True}


def framed(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def stalling(data, closed=None):
    """Sends this much of a stream, then waits for the proxy to hang up."""

    def write(connection):
        connection.sendall(STREAM_HEAD + framed(data))
        connection.recv(1)
        if closed:
            closed.set()

    return Raw(write)


def test_both_ways_pass_unchanged_and_are_recorded(fake, proxy, cli, monkeypatch):
    monkeypatch.setenv("IQPROBE_API_KEY", "sk-configured-12345")
    reply, sent = b"  " + encode(GOOD_CALL) + b"\n", json.dumps(REQUEST, indent=3).encode()
    server = fake(Answer(reply, headers=[("x-request-id", "r1"), ("keep-alive", "timeout=5")]))
    running = proxy(server.url.replace("//", "//me:hunter2222@") + "?key=configured-67890", "--json", "-H", "x-a: b")
    headers = {"x-team": "agents", "connection": "x-hop", "x-hop": "1", "proxy-authorization": "Basic YTpi"}
    response = running.post(sent, CHAT + "?a=%2F&a=b+c", headers)
    assert (response.body, response.headers["x-request-id"], response.headers["keep-alive"]) == (reply, "r1", None)
    (seen,) = server.seen
    assert (seen.path, seen.body) == (CHAT + "?a=%2F&a=b+c", sent)
    assert seen.headers == {"host": server.root[7:], "content-length": str(len(sent)), "x-team": "agents"}
    assert (running.stop(), running.codes) == (0, [[]])
    assert ((RUN / "001/request.json").read_bytes(), (RUN / "001/response.raw").read_bytes()) == (sent, reply)
    assert cli("parse-check", RUN, "--json").json["calls"][0]["name"] == "get_weather"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_group_finishes_the_checks_and_the_run(fake, proxy, number):
    running = proxy(fake(BAD_CALL, BAD_CALL, TEXT).url, start_new_session=True)
    for _ in range(3):
        running.post()
    os.killpg(running.process.pid, number)
    assert running.stop(0) == 1
    assert running.out.count("\nBAD_ARGUMENTS: ") == 2
    assert "3 exchanges: 1 passed, 2 failed" in running.out
    assert len(list((RUN / "failures").iterdir())) == 1 and not Path("failures").exists()
    about = json.loads((RUN / "run.json").read_text())
    assert (about["finished"], about["outcome"]) == (True, "BAD_ARGUMENTS")


def test_a_fault_in_the_agents_own_request_is_kept(fake, proxy):
    running = proxy(fake(Answer({"error": {"message": "bad request"}}, 400)).url, "--json")
    orphan = {"role": "tool", "tool_call_id": "gone", "content": "20"}
    assert running.post(REQUEST | {"messages": [*REQUEST["messages"], orphan]}).status == 400
    assert running.stop() == 1
    assert "HISTORY_UNPAIRED" in running.codes[0] and Path(running.results[0]["failure"]).is_file()


def test_a_compressed_reply_passes_as_it_is_and_is_checked(fake, proxy):
    packed = gzip.compress(encode(BAD_CALL))
    server = fake(Answer(packed, headers=[("content-encoding", "gzip")]))
    running = proxy(server.url, "--json")
    for accepted in ("gzip, deflate", "zstd, gzip;q=0.5, br", "br"):
        assert running.post(headers={"accept-encoding": accepted}).body == packed
    assert [seen.headers["accept-encoding"] for seen in server.seen] == ["gzip, deflate", "gzip;q=0.5", "identity"]
    running.stop()
    assert running.codes == [["BAD_ARGUMENTS"]] * 3


def test_a_compressed_request_passes_as_it_is_and_is_checked(fake, proxy):
    other_tool = {"type": "function", "function": {"name": "other", "parameters": {"type": "object"}}}
    plain = encode(REQUEST | {"tools": [other_tool], "api_key": "planted-body-4711"})
    packed = {"gzip": gzip.compress(plain), "deflate": zlib.compress(plain), "zstd": zstd.compress(plain)}
    packed |= {"gzip, zstd": zstd.compress(packed["gzip"]), "br": b"planted", "x-gzip": packed["gzip"][:-20]}
    server = fake(GOOD_CALL)
    running = proxy(server.url, "--json")
    for encoding, body in packed.items():
        running.post(body, headers={"content-encoding": encoding})
    assert running.stop() == 1
    assert [seen.body for seen in server.seen] == list(packed.values())
    assert running.codes == [["UNKNOWN_TOOL"]] * 4 + [["CHECK_FAILED"]] * 2
    assert (RUN / "003/request.json").read_bytes() == plain.replace(b"planted-body-4711", b"*" * 17)
    assert not (RUN / "005/request.json").exists()


def test_masking_changes_no_verdict(fake, proxy):
    city = "planted-city-4711"
    schema = {"type": "object", "properties": {"city": {"type": "string", "pattern": "^[a-z0-9-]+$"}}}
    call = {"id": "c1", "type": "function", "function": {"name": "visit", "arguments": json.dumps({"city": city})}}
    reply = {"choices": [{"message": {"role": "assistant", "tool_calls": [call]}, "finish_reason": "tool_calls"}]}
    running = proxy(fake(reply).url, "--json")
    tools = [{"type": "function", "function": {"name": "visit", "parameters": schema}}]
    running.post(REQUEST | {"tools": tools}, headers={"x-api-key": city})
    assert (running.stop(), running.codes) == (0, [[]])
    assert running.results[0]["calls"][0]["args"] == {"city": "*" * len(city)}


def test_no_body_is_stored_of_a_route_that_is_not_a_models(fake, proxy):
    running = proxy(fake({"issued": "planted-answer"}).url)
    assert b"planted-answer" in running.post(b"grant=planted-grant", "/oauth/token").body
    assert running.stop() == 0 and "POST /oauth/token  200" in running.out
    assert not any(b"planted" in path.read_bytes() for path in RUN.rglob("*") if path.is_file())
    assert json.loads((RUN / "001/meta.json").read_text())["status"] == 200


def test_credentials_reach_the_server_and_the_client_but_no_file_or_screen(fake, proxy):
    keys = [f"planted-{place}-4711" for place in ("bearer", "header", "query", "cookie", "basic")]
    echo = encode({"error": {"message": "no " + " ".join(keys)}})
    server = fake(Answer(echo, 400), Answer(gzip.compress(echo), 400, [("content-encoding", "gzip")]))
    running = proxy(server.url)
    headers = {"authorization": f"Bearer {keys[0]}", "x-tenant": keys[1], "cookie": f"a=b; session={keys[3]}"}
    headers["x-authorization"] = "Basic " + base64.b64encode(f"me:{keys[4]}".encode()).decode()
    assert running.post(REQUEST, f"{CHAT}?key={keys[2]}", headers).body == echo
    assert gzip.decompress(running.post().body) == echo
    assert headers.items() <= server.seen[0].headers.items() and keys[2] in server.seen[0].path
    assert running.stop() == 1
    files = [path.read_bytes() for path in RUN.rglob("*") if path.is_file()]
    files.append(gzip.decompress((RUN / "002/response.raw").read_bytes()))
    assert not any(b"planted" in data for data in [*files, running.out.encode(), running.err.encode()])


def test_only_the_one_upstream_is_ever_reached(fake, proxy):
    other = fake(TEXT)
    server = fake(Answer(b"", 307, [("location", other.root + CHAT)]))
    running = proxy(server.url)
    assert running.post(REQUEST, other.root + CHAT).status == 400
    assert running.post(REQUEST, f"@{other.root[7:]}{CHAT}").status == 400
    response = running.post(REQUEST, other.root[5:] + CHAT)
    assert (response.status, response.headers["location"]) == (307, other.root + CHAT)
    assert (len(server.seen), other.seen) == (1, [])


def test_other_routes_are_recorded_and_not_checked(fake, proxy):
    running = proxy(fake(Answer(b"\xff not json", 500)).url)
    assert json.loads(running.post(b"", "/v1/models", method="GET").body) == {"data": [{"id": "m"}]}
    for path in ("/v1/embeddings", "/v1/threads/t1/messages"):
        assert running.post(b"\x00\x01", path).body == b"\xff not json"
    assert (running.stop(), running.out.count("not checked")) == (0, 3)
    assert (RUN / "002/response.raw").read_bytes() == b"\xff not json"


def test_a_stream_is_not_buffered_and_a_hang_up_is_nobodys_fault(fake, proxy):
    closed = threading.Event()
    running = proxy(fake(stalling(FIRST_EVENT, closed)).url, "--json")
    connection = open_request(running.url, STREAMING)
    with connection.getresponse() as response:
        assert response.read(len(FIRST_EVENT)) == FIRST_EVENT
    connection.close()
    assert closed.wait(20)
    assert (running.stop(), running.codes) == (0, [["INTERRUPTED"]])
    assert (RUN / "001/response.raw").read_bytes() == FIRST_EVENT and not (RUN / "failures").exists()


def test_a_client_that_leaves_on_the_last_event_had_a_whole_reply(fake, proxy, cli):
    body, closed = streamed(BAD_CALL), threading.Event()
    running = proxy(fake(stalling(body, closed)).url, "--json")
    connection = open_request(running.url, STREAMING)
    with connection.getresponse() as response:
        response.read(len(body))
    connection.close()
    assert closed.wait(20)
    assert (running.stop(), running.codes) == (1, [["BAD_ARGUMENTS"]])
    assert cli("parse-check", RUN, "--json").codes == ["BAD_ARGUMENTS"]


@pytest.mark.parametrize(
    ("answer", "words", "code"),
    [
        (Raw(lambda connection: connection.sendall(STREAM_HEAD + framed(FIRST_EVENT))), [], "BODY_CUT"),
        (stalling(FIRST_EVENT), ["--timeout", 2], "TIMED_OUT"),
    ],
)
def test_a_reply_that_breaks_off_breaks_off_for_the_client(fake, proxy, answer, words, code):
    running = proxy(fake(answer).url, "--json", *words)
    with pytest.raises(http.client.IncompleteRead) as cut:
        running.post(STREAMING)
    running.stop()
    assert cut.value.partial == (RUN / "001/response.raw").read_bytes() == FIRST_EVENT
    assert running.codes[0][0] == code


def test_stopping_in_mid_stream_keeps_what_arrived(fake, proxy):
    running = proxy(fake(stalling(FIRST_EVENT)).url, "--json")
    with open_request(running.url, STREAMING).getresponse() as response:
        response.read(len(FIRST_EVENT))
        assert (running.stop(), running.codes) == (0, [["INTERRUPTED"]])
    assert (RUN / "001/response.raw").read_bytes() == FIRST_EVENT


def test_an_upstream_that_is_down_gives_502(proxy):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        running = proxy(f"http://127.0.0.1:{bound.getsockname()[1]}/v1", "--json")
        response = running.post()
    assert response.status == 502 and "refused" in json.loads(response.body)["error"]["message"]
    assert (running.stop(), running.codes) == (2, [["CONNECT_FAILED"]])


def test_a_closed_stdout_stops_neither_traffic_nor_archiving(fake, proxy):
    running = proxy(fake(TEXT, TEXT, BAD_CALL).url)
    running.process.stdout.close()
    assert [running.post().status for _ in range(3)] == [200] * 3
    running.process.terminate()
    assert (running.process.wait(60), running.process.stderr.read()) == (1, b"")
    assert len(list((RUN / "failures").iterdir())) == 1


def test_the_proxy_refuses_to_be_its_own_upstream(cli):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    done = cli("proxy", "--base-url", f"http://localhost:{port}/v1", "--port", port)
    assert done.status == 2 and "own address" in done.err and not Path("runs").exists()
