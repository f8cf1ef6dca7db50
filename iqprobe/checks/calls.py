"""The calls that the server sent as calls: their ids, names and arguments."""

from collections.abc import Iterator

from iqprobe.checks.arguments import read_arguments
from iqprobe.checks.case import Case
from iqprobe.checks.fit import check_fit
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.core.paths import FieldPath, as_text
from iqprobe.core.result import Call
from iqprobe.dialects.forms import compiled
from iqprobe.dialects.framing import TOKEN_IN_NAME


def check_calls(case: Case) -> Iterator[Finding]:
    yield from _check_ids(case)
    for sent in case.reply.calls:
        case.attempted_call = True
        name = as_text(sent.name)
        if sent.damaged or (sent.open and not name):
            continue
        if not name.strip():
            yield Finding(
                "CALL_NAME_MISSING", f"a call has arguments {clip(repr(sent.arguments))} and no name", sent.name_at
            )
            continue
        findings: list[Finding] = []
        name, name_repairs = _cut_at_token(case, name, sent.name_at, findings)
        tool = case.tools.get(name) if case.tools else None
        for args, repairs in read_arguments(case, sent, tool.schema if tool else None, findings):
            call = Call(None if sent.id in (None, "") else str(sent.id), name, args, sent.at)
            call.repairs = name_repairs + repairs
            case.result.calls.append(call)
            findings += check_fit(case, call, sent.name_at, sent.arguments_at)
        yield from findings


def _cut_at_token(case: Case, name: str, at: FieldPath, findings: list[Finding]) -> tuple[str, list[str]]:
    """The name up to a control token in it. No client would find a tool by the name as it came."""
    token = None if case.tools and name in case.tools else compiled(TOKEN_IN_NAME).search(name)
    if token is None:
        return name, []
    findings.append(Finding("SPECIAL_TOKEN_LEAK", f"the name {clip(name)!r} holds {token[0]}", at, within=token.span()))
    before = name[: token.start()].strip()
    if case.tools is None or before in case.tools:
        findings.append(Finding("UNKNOWN_TOOL", f"no tool is named {clip(name)!r}", at))
    return (before, ["name cut at a control token"]) if before else (name, [])


def _check_ids(case: Case) -> Iterator[Finding]:
    earlier = {call.id for turn in case.request_view.turns for call in turn.calls} if case.request_view else set()
    seen = set()
    for call in (*case.reply.calls, *case.reply.custom_calls):
        if call.id_at is None:
            continue
        call_id = as_text(call.id).strip()
        if not call_id:
            if not call.open:
                yield Finding("CALL_ID_MISSING", f"the call to {call.name} has id {call.id!r}", call.id_at)
        elif call_id in seen:
            yield Finding("CALL_ID_DUPLICATE", f"two calls have the id {call_id!r}", call.id_at)
        elif call_id in earlier:
            yield Finding(
                "CALL_ID_DUPLICATE", f"the id {call_id!r} is in the history already", call.id_at, level="warning"
            )
        seen.add(call_id)
