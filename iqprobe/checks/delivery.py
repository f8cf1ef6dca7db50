"""Did a reply arrive at all: how the exchange ended, its status, and the server's own error."""

import re
from collections.abc import Iterator

from iqprobe.checks.case import Case
from iqprobe.checks.history import turn_without_reasoning
from iqprobe.checks.rejections import NO_MODEL, NULL_CONTENT, name_rejection
from iqprobe.checks.request import request_faults
from iqprobe.core.exchange import Exchange
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.core.paths import as_text, dig
from iqprobe.core.request_view import RequestView, Turn
from iqprobe.schemas.tools import Tool, read_tools

_ENDINGS = {
    "connect_failed": "CONNECT_FAILED",
    "timed_out": "TIMED_OUT",
    "over_limit": "OVER_LIMIT",
    "interrupted": "INTERRUPTED",
    "unfinished": "INTERRUPTED",
    "cut": "BODY_CUT",
    "undecodable": "BAD_ENCODING",
}
BUSY_STATUSES = frozenset({408, 429, 502, 503, 504, 529})
_BY_STATUS = {401: "AUTH_FAILED", 403: "AUTH_FAILED", 407: "AUTH_FAILED", 404: "WRONG_PATH", 405: "WRONG_PATH"}
_BY_STATUS |= dict.fromkeys((402, *BUSY_STATUSES), "UNAVAILABLE")
_PLAIN_STATUSES = (401, 402, 403, 407, 429)  # these mean the same whatever the body says
_TOOL_INDEX = re.compile(r"\btools[\[.](\d{1,6})")
_DECLARATION_INDEX = re.compile(r"function_?declarations[\[.](\d{1,6})", re.IGNORECASE)


def check_ending(exchange: Exchange) -> Finding | None:
    if code := _ENDINGS.get(exchange.ending):
        return Finding(code, exchange.detail or "the recording was stopped before the reply ended")
    return None


def check_rejection(case: Case) -> Iterator[Finding]:
    """The server's error under the narrowest code, then whatever else is wrong with the request."""
    exchange, reply = case.exchange, case.reply
    status = exchange.status or 200
    if status < 300 and not reply.error:
        return
    is_page = any(finding.code == "HTML_BODY" for finding in reply.findings)
    said = reply.error or ("" if is_page else exchange.body[:2000].decode("utf-8", "replace"))
    said = " ".join(clip(said, 4000).split())
    labelled = " ".join([said, *(as_text(dig(reply.document, "error", key))[:200] for key in ("code", "param"))])
    faults = list(request_faults(case))
    code = _name(case, status, labelled, {fault.code for fault in faults})
    parts = [f"HTTP {status}" if status >= 300 else "", clip(said, 400)]
    if code == "WRONG_PATH" and exchange.url:
        location = exchange.headers.get("location")
        parts[0] += f" from {exchange.url}" + (f", which redirects to {location}" if location else "")
    rejection = Finding(code, ": ".join(filter(None, parts)), reply.error_at, level="error")
    if reply.error_at is None:
        rejection.span = (0, len(exchange.body))
    if cause := next((fault for fault in faults if fault.code == code), None):
        rejection.message += f"; {cause.message}"
        rejection.request_at, rejection.fix = cause.request_at, cause.fix
    elif case.asked:
        _place_in_request(rejection, case.asked, labelled)
    yield rejection
    for fault in () if rejection.untested else faults:
        if fault.code != code:
            fault.level = "warning"  # the server's own complaint is the one to act on
            yield fault


def _name(case: Case, status: int, said: str, faults: set[str]) -> str:
    exchange = case.exchange
    by_status = _BY_STATUS.get(status) or ("WRONG_PATH" if 300 <= status < 400 else "ERROR_IN_BODY")
    if status in _PLAIN_STATUSES:
        return by_status
    if case.asked and _turn_with_null_content(case.asked):
        faults.add(NULL_CONTENT)
    if exchange.url and status in (400, 404, 422) and not (exchange.model or dig(exchange.request, "model")):
        faults |= set() if case.asked and case.asked.protocol == "gemini" else {NO_MODEL}
    if code := name_rejection(said, faults):
        return code
    # Servers that trip over these often answer with a bare error of their own.
    return "HISTORY_BAD_ARGUMENTS" if "HISTORY_BAD_ARGUMENTS" in faults and status in (400, 422, 500) else by_status


def _turn_with_null_content(asked: RequestView) -> Turn | None:
    return next((turn for turn in asked.turns if turn.calls and turn.text is None), None)


def _place_in_request(rejection: Finding, asked: RequestView, said: str) -> None:
    turn = None
    if rejection.code == "SCHEMA_REJECTED" and (tool := _named_tool(asked, said)):
        rejection.message += f"; the tool is {clip(tool.name, 80)}"
        rejection.request_at = tool.at
    elif rejection.code in ("SCHEMA_REJECTED", "TOOLS_NOT_ENABLED") and asked.tools:
        rejection.request_at = asked.tools_at
    elif rejection.code == "NULL_CONTENT_REJECTED":
        turn = _turn_with_null_content(asked)
    elif rejection.code == "REASONING_NOT_ECHOED":
        bare = (turn for turn in asked.turns if turn.calls and not turn.has_reasoning)
        turn = turn_without_reasoning(asked) or next(bare, None)
    elif rejection.code == "CALL_ID_REJECTED":
        calls = (call for turn in asked.turns for call in turn.calls)
        rejection.request_at = next((c.at for c in calls if not re.fullmatch("[A-Za-z0-9]{9}", c.id or "")), None)
    if turn:
        rejection.request_at = turn.at


def _named_tool(asked: RequestView, said: str) -> Tool | None:
    """The tool that an error gives by number or by name."""
    tools = [tool for tool in read_tools(asked.tools, asked.tools_at) if not tool.built_in]
    entry, declaration = _TOOL_INDEX.search(said), _DECLARATION_INDEX.search(said)
    # Gemini's Chat layer gathers all the tools into its first entry.
    if entry and (not declaration or asked.protocol == "gemini") and isinstance(asked.tools, list):
        tools = [tool for tool in tools if tool.at[1] == int(entry[1])]
    if declaration:
        tools = tools[int(declaration[1]) :][:1]
    if len(tools) > 1:
        quoted = set(re.findall(r"""['"`]([\w.-]+)['"`]""", said))
        tools = [tool for tool in tools if tool.name in quoted]
    return tools[0] if len(tools) == 1 else None
