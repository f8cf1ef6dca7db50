"""OpenCode, with its provider for OpenAI-compatible servers."""

from iqprobe.agents.agent import Agent
from iqprobe.agents.shape import Message, Shape

OPENCODE = Agent(
    name="opencode",
    title="OpenCode",
    version="1.19.5",
    shape=Shape(
        "openai-chat",
        opening=(Message("system"), Message("user")),
        limit=32000,
        options={"tool_choice": "auto", "stream_options": {"include_usage": True}},
        parameter_kinds=("number", "boolean", "enum", "default", "bounds", "objects"),
        schema_fields={"$schema": "https://json-schema.org/draft/2020-12/schema"},
    ),
    prompt_tokens=7200,
)
