"""pi, when it is told that its model reasons."""

from typing import Any

from iqprobe.agents.agent import Agent, Setting, unknown_finish_reason
from iqprobe.agents.configuration import Configuration, Target, as_json
from iqprobe.agents.shape import Message, Shape, Size
from iqprobe.core.result import Result

_FILE, _KEY_VARIABLE = "~/.pi/agent/models.json", "LOCAL_API_KEY"
_FINISH_REASONS = ("stop", "end", "length", "tool_calls", "function_call")


def _configure(target: Target) -> Configuration:
    model: dict[str, Any] = {"id": target.model, "reasoning": True}
    if target.context:
        model["contextWindow"] = target.context
    provider = {"baseUrl": target.url, "api": "openai-completions", "apiKey": _KEY_VARIABLE, "models": [model]}
    command = ["pi", "--provider", "local", "--model", target.model]
    return target.configuration(command, _KEY_VARIABLE, file=_FILE, content=as_json({"providers": {"local": provider}}))


def _compat(entry: str) -> Setting:
    return Setting(text=f'Put {entry} in the provider\'s "compat" object in {_FILE}.')


def _cannot_read(result: Result) -> str | None:
    return unknown_finish_reason(result, _FINISH_REASONS)


PI = Agent(
    name="pi",
    title="pi",
    version="0.73.1",
    shape=Shape(
        "openai-chat",
        opening=(Message("developer"), Message("user", parts=1)),
        size=Size(text=930, schemas=370),
        limit=16384,
        limit_field="max_completion_tokens",
        options={"stream_options": {"include_usage": True}, "store": False, "reasoning_effort": "medium"},
        parameter_kinds=("number", "objects"),
        tool_fields={"strict": False},
        schema_fields={"additionalProperties": False},
        empty_content=None,
    ),
    configure=_configure,
    limit_setting=Setting(text=f'Set "maxTokens": {{value}} for the model in {_FILE}.'),
    settings={
        "developer": _compat('"supportsDeveloperRole": false'),
        "reasoning_effort": _compat('"supportsReasoningEffort": false'),
        "store": _compat('"supportsStore": false'),
        "stream_options": _compat('"supportsUsageInStreaming": false'),
        "strict": _compat('"supportsStrictMode": false'),
        "max_completion_tokens": _compat('"maxTokensField": "max_tokens"'),
    },
    tolerates=("STREAM_TRUNCATED", "CALL_ID_MISSING", "DELTA_INDEX_GAP", "DELTA_NAME_REPEATED", "ARGS_CONCATENATED"),
    cannot_read=_cannot_read,
)
