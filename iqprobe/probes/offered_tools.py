"""Requests that offer the user's own tools, and ask for one of them."""

from pathlib import Path
from typing import Any

from iqprobe.inputs.payload import load_tools
from iqprobe.prompts.conversations import TOOL, WEATHER_PROMPT
from iqprobe.schemas.tools import Tool, read_tools
from iqprobe.wire.convert import convert_tools
from iqprobe.wire.protocols import CHAT


def load_offered_tools(path: Path) -> Any:
    """No API takes MCP's shape, so that is converted. Any other is kept as written, since it may be what is tested."""
    declared = load_tools(path)
    is_mcp = any(tool.shape == "mcp" for tool in read_tools(declared))
    return convert_tools(declared, CHAT.name).tools if is_mcp else declared


def question_about(declared: Any) -> str:
    """A question that the first of these tools answers. It is about the weather if one of them is for that."""
    tools = [tool for tool in read_tools(declared) if tool.name and not tool.built_in]
    if not tools or any(tool.name == TOOL for tool in tools):
        return WEATHER_PROMPT
    return request_to_call(tools[0])


def request_to_call(tool: Tool) -> str:
    return f"Call the {tool.name} tool now. Make up a plausible value for each argument that it needs."
