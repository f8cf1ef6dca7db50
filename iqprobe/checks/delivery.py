"""Did a reply arrive at all: how the exchange ended, its status, and the server's own error."""

import re
from collections.abc import Iterator

from iqprobe.checks.availability import FIXES, OVERLOAD_FINISH_REASON, why_unavailable
from iqprobe.checks.case import Case
from iqprobe.checks.history import turn_without_reasoning
from iqprobe.checks.rejections import NO_MODEL, NULL_CONTENT, name_rejection
from iqprobe.checks.request import request_faults
from iqprobe.checks.server_error import ServerError, read_server_error
from iqprobe.core.exchange import Exchange
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.core.paths import as_text, dig
from iqprobe.core.request_view import RequestView, Turn
from iqprobe.schemas.tools import Tool, read_tools
from iqprobe.wire.protocols import PROTOCOLS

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
_AUTH_STATUSES = (401, 403, 407)
_ROUTE_STATUSES = (404, 405)
_LONGEST_BARE_ERROR = 500  # bytes
_TOOL_INDEX = re.compile(r"\btools[\[.](\d{1,6})")
_DECLARATION_INDEX = re.compile(r"function_?declarations[\[.](\d{1,6})", re.IGNORECASE)


def check_ending(exchange: Exchange) -> Finding | None:
    if code := _ENDINGS.get(exchange.ending):
        return Finding(code, exchange.detail or "the recording was stopped before the reply ended")
    return None


def check_rejection(case: Case) -> Iterator[Finding]:
    """The server's error under the narrowest code, then whatever else is wrong with the request."""
    exchange, reply = case.exchange, case.reply
    if (exchange.status or 200) < 300 and not reply.error:
        yield from _check_unmarked_overload(case)
        return
    error = read_server_error(exchange, reply)
    if reason := why_unavailable(error):
        yield _as_finding(case, "UNAVAILABLE", error, FIXES.get(reason, ""))
        return
    faults = list(request_faults(case))
    error_text = " ".join([error.message, *error.labels, clip(as_text(dig(reply.document, "error", "param")))])
    rejection = _as_finding(case, _choose_code(case, error.status, error_text, {f.code for f in faults}), error)
    if cause := next((fault for fault in faults if fault.code == rejection.code), None):
        rejection.message += f"; {cause.message}"
        rejection.request_at, rejection.fix = cause.request_at, cause.fix
    elif case.request_view:
        _place_in_request(rejection, case.request_view, error_text)
    yield rejection
    if rejection.untested:
        return
    for fault in faults:
        if fault.code != rejection.code:
            fault.level = "warning"  # the server's own complaint is the one to act on
            yield fault


def _check_unmarked_overload(case: Case) -> Iterator[Finding]:
    """Some servers say that they are busy in a reply that neither its status nor its shape marks as an error."""
    reply = case.reply
    if reply.has_message:
        if reply.stop_at and dig(reply.document, *reply.stop_at) == OVERLOAD_FINISH_REASON:
            yield Finding("UNAVAILABLE", f"the server ended the reply with {OVERLOAD_FINISH_REASON}", reply.stop_at)
    elif len(case.exchange.body) <= _LONGEST_BARE_ERROR and not reply.stream:
        error = read_server_error(case.exchange, reply)
        if reason := why_unavailable(error):
            yield _as_finding(case, "UNAVAILABLE", error, FIXES.get(reason, ""))


def _as_finding(case: Case, code: str, error: ServerError, fix: str = "") -> Finding:
    exchange, error_at = case.exchange, case.reply.error_at
    heading = f"HTTP {error.status}" if error.status >= 300 else ""
    if code == "WRONG_PATH" and exchange.url:
        heading += f" from {exchange.url}"
        if location := exchange.headers.get("location"):
            heading += f", which redirects to {location}"
    message = ": ".join(filter(None, [heading, clip(error.message, 400)]))
    span = (0, len(exchange.body)) if error_at is None else None
    return Finding(code, message, error_at, span=span, level="error", fix=fix)


def _choose_code(case: Case, status: int, error_text: str, faults: set[str]) -> str:
    if status in _AUTH_STATUSES:
        return "AUTH_FAILED"
    if case.request_view and _turn_with_null_content(case.request_view):
        faults.add(NULL_CONTENT)
    if status in (400, 404, 422) and _lacks_model(case):
        faults.add(NO_MODEL)
    if code := name_rejection(error_text, faults):
        return code
    # Servers that fail on such arguments often answer with a general error that does not mention them.
    if "HISTORY_BAD_ARGUMENTS" in faults and status in (400, 422, 500):
        return "HISTORY_BAD_ARGUMENTS"
    return "WRONG_PATH" if status in _ROUTE_STATUSES or 300 <= status < 400 else "ERROR_IN_BODY"


def _lacks_model(case: Case) -> bool:
    exchange = case.exchange
    if case.request_view and not PROTOCOLS[case.request_view.protocol].model_in_body:
        return False
    return bool(exchange.url) and not (exchange.model or dig(exchange.request, "model"))


def _turn_with_null_content(request_view: RequestView) -> Turn | None:
    return next((turn for turn in request_view.turns if turn.calls and turn.text is None), None)


def _place_in_request(rejection: Finding, request_view: RequestView, error_text: str) -> None:
    turn = None
    if rejection.code == "SCHEMA_REJECTED" and (tool := _named_tool(request_view, error_text)):
        rejection.message += f"; the tool is {clip(tool.name, 80)}"
        rejection.request_at = tool.at
    elif rejection.code in ("SCHEMA_REJECTED", "TOOLS_NOT_ENABLED") and request_view.tools:
        rejection.request_at = request_view.tools_at
    elif rejection.code == "NULL_CONTENT_REJECTED":
        turn = _turn_with_null_content(request_view)
    elif rejection.code == "REASONING_NOT_ECHOED":
        bare = (turn for turn in request_view.turns if turn.calls and not turn.has_reasoning)
        turn = turn_without_reasoning(request_view) or next(bare, None)
    elif rejection.code == "CALL_ID_REJECTED":
        calls = (call for turn in request_view.turns for call in turn.calls)
        rejection.request_at = next((c.at for c in calls if not re.fullmatch("[A-Za-z0-9]{9}", c.id or "")), None)
    if turn:
        rejection.request_at = turn.at


def _named_tool(request_view: RequestView, error_text: str) -> Tool | None:
    """The tool that an error gives by number or by name."""
    tools = [tool for tool in read_tools(request_view.tools, request_view.tools_at) if not tool.built_in]
    entry, declaration = _TOOL_INDEX.search(error_text), _DECLARATION_INDEX.search(error_text)
    # Gemini's Chat layer gathers all the tools into its first entry.
    groups_tools = PROTOCOLS[request_view.protocol].tool_format.group_key
    if entry and (groups_tools or not declaration) and isinstance(request_view.tools, list):
        tools = [tool for tool in tools if tool.at[1] == int(entry[1])]
    if declaration:
        tools = tools[int(declaration[1]) :][:1]
    if len(tools) > 1:
        quoted = set(re.findall(r"""['"`]([\w.-]+)['"`]""", error_text))
        tools = [tool for tool in tools if tool.name in quoted]
    return tools[0] if len(tools) == 1 else None
