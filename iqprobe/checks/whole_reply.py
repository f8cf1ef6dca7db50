"""The reply as a whole, against its finish reason, the request and the probe's expectation."""

import re
from collections.abc import Iterator
from dataclasses import replace

from iqprobe.checks.case import Case
from iqprobe.checks.request import tool_faults
from iqprobe.checks.tool_kinds import dropped_kind
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.core.paths import as_text, format_path, leaves
from iqprobe.core.result import Result
from iqprobe.wire.protocols import CHAT, PROTOCOLS

_UNREADABLE = re.compile(r"[\x00-\x08\x0e-\x1a\ufffd\ud800-\udfff]")
_TEXT_SAMPLE = 2000  # characters
_MOST_UNREADABLE_SHARE = 0.25


def check_mode(case: Case) -> Iterator[Finding]:
    exchange, reply, request_view = case.exchange, case.reply, case.request_view
    if request_view is None or reply.pending or (reply.either_mode and b"\n" not in exchange.body.strip()):
        return
    protocol = PROTOCOLS[request_view.protocol]
    wanted, place = None, None
    if not protocol.stream_in_body:
        wanted = protocol.url_asks_for_stream(exchange.url or "")
    elif exchange.request_as_sent or "stream" in exchange.request:
        wanted, place = request_view.stream, ("stream",)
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
        yield Finding("FINISH_WITHOUT_CALLS", "the finish reason says there are calls, but none came", reply.stop_at)
    # OpenAI itself ends a forced call with "stop".
    if (
        reply.calls
        and reply.stop == "stop"
        and reply.calls_set_stop
        and not (case.request_view and case.request_view.choice != "auto")
    ):
        yield Finding(
            "FINISH_NOT_TOOL_CALLS", "the reply has calls, but its finish reason is a plain stop", reply.stop_at
        )


def check_text(case: Case) -> Iterator[Finding]:
    reply, text = case.reply, (case.reply.text or "").strip()
    sample = text[:_TEXT_SAMPLE]
    if len(_UNREADABLE.findall(sample)) > _MOST_UNREADABLE_SHARE * len(sample):
        yield Finding("TEXT_UNREADABLE", f"the text is {clip(text, 60)!r}", reply.text_at)
    wants_no_output = case.request_view is not None and case.request_view.limit == 0
    if text or case.attempted_call or reply.other_output or reply.pending or wants_no_output:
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
    request_view, reply = case.request_view, case.reply
    if request_view is None or reply.pending:
        return
    # A leaked token in a name is another fault, and a forced server-side tool may be followed by any call.
    others = [call for call in reply.calls if as_text(call.name) and not reply.other_output]
    others = [call for call in others if call.name.partition("<")[0].strip() not in request_view.forced_names]
    stopped_early = reply.stop in ("length", "filter")
    if request_view.choice == "none" and reply.calls:
        message, at = "calls were forbidden, and one came", reply.calls[0].at
    elif request_view.forced_names and others:
        allowed = clip(" or ".join(request_view.forced_names))
        message, at = f"only {allowed} could be called, and {clip(others[0].name)} was", others[0].name_at
    elif request_view.choice == "required" and not (case.attempted_call or reply.other_output or stopped_early):
        if reply.stop == "calls":
            return  # the call was made and lost
        message, at = "a call was required, and none came", reply.text_at or ()
    else:
        return
    yield Finding("TOOL_CHOICE_IGNORED", message, at, request_at=request_view.choice_at)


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
    reply, request_view = case.reply, case.request_view
    finding = Finding("NO_TOOL_CALL", "a call was expected, and none came", reply.text_at)
    if mention := next(tool_mentions(case), None):
        finding.at, name, position = mention
        finding.within = (position, position + len(name))
        finding.message += f"; the name {name} appears at {format_path(finding.at)}"
    elif case.tools:
        finding.message += "; no tool's name appears anywhere in the reply"
    if request_view and (request_view.choice == "none" or not case.tools):
        finding.layer = "client"
        finding.fix = (
            "The request allows no call. Offer a tool, or expect text, as `iqprobe tool-probe --expect text` does."
        )
    elif request_view and (fault := next(tool_faults(request_view), None)):
        finding.layer, finding.fix = "client", fault.fix
    elif reply.stop == "length":
        finding.layer = "client"
        finding.fix = "The token limit was reached first. Raise it."
    elif kind := dropped_kind(case, mention[1] if mention else None):
        finding.layer = "server"
        finding.fix = (
            f"Many servers and gateways drop {kind} without an error, so the model may never have seen the tool. "
            "Offer it as a plain function: if the call comes then, use a server that supports such tools."
        )
    return finding
