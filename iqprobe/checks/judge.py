"""Run every check on one exchange."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from iqprobe.checks import calls, delivery, outcome
from iqprobe.checks.advice import advise
from iqprobe.checks.case import Case, Rules
from iqprobe.core import limits
from iqprobe.core.catalog import BROAD_CODES
from iqprobe.core.errors import OverLimit
from iqprobe.core.exchange import Exchange
from iqprobe.core.finding import Finding, problems
from iqprobe.core.locate import locate
from iqprobe.core.result import Result
from iqprobe.core.servers import recognise_server
from iqprobe.schemas.tools import tools_by_name
from iqprobe.wire.protocols import CHAT, PROTOCOLS
from iqprobe.wire.read import read_reply

Check = Callable[[Case], Iterable[Finding]]

# These recover calls, so they run first, and on a reply that broke off too.
READERS: tuple[Check, ...] = (calls.check_calls,)
# These would only restate the break on a reply that did not end.
WHOLE_REPLY_CHECKS: tuple[Check, ...] = (
    outcome.check_mode,
    outcome.check_finish,
    outcome.check_text,
    outcome.check_tool_choice,
    outcome.check_expectation,
)
DEFAULT_RULES = Rules()


def judge(exchange: Exchange, rules: Rules = DEFAULT_RULES) -> Result:
    result = Result(exchange=exchange, server=exchange.server)
    result.reply.protocol = exchange.protocol
    ending = delivery.check_ending(exchange)
    if ending and ending.untested:
        findings = [ending]
    else:
        try:
            findings = [*filter(None, [ending]), *_check(_open_case(exchange, rules, result))]
        except OverLimit as error:
            findings, result.calls = [error.finding()], []
    result.findings = settle(findings, rules)
    locate(result.findings, result.reply, exchange.body)
    for finding in result.findings:
        advise(finding, result.server)
    return result


def settle(findings: Iterable[Finding], rules: Rules) -> list[Finding]:
    """Findings as they are reported: at the user's levels, no more than a reader can use, the leading one first."""
    counts: Counter[str] = Counter()
    kept, last = [], {}
    for finding in findings:
        counts[finding.code] += 1
        if counts[finding.code] <= limits.FINDINGS_PER_CODE:
            kept.append(finding)
            last[finding.code] = finding
    for code, finding in last.items():
        if counts[code] > limits.FINDINGS_PER_CODE:
            finding.message += f" (and {counts[code] - limits.FINDINGS_PER_CODE} more like it)"
    for cause, *symptoms in problems(kept) if rules.levels else ():
        for finding in (cause, *symptoms):
            inherited = rules.levels.get(cause.code) if finding.code in BROAD_CODES else None
            finding.level = rules.levels.get(finding.code) or inherited or finding.level
    return [finding for problem in problems(kept) for finding in problem]


def _open_case(exchange: Exchange, rules: Rules, result: Result) -> Case:
    reply = read_reply(exchange.body, failed=(exchange.status or 200) >= 400, sent_as=exchange.protocol)
    result.reply, result.text, result.reasoning = reply, reply.text or None, reply.reasoning
    result.server = exchange.server or recognise_server(reply.document, exchange.headers)
    if not isinstance(exchange.request, dict):
        result.skipped += ["request", "tools"]
        return Case(exchange, reply, None, None, rules, result)
    protocol = PROTOCOLS.get(exchange.protocol or reply.protocol or "", CHAT)
    asked = protocol.asked(exchange.request)
    if protocol.prompt_key not in exchange.request:
        # Only a tool list was given, which says nothing of the mode.
        asked.stream = None
        result.skipped.append("request")
    tools = None if asked.server_state and not asked.tools else tools_by_name(asked.tools)
    return Case(exchange, reply, asked, tools, rules, result)


def _check(case: Case) -> Iterator[Finding]:
    reply = case.reply
    rejections = list(delivery.check_rejection(case))
    yield from rejections
    if (case.exchange.status or 200) >= 300:
        # Nobody expects a message in an error, but a page or broken JSON in its place is worth saying.
        quiet = any(found.untested for found in rejections) and not any(f.code == "HTML_BODY" for f in reply.findings)
        yield from (found for found in reply.findings if found.code in ("HTML_BODY", "RAW_NOT_JSON") and not quiet)
        return
    yield from reply.findings
    if reply.has_message:
        for check in READERS + (() if reply.broke_off or reply.error else WHOLE_REPLY_CHECKS):
            yield from check(case)
