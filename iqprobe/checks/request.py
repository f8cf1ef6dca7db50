"""Faults in the request itself, and signs that the server dropped part of it."""

import re
from collections.abc import Iterator
from typing import Any

from iqprobe.checks import history
from iqprobe.checks.case import Case
from iqprobe.checks.tool_results import result_faults
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip, type_name
from iqprobe.core.paths import as_text, dig, format_path
from iqprobe.core.reply import Reply
from iqprobe.core.request_view import RequestView
from iqprobe.schemas.tools import Tool, read_tools, tools_by_name
from iqprobe.wire.protocols import CHAT, PROTOCOLS
from iqprobe.wire.tool_format import ToolFormat

_SHORTEST_PROMPT = 4000  # characters; a shorter prompt fits in any context
_MOST_CHARACTERS_PER_TOKEN = 8  # about twice what ordinary text has
# What a tokenizer packs tightly: padding, rules of dashes, and the tail of a long word.
_PACKED = re.compile(r"(?<=\s)\s+|(?<=[^\w\s]{2})[^\w\s]+|(?<=[^\W\d]{7})[A-Za-z]+")


def offered_tools(request_view: RequestView, reply: Reply) -> Any:
    """The declarations that a call may use: the request's, those that a search loaded, and the provider's own."""
    declared = request_view.tools if isinstance(request_view.tools, list) else [request_view.tools]
    more = [*request_view.found_tools, *reply.found_tools]
    called = {as_text(call.name) for choice in (reply, *reply.others) for call in choice.calls}
    if called and not request_view.hidden_tools:
        called &= {as_text(dig(tool, "type")).rpartition(":")[2] for tool in declared} - {"function"}
    if called:
        more += [{"type": "built-in", "name": name} for name in sorted(called - tools_by_name(declared + more).keys())]
    return declared + more if more else request_view.tools


def request_faults(case: Case) -> Iterator[Finding]:
    """At the levels that they have when the server takes the request."""
    request_view = case.request_view
    if request_view is None or "request" in case.result.skipped:
        return
    yield from tool_faults(request_view)
    yield from history.pairing_faults(request_view)
    yield from history.role_faults(request_view)
    yield from history.argument_faults(request_view)
    yield from result_faults(request_view)
    if (
        case.reply.reasoning
        and not request_view.server_state
        and (turn := history.turn_without_reasoning(request_view))
    ):
        message = "the model reasons, and its turn with the calls was sent back without that reasoning"
        yield Finding("REASONING_NOT_ECHOED", message, request_at=turn.at, level="warning")


def tool_faults(request_view: RequestView) -> Iterator[Finding]:
    if request_view.tools_at == ("functions",):
        yield Finding("LEGACY_FUNCTIONS", "the tools are sent as `functions`", request_at=request_view.tools_at)
        return
    tool_format = PROTOCOLS[request_view.protocol].tool_format
    shape, fix = tool_format.shape, f"Write every tool as {tool_format.example}, in a list."
    # A protocol that groups its tools in one entry also takes that entry in place of the list.
    if request_view.tools and not isinstance(request_view.tools, list | dict if tool_format.group_key else list):
        message = f"tools is a JSON {type_name(request_view.tools)}, not a list"
        yield Finding("TOOLS_WRONG_SHAPE", message, request_at=request_view.tools_at, fix=fix)
        return
    functions = [tool for tool in read_tools(request_view.tools) if not tool.built_in]
    if wrong := [tool for tool in functions if not _has_format(tool, tool_format, request_view)]:
        first = wrong[0]
        form = f"in the {first.shape} shape" if first.shape != shape else 'without "type": "function"'
        message = (
            f"{clip(first.name, 80) or format_path(first.at)} is {form}, which {request_view.protocol} does not read"
        )
        if len(functions) > 1:
            message += f" ({len(wrong)} of {len(functions)} tools)"
        yield Finding("TOOLS_WRONG_SHAPE", message, request_at=(*request_view.tools_at, *first.at[:1]), fix=fix)


def _has_format(tool: Tool, tool_format: ToolFormat, request_view: RequestView) -> bool:
    entry = dig(request_view.tools, *tool.at[:-1]) if tool.shape == "nested" else tool.declaration
    return tool.shape == tool_format.shape and (entry.get("type") == "function" or not tool_format.needs_type)


def check_prompt_size(case: Case) -> Iterator[Finding]:
    request_view, tokens = case.request_view, case.reply.prompt_tokens
    if request_view is None or request_view.may_trim or not tokens or tokens < 0:
        return
    # Templates drop past reasoning, and some servers drop tools that may not be called.
    texts = [(turn.text or "").rpartition("</think>")[2] for turn in request_view.turns]
    if case.tools and request_view.choice != "none":
        texts += [tool.description for tool in case.tools.values() if not tool.declaration.get("defer_loading")]
    most = max(_SHORTEST_PROMPT, _MOST_CHARACTERS_PER_TOKEN * tokens)
    if (size := sum(map(len, texts))) > most and sum(len(_PACKED.sub("", text)) for text in texts) > most:
        message = f"the request holds {size:,} characters of text, and the server counted {tokens:,} prompt tokens"
        yield Finding("PROMPT_TRUNCATED", message, (PROTOCOLS.get(case.reply.protocol or "", CHAT).usage_key,))
