"""A server on the official MCP SDK, with three pages of tools. It takes a mode, and for HTTP a socket's number."""

import json
import os
import sys
from pathlib import Path

import anyio
import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server


def tool(name, description, **properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return types.Tool(name=name, description=description, input_schema=schema)


PAGES = [
    [tool("read_file", "Read a file.", path={"type": "string", "description": "The file's path."})],
    [tool("get_order", "Get an order by id.", order_id={"type": "string", "pattern": r"^\d{6}$"})],
    [tool("set_light", "Turn the light on or off.", state={"type": "string", "enum": ["on", "off"]})],
]


def serve(mode, listener=None):
    """It writes what it was given to seen.json, and would write called.txt if a tool were run."""

    async def list_tools(context, params):
        given = dict(context.request.headers if listener else os.environ)
        Path("seen.json").write_text(json.dumps({"given": given, "pid": os.getpid()}))
        if mode == "hangs":
            await anyio.sleep_forever()
        page = int(params.cursor) if params and params.cursor else 0
        after = str(page + 1) if page + 1 < len(PAGES) else "1" if mode == "loops" else None
        return types.ListToolsResult(tools=PAGES[page], next_cursor=after)

    async def call_tool(context, params):
        Path("called.txt").write_text(params.name)
        return types.CallToolResult(content=[])

    async def on_stdio():
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    server = Server("shop", on_list_tools=list_tools, on_call_tool=call_tool)
    if listener:
        uvicorn.run(server.streamable_http_app(), fd=int(listener), log_level="error")
    else:
        anyio.run(on_stdio)


if __name__ == "__main__":
    serve(*sys.argv[1:])
