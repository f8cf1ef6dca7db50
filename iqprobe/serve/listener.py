"""Run an ASGI app on loopback."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from iqprobe.core.errors import BadInput

HOST = "127.0.0.1"


class Listener:
    """Listens from the moment that it is made, so that its URL can be given out before it serves."""

    def __init__(self, port: int) -> None:
        try:
            self._socket = socket.create_server((HOST, port), backlog=1024)
        except OSError as error:
            raise BadInput(f"port {port} can't be used: {error.strerror}", "Choose another --port.") from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = self._socket.getsockname()[1]
        self.url = f"http://{HOST}:{self.port}"

    def serve(self, app: ASGIApp) -> None:
        """Until interrupted."""
        _server(app).run([self._socket])

    @contextmanager
    def in_background(self, app: ASGIApp) -> Iterator[str]:
        server = _server(app)
        thread = threading.Thread(target=server.run, args=([self._socket],), daemon=True)
        thread.start()
        try:
            yield self.url
        finally:
            server.should_exit = True
            thread.join()


def _server(app: ASGIApp) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level="critical",
        lifespan="off",
        http="h11",
        ws="none",
        server_header=False,
        date_header=False,
        proxy_headers=False,
        timeout_keep_alive=600,  # longer than any client's, so that a reused connection is never being closed
        timeout_graceful_shutdown=1,
    )
    return uvicorn.Server(config)
