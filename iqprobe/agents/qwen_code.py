"""Qwen Code."""

from iqprobe.agents.agent import Agent, Setting, missing_finish_reason
from iqprobe.agents.configuration import Configuration, Target, as_json
from iqprobe.agents.shape import Message, Shape, Size


def _configure(target: Target) -> Configuration:
    command, env = ["qwen", "--auth-type", "openai"], {"OPENAI_BASE_URL": target.url, "OPENAI_MODEL": target.model}
    if not target.context:
        return target.configuration(command, "OPENAI_API_KEY", env)
    content = as_json({"model": {"generationConfig": {"contextWindowSize": target.context}}})
    return target.configuration(command, "OPENAI_API_KEY", env, "~/.qwen/settings.json", content)


QWEN_CODE = Agent(
    name="qwen-code",
    title="Qwen Code",
    version="0.15.10",
    shape=Shape(
        "openai-chat",
        opening=(Message("system"), Message("user", parts=1), Message("assistant"), Message("user", parts=1)),
        size=Size(text=13140, schemas=1340),
        limit=8000,
        options={"stream_options": {"include_usage": True}},
        parameter_kinds=(
            *("number", "boolean", "enum", "default", "bounds"),
            *("min_length", "strings", "object", "undescribed"),
        ),
        schema_fields={"$schema": "http://json-schema.org/draft-07/schema#", "additionalProperties": False},
        result_in_parts=True,
        empty_content=None,
        is_blank_beside_reasoning=True,
    ),
    configure=_configure,
    limit_setting=Setting(variable="QWEN_CODE_MAX_OUTPUT_TOKENS"),
    tolerates=("CALL_ID_MISSING", "DELTA_INDEX_MISSING", "DELTA_INDEX_GAP", "DELTA_NAME_REPEATED"),
    cannot_read=missing_finish_reason,
)
