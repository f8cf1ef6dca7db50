"""OpenAI's Codex CLI."""

from iqprobe.agents.agent import Agent
from iqprobe.agents.shape import Message, Shape

CODEX = Agent(
    name="codex",
    title="Codex",
    version="0.177.4",
    shape=Shape(
        "openai-responses",
        opening=(Message("developer", 1), Message("developer", 2), Message("user", 1), Message("user", 1)),
        limit_field="max_output_tokens",
        options={
            "tool_choice": "auto",
            "parallel_tool_calls": True,
            "reasoning": {"summary": "auto"},
            "store": False,
            "include": ["reasoning.encrypted_content"],
            "prompt_cache_key": "iqprobe",
            "client_metadata": {"session_id": "iqprobe"},
        },
        tool_kinds=("no_parameters", "namespace", "web_search"),
        parameter_kinds=("number", "boolean", "enum", "strings", "objects"),
        tool_fields={"strict": False},
        schema_fields={"additionalProperties": False},
    ),
    prompt_tokens=5500,
)
