"""Claude Code."""

from iqprobe.agents.agent import Agent
from iqprobe.agents.shape import Message, Shape

CLAUDE_CODE = Agent(
    name="claude-code",
    title="Claude Code",
    version="2.1.358",
    shape=Shape(
        "anthropic",
        opening=(Message("system", parts=3), Message("user", parts=2), Message("system")),
        limit=32000,
        options={
            "thinking": {"type": "adaptive", "display": "omitted"},
            "context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
            "output_config": {"effort": "high"},
            "metadata": {"user_id": "iqprobe"},
        },
        tool_kinds=("no_required", "no_parameters", "deferred"),
        parameter_kinds=(
            *("number", "boolean", "enum", "default", "bounds"),
            *("max_length", "max_items", "pattern", "untyped", "objects"),
        ),
        schema_fields={"$schema": "https://json-schema.org/draft/2020-12/schema", "additionalProperties": False},
    ),
    prompt_tokens=11700,
)
