import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlsplit

from typer import Option

from iqprobe.cli.command import command, new_app
from iqprobe.cli.options import RUNS, EndpointOptions, LevelOptions, Port, RunName, RunsFolder
from iqprobe.cli.output import Output
from iqprobe.report.terminal.screen import Screen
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
def proxy(options: ProxyOptions, output: Output, port: Port = 8098) -> int:
    """Stand between your agent and its endpoint, and record and check all that passes."""
    from iqprobe.report.terminal.traffic import ExchangeView, ignoring_closed_pipe, show_start, show_tally
    from iqprobe.serve.listener import Listener
    from iqprobe.serve.outcomes import ProxiedExchange
    from iqprobe.serve.proxy import Proxy, refuse_loop

    endpoint, rules, listener = options.choose(), options.rules(), Listener(port)
    refuse_loop(endpoint, listener)
    server, upstream = Proxy(endpoint, options.timeout), mask_url(endpoint.base_url)
    url = listener.url + urlsplit(upstream).path.rstrip("/")
    configured = {"key": endpoint.key, "headers": endpoint.headers, "model": endpoint.model}
    run = RunStore(options.runs).create("proxy", options.name, url=url, upstream=upstream, levels=dict(rules.levels))
    view, notes = ExchangeView(), Screen(stderr=output.as_json)

    def report(exchange: ProxiedExchange) -> None:
        if exchange.result:
            with ignoring_closed_pipe(Screen()):
                reporters.add(exchange)
        else:
            with ignoring_closed_pipe(notes):
                view(notes, exchange)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with (
        output.reporting(view) as reporters,
        server.recording(run, rules, report) as tally,
        listener.in_background(server),
        suppress(KeyboardInterrupt),
    ):
        with ignoring_closed_pipe(notes):
            show_start(notes, url, upstream, str(run), [name for name, value in configured.items() if value])
        while True:
            time.sleep(0.1)  # a signal that another thread takes is acted on only when this one wakes
    with ignoring_closed_pipe(notes):
        show_tally(notes, tally, EndpointOptions.flags(options) + LevelOptions.flags(options))
    return tally.exit_status
