"""Run every check on one exchange."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from iqprobe.checks import calls, delivery, foreign_ids, request, tool_kinds, whole_reply
from iqprobe.checks import text as text_checks
from iqprobe.checks.advice import FixContext, describe
from iqprobe.checks.case import Case, Rules
from iqprobe.checks.finish import finish
from iqprobe.checks.origin import allow_for_origin
from iqprobe.checks.thinking import shows_thinking
from iqprobe.core import limits
from iqprobe.core.errors import OverLimit
from iqprobe.core.exchange import Exchange, Expect
from iqprobe.core.finding import Finding
from iqprobe.core.locate import locate
from iqprobe.core.paths import as_text, dig
from iqprobe.core.reply import Reply
from iqprobe.core.result import Result
from iqprobe.dialects.families import family_in_text
from iqprobe.dialects.rows import Dialect
from iqprobe.dialects.scan import read_text
from iqprobe.schemas.toolbox import open_toolbox
from iqprobe.servers.gateways.known import recognise_gateway
from iqprobe.servers.known import recognise_server
from iqprobe.wire.protocols import PROTOCOLS, protocol_of_request
from iqprobe.wire.read import read_reply

Check = Callable[[Case], Iterable[Finding]]

# These recover calls, so they run first, and on a reply that broke off too.
READERS: tuple[Check, ...] = (calls.check_calls, tool_kinds.check_tool_kinds, text_checks.check_text_calls)
# These would only restate the break on a reply that did not end.
WHOLE_REPLY_CHECKS: tuple[Check, ...] = (
    whole_reply.check_finish,
    whole_reply.check_text,
    foreign_ids.check_foreign_ids,
    whole_reply.check_tool_choice,
    whole_reply.check_expectation,
    request.check_prompt_size,
)
DEFAULT_RULES = Rules()


def judge(exchange: Exchange, rules: Rules = DEFAULT_RULES) -> Result:
    result = Result(exchange=exchange, server=exchange.server, origin=exchange.origin)
    result.reply.protocol = exchange.protocol
    ending, case = delivery.check_ending(exchange), None
    if ending and ending.untested:
        findings = [ending]
    else:
        try:
            case = _open_case(exchange, rules, result)
            findings = allow_for_origin(case, [*filter(None, [ending]), *_check(case)])
        except OverLimit as error:
            findings, result.calls = [error.finding()], []
    _finish(result, findings, case, rules)
    locate(result.findings, result.reply, exchange.body)
    return result


def judge_text(text: str, tools: Any | None, rules: Rules = DEFAULT_RULES, expect: Expect | None = None) -> Result:
    """Judge a model's own output, where a call in the text is normal."""
    exchange = Exchange(_encode(text), None if tools is None else {"tools": tools}, None, expect=expect)
    reply = Reply(has_message=True, text=text, model_text=True)
    result = Result(exchange=exchange, reply=reply)
    case = Case(exchange, reply, None, None if tools is None else open_toolbox(tools), rules, result)
    try:
        if len(exchange.body) > limits.BODY_BYTES:
            raise OverLimit(f"the text is longer than {limits.BODY_BYTES:,} bytes")
        findings = text_checks.check_model_text(case)
        if expect:
            findings += whole_reply.check_expectation(case)
    except OverLimit as error:
        findings, result.calls = [error.finding()], []
    if not (findings or result.calls or result.kind == "text"):
        message = "the output has no text and no calls" + (", only reasoning" if result.reasoning else "")
        findings = [Finding("EMPTY_MESSAGE", message, layer="model", fix="Raise the token limit, or try again.")]
    _finish(result, findings, case, rules)
    for finding in result.findings:
        if finding.within:
            finding.span = len(_encode(text[: finding.within[0]])), len(_encode(text[: finding.within[1]]))
    return result


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")


def _finish(result: Result, findings: list[Finding], case: Case | None, rules: Rules) -> None:
    dialect, thinks = (case.dialect, case.thinks or bool(result.reasoning)) if case else (None, False)
    if dialect:
        result.dialect = describe(dialect, thinks)
    if findings:
        result.findings = finish(findings, rules, _fix_context(result, findings, dialect, rules), result.gateway)


def _fix_context(result: Result, findings: list[Finding], dialect: Dialect | None, rules: Rules) -> FixContext:
    reply, exchange = result.reply, result.exchange
    context = FixContext(result.server, dialect, url=exchange.url if exchange else None)
    if not any(finding.has_tag("parsers") for finding in findings):
        return context
    family = dialect and family_in_text(reply.text or reply.reasoning or "", dialect)
    name = as_text(dig(reply.document, "model") or (exchange and (exchange.model or dig(exchange.request, "model"))))
    thinks = shows_thinking(reply, findings, rules.dialects)
    return context._replace(thinks=thinks, family=family.name if family else "", model_names=(name,))


def _open_case(exchange: Exchange, rules: Rules, result: Result) -> Case:
    reply = read_reply(exchange.body, failed=(exchange.status or 200) >= 400, sent_as=exchange.protocol)
    result.reply, result.text, result.reasoning = reply, reply.text or None, reply.reasoning
    result.server = exchange.server or recognise_server(reply.document, exchange.headers, exchange.url)
    result.gateway = recognise_gateway(reply.document, exchange.headers, exchange.url)
    if not isinstance(exchange.request, dict):
        result.skipped += ["request", "tools"]
        return Case(exchange, reply, None, None, rules, result)
    protocol = PROTOCOLS.get(exchange.protocol or "") or protocol_of_request(exchange.request, reply.protocol)
    request_view = result.request_view = protocol.asked(exchange.request)
    if protocol.prompt_key not in exchange.request:
        # Only a tool list was given, which says nothing of the mode.
        request_view.stream = None
        result.skipped.append("request")
    # A raw completion's tools are somewhere in its prompt.
    unknown = (request_view.server_state or reply.model_text) and not request_view.tools
    tools = None if unknown else open_toolbox(request.offered_tools(request_view, reply))
    return Case(exchange, reply, request_view, tools, rules, result)


def _check(case: Case) -> Iterator[Finding]:
    reply = case.reply
    rejections = list(delivery.check_rejection(case))
    yield from rejections
    untested = any(rejection.untested for rejection in rejections)
    if (case.exchange.status or 200) >= 300 or (untested and not (reply.has_message or reply.error)):
        # Nobody expects a message in an error, but a page or broken JSON in its place is worth saying.
        if not untested or any(finding.code == "HTML_BODY" for finding in reply.findings):
            yield from (finding for finding in reply.findings if finding.code in ("HTML_BODY", "RAW_NOT_JSON"))
        return
    yield from reply.findings
    if reply.document is None and not reply.stream:
        _point_to_text_mode(case)
    if reply.has_message:
        if not reply.error:  # a refused request has been checked with its refusal
            yield from request.request_faults(case)
        checks = READERS
        if not (reply.broke_off or reply.error):
            yield from whole_reply.check_mode(case)
            checks += WHOLE_REPLY_CHECKS
        for choice in whole_reply.each_choice(case):
            for check in checks:
                yield from check(choice)


def _point_to_text_mode(case: Case) -> None:
    """A body that is no JSON at all may be a model's own output, given by mistake as a response."""
    body = case.exchange.body.decode("utf-8", "replace")
    not_json = [finding for finding in case.reply.findings if finding.code == "RAW_NOT_JSON"]
    if not_json and '"choices"' not in body and (dialect := read_text(body, case.tools, case.rules.dialects).dialect):
        not_json[0].fix = (
            f"This looks like a model's own output, with a call in {dialect.name} syntax. "
            "Read it with `iqprobe parse-check --text`."
        )
