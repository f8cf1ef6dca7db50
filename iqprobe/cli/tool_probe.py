from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from iqprobe.cli.command import command, new_app
from iqprobe.cli.live import LiveOptions, probe_once
from iqprobe.cli.options import ExpectOption, Json, Stream
from iqprobe.core.errors import CannotTest
from iqprobe.probes.payload import apply_setting, load_payload, load_tools
from iqprobe.probes.single import weather_payload

app = new_app()


@command(app, example="iqprobe tool-probe payloads/weather.json --set tool_choice=required")
def tool_probe(
    options: LiveOptions,
    payload_file: Annotated[
        Path | None,
        Argument(metavar="PAYLOAD", help="A request, a failure file or a run. Without it, a one-tool request."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="PATH=VALUE", help="Change a field; JSON if it parses, else a string."),
    ] = None,
    tools: Annotated[Path | None, Option(metavar="FILE", help="Send these tools instead.")] = None,
    expect: ExpectOption = None,
    stream: Stream = None,
    as_json: Json = False,
) -> int:
    """Send a request with tools, and see where the call lands."""
    try:
        payload = load_payload(payload_file) if payload_file else weather_payload(stream=bool(stream))
    except CannotTest as error:
        error.source = str(payload_file)
        raise
    payload.expect = expect or payload.expect or "call"
    if tools:
        payload.request["tools"] = load_tools(tools)
    if stream is not None:
        payload.set_stream(stream)
    for setting in settings or ():
        apply_setting(payload, setting)
    return probe_once("tool-probe", payload, options, as_json).exit_status
