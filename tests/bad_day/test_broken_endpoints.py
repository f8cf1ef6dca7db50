import gzip
import socket
import ssl
import struct
import time
import zlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest
import trustme

from iqprobe.core import limits
from tests.lab.process import free_port
from tests.support.bodies import GOOD_CALL, TEXT, chunk, encode, sse
from tests.support.server import Answer, Raw

TIMEOUT = 0.6
HALF = encode(GOOD_CALL)[:90]
DRIP = sse(chunk({"content": "and "}), done=False)
PAGE = b"<!DOCTYPE html><html><title>Sign in</title></html>"
NOT_UTF8 = encode(TEXT).replace("你好".encode(), b"\xc4\xe3\xba\xc3")


def head(*lines):
    return "\r\n".join(["HTTP/1.1 200 OK", *lines, "", ""]).encode()


def silence(connection):
    connection.recv(1)


def drip(first, piece):
    def write(connection):
        connection.sendall(first)
        for _ in range(3000):
            connection.sendall(piece)
            time.sleep(0.01)

    return Raw(write)


def reset(connection):
    connection.sendall(head("transfer-encoding: chunked") + b"%x\r\n%s\r\n" % (len(HALF), HALF))
    time.sleep(0.1)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    socket.close(connection.detach())


@cache
def gzip_bomb():
    """Four gibibytes of zeros. After a full flush, each block compresses to the same bytes."""
    packer, zeros = zlib.compressobj(9, wbits=31), bytes(1 << 24)
    first, block = (packer.compress(zeros) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + block * 255


class Fault(NamedTuple):
    answer: object
    code: str
    status: int
    on_disk: bytes = b""


FAULTS = {
    "no answer": Fault(Raw(silence), "TIMED_OUT", 2),
    "hangs up at once": Fault(Raw(lambda connection: None), "CONNECT_FAILED", 2),
    "not HTTP": Fault(Raw(lambda connection: connection.sendall(b"SSH-2.0-x\r\n\r\n")), "CONNECT_FAILED", 2),
    "headers drip": Fault(drip(b"HTTP/1.1 200 OK\r\nx-slow: ", b"a"), "TIMED_OUT", 2),
    "stream drips": Fault(drip(head("content-type: text/event-stream"), DRIP), "TIMED_OUT", 2, DRIP),
    "reset": Fault(Raw(reset), "BODY_CUT", 1, HALF),
    "length too long": Fault(Raw(lambda c: c.sendall(head("content-length: 999") + HALF)), "BODY_CUT", 1, HALF),
    "length too short": Fault(
        Raw(lambda c: c.sendall(head("content-length: 40", "connection: close") + HALF)), "RAW_NOT_JSON", 1, HALF[:40]
    ),
    "page": Fault(Answer(PAGE), "HTML_BODY", 1, PAGE),
    "not UTF-8": Fault(Answer(NOT_UTF8), "BAD_ENCODING", 1, NOT_UTF8),
    "not gzip": Fault(Answer(HALF, 200, {"content-encoding": "gzip"}), "BAD_ENCODING", 1, HALF),
    "gzip bomb": Fault(lambda _: Answer(gzip_bomb(), 200, {"content-encoding": "gzip"}), "OVER_LIMIT", 2, b"\x1f\x8b"),
    "endless 429": Fault(Answer({"error": "slow down"}, 429, {"retry-after": "0"}), "UNAVAILABLE", 2, b"slow down"),
    "429 for a day": Fault(Answer({"error": "later"}, 429, {"retry-after": "86400"}), "UNAVAILABLE", 2, b"later"),
}  # fmt: skip


def recorded():
    return [path.read_bytes() for path in Path("runs").rglob("response.raw")]


def assert_ends_with(done, sending, code, status):
    assert code in done.out
    # A fault other than the stored one leaves shrink nothing to work on.
    assert done.status == (2 if sending[0] == "shrink" else status)
    if status == 2:
        assert not list(Path().rglob("failures/*.json"))


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_ends_with_its_code_and_the_bytes_on_disk(cli, fake, sending, name):
    fault = FAULTS[name]
    waits = "drip" in name or name == "no answer"
    server = fake(fault.answer)
    done = cli(*sending, "--base-url", server.url, "--model", "m", "--timeout", TIMEOUT if waits else 30, "--json")
    assert_ends_with(done, sending, fault.code, fault.status)
    assert any(fault.on_disk in body for body in recorded())
    assert len(server.posts) <= 9


def test_a_refused_connection(cli, sending):
    done = cli(*sending, "--base-url", f"http://127.0.0.1:{free_port()}", "--json")
    assert_ends_with(done, sending, "CONNECT_FAILED", 2)
    assert "refused" in done.out


def test_tls_to_a_plain_port(cli, fake, sending):
    done = cli(*sending, "--base-url", fake(TEXT).url.replace("http:", "https:"), "--timeout", 5, "--json")
    assert_ends_with(done, sending, "CONNECT_FAILED", 2)
    assert "TLS" in done.out


def test_a_redirect_is_not_followed(cli, fake, sending):
    elsewhere = fake(GOOD_CALL)
    moved = Answer(b"", 307, {"location": f"{elsewhere.url}/chat/completions"})
    done = cli(*sending, "--base-url", fake(moved, get=moved).url, "--json")
    assert_ends_with(done, sending, "WRONG_PATH", 2)
    assert elsewhere.url in done.out and not elsewhere.seen


def test_an_endless_body_stops_at_the_limit(cli, fake, monkeypatch):
    monkeypatch.setattr(limits, "BODY_BYTES", 1 << 20)
    done = cli("ping", "--base-url", fake(drip(head(), DRIP * 4000)).url, "--json")
    assert (done.status, done.codes) == (2, ["OVER_LIMIT"])
    assert max(map(len, recorded())) < 2 << 20


def test_a_compressed_reply_is_read_and_kept_as_it_came(cli, fake):
    packed = gzip.compress(encode(GOOD_CALL))
    assert cli("tool-probe", "--base-url", fake(Answer(packed, 200, {"content-encoding": "gzip"})).url).status == 0
    assert packed in recorded() and cli("parse-check", "last").status == 0


def test_proxy_variables(cli, fake, monkeypatch):
    proxy, direct = fake(TEXT), fake(TEXT)
    monkeypatch.setenv("HTTP_PROXY", proxy.root)
    assert cli("ping", "--base-url", direct.url, "--model", "m").status == 0
    assert [seen.path for seen in proxy.seen] == [f"{direct.url}/chat/completions"] and not direct.seen
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert cli("ping", "--base-url", direct.url, "--model", "m").status == 0
    assert (len(proxy.seen), len(direct.seen)) == (1, 1)


def test_a_private_ca(cli, fake, save, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    url = fake(TEXT, tls=context).url
    untrusted = cli("ping", "--base-url", url)
    assert untrusted.status == 2 and "ca_file" in untrusted.out
    save("ca.pem", authority.cert_pem.bytes())
    save("iqprobe.toml", f'[endpoints.own]\nbase_url = "{url}"\nca_file = "ca.pem"')
    assert cli("ping", "--endpoint", "own").status == 0
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    assert cli("ping", "--base-url", url).status == 0
