"""Compare two response bodies."""

import re
from typing import Any

from iqprobe.core.collector import without_collecting
from iqprobe.core.errors import BadInput
from iqprobe.core.jsontext import parse_json, type_name
from iqprobe.core.paths import dig
from iqprobe.core.reply import Reply
from iqprobe.differ.changes import Change, Diff
from iqprobe.differ.walk import Arguments, Walk
from iqprobe.wire.protocols import PROTOCOLS
from iqprobe.wire.read import read_reply

# Where the protocols keep what a tool-call parser reads.
_PARSED = re.compile(r"@|(?:\w+\.)*?(?:choices|message|content|output|candidates|error)\b")
_METADATA = re.compile(r"\.(?:logprobs|stop_reason|matched_stop|annotations|safetyRatings|token_ids)\b")


@without_collecting
def compare(a: bytes, b: bytes, *, values: bool = False, path: str | None = None) -> Diff:
    """Raises OverLimit, and BadInput for a `path` that is not JMESPath or that neither body has."""
    left, right = read_reply(a), read_reply(b)
    if left.document is None or right.document is None:
        kinds = ["not JSON" if reply.document is None else type_name(reply.document) for reply in (left, right)]
        changes = [] if a == b else [Change("@", "type", kinds[0], kinds[1], True)]
        return Diff(changes, values, same_parser=False, note="A body that is not JSON has no fields to compare.")
    documents = [_with_arguments_decoded(reply) for reply in (left, right)]
    if path:
        documents = [query(path, document) for document in documents]
        if documents == [None, None]:
            raise BadInput(f"neither response has anything at {path}")
    protocol = PROTOCOLS.get(left.protocol or "") if left.protocol == right.protocol and not path else None
    settings = protocol.repeated_fields if protocol else ()
    walk = Walk(values=values, mixed_modes=left.stream != right.stream, prefix=path or "", settings=settings)
    walk.compare(*documents)
    same_parser = not any(change.structural and _is_parsed(change, narrowed=bool(path)) for change in walk.changes)
    notes = ["One is a stream, and was compared in its assembled form."] if left.stream != right.stream else []
    if left.protocol and right.protocol and left.protocol != right.protocol:
        notes.append(f"The first is in the {left.protocol} protocol, and the second in {right.protocol}.")
    faults = [_framing_faults(reply) for reply in (left, right)]
    if faults[0] != faults[1] and not path:
        # Assembling mends these, so the fields alone would pass a stream that no client can read.
        walk.changes.append(Change("@", "type", faults[0], faults[1], True))
        same_parser = False
    return Diff(walk.changes, values, same_parser, " ".join(notes))


def _framing_faults(reply: Reply) -> str:
    codes = {finding.code for finding in reply.findings if finding.is_error}
    codes -= {"ENVELOPE_WRAPPED", "NO_MESSAGE_PATH"}  # these show in the fields
    return ", ".join(sorted(codes)) or "well framed"


def query(expression: str, document: Any) -> Any:
    import jmespath

    try:
        return jmespath.search(expression, document)
    except (jmespath.exceptions.JMESPathError, TypeError) as error:
        raise BadInput(f"{expression!r} is not a usable JMESPath expression: {str(error).splitlines()[0]}") from None


def _is_parsed(change: Change, narrowed: bool) -> bool:
    return (
        narrowed or change.change == "moved" or bool(_PARSED.match(change.path) and not _METADATA.search(change.path))
    )


def _with_arguments_decoded(reply: Reply) -> Any:
    for call in (call for choice in (reply, *reply.others) for call in choice.calls):
        try:
            value = parse_json(call.arguments) if isinstance(call.arguments, str) else call.arguments
        except ValueError:
            continue
        parent = dig(reply.document, *call.arguments_at[:-1])
        if isinstance(value, dict) and isinstance(parent, dict):
            parent[call.arguments_at[-1]] = decoded = Arguments(value)
            decoded.as_text = isinstance(call.arguments, str)
    return reply.document
