"""A bug report in Markdown. Whatever a model or a server wrote is inside a code span or a fence."""

import re
from collections.abc import Iterator

from iqprobe import __version__
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip, dump_json
from iqprobe.report.curl import curl_command
from iqprobe.report.excerpt import excerpt
from iqprobe.report.markdown_text import code_span, fenced, prose
from iqprobe.report.marks import marked
from iqprobe.report.terminal.screen import count, visible
from iqprobe.store.stored_run import Conclusion, ExchangeDetail, StoredRun

_EXAMPLES = 5
_RESPONSE_BYTES = 8000
_EXCERPT_WIDTH = 100
_PRIVACY = "This report holds the request's prompt and tools as they were sent. Read it before you post it."


def markdown_report(run: StoredRun) -> str:
    return "\n\n".join(_sections(run)) + "\n"


def endpoints_report(runs: dict[str, StoredRun]) -> str:
    return "\n---\n\n".join(f"Endpoint {code_span(name)}\n\n{markdown_report(run)}" for name, run in runs.items())


def _sections(run: StoredRun) -> Iterator[str]:
    yield f"# {_title(run)}"
    facts = dict(run.facts)
    if run.conclusions:
        facts["Doctor's verdict" if run.command == "doctor" else "Verdict"] = run.verdict
    yield _list(facts | {"iqprobe": __version__})
    yield f"> {_PRIVACY} Keys are left out."
    if not run.finished:
        yield "The run did not finish."
    if run.conclusions:
        yield "## Conclusion"
    for conclusion in run.conclusions:
        yield from _conclusion(conclusion)
    has_several = len(run.exchanges) > 1
    if has_several and not run.checks:
        tally = ", ".join(f"{number:,} with {code_span(code)}" for code, number in run.codes.most_common())
        yield f"The run has {count(len(run.exchanges), 'exchange')}" + (f": {tally}." if tally else ".")
    for example in run.examples[:_EXAMPLES]:
        if has_several:
            yield f"## Exchange {code_span(example.label)}"
        yield from _exchange(run.details[example.number], "###" if has_several else "##")


def _title(run: StoredRun) -> str:
    words = {"pass": "No fault found", "fail": "A check failed"}.get(run.status, "Not tested")
    title = code_span(run.cause.code) if run.cause else words
    return f"{title} with {code_span(run.facts['Model'])}" if "Model" in run.facts else title


def _list(facts: dict[str, str]) -> str:
    return "\n".join(f"- {label}: {code_span(value)}" for label, value in facts.items())


def _conclusion(conclusion: Conclusion) -> Iterator[str]:
    if conclusion.summary or not conclusion.checks:
        yield fenced(visible(f"{conclusion.verdict.upper()}  {conclusion.summary}".rstrip()))
    for finding in conclusion.findings[:1]:
        yield from _finding(finding, [str(finding)])
    if conclusion.evidence:
        yield "The evidence:"
        yield fenced("\n".join(map(visible, conclusion.evidence)))
    if conclusion.alternative:
        yield f"Or else: {prose(conclusion.alternative)}"
    for finding in conclusion.findings[1:]:
        yield from _finding(finding, [str(finding)])
    if conclusion.checks:
        yield "The checks:"
        lines = (f"{check.status:<13}{check.title:<29} {check.detail}".rstrip() for check in conclusion.checks)
        yield fenced("\n".join(map(visible, lines)))
    if conclusion.facts:
        yield _list(conclusion.facts)


def _exchange(detail: ExchangeDetail, heading: str) -> Iterator[str]:
    exchange, result = detail.exchange, detail.result
    if result.findings:
        yield f"{heading} What is wrong"
    for problem in result.problems:
        lines = [str(finding) for finding in problem]
        placed = next((finding for finding in problem if finding.span), problem[0])
        if shown := excerpt(exchange.body, placed, _EXCERPT_WIDTH):
            lines += ["", shown.before + shown.marked + shown.after, shown.underline]
        yield from _finding(problem[0], lines)
    for path, text in detail.assembled.items():
        yield f"The stream's {code_span(path)} adds up to:"
        yield fenced(text)
    if result.calls and not result.ok:
        yield "Calls that could be recovered:"
        yield fenced("\n".join(f"{call.name} {clip(dump_json(call.args), 400)}" for call in result.calls[:20]))
    if command := curl_command(exchange, detail.request_headers):
        yield f"{heading} To reproduce"
        yield fenced(command, "sh")
        if variables := dict.fromkeys(re.findall(r"\$([A-Z_0-9]+)", command.partition("<<'JSON'")[0])):
            yield f"Set {' and '.join(map(code_span, variables))} first, if the server needs {_them(len(variables))}."
        if exchange.masked:
            yield "Asterisks in the request stand for masked values. Put your own values in their place first."
    yield f"{heading} Response"
    status = f"HTTP {exchange.status}" if exchange.status else "No reply"
    kind = exchange.headers.get("content-type")
    yield ", ".join([status, *([code_span(kind)] if kind else []), count(len(exchange.body), "byte")]) + "."
    if exchange.body:
        yield fenced("".join(piece.text for piece in marked(exchange.body, result.findings, _RESPONSE_BYTES)).rstrip())
    if detail.has_dropped_signatures:
        yield (
            "Reasoning signatures and encrypted reasoning were replaced by `[dropped]`, since they can hold an "
            "account's id. A server that verifies them will refuse a request that has one."
        )


def _finding(finding: Finding, lines: list[str]) -> Iterator[str]:
    yield fenced("\n".join(map(visible, lines)))
    places = [("the response's", finding.path), ("the request's", finding.request_path)]
    where = "".join(f", at {whose} {code_span(path)}" for whose, path in places if path)
    kind = "An error" if finding.level == "error" else "A warning"
    layer = "an unknown" if finding.is_layer_unknown else f"the {prose(finding.layer)}"
    yield f"{kind} in {layer} layer{where}. Suggested fix: {prose(finding.fix)}"


def _them(number: int) -> str:
    return "it" if number == 1 else "them"
