"""pi, when it is told that its model reasons."""

from iqprobe.agents.agent import Agent
from iqprobe.agents.shape import Message, Shape

PI = Agent(
    name="pi",
    title="pi",
    version="0.73.1",
    shape=Shape(
        "openai-chat",
        opening=(Message("developer"), Message("user", parts=1)),
        limit=16384,
        limit_field="max_completion_tokens",
        options={"stream_options": {"include_usage": True}, "store": False, "reasoning_effort": "medium"},
        parameter_kinds=("number", "objects"),
        tool_fields={"strict": False},
        schema_fields={"additionalProperties": False},
        empty_content=None,
    ),
    prompt_tokens=1400,
)
