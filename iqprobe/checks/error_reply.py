"""Judge a reply that is an error, or that has no message and may be one."""

from collections.abc import Iterator

from iqprobe.checks.availability import FIXES, why_unavailable
from iqprobe.checks.case import Case
from iqprobe.checks.logged_errors import infer_logged_error, name_logged_error
from iqprobe.checks.refused_output import check_refused_output
from iqprobe.checks.rejections.general import infer_rejection
from iqprobe.checks.rejections.places import place_in_request, turn_with_null_content
from iqprobe.checks.rejections.row import EMPTY_TOOLS, NO_MODEL, NULL_CONTENT, Rejection
from iqprobe.checks.rejections.table import name_rejection
from iqprobe.checks.request import request_faults
from iqprobe.checks.server_error import ServerError, read_server_error
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.core.paths import dig
from iqprobe.wire.protocols import PROTOCOLS

_AUTH_STATUSES = (401, 403, 407)
_ROUTE_STATUSES = (404, 405)
_SHOWN_BY_REQUEST = ("HISTORY_BAD_ARGUMENTS", "HISTORY_UNPAIRED", "TOOLS_WRONG_SHAPE")
_LONGEST_BARE_ERROR = 500  # bytes


def check_error_reply(case: Case) -> Iterator[Finding]:
    """The server's error under the narrowest code, then whatever else is wrong with the request."""
    exchange, reply = case.exchange, case.reply
    if (exchange.status or 200) < 300 and not reply.error:
        yield from _check_unmarked_overload(case)
        return
    error = read_server_error(exchange, reply)
    if about_output := check_refused_output(case, error):
        yield from about_output
        return
    # Only a file can hold what a client printed, and an HTTP status shows that the words are the server's.
    may_be_logged = exchange.origin is not None and error.status < 300
    if may_be_logged and (logged := name_logged_error(error.message)):
        yield logged.as_finding(error.message)
        return
    if reason := why_unavailable(error):
        yield _as_finding(case, "UNAVAILABLE", error, FIXES.get(reason, ""))
        return
    faults = list(request_faults(case))
    rejection = _name_refusal(case, error, faults)
    if may_be_logged and rejection.code == "ERROR_IN_BODY" and (logged := infer_logged_error(error.message)):
        rejection = logged.as_finding(error.message)
    yield rejection
    if rejection.untested:
        return
    for fault in faults:
        if fault.code != rejection.code:
            fault.level = "warning"  # the server's own complaint is the one to act on
            yield fault


def _name_refusal(case: Case, error: ServerError, faults: list[Finding]) -> Finding:
    row = _choose_row(case, error, {fault.code for fault in faults})
    if row.code == "HISTORY_BAD_ARGUMENTS" and not row.fix and _history_has_sound_arguments(case, faults):
        row = Rejection(
            "PARSER_FAILED", ()
        )  # the same words are used for the arguments that the model has just written
    rejection = _as_finding(case, row.code, error, row.fix)
    rejection.layer = row.layer or rejection.layer
    if cause := next((fault for fault in faults if fault.code == rejection.code), None):
        rejection.message += f"; {cause.message}"
        rejection.request_at, rejection.fix = cause.request_at, cause.fix
    elif case.request_view and not rejection.untested:
        place_in_request(rejection, error, case.exchange.request, case.request_view)
    return rejection


def _check_unmarked_overload(case: Case) -> Iterator[Finding]:
    """Some servers say that they are busy in a reply that neither its status nor its shape marks as an error."""
    reply = case.reply
    if len(case.exchange.body) <= _LONGEST_BARE_ERROR and not reply.stream:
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


def _choose_row(case: Case, error: ServerError, faults: set[str]) -> Rejection:
    status, view = error.status, case.request_view
    if status in _AUTH_STATUSES:
        return Rejection("AUTH_FAILED", ())
    if view and turn_with_null_content(view):
        faults.add(NULL_CONTENT)
    if view and view.tools == [] and dig(case.exchange.request, *view.tools_at) == []:
        faults.add(EMPTY_TOOLS)
    if status in (400, 404, 422) and _lacks_model(case):
        faults.add(NO_MODEL)
    if row := name_rejection(error.text, faults):
        return row
    # Servers that fail on such arguments often answer with a general error that does not mention them.
    if "HISTORY_BAD_ARGUMENTS" in faults and status in (400, 422, 500):
        return Rejection("HISTORY_BAD_ARGUMENTS", ())
    if status in _ROUTE_STATUSES or 300 <= status < 400:
        return Rejection("WRONG_PATH", ())
    row = infer_rejection(f"{status} {error.text}")
    # Where the request is known, its own checks have already looked for these faults.
    if row and not (view and row.code in _SHOWN_BY_REQUEST and row.code not in faults):
        return row
    return Rejection("ERROR_IN_BODY", ())


def _history_has_sound_arguments(case: Case, faults: list[Finding]) -> bool:
    is_known = case.request_view is not None and "request" not in case.result.skipped
    return is_known and all(fault.code != "HISTORY_BAD_ARGUMENTS" for fault in faults)


def _lacks_model(case: Case) -> bool:
    exchange = case.exchange
    if case.request_view and not PROTOCOLS[case.request_view.protocol].model_in_body:
        return False
    return bool(exchange.url) and not (exchange.model or dig(exchange.request, "model"))
