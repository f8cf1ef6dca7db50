"""Faults in the request itself, and signs that the server dropped part of it."""

import re
from collections.abc import Iterator
from typing import Any

from iqprobe.checks import history
from iqprobe.checks.case import Case
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip, type_name
from iqprobe.core.paths import as_text, dig, format_path
from iqprobe.core.reply import Reply
from iqprobe.core.request_view import RequestView
from iqprobe.schemas.convert import TARGETS
from iqprobe.schemas.tools import Shape, Tool, read_tools, tools_by_name

_SHAPES: dict[Shape, str] = {
    "nested": '{"type": "function", "function": {"name", "parameters"}}',
    "flat": '{"type": "function", "name", "parameters"}',
    "anthropic": '{"name", "input_schema"}',
    "gemini": '{"functionDeclarations": [{"name", "parameters"}]}',
    "mcp": '{"name", "inputSchema"}',
}
_SHORTEST_PROMPT = 4000
_CHARACTERS_A_TOKEN = 8
# What a tokenizer packs tightly: padding, rules of dashes, and the tail of a long word.
_PACKED = re.compile(r"(?<=\s)\s+|(?<=[^\w\s]{2})[^\w\s]+|(?<=[^\W\d]{7})[A-Za-z]+")


def offered_tools(asked: RequestView, reply: Reply) -> Any:
    """The declarations that a call may use: the request's, those that a search loaded, and the provider's own."""
    declared = asked.tools if isinstance(asked.tools, list) else [asked.tools]
    more = [*asked.found_tools, *reply.found_tools]
    called = {as_text(call.name) for choice in (reply, *reply.others) for call in choice.calls}
    if called and not asked.hidden_tools:
        called &= {as_text(dig(tool, "type")).rpartition(":")[2] for tool in declared} - {"function"}
    if called:
        more += [{"type": "built-in", "name": name} for name in sorted(called - tools_by_name(declared + more).keys())]
    return declared + more if more else asked.tools


def check_request(case: Case) -> Iterator[Finding]:
    """For a request that the server took. A refused one is checked with the refusal."""
    if case.reply.has_message and not case.reply.error:
        yield from request_faults(case)


def request_faults(case: Case) -> Iterator[Finding]:
    """At the levels that they have when the server takes the request."""
    asked = case.asked
    if asked is None or "request" in case.result.skipped:
        return
    yield from tool_faults(asked)
    yield from history.pairing_faults(asked)
    yield from history.role_faults(asked)
    yield from history.argument_faults(asked)
    if case.reply.reasoning and not asked.server_state and (turn := history.turn_without_reasoning(asked)):
        message = "the model reasons, and its turn with the calls was sent back without that reasoning"
        yield Finding("REASONING_NOT_ECHOED", message, request_at=turn.at, level="warning")


def tool_faults(asked: RequestView) -> Iterator[Finding]:
    if asked.tools_at == ("functions",):
        yield Finding("LEGACY_FUNCTIONS", "the tools are sent as `functions`", request_at=asked.tools_at)
        return
    shape = TARGETS[asked.protocol].shape
    fix = f"Write every tool as {_SHAPES[shape]}, in a list."
    if asked.tools and not isinstance(asked.tools, list | dict if shape == "gemini" else list):
        message = f"tools is a JSON {type_name(asked.tools)}, not a list"
        yield Finding("TOOLS_WRONG_SHAPE", message, request_at=asked.tools_at, fix=fix)
        return
    functions = [tool for tool in read_tools(asked.tools) if not tool.built_in]
    if wrong := [tool for tool in functions if not _has_shape(tool, shape, asked)]:
        first = wrong[0]
        form = f"in the {first.shape} shape" if first.shape != shape else 'without "type": "function"'
        message = f"{clip(first.name, 80) or format_path(first.at)} is {form}, which {asked.protocol} does not read"
        message += f" ({len(wrong)} of {len(functions)} tools)" if len(functions) > 1 else ""
        yield Finding("TOOLS_WRONG_SHAPE", message, request_at=(*asked.tools_at, *first.at[:1]), fix=fix)


def _has_shape(tool: Tool, shape: Shape, asked: RequestView) -> bool:
    entry = dig(asked.tools, *tool.at[:-1]) if tool.shape == "nested" else tool.declaration
    is_typed = shape not in ("nested", "flat") or asked.protocol == "ollama" or entry.get("type") == "function"
    return tool.shape == shape and is_typed


def check_prompt_size(case: Case) -> Iterator[Finding]:
    asked, tokens = case.asked, case.reply.prompt_tokens
    if asked is None or asked.may_trim or not tokens or tokens < 0:
        return
    # Templates drop past reasoning, and some servers drop tools that may not be called.
    texts = [(turn.text or "").rpartition("</think>")[2] for turn in asked.turns]
    if case.tools and asked.choice != "none":
        texts += [tool.description for tool in case.tools.values() if not tool.declaration.get("defer_loading")]
    most = max(_SHORTEST_PROMPT, _CHARACTERS_A_TOKEN * tokens)
    if (size := sum(map(len, texts))) > most and sum(len(_PACKED.sub("", text)) for text in texts) > most:
        message = f"the request holds {size:,} characters of text, and the server counted {tokens:,} prompt tokens"
        usage = next((key for key in ("usage", "usageMetadata") if dig(case.reply.document, key)), "prompt_eval_count")
        yield Finding("PROMPT_TRUNCATED", message, (usage,))
