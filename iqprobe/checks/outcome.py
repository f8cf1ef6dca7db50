"""The reply as a whole, against its finish reason, the request and the probe's expectation."""

import re
from collections.abc import Iterator
from dataclasses import replace

from iqprobe.checks.case import Case
from iqprobe.checks.request import tool_faults
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.core.paths import as_text, format_path, leaves
from iqprobe.core.result import Result
from iqprobe.wire.protocols import CHAT, PROTOCOLS

_UNREADABLE = re.compile(r"[\x00-\x08\x0e-\x1a\ufffd\ud800-\udfff]")
_GEMINI_STREAM = re.compile(r":streamGenerateContent|[?&]alt=sse")


def check_mode(case: Case) -> Iterator[Finding]:
    exchange, reply, asked = case.exchange, case.reply, case.asked
    if asked is None or reply.pending or (reply.either_mode and b"\n" not in exchange.body.strip()):
        return
    if asked.protocol == "gemini":
        url = exchange.url or ""
        wanted, place = bool(_GEMINI_STREAM.search(url)) if PROTOCOLS["gemini"].routed_model(url) else None, None
    else:
        wanted, place = asked.stream if exchange.request_as_sent or "stream" in exchange.request else None, ("stream",)
    if wanted is not None and wanted != reply.stream:
        message = "a stream was asked for, and one body came" if wanted else "a stream came, and none was asked for"
        yield Finding("STREAM_MODE_MISMATCH", message, span=(0, len(exchange.body)), request_at=place)


def each_choice(case: Case) -> Iterator[Case]:
    """The case, then one for each further choice, whose calls and text stay out of the result."""
    yield case
    for other in case.reply.others:
        if other.has_message:
            yield replace(case, reply=other, result=Result(skipped=case.result.skipped), attempted_call=False)


def check_finish(case: Case) -> Iterator[Finding]:
    reply = case.reply
    if reply.stop == "calls" and not (reply.calls or reply.other_output):
        yield Finding("FINISH_WITHOUT_CALLS", "the finish reason announces calls, and there are none", reply.stop_at)
    # OpenAI itself ends a forced call with "stop".
    if (
        reply.calls
        and reply.stop == "stop"
        and reply.calls_set_stop
        and not (case.asked and case.asked.choice != "auto")
    ):
        yield Finding("FINISH_NOT_TOOL_CALLS", "the reply has calls, and finishes as if it had none", reply.stop_at)


def check_text(case: Case) -> Iterator[Finding]:
    reply, text = case.reply, (case.reply.text or "").strip()
    if len(_UNREADABLE.findall(text[:2000])) * 4 > len(text[:2000]):
        yield Finding("TEXT_UNREADABLE", f"the text is {clip(text, 60)!r}", reply.text_at)
    if text or case.attempted_call or reply.other_output or reply.pending or (case.asked and case.asked.limit == 0):
        return
    empty = Finding("EMPTY_MESSAGE", "the reply has no text and no calls", reply.text_at)
    if reply.stop == "length":
        empty.message += ": the token limit was reached" + (" while the model was reasoning" if reply.reasoning else "")
        empty.layer, empty.fix = "client", "Raise the request's token limit, or turn thinking off."
    elif reply.stop == "filter":
        empty.message += ": a content filter stopped it"
        empty.fix = "Reword the prompt, or change the provider's filter settings."
    elif reply.reasoning:
        empty.message += ", only reasoning"
    elif reply.completion_tokens:
        empty.message += f", though {reply.completion_tokens} tokens were generated"
    yield empty


def check_tool_choice(case: Case) -> Iterator[Finding]:
    asked, reply = case.asked, case.reply
    if asked is None or reply.pending:
        return
    # A leaked token in a name is another fault, and a forced server-side tool may be followed by any call.
    others = [call for call in reply.calls if as_text(call.name) and not reply.other_output]
    others = [call for call in others if call.name.partition("<")[0].strip() not in asked.forced_names]
    stopped_early = reply.stop in ("length", "filter")
    if asked.choice == "none" and reply.calls:
        message, at = "calls were forbidden, and one came", reply.calls[0].at
    elif asked.forced_names and others:
        allowed = clip(" or ".join(asked.forced_names))
        message, at = f"only {allowed} could be called, and {clip(others[0].name)} was", others[0].name_at
    elif asked.choice == "required" and not (case.attempted_call or reply.other_output or stopped_early):
        if reply.stop == "calls":
            return  # the call was made and lost
        message, at = "a call was required, and none came", reply.text_at or ()
    else:
        return
    yield Finding("TOOL_CHOICE_IGNORED", message, at, request_at=asked.choice_at)


def check_expectation(case: Case) -> Iterator[Finding]:
    exchange, reply = case.exchange, case.reply
    if reply.pending and (exchange.expect or exchange.expect_text) and not case.attempted_call:
        yield Finding("REPLY_PENDING", "the server has not finished this turn", reply.stop_at)
    elif exchange.expect == "call" and not case.attempted_call:
        yield _no_call(case)
    elif exchange.expect == "text" and case.attempted_call:
        at = reply.calls[0].at if reply.calls else reply.text_at
        yield Finding("UNEXPECTED_TOOL_CALL", "a text answer was expected, and the model made a call", at)
    elif not case.attempted_call and (exchange.expect_text or "").casefold() not in (case.result.text or "").casefold():
        yield Finding("RESULT_NOT_USED", f"the answer lacks {exchange.expect_text!r}", reply.text_at)


def tool_mentions(case: Case) -> Iterator[tuple[tuple[str | int, ...], str, int]]:
    """Each string of the reply that holds an offered tool's name: its path, the name, and the position."""
    if not case.tools:
        return
    names = re.compile("|".join(map(re.escape, sorted(case.tools, key=len, reverse=True))))
    repeated = PROTOCOLS.get(case.reply.protocol or "", CHAT).repeated_fields
    for at, value in leaves(case.reply.document):
        if at[0] not in repeated and (found := names.search(as_text(value))):
            yield at, found[0], found.start()


def _no_call(case: Case) -> Finding:
    reply, asked = case.reply, case.asked
    finding = Finding("NO_TOOL_CALL", "a call was expected, and none came", reply.text_at)
    if mention := next(tool_mentions(case), None):
        finding.at, name, position = mention
        finding.within = (position, position + len(name))
        finding.message += f"; the name {name} appears at {format_path(finding.at)}"
    elif case.tools:
        finding.message += "; no tool's name appears anywhere in the reply"
    if asked and (asked.choice == "none" or not case.tools):
        finding.layer = "client"
        finding.fix = "The request allows no call. Offer a tool, or pass --expect text."
    elif asked and (fault := next(tool_faults(asked), None)):
        finding.layer, finding.fix = "client", fault.fix
    elif reply.stop == "length":
        finding.layer = "client"
        finding.fix = "The token limit was reached first. Raise it."
    return finding
