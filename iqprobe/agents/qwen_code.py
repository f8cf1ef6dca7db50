"""Qwen Code."""

from iqprobe.agents.agent import Agent
from iqprobe.agents.shape import Message, Shape

QWEN_CODE = Agent(
    name="qwen-code",
    title="Qwen Code",
    version="0.15.10",
    shape=Shape(
        "openai-chat",
        opening=(Message("system"), Message("user", parts=1), Message("assistant"), Message("user", parts=1)),
        limit=8000,
        options={"stream_options": {"include_usage": True}},
        parameter_kinds=(
            *("number", "boolean", "enum", "default", "bounds"),
            *("min_length", "strings", "object", "undescribed"),
        ),
        schema_fields={"$schema": "http://json-schema.org/draft-07/schema#", "additionalProperties": False},
        result_in_parts=True,
    ),
    prompt_tokens=14600,
)
