"""A scripted HTTP server on loopback."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support.bodies import encode


class Seen(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Answer(NamedTuple):
    body: object = b""  # bytes, or a value to send as JSON
    status: int = 200
    headers: tuple = ()


class Raw(NamedTuple):
    """Writes whatever it likes to the socket, which is then closed."""

    write: object


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        seen = Seen(self.command, self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        answer = self.server.answer(seen)
        if isinstance(answer, Raw):
            self.close_connection = True
            with contextlib.suppress(OSError):
                answer.write(self.connection)
            return
        answer = answer if isinstance(answer, Answer) else Answer(answer)
        data = answer.body if isinstance(answer.body, bytes) else encode(answer.body)
        kind = "text/event-stream" if data.startswith((b"data:", b"event:")) else "application/json"
        self.send_response(answer.status)
        for name, value in ({"content-type": kind, "content-length": len(data)} | dict(answer.headers)).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST

    def log_message(self, *_):
        pass


class FakeServer(ThreadingHTTPServer):
    """Answers POSTs with `answers` in turn, the last for ever. An answer may be a function of the request."""

    request_queue_size = 256

    def __init__(self, *answers, models=("m",), get=None, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answers, self.models, self.get, self.seen = list(answers), models, get, []
        self.root = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.url = self.root + "/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def posts(self):
        return [seen for seen in self.seen if seen.method == "POST"]

    def answer(self, seen):
        self.seen.append(seen)
        if seen.method == "POST":
            answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        elif self.get:
            answer = self.get
        elif self.models and seen.path.partition("?")[0].endswith("/models"):
            answer = {"data": [{"id": name} for name in self.models]}
        else:
            answer = Answer({"error": "not found"}, 404)
        return answer(seen) if callable(answer) else answer

    def handle_error(self, *_):
        pass  # clients hang up on purpose

    def stop(self):
        self.shutdown()
        self.server_close()
