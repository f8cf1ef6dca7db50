"""What else may explain a reply that looks like the model's fault. None of these needs another chat request."""

from copy import copy, deepcopy
from typing import Any

from iqprobe.checks.advice import USUAL_CONTEXT, FixContext, specific_fix
from iqprobe.core.finding import Finding
from iqprobe.core.paths import as_text
from iqprobe.core.request_view import RequestView
from iqprobe.core.result import Result
from iqprobe.schemas.lint import lint_tools
from iqprobe.schemas.tools import Tool, read_tools
from iqprobe.schemas.walk import subschemas
from iqprobe.servers.known import server_named
from iqprobe.wire.protocols import CHAT, PROTOCOLS

# Servers differ in whether they count the first and the last token.
UNCOUNTED_TOKENS = 1
# Context lengths are nearly always a multiple of this, and a whole prompt's length is so only by chance.
_CONTEXT_UNIT = 1024
_LINT_CAUSES = ("TOOL_SCHEMA_INVALID", "TOOL_REQUIRED_UNKNOWN", "TOOL_KEYWORD_UNSUPPORTED")


def may_be_the_models_fault(reply: Result) -> bool:
    """Whether the reply fails in a way that does not name another layer by itself."""
    lead = reply.lead
    if lead is None or not reply.tested:
        return False
    return lead.layer == "model" or (lead.layer == "server" and lead.has_tag("nothing_came"))


def caused_by(cause: Finding, findings: list[Finding]) -> list[Finding]:
    """The cause as an error, and then the other findings. Those that it explains move to its layer."""
    lead = copy(cause)
    lead.level = "error"
    others = [copy(finding) for finding in findings if finding is not cause]
    for finding in others:
        if finding.is_error and lead.explains(finding):
            finding.blame(lead.layer, lead.fix)
    return [lead, *others]


def is_round(prompt_tokens: int) -> bool:
    nearest = round(prompt_tokens / _CONTEXT_UNIT) * _CONTEXT_UNIT
    return nearest > 0 and abs(prompt_tokens - nearest) <= UNCOUNTED_TOKENS


def cut_to_the_context(reply: Result, context_length: int | None) -> Finding | None:
    """Some servers cut a prompt that is too long, its tools too, so that it exactly fills the context."""
    tokens = reply.reply.prompt_tokens or 0
    if context_length and abs(tokens - context_length) <= UNCOUNTED_TOKENS:
        message = f"the server counted {tokens:,} prompt tokens, which is its whole context: it cut the prompt to fit"
    elif not context_length and is_round(tokens) and may_be_the_models_fault(reply):
        message = f"the server counted {tokens:,} prompt tokens, which is a usual context length: it cut the prompt"
    else:
        return None
    return prompt_truncated(message, reply.server, context_length or tokens)


def prompt_truncated(message: str, server: str | None, context_length: int) -> Finding:
    """The fix asks for more than the present context, however large that is."""
    finding = Finding("PROMPT_TRUNCATED", message)
    fix = specific_fix(finding, FixContext(server, needed_context=max(USUAL_CONTEXT, 2 * context_length)))
    finding.own_fix, finding.action = fix.text(server_named(server)), fix.action
    return finding


def schema_faults(reply: Result) -> list[Finding]:
    """What the lint finds in the request's tools that can spoil a call on this server."""
    request_view, server = _request_of(reply), server_named(reply.server)
    if request_view is None or not request_view.tools:
        return []
    refused_by = {restriction: [server.title] for restriction in server.schema_restrictions}
    faults = [found for found in lint_tools(request_view.tools, refused_by, None) if found.code in _LINT_CAUSES]
    for fault in faults:
        fault.request_at = (*request_view.tools_at, *(fault.request_at or ()))
    return faults


def fault_of_the_called_tool(reply: Result) -> Finding | None:
    """A schema fault in the tool that the model called or named, or in the only one that it was offered."""
    request_view = _request_of(reply)
    if request_view is None:
        return None
    tools = list(read_tools(request_view.tools, request_view.tools_at))
    called = {as_text(call.name) for call in reply.reply.calls}
    text = reply.reply.text or ""
    used = [tool for tool in tools if len(tools) == 1 or tool.name in called or (not called and tool.name in text)]
    return next((fault for fault in schema_faults(reply) for tool in used if _is_in(fault, tool)), None)


def without_restricted_keywords(declared: Any, server: str | None) -> Any:
    """The tools without each keyword that this server is known to mishandle."""
    cleared = deepcopy(declared)
    for tool in read_tools(cleared):
        for part in list(subschemas(tool.schema, ())):
            for restriction in server_named(server).schema_restrictions:
                for keyword in list(part.schema):
                    rest = {key: value for key, value in part.schema.items() if key != keyword}
                    if restriction.find(tool, part.schema) and not restriction.find(tool, rest):
                        del part.schema[keyword]
    return cleared


def _is_in(fault: Finding, tool: Tool) -> bool:
    return (fault.request_at or ())[: len(tool.at)] == tool.at


def _request_of(reply: Result) -> RequestView | None:
    exchange = reply.exchange
    if exchange is None or not isinstance(exchange.request, dict):
        return None
    return PROTOCOLS.get(exchange.protocol or "", CHAT).asked(exchange.request)
