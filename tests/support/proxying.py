"""`iqprobe proxy` as a process, and a client that adds nothing to a request."""

import http.client
import json
import re
import signal
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.bodies import REQUEST, encode

CHAT = "/v1/chat/completions"
RUN = Path("runs/traffic")


def open_request(url, body=REQUEST, path=CHAT, headers=(), method="POST"):
    body = body if isinstance(body, bytes) else encode(body)
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=30)
    connection.putrequest(method, path, skip_accept_encoding=True, skip_host=True)
    length = [("content-length", len(body))] if body else []
    for name, value in [("host", urlsplit(url).netloc), *length, *dict(headers).items()]:
        connection.putheader(name, value)
    connection.endheaders(body)
    return connection


def post(url, *request, **options):
    connection = open_request(url, *request, **options)
    try:
        response = connection.getresponse()
        response.body = response.read()
    finally:
        connection.close()
    return response


class RunningProxy:
    def __init__(self, spawn, upstream, *words, **options):
        self.process = spawn("proxy", "--base-url", upstream, "--port", 0, "--name", RUN.name, *words, **options)
        first = (self.process.stderr if "--json" in words else self.process.stdout).readline().decode()
        self.url = re.search(r"http://\S+", first)[0]

    def post(self, *request, **options):
        return post(self.url, *request, **options)

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        self.out, self.err = (data.decode() for data in self.process.communicate(timeout=60))
        assert "Traceback" not in self.err
        return self.process.returncode

    @property
    def results(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def codes(self):
        return [[finding["code"] for finding in result["findings"]] for result in self.results]
