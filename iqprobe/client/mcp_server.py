"""List an MCP server's tools through the official SDK. No tool is ever called, and no key of iqprobe's is passed on."""

import asyncio
import logging
import os
import shlex
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TextIO
from urllib.parse import urlsplit

from iqprobe.client.endpoint import choose_endpoint
from iqprobe.core.errors import BadInput, CannotTest, OverLimit
from iqprobe.core.jsontext import clip
from iqprobe.core.paths import format_path
from iqprobe.store.masking import mask_url, protect_environment, protect_request

if TYPE_CHECKING:
    from mcp import Client

# Room for npx or uvx to download a server.
DEFAULT_TIMEOUT = 60.0
MOST_PAGES = 1000
_LOG_BYTES_SHOWN = 400


class NoAnswer(CannotTest):
    code = "CONNECT_FAILED"


class NoAnswerInTime(CannotTest):
    code = "TIMED_OUT"


@dataclass(frozen=True, slots=True)
class McpServer:
    location: str = field(repr=False)  # a URL, or a command line
    timeout: float = DEFAULT_TIMEOUT
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)  # beside the few that the SDK passes on

    @property
    def is_url(self) -> bool:
        return _is_url(self.location)

    def __str__(self) -> str:
        return mask_url(self.location) if self.is_url else self.location


def choose_mcp_server(
    location: str, headers: Sequence[str], variables: Sequence[str], timeout: float | None
) -> McpServer:
    timeout = DEFAULT_TIMEOUT if timeout is None else timeout
    if _is_url(location):
        if variables:
            raise BadInput("--mcp-env is for a command, and --mcp is a URL", "Send a key with --mcp-header.")
        checked = choose_endpoint({}, base_url=location, headers=headers, timeout=timeout)
        return McpServer(checked.base_url, timeout, checked.headers)
    if headers:
        raise BadInput("--mcp-header is for a URL, and --mcp is a command", "Pass a key with --mcp-env.")
    if not 0 < timeout < float("inf"):
        raise BadInput("the timeout must be a number of seconds above 0")
    env = dict(map(_variable, variables))
    protect_environment(env)
    return McpServer(location, timeout, env=env)


def _is_url(location: str) -> bool:
    return location.strip().lower().startswith(("http://", "https://"))


def _variable(setting: str) -> tuple[str, str]:
    name, equals, value = setting.partition("=")
    if not equals and name not in os.environ:
        raise BadInput("a variable that --mcp-env names is not set", "Set it, or write --mcp-env NAME=VALUE.")
    return name, value if equals else os.environ[name]


def list_tools(server: McpServer) -> list[Any]:
    """Every page of the listing, with each tool as the server wrote it."""
    if find_spec("mcp") is None:
        raise BadInput("--mcp needs the official MCP SDK, which is not installed", "Run: pip install 'iqprobe[mcp]'")
    logging.getLogger("mcp").addHandler(logging.NullHandler())  # else it prints tracebacks for what it also raises
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        try:
            tools = asyncio.run(_list_pages(server, log))
        except Exception as error:  # the SDK raises whatever its transport does, often in groups
            raise _explained(_first_cause(error), server, _last_words(log)) from None
    protect_request(tools)
    return tools


async def _list_pages(server: McpServer, log: TextIO) -> list[Any]:
    import anyio

    tools: list[Any] = []
    cursors: list[str | None] = [None]
    with anyio.fail_after(server.timeout):
        async with _connected(server, log) as client:
            while len(cursors) <= MOST_PAGES:
                page = await client.list_tools(cursor=cursors[-1])
                tools += [tool.model_dump(mode="json", by_alias=True, exclude_unset=True) for tool in page.tools]
                if not page.next_cursor:
                    return tools
                if page.next_cursor in cursors:
                    message = f"page {len(cursors)} of the MCP server's tools points back to an earlier page"
                    raise BadInput(message, "Make the server leave nextCursor out of its last page.")
                cursors.append(page.next_cursor)
    raise OverLimit(f"the MCP server lists more than {MOST_PAGES:,} pages of tools")


@asynccontextmanager
async def _connected(server: McpServer, log: TextIO) -> AsyncIterator["Client"]:
    import httpx2
    from mcp import Client, StdioServerParameters, stdio_client
    from mcp.client.sse import sse_client
    from mcp.client.streamable_http import streamable_http_client

    async with httpx2.AsyncClient(headers=server.headers, timeout=None) as http:
        if not server.is_url:
            program, *arguments = _words(server.location)
            transport = stdio_client(StdioServerParameters(command=program, args=arguments, env=dict(server.env)), log)
        elif urlsplit(server.location).path.rstrip("/").endswith("/sse"):  # the older transport's usual path
            transport = sse_client(server.location, dict(server.headers))
        else:
            transport = streamable_http_client(server.location, http_client=http)
        async with Client(transport, cache=None) as client:
            yield client


def _words(command: str) -> list[str]:
    """No shell runs it. On Windows, a backslash is part of a path."""
    words = shlex.split(command.replace("\\", "\\\\") if sys.platform == "win32" else command)
    if not words:
        raise BadInput("--mcp is empty", "Give the command that starts the server, or its URL.")
    return words


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _last_words(log: TextIO) -> str:
    """The end of what the server wrote to stderr."""
    log.seek(max(log.seek(0, os.SEEK_END) - _LOG_BYTES_SHOWN, 0))
    return next(reversed(log.read().strip().splitlines()), "")


def _explained(error: BaseException, server: McpServer, last_words: str) -> CannotTest:
    from pydantic import ValidationError

    if isinstance(error, CannotTest):
        return error
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        message = f"the MCP SDK refuses the server's reply, at {format_path(first['loc'])}: {first['msg']}"
        return BadInput(message, "Correct that in the server. Agents that use the SDK get none of its tools either.")
    said = f"; its last message was: {last_words}" if last_words else ""
    if isinstance(error, TimeoutError):
        message = f"the MCP server did not list its tools within {server.timeout:g} s{said}"
        return NoAnswerInTime(message, "Raise --timeout, or check that this is an MCP server.")
    fix = "Check that the command starts an MCP server on stdio. Pass each variable that it needs with --mcp-env."
    if server.is_url:
        fix = "Check the URL, which usually ends with /mcp. If the server needs a key, send it with --mcp-header."
    reason = clip(str(error) or type(error).__name__, 300)
    return NoAnswer(f"the MCP server did not list its tools: {reason}{said}", fix)
