from typing import Annotated

from typer import Option

from iqprobe.cli.command import command, new_app
from iqprobe.cli.live import LiveOptions, probe_once
from iqprobe.cli.options import Stream
from iqprobe.cli.output import CiOutput
from iqprobe.probes.single import PING_PROMPT, ping_payload

app = new_app()


@command(app, example="iqprobe ping --base-url http://localhost:8000/v1", each_endpoint=True)
def ping(
    options: LiveOptions,
    output: CiOutput,
    prompt: Annotated[str, Option(metavar="TEXT", help="The user message.")] = PING_PROMPT,
    stream: Stream = None,
    max_tokens: Annotated[
        int | None, Option(min=1, metavar="N", help="A fixed token limit, in place of one that grows if needed.")
    ] = None,
) -> int:
    """Get a baseline: does readable text come back?"""
    payload = ping_payload(prompt, stream=bool(stream), max_tokens=max_tokens)
    return probe_once("ping", payload, options, output)
