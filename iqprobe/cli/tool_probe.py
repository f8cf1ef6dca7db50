from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from iqprobe.cli.bulk_options import BulkOptions
from iqprobe.cli.command import command, new_app
from iqprobe.cli.live import LiveOptions, probe_once
from iqprobe.cli.options import ExpectOption, Stream
from iqprobe.cli.output import CiOutput
from iqprobe.inputs.lines import holds_lines
from iqprobe.inputs.payload import Overrides
from iqprobe.probes.offered_tools import load_offered_tools
from iqprobe.probes.single import probe_payload

app = new_app()


@command(app, example="iqprobe tool-probe payloads/weather.json --set tool_choice=required", each_endpoint=True)
def tool_probe(
    options: LiveOptions,
    bulk: BulkOptions,
    output: CiOutput,
    payload_file: Annotated[
        Path | None,
        Argument(
            metavar="PAYLOAD",
            help="A request, a JSONL of them, a failure file or a run. Without it, a one-tool request.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="PATH=VALUE", help="Change a field; JSON if it parses, else a string."),
    ] = None,
    tools: Annotated[
        Path | None, Option(metavar="FILE", help="Send these tools instead. An MCP listing is converted.")
    ] = None,
    expect: ExpectOption = None,
    stream: Stream = None,
) -> int:
    """Send a request with tools, and see where the call lands; or send many, and get rates."""
    is_lines = payload_file is not None and holds_lines(payload_file)
    if not (is_lines or bulk.repeat or bulk.resume):
        bulk.require_no_gate("Add --repeat N, or give a JSONL of requests.")
        overrides = Overrides(tuple(settings or ()), load_offered_tools(tools) if tools else None, expect, stream)
        payload = overrides.apply(probe_payload(payload_file, overrides))
        return probe_once("tool-probe", payload, options, output, bulk.max_requests)
    from iqprobe.cli.bulk import probe_in_bulk
    from iqprobe.probes.bulk.job import Job

    inputs = [str(payload_file)] if payload_file else []
    job = Job(inputs, settings or [], str(tools) if tools else None, expect, stream)
    return probe_in_bulk(job, options, bulk, output)
