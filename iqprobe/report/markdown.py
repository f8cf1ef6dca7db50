"""A bug report in Markdown. Whatever a model or a server wrote is inside a code span or a fence."""

import re
from collections.abc import Iterator

from iqprobe import __version__
from iqprobe.core.jsontext import clip, dump_json
from iqprobe.report.evidence import Dossier, Evidence, Note, Row
from iqprobe.report.excerpt import excerpt
from iqprobe.report.html.page import visible_lines
from iqprobe.report.marks import marked
from iqprobe.report.terminal.screen import count, visible

_EXAMPLES = 5
_RESPONSE_BYTES = 8000
_EXCERPT_WIDTH = 100
_PRIVACY = "This report holds the request's prompt and tools as they were sent. Read it before you post it."


def markdown_report(dossier: Dossier) -> str:
    examples = [(row, dossier.evidence(row.found)) for row in dossier.examples()[:_EXAMPLES]]
    return "\n\n".join(_sections(dossier, examples)) + "\n"


def _sections(dossier: Dossier, examples: list[tuple[Row, Evidence]]) -> Iterator[str]:
    conclusions, first = dossier.conclusions, examples[0][1] if examples else None
    facts, (verdict, tone) = dossier.facts, dossier.verdict
    notes = conclusions + [Note.of(finding) for finding in (first.result.errors if first else ())]
    title = _code(notes[0].code) if notes and tone != "pass" else "No fault found" if tone == "pass" else "Not tested"
    yield f"# {title}" + (f" with {_code(facts['Model'])}" if "Model" in facts else "")
    facts |= {"Doctor's verdict": verdict} if dossier.doctor else {}
    yield "\n".join(f"- {label}: {_code(value)}" for label, value in (facts | {"iqprobe": __version__}).items())
    yield f"> {_PRIVACY} Keys are left out."
    if dossier.about.get("finished") is False:
        yield "The run did not finish."
    if conclusions:
        yield "## Conclusion"
        for note in conclusions:
            yield from _finding(note, [f"{note.code}: {note.message}"])
    if dossier.grounds:
        yield "The evidence:"
        yield _fence("\n".join(map(visible, dossier.grounds)))
    if dossier.checks:
        yield "The checks:"
        yield _fence("\n".join(visible(f"{check['status']:<13}{check['title']}") for check in dossier.checks))
    elif len(dossier.rows) > 1:
        tally = ", ".join(f"{number:,} with {_code(code)}" for code, number in dossier.codes.most_common())
        yield f"The run has {count(len(dossier.rows), 'exchange')}" + (f": {tally}." if tally else ".")
    for row, evidence in examples:
        if len(dossier.rows) > 1:
            yield f"## Exchange {_code(row.label)}"
        yield from _exchange(evidence, "###" if len(dossier.rows) > 1 else "##")


def _exchange(evidence: Evidence, heading: str) -> Iterator[str]:
    exchange, result = evidence.exchange, evidence.result
    if result.findings:
        yield f"{heading} What is wrong"
    for problem in result.problems:
        lines = [f"{note.code}: {note.message}" for note in map(Note.of, problem)]
        placed = next((finding for finding in problem if finding.span), problem[0])
        if shown := excerpt(exchange.body, placed, _EXCERPT_WIDTH):
            lines += ["", shown.before + shown.marked + shown.after, shown.underline]
        yield from _finding(Note.of(problem[0]), lines)
    for path, text in evidence.assembled.items():
        yield f"The stream's {_code(path)} adds up to:"
        yield _fence(text)
    if result.calls and not result.ok:
        yield "Calls that could be recovered:"
        yield _fence("\n".join(f"{call.name} {clip(dump_json(call.args), 400)}" for call in result.calls[:20]))
    if command := evidence.curl:
        yield f"{heading} To reproduce"
        yield _fence(command, "sh")
        if variables := dict.fromkeys(re.findall(r"\$([A-Z_0-9]+)", command.partition("<<'JSON'")[0])):
            yield f"Set {' and '.join(map(_code, variables))} first, if the server needs {_them(len(variables))}."
    yield f"{heading} Response"
    status = f"HTTP {exchange.status}" if exchange.status else "No reply"
    kind = exchange.headers.get("content-type")
    yield ", ".join([status, *([_code(kind)] if kind else []), count(len(exchange.body), "byte")]) + "."
    if exchange.body:
        yield _fence("".join(piece.text for piece in marked(exchange.body, result.findings, _RESPONSE_BYTES)).rstrip())
    if evidence.dropped:
        yield (
            "Reasoning signatures and encrypted reasoning were replaced by `[dropped]`, since they can hold an "
            "account's id. A server that verifies them will refuse a request that has one."
        )


def _finding(note: Note, lines: list[str]) -> Iterator[str]:
    yield _fence("\n".join(map(visible, lines)))
    places = [("the response's", note.path), ("the request's", note.request_path)]
    where = "".join(f", at {whose} {_code(path)}" for whose, path in places if path)
    kind = "An error" if note.level == "error" else "A warning"
    yield f"{kind} in the {_prose(note.layer)} layer{where}. Suggested fix: {_prose(note.fix)}"


def _them(number: int) -> str:
    return "it" if number == 1 else "them"


def _ticks(text: str, least: int) -> str:
    return "`" * max(least, max(map(len, re.findall("`+", text)), default=0) + 1)


def _fence(text: str, language: str = "text") -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{visible_lines(text)}\n{ticks}"


def _code(text: str) -> str:
    text = visible(text) or " "
    ticks, space = _ticks(text, 1), " " * ("`" in text)
    return f"{ticks}{space}{text}{space}{ticks}"


def _prose(text: str) -> str:
    """A fix keeps its own code spans, and gets one around each word that a tracker could take for markup or a link."""
    markup = r"`([^`]+)`(?:\s+|$)|\S*(?:[\\`*<>\[\]&#@~$|]|\b_|://|www\.)\S*\s*"
    words = re.sub(markup, lambda word: _code(word[1] or word[0].strip()) + " ", visible(clip(text, 2000)))
    return words.rstrip()
