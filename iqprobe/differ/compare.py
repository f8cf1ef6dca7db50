"""Compare two responses: their fields, and what iqprobe reads from them."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from iqprobe.checks.case import Rules
from iqprobe.checks.judge import DEFAULT_RULES, judge
from iqprobe.core import limits
from iqprobe.core.errors import BadInput
from iqprobe.core.exchange import Exchange
from iqprobe.core.jsontext import parse_json, type_name
from iqprobe.core.paths import dig
from iqprobe.core.reply import Reply
from iqprobe.core.result import Result
from iqprobe.differ.changes import Change, Diff
from iqprobe.differ.reading import Reading, describe_both, differences, errors_only_in
from iqprobe.differ.walk import Arguments, Walk
from iqprobe.wire.protocols import PROTOCOLS

if TYPE_CHECKING:
    from iqprobe.differ.long_lists import ListPair

_LARGE = 64 * 1024  # bytes
# Where the protocols keep what a tool-call parser reads.
_PARSED = re.compile(r"@|(?:\w+\.)*?(?:choices|message|content|output|candidates|error)\b")
_METADATA = re.compile(r"\.(?:logprobs|stop_reason|matched_stop|annotations|safetyRatings|token_ids)\b")
_SEEN_IN_FIELDS = frozenset({"ENVELOPE_WRAPPED", "NO_MESSAGE_PATH"})


def compare(
    a: Exchange, b: Exchange, rules: Rules = DEFAULT_RULES, *, values: bool = False, path: str | None = None
) -> Diff:
    """`path` narrows the fields that are compared. Raises BadInput if it is not JMESPath, or neither body has it."""
    long_lists: list[ListPair] = []
    if not path and _LARGE < min(len(a.body), len(b.body)) <= max(len(a.body), len(b.body)) <= limits.BODY_BYTES:
        from iqprobe.differ.long_lists import take_long_lists  # msgspec is slow to import

        rest_of_a, rest_of_b, long_lists = take_long_lists(a.body, b.body)
        a, b = replace(a, body=rest_of_a), replace(b, body=rest_of_b)
    left, right = _judge_both(a, b, rules)
    diff = Diff(values=values, same_parser=False, path=path)
    if left.reply.document is not None and right.reply.document is not None:
        diff.changes = _field_changes(left, right, values, path)
        for pair in long_lists:
            walk = Walk(values=values, mixed_modes=False, booleans=pair.may_hold_booleans)
            walk.compare_growing(pair.at, len(pair.a), len(pair.b), pair.differing_items())
            diff.changes += walk.changes
        if left.stream != right.stream:
            diff.note = "One is a stream, and was compared in its assembled form."
    elif a.body != b.body:
        diff.changes = [Change("@", "type", _body_type(left.reply), _body_type(right.reply), True)]
    if obstacles := _obstacles(left, right):
        diff.tested, diff.note, diff.findings = False, " ".join(obstacles), [*left.errors, *right.errors]
        return diff
    first, second = Reading.of(left, rules), Reading.of(right, rules)
    diff.reasons = differences(first, second)
    diff.findings = errors_only_in(first, second) + errors_only_in(second, first)
    if not diff.reasons:
        diff.evidence = describe_both(first)
        diff.same_parser = not any(_breaks_a_parser(change, narrowed=bool(path)) for change in diff.changes)
    return diff


def query(expression: str, document: Any) -> Any:
    import jmespath

    try:
        return jmespath.search(expression, document)
    except (jmespath.exceptions.JMESPathError, TypeError) as error:
        raise BadInput(f"{expression!r} is not a usable JMESPath expression: {str(error).splitlines()[0]}") from None


def _judge_both(a: Exchange, b: Exchange, rules: Rules) -> tuple[Result, Result]:
    """A saved body has no request, so fewer checks run on it. That alone must not make it differ from a run."""
    left, right = judge(a, rules), judge(b, rules)
    if (a.request is None) == (b.request is None) or _read_alike(left, right, rules):
        return left, right
    if a.request is None:
        with_request = judge(replace(b, body=a.body, status=a.status, ending=a.ending), rules), right
    else:
        with_request = left, judge(replace(a, body=b.body, status=b.status, ending=b.ending), rules)
    return with_request if _read_alike(*with_request, rules) else (left, right)


def _read_alike(left: Result, right: Result, rules: Rules) -> bool:
    return not differences(Reading.of(left, rules), Reading.of(right, rules))


def _obstacles(left: Result, right: Result) -> list[str]:
    """Why the two say nothing about a parser, as sentences. A busy server's refusal is no sample of its replies."""
    obstacles = [
        f"{name} holds no reply to compare ({finding})."
        for name, result in (("A", left), ("B", right))
        for finding in result.errors
        if finding.untested
    ]
    if not obstacles and left.reply.document is None and right.reply.document is None:
        return ["Neither body is JSON, so there are no fields to compare."]
    return obstacles


def _body_type(reply: Reply) -> str:
    return "not JSON" if reply.document is None else type_name(reply.document)


def _field_changes(left: Result, right: Result, values: bool, path: str | None) -> list[Change]:
    documents = [_with_arguments_decoded(left), _with_arguments_decoded(right)]
    if path:
        documents = [query(path, document) for document in documents]
        if documents == [None, None]:
            raise BadInput(f"neither response has anything at {path}")
    protocol = PROTOCOLS.get(left.protocol or "") if left.protocol == right.protocol and not path else None
    settings = protocol.repeated_fields if protocol else ()
    walk = Walk(values=values, mixed_modes=left.stream != right.stream, prefix=path or "", settings=settings)
    walk.compare(*documents)
    before, after = _framing_faults(left), _framing_faults(right)
    if before != after and not path:
        # Assembling a stream repairs these faults, so no field shows them.
        walk.changes.append(Change("@", "type", before, after, True))
    return walk.changes


def _framing_faults(result: Result) -> str:
    codes = {finding.code for finding in result.reply.findings} & {error.code for error in result.errors}
    return ", ".join(sorted(codes - _SEEN_IN_FIELDS)) or "well framed"


def _breaks_a_parser(change: Change, narrowed: bool) -> bool:
    if not change.structural:
        return False
    if narrowed or change.change == "moved":
        return True
    return bool(_PARSED.match(change.path)) and not _METADATA.search(change.path)


def _with_arguments_decoded(result: Result) -> Any:
    """The reply's document, changed in place so that each call's arguments are an object."""
    reply = result.reply
    already_parsed = {call.at: call.args for call in result.calls if not (call.repairs or call.dialect)}
    for choice in (reply, *reply.others):
        for call in choice.calls:
            value = already_parsed[call.at] if call.at in already_parsed else _decode(call.arguments)
            parent = dig(reply.document, *call.arguments_at[:-1])
            if isinstance(value, dict) and isinstance(parent, dict):
                parent[call.arguments_at[-1]] = decoded = Arguments(value)
                decoded.as_text = isinstance(call.arguments, str)
    return reply.document


def _decode(arguments: Any) -> Any:
    try:
        return parse_json(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        return None
