import gc
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlsplit

from typer import Option

from iqprobe.cli.command import command, new_app
from iqprobe.cli.options import RUNS, EndpointOptions, Json, LevelOptions, Port, RunName, RunsFolder
from iqprobe.core.errors import CannotStore
from iqprobe.store.masking import mask_url
from iqprobe.store.runs import RunStore

app = new_app()


@dataclass
class ProxyOptions(LevelOptions, EndpointOptions):
    timeout: Annotated[
        float | None,
        Option(metavar="SECONDS", help="Bound a whole exchange; no bound by default.", rich_help_panel="Endpoint"),
    ] = None
    name: RunName = None
    runs: RunsFolder = RUNS


@command(app, example="iqprobe proxy --base-url http://localhost:8000/v1 --port 8098")
def proxy(options: ProxyOptions, port: Port = 8098, as_json: Json = False) -> int:
    """Stand between your agent and its endpoint, and record and check all that passes."""
    from iqprobe.report.terminal.traffic import TrafficLog
    from iqprobe.serve.listener import Listener
    from iqprobe.serve.proxy import Proxy, refuse_loop

    endpoint, rules, listener = options.choose(), options.rules(), Listener(port)
    refuse_loop(endpoint, listener)
    server, log = Proxy(endpoint, options.timeout), TrafficLog(as_json)
    upstream = mask_url(endpoint.base_url)
    url = listener.url + urlsplit(upstream).path.rstrip("/")
    configured = {"key": endpoint.key, "headers": endpoint.headers, "model": endpoint.model}
    run = RunStore(options.runs).create("proxy", options.name)
    run.note(url=url, upstream=upstream)
    gc.freeze()
    gc.set_threshold(700)  # httpx leaves each request in a cycle, body and all, so collect as often as Python would
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with server.recording(run, rules, log.add), listener.in_background(server), suppress(KeyboardInterrupt):
        log.start(url, upstream, str(run), [name for name, value in configured.items() if value])
        while True:
            time.sleep(0.1)  # a signal that another thread takes is acted on only when this one wakes
    with suppress(CannotStore):  # it stays marked unfinished, and the tally is still worth having
        run.finish(log.outcome, exchanges=log.exchanges, codes=log.codes)
    log.finish(EndpointOptions.flags(options) + LevelOptions.flags(options))
    return log.exit_status
