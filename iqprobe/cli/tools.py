from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from iqprobe.cli.command import command, new_app
from iqprobe.cli.options import MaxRequests, RunOptions
from iqprobe.cli.output import Output
from iqprobe.core.errors import BadInput
from iqprobe.inputs.payload import load_tools
from iqprobe.probes.tool_list import ToolListOutcome, check_tool_list
from iqprobe.report.terminal.screen import Screen, count
from iqprobe.report.terminal.tool_lists import show_tool_list
from iqprobe.wire.protocols import PROTOCOLS

app = new_app()


@dataclass
class ToolSource:
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="A tool list in any shape, a request, or - for stdin.")
    ] = None
    mcp: Annotated[
        str | None, Option(metavar="COMMAND_OR_URL", help="List this MCP server's tools.", rich_help_panel="MCP")
    ] = None
    mcp_env: Annotated[
        list[str] | None,
        Option(metavar="NAME[=VALUE]", help="Pass this variable to the server's command.", rich_help_panel="MCP"),
    ] = None
    mcp_header: Annotated[
        list[str] | None, Option(metavar="'K: V'", help="Send this header to the server's URL.", rich_help_panel="MCP")
    ] = None

    def load(self, timeout: float | None) -> tuple[str, Any]:
        """The source's name, and its tools as written."""
        if self.file and self.mcp is None and not (self.mcp_env or self.mcp_header):
            return str(self.file), load_tools(self.file)
        if self.file or self.mcp is None:
            raise BadInput("give either FILE or --mcp", "Quote a whole command, as in --mcp 'python server.py'.")
        from iqprobe.client.mcp_server import choose_mcp_server, list_tools

        server = choose_mcp_server(self.mcp, self.mcp_header or (), self.mcp_env or (), timeout)
        with Screen(stderr=True).waiting("Waiting for the MCP server"):
            return str(server), list_tools(server)


@command(app, example="iqprobe tools --mcp 'python server.py' --probe --base-url http://localhost:8000/v1")
def tools(
    source: ToolSource,
    options: RunOptions,
    output: Output,
    to: Annotated[
        str | None, Option("--to", metavar="PROTOCOL", help=f"Print the tools for {', '.join(PROTOCOLS)}.")
    ] = None,
    probe: Annotated[bool, Option("--probe", help="Try each tool's declaration on the endpoint.")] = False,
    max_requests: MaxRequests = None,
) -> int:
    """Lint a tool list or an MCP server's tools, convert them for a protocol, or try them on an endpoint."""
    if probe and to:
        raise BadInput("--to can't be used with --probe", "Choose the protocol to probe with --protocol.")
    if probe:
        options.choose()  # a missing endpoint is refused before a server is started
    elif options.base_url or options.endpoints or max_requests:
        raise BadInput("an endpoint is used only with --probe", "Add --probe.")
    listing = check_tool_list(*source.load(options.timeout), to, options.rules())
    return _probe(listing, options, max_requests, output) if probe else output.report(listing, show_tool_list)


def _probe(listing: ToolListOutcome, options: RunOptions, max_requests: int | None, output: Output) -> int:
    from iqprobe.cli.live import LiveOptions, run_session
    from iqprobe.probes.tool_trials import ToolTrials, most_requests, triable
    from iqprobe.report.terminal.tool_trials import show_tool_trials
    from iqprobe.store.failures import FailureStore

    number, most = len(triable(listing)), most_requests(listing)
    if number == 0:
        raise BadInput(f"{listing.source} has no tool with a name and a declaration to try")
    most = min(most, max_requests or most)
    session, screen = LiveOptions(**vars(options)).open_session("tools", most), Screen(stderr=True)
    plan = f"Trying {count(number, 'tool')} takes {count(number + 1, 'chat request')}, and others to read the prompts."
    screen.line((f"{plan} Sending at most {count(most, 'request')}. No tool is run.", "dim"))
    with screen.waiting("Trying the tools"):
        outcome = run_session(session, ToolTrials(session, listing, FailureStore(options.failures)).run)
    return output.report(outcome, show_tool_trials)
