"""Compare a streamed reply with an unstreamed one to the same request, so that a parser's fault is not the model's."""

from iqprobe.checks.other_causes import caused_by, may_be_the_models_fault
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip, dump_json
from iqprobe.core.paths import dig
from iqprobe.core.result import Result

_USE_THE_OTHER_MODE = {
    True: "Turn streaming off, or bypass any gateway. Then upgrade the server, or report both replies to its makers.",
    False: "Stream the request, or bypass any gateway. Then upgrade the server, or report both replies to its makers.",
}
_MAY_BE_SAMPLING = " A model that samples can also differ by chance: send both again with temperature 0 to be sure."


def replies_agree(first: Result, second: Result) -> bool:
    """Whether both pass or both fail, with the same calls. Prose differs even at temperature 0."""
    return first.ok == second.ok and [(c.name, c.args) for c in first.calls] == [(c.name, c.args) for c in second.calls]


def compared_findings(reply: Result, other: Result) -> list[Finding]:
    """The findings of `reply`, given `other`, which answered the same request in the other mode. Finish them again.

    If only `other` has sound calls, the model can make them, so STREAM_DIVERGES is added and the model is not blamed.
    """
    if not (other.ok and other.calls and (may_be_the_models_fault(reply) or _lost_a_part(reply, other))):
        return reply.findings
    fix = _USE_THE_OTHER_MODE[reply.stream]
    if not _is_greedy(reply):
        fix += _MAY_BE_SAMPLING
    mode = "unstreamed" if reply.stream else "streamed"
    calls = clip(", ".join(f"{call.name} {dump_json(call.args)}" for call in other.calls), 200)
    divergence = Finding("STREAM_DIVERGES", f"{mode}, the same request gives {calls}", fix=fix)
    return caused_by(divergence, reply.findings)


def _lost_a_part(reply: Result, other: Result) -> bool:
    """Whether a reply that passes lacks some of the other's calls or arguments, and has nothing in their place."""
    if not reply.ok or replies_agree(reply, other) or len(reply.calls) > len(other.calls):
        return False
    pairs = zip(reply.calls, other.calls, strict=False)
    return all(call.name == whole.name and whole.args | call.args == whole.args for call, whole in pairs)


def _is_greedy(reply: Result) -> bool:
    return reply.exchange is not None and dig(reply.exchange.request, "temperature") == 0
