"""OpenAI's Codex CLI."""

from iqprobe.agents.agent import Agent, Setting, missing_event
from iqprobe.agents.configuration import Configuration, Target, as_json
from iqprobe.agents.shape import Message, Shape, Size
from iqprobe.core.paths import as_dict, dig
from iqprobe.core.result import Result

_KEY_VARIABLE = "LOCAL_API_KEY"
_USAGE_FIELDS = ("input_tokens", "output_tokens", "total_tokens")


def _configure(target: Target) -> Configuration:
    # A JSON string is also a TOML string.
    lines = [f"model = {as_json(target.model)}", 'model_provider = "local"']
    if target.context:
        lines.append(f"model_context_window = {target.context}")
    lines += ["", "[model_providers.local]", 'name = "local"', f"base_url = {as_json(target.url)}"]
    lines += ['wire_api = "responses"', f'env_key = "{_KEY_VARIABLE}"']
    return target.configuration(["codex"], _KEY_VARIABLE, file="~/.codex/config.toml", content="\n".join(lines))


def _cannot_read(result: Result) -> str | None:
    usage = as_dict(dig(result.reply.document, "usage"))
    if usage and (missing := [name for name in _USAGE_FIELDS if name not in usage]):
        return f"usage without {missing[0]}"
    return missing_event(result, "response.output_item.done")


CODEX = Agent(
    name="codex",
    title="Codex",
    version="0.177.4",
    shape=Shape(
        "openai-responses",
        opening=(Message("developer", 1), Message("developer", 2), Message("user", 1), Message("user", 1)),
        size=Size(text=4970, schemas=450),
        namespace_size=Size(text=1990, schemas=1140),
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
        kept_fields={
            "reasoning": ("type", "id", "summary", "content", "encrypted_content"),
            "message": ("type", "id", "role", "content"),
            "output_text": ("type", "text"),
            "function_call": ("type", "id", "status", "name", "arguments", "call_id"),
        },
    ),
    configure=_configure,
    settings={"web_search": Setting(text='Set web_search = "disabled" in ~/.codex/config.toml.')},
    tolerates=("SSE_MALFORMED",),
    cannot_read=_cannot_read,
)
