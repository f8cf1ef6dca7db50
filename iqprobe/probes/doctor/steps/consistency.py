"""The same request gets the same treatment every time. One bad replica behind a load balancer breaks that."""

from collections.abc import Sequence
from dataclasses import replace

from iqprobe.core.errors import CannotTest
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import dump_json
from iqprobe.core.result import Result
from iqprobe.probes.doctor.client import DoctorClient, Sent, is_refused
from iqprobe.probes.doctor.diagnosis import Check, amended, deciding_check, failed_request, not_proven
from iqprobe.probes.doctor.shared_tasks import together
from iqprobe.probes.doctor.step import DoctorState, check
from iqprobe.probes.doctor.token_counts import lacks_tools, prompt_tokens
from iqprobe.store.failures import Seen

_CONFIRMING_TRIES = 2
_SAMPLE_SIZE = 20
_MOST_SUSPECTS = 3
_REPLICAS = (
    "Only some requests fail. If several replicas or providers serve this model, find the one that is set up "
    "differently, or pin the request to one that works."
)


@check("consistency", "It behaves the same each time")
async def consistency(state: DoctorState) -> Check | None:
    client, deciding = state.client, deciding_check(state.reported)
    if deciding and deciding.lead:
        return await _review_failure(client, deciding, deciding.lead)
    for suspect in _suspects(client.history)[:_MOST_SUSPECTS]:
        if verdict := await _investigate(client, suspect):
            return verdict
    if reply := _reply_with_unsteady_count(client.history):
        samples = await _sample(client, reply, [reply], _SAMPLE_SIZE // 2)
        return _judge(samples) or Check("pass", f"counts vary, and {len(samples)} tries all work", reply.run)
    return Check("pass", "no request failed and then worked", state.reported[0].run)


async def _review_failure(client: DoctorClient, deciding: Check, cause: Finding) -> Check | None:
    """A fault that comes only sometimes has another cause, and another fix, than one that always comes."""
    failing = (reply for reply in deciding.replies if not reply.ok)
    reply = deciding.result or next(failing, None)
    if reply is None or not reply.tested or not client.payload_of(reply).built_in:
        return None
    if cause.has_tag("leak"):
        return None  # a leak is rare by nature, and has the same fix however often it comes
    try:
        verdict = await _investigate(client, reply)
    except CannotTest:
        return None  # the fault was seen, whether or not it can be sampled
    return replace(verdict, replaces_cause=True) if verdict and verdict.status == "fail" else None


def _suspects(history: Sequence[Sent]) -> list[Result]:
    """Replies that failed, though doctor went on. A reply that doctor cut short on purpose is not one of them."""
    suspects = []
    for payload, reply in history:
        is_optional = payload.request.keys() & {"tool_choice", "chat_template_kwargs", "reasoning_effort"}
        if reply.ok or not reply.tested or not payload.built_in or is_optional or reply.reply.stop == "length":
            continue
        if payload.expect or payload.expect_text or (is_refused(reply) and not _is_refused_as_invalid(reply)):
            suspects.append(reply)
    return sorted(suspects, key=lambda reply: not _is_server_fault(reply))


def _is_refused_as_invalid(reply: Result) -> bool:
    """Some experiments break an API's rules on purpose, and get a plain 4xx for it."""
    status = (reply.exchange and reply.exchange.status) or 0
    return 400 <= status < 500 and reply.lead is not None and reply.lead.code != "TOOLS_NOT_ENABLED"


def _reply_with_unsteady_count(history: Sequence[Sent]) -> Result | None:
    """A call whose prompt was counted differently another time. A cache does that too, so it proves nothing."""
    counts: dict[str, set[int]] = {}
    for sent in history:
        if tokens := prompt_tokens(sent.result):
            counts.setdefault(_prompt_key(sent), set()).add(tokens)
    calls = (sent for sent in history if sent.payload.expect == "call" and sent.result.ok)
    first = next(calls, None)
    return first.result if first and any(len(seen) > 1 for seen in counts.values()) else None


def _prompt_key(sent: Sent) -> str:
    ignored = ("max_tokens", "stream", "stream_options")
    return dump_json({key: value for key, value in sent.payload.request.items() if key not in ignored})


async def _investigate(client: DoctorClient, suspect: Result) -> Check | None:
    if not client.session.has_budget:
        raise client.session.budget_spent()
    samples = await _sample(client, suspect, [suspect], 1 + _CONFIRMING_TRIES)
    if any(reply.ok for reply in samples) or _is_contradicted(client, suspect):
        return _judge(await _sample(client, suspect, samples, _SAMPLE_SIZE))
    return None


def _is_contradicted(client: DoctorClient, suspect: Result) -> bool:
    """Whether another request gave a call, though this one seems to lack the tools or a parser."""
    calling = [sent.result for sent in client.history if sent.result.ok and sent.result.reply.calls]
    if not calling or client.payload_of(suspect).expect != "call" or suspect.lead is None:
        return False
    return suspect.lead.has_tag("unparsed_call") or all(lacks_tools(suspect, reply) for reply in calling)


async def _sample(client: DoctorClient, reply: Result, samples: list[Result], size: int) -> list[Result]:
    """Send the reply's request again until there are `size` samples, or the request cap is reached."""
    session, payload = client.session, client.payload_of(reply)
    room = size if session.max_requests is None else session.max_requests - session.requests
    more = await together(*(client.measure(payload) for _ in range(min(size - len(samples), room))))
    return samples + [each for each in more if each.tested and (each.ok or each.reply.stop != "length")]


def _is_server_fault(reply: Result) -> bool:
    return reply.lead is not None and reply.lead.layer != "model"


def _judge(samples: list[Result]) -> Check | None:
    passing, failing = [reply for reply in samples if reply.ok], [reply for reply in samples if not reply.ok]
    if not (passing and failing):
        return None
    if faults := [reply for reply in failing if _is_server_fault(reply)]:
        return _intermittent(failed_request(faults[0]), Seen(len(faults), len(samples)))
    passing_counts = {prompt_tokens(reply) or 0 for reply in passing}
    if len(passing_counts) == 1 and all(0 < (prompt_tokens(reply) or 0) < min(passing_counts) for reply in failing):
        return _intermittent(_lost_part(failing[0], passing[0]), Seen(len(failing), len(samples)))
    first, rate = failing[0], f"{len(failing)} of {len(samples)} identical requests"
    assert first.lead
    has_same_prompt = len({prompt_tokens(reply) for reply in samples}) == 1 and prompt_tokens(first) is not None
    if has_same_prompt or len(failing) == 1:
        warning = amended(first.lead, level="warning", message=f"in {rate}, {first.lead.message}")
        return Check("pass", f"the model fails {rate}", first.run, (warning,))
    return not_proven(f"{rate} fail, and nothing shows whether the model or the server is at fault", first.run)


def _lost_part(failing: Result, passing: Result) -> Check:
    """The failing replies' prompts were all shorter, so the model was not shown the same request."""
    if failing.exchange and failing.exchange.expect_text:
        finding = Finding("TOOL_RESULT_DROPPED", "the tool's result does not reach the model", layer="server")
    else:
        finding = Finding("TOOLS_IGNORED", "the tools do not reach the model", layer="server")
    evidence = f"the prompt has {prompt_tokens(passing)} tokens when it works, and {prompt_tokens(failing)} when not"
    return Check("fail", "", failing.run, (finding,), (evidence,))


def _intermittent(verdict: Check, seen: Seen) -> Check:
    lead, *others = verdict.findings
    rate = f"{seen.failed} of {seen.tries} identical requests ({seen.failed / seen.tries:.0%})"
    fix = f"{_REPLICAS} On that one: {lead.fix}"
    finding = amended(lead, message=f"intermittent, in {rate}: {lead.message}", fix=fix)
    return replace(verdict, findings=(finding, *others), seen=seen).noting("the other tries work")
