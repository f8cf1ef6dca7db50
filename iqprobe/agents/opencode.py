"""OpenCode, with its provider for OpenAI-compatible servers."""

from typing import Any

from iqprobe.agents.agent import Agent, Setting, missing_finish_reason, unknown_finish_reason
from iqprobe.agents.configuration import Configuration, Target, as_json
from iqprobe.agents.shape import Message, Shape, Size
from iqprobe.core.result import Result

_KEY_VARIABLE = "LOCAL_API_KEY"
_LIMIT = 32000
# After any other finish reason, or none, it asks the model again without end.
_FINISH_REASONS = ("stop", "length", "content_filter", "tool_calls", "function_call")


def _configure(target: Target) -> Configuration:
    model: dict[str, Any] = {"limit": {"context": target.context, "output": _LIMIT}} if target.context else {}
    options = {"baseURL": target.url, "apiKey": f"{{env:{_KEY_VARIABLE}}}"}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {target.model: model}}
    content = as_json({"model": f"local/{target.model}", "provider": {"local": provider}})
    return target.configuration(["opencode"], _KEY_VARIABLE, file="~/.config/opencode/opencode.json", content=content)


def _cannot_read(result: Result) -> str | None:
    if any(finding.code == "DELTA_NAME_LATE" for finding in result.findings):
        return "a call whose name is not in its first fragment"
    return unknown_finish_reason(result, _FINISH_REASONS) or missing_finish_reason(result)


OPENCODE = Agent(
    name="opencode",
    title="OpenCode",
    version="1.19.5",
    shape=Shape(
        "openai-chat",
        opening=(Message("system"), Message("user")),
        size=Size(text=5720, schemas=1310),
        limit=_LIMIT,
        options={"tool_choice": "auto", "stream_options": {"include_usage": True}},
        parameter_kinds=("number", "boolean", "enum", "default", "bounds", "objects"),
        schema_fields={"$schema": "https://json-schema.org/draft/2020-12/schema"},
    ),
    configure=_configure,
    limit_setting=Setting(variable="OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX"),
    settings={"stream_options": Setting(text='Set "includeUsage": false in "options" in opencode.json.')},
    tolerates=("DELTA_INDEX_GAP", "DELTA_NAME_REPEATED"),
    cannot_read=_cannot_read,
)
