"""Compare what iqprobe reads from two responses. Their fields can have one shape and still need two parsers."""

from typing import NamedTuple

from iqprobe.checks.case import Rules
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.core.paths import as_text
from iqprobe.core.result import Result


class Reading(NamedTuple):
    """What a parser must be prepared for in one response."""

    protocol: str | None
    content: str  # completes "A holds ..."
    errors: dict[str, Finding]  # the first of each code
    leaks: frozenset[str]  # what is in the text that should not be, in words

    @classmethod
    def of(cls, result: Result, rules: Rules) -> "Reading":
        errors: dict[str, Finding] = {}
        for finding in result.errors:
            errors.setdefault(finding.code, finding)
        # A leak is only a warning, yet a parser that does not expect it passes it on to the user.
        leaks = [f for f in result.findings if f.has_tag("leak") and rules.levels.get(f.code) != "warning"]
        protocol = result.protocol if result.reply.has_message else None
        return cls(protocol, _content(result), errors, frozenset(_describe_leak(leak, result) for leak in leaks))


def differences(a: Reading, b: Reading) -> list[str]:
    """One sentence for each way in which the two are read differently."""
    reasons = []
    if a.protocol and b.protocol and a.protocol != b.protocol:
        reasons.append(f"A is in the {a.protocol} protocol, and B in {b.protocol}.")
    if a.content != b.content:
        reasons.append(f"A holds {a.content}, and B holds {b.content}.")
    for name, one, other in (("A", a, b), ("B", b, a)):
        reasons += [f"Only {name} has the error {error}" for error in errors_only_in(one, other)]
        reasons += [f"Only the text of {name} holds {leak}." for leak in sorted(one.leaks - other.leaks)]
    return reasons


def errors_only_in(one: Reading, other: Reading) -> list[Finding]:
    return [error for code, error in one.errors.items() if code not in other.errors]


def describe_both(reading: Reading) -> list[str]:
    """The sentences that describe two responses which both have this reading."""
    protocol = f", in the {reading.protocol} protocol" if reading.protocol else ""
    sentences = [f"Both hold {reading.content}{protocol}."]
    sentences += [f"The text of both holds {leak}." for leak in sorted(reading.leaks)]
    if reading.errors:
        return [*sentences, f"Both have the same errors: {', '.join(reading.errors)}."]
    return [*sentences, "Neither has an error."]


def _content(result: Result) -> str:
    reply, status = result.reply, result.exchange.status if result.exchange else None
    if status and status >= 300:
        return f"an HTTP {status} error"
    if not reply.has_message:
        if reply.error:
            return "an error message"
        return "a body that is not JSON" if reply.document is None else "JSON with no reply in it"
    syntaxes = {call.dialect for call in result.calls if call.dialect}
    if result.dialect:
        syntaxes.add(result.dialect.name)
    calls = ["tool calls"] if reply.calls else []
    calls += [f"calls written as {syntax} text" for syntax in sorted(syntaxes)]
    if calls:
        return " and ".join(calls)
    if result.kind == "text":
        return "a text answer"
    return "a refusal or other output that is not text" if reply.other_output else "no text and no calls"


def _describe_leak(leak: Finding, result: Result) -> str:
    """Each marker of reasoning needs its own parser. Control tokens are all removed in the same way."""
    if leak.code == "THINK_IN_CONTENT" and leak.within:
        marker = as_text(result.reply.text)[slice(*leak.within)].strip()
        return f"the reasoning marker {clip(marker, 60)} ({leak.code})"
    return f"a control token ({leak.code})"
