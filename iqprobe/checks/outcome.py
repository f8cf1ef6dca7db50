"""The reply as a whole, against its finish reason, the request and the probe's expectation."""

import re
from collections.abc import Iterator

from iqprobe.checks.case import Case
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.core.paths import format_path, leaves

_UNREADABLE = re.compile(r"[\x00-\x08\x0e-\x1a\ufffd\ud800-\udfff]")


def check_mode(case: Case) -> Iterator[Finding]:
    asked = case.asked.stream if case.asked else None
    stated = case.exchange.request_as_sent or "stream" in case.exchange.request
    if asked is not None and stated and asked != case.reply.stream:
        message = "a stream was asked for, and one body came" if asked else "a stream came, and none was asked for"
        yield Finding("STREAM_MODE_MISMATCH", message, request_at=("stream",))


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
    if text or case.attempted_call or reply.other_output:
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
    if asked is None or asked.choice == "auto":
        return
    others = [call for call in reply.calls if call.name and call.name not in asked.forced_names]
    if asked.choice == "none" and reply.calls:
        message, at = "calls were forbidden, and one came", reply.calls[0].at
    elif asked.forced_names and others:
        message, at = (
            f"{' or '.join(asked.forced_names)} was required, and {others[0].name} was called",
            others[0].name_at,
        )
    elif asked.choice == "required" and not (case.attempted_call or reply.other_output) and reply.stop != "length":
        message, at = "a call was required, and none came", reply.text_at or ()
    else:
        return
    yield Finding("TOOL_CHOICE_IGNORED", message, at, request_at=("tool_choice",))


def check_expectation(case: Case) -> Iterator[Finding]:
    exchange, reply = case.exchange, case.reply
    if exchange.expect == "call" and not case.attempted_call:
        yield _no_call(case)
    elif exchange.expect == "text" and case.attempted_call:
        at = reply.calls[0].at if reply.calls else reply.text_at
        yield Finding("UNEXPECTED_TOOL_CALL", "a text answer was expected, and the model made a call", at)
    elif not case.attempted_call and (exchange.expect_text or "").casefold() not in (case.result.text or "").casefold():
        yield Finding("RESULT_NOT_USED", f"the answer lacks {exchange.expect_text!r}", reply.text_at)


def tool_mentions(case: Case) -> Iterator[tuple[tuple[str | int, ...], str, int]]:
    """Each string of the reply that holds an offered tool's name: its path, the name, and the position."""
    for at, value in leaves(case.reply.document):
        if isinstance(value, str):
            for name in case.tools or ():
                if (position := value.find(name)) >= 0:
                    yield at, name, position
                    break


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
    elif reply.stop == "length":
        finding.layer = "client"
        finding.fix = "The token limit was reached first. Raise it."
    return finding
