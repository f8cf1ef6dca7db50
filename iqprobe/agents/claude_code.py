"""Claude Code."""

from dataclasses import replace

from iqprobe.agents.agent import Agent, Fallback, Setting
from iqprobe.agents.configuration import Configuration, Target
from iqprobe.agents.shape import Message, Shape, Size
from iqprobe.core.result import Result

_NO_BETAS = Setting("CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS", "1")


def _configure(target: Target) -> Configuration:
    env = {"ANTHROPIC_BASE_URL": target.url.removesuffix("/v1"), "ANTHROPIC_MODEL": target.model}
    env["ANTHROPIC_DEFAULT_HAIKU_MODEL"] = target.model  # for its small tasks
    if target.context:
        env["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] = str(target.context)
    key_variable = "ANTHROPIC_API_KEY" if target.key_header == "x-api-key" else "ANTHROPIC_AUTH_TOKEN"
    return target.configuration(["claude"], key_variable, env)


def _without_context_management(shape: Shape) -> Shape:
    options = {name: value for name, value in shape.options.items() if name != "context_management"}
    if "thinking" in options:
        options["thinking"] = {"type": "adaptive"}
    return replace(shape, options=options)


def _without_betas(shape: Shape) -> Shape:
    return replace(
        _without_context_management(shape),
        opening=(Message("system", parts=3), Message("user", parts=3)),
        tool_kinds=tuple(kind for kind in shape.tool_kinds if kind != "deferred"),
        size=Size(text=15400, schemas=3500),
    )


def _cannot_read(result: Result) -> str | None:
    if any(finding.code == "SSE_MALFORMED" and finding.at for finding in result.findings):
        return "a stream in which a block lacks its content_block_start or content_block_stop"
    return None


CLAUDE_CODE = Agent(
    name="claude-code",
    title="Claude Code",
    version="2.1.358",
    shape=Shape(
        "anthropic",
        opening=(Message("system", parts=3), Message("user", parts=2), Message("system")),
        size=Size(text=9580, schemas=1830),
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
    configure=_configure,
    limit_setting=Setting(variable="CLAUDE_CODE_MAX_OUTPUT_TOKENS"),
    settings={
        "thinking": Setting("MAX_THINKING_TOKENS", "0"),
        "output_config": Setting("CLAUDE_CODE_EFFORT_LEVEL", "unset"),
        "context_management": _NO_BETAS,
        "deferred": _NO_BETAS,
    },
    fallbacks=(
        Fallback("without `context_management`", _without_context_management),
        Fallback("with no late system message and with all its tools, which makes it longer", _without_betas),
    ),
    # It asks again without a stream if one body comes in place of the stream.
    tolerates=("STREAM_MODE_MISMATCH", "SSE_MALFORMED"),
    cannot_read=_cannot_read,
)
