"""Runs made without a server."""

from pathlib import Path

from iqprobe.core.exchange import Exchange
from iqprobe.store.recording import Recording
from iqprobe.store.runs import RunStore
from tests.support.bodies import REQUEST, encode


def make_run(replies, request=REQUEST, name="made"):
    run = RunStore(Path("runs")).create("proxy", name)
    for reply in replies:
        exchange = Exchange(b"", url="http://localhost:8000/v1/chat/completions", protocol="openai-chat")
        recording = Recording(run.next_folder(), exchange, "POST", [], encode(request))
        for piece in (reply if isinstance(reply, bytes) else encode(reply)).splitlines(keepends=True):
            recording.write(piece)
        exchange.status, exchange.ending = 200, "complete"
        recording.close()
    run.finish("ok")
    return run.folder
