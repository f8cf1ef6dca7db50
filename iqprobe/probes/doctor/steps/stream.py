"""A stream gives the same call as a whole reply."""

from iqprobe.checks.stream_comparison import replies_agree
from iqprobe.core.finding import Finding
from iqprobe.core.result import Result
from iqprobe.probes.doctor.client import stop_if_down
from iqprobe.probes.doctor.diagnosis import SKIPPED, Check, failed, failed_request, not_proven
from iqprobe.probes.doctor.step import DoctorState, check
from iqprobe.probes.doctor.steps.call import attempt, streams_diverge
from iqprobe.probes.doctor.steps.connection import inspector
from iqprobe.prompts.conversations import Request
from iqprobe.wire.protocols import CHAT


@check("stream", "Streaming agrees", attempt, inspector)
async def stream(state: DoctorState) -> Check:
    client, server, whole = state.client, state[inspector], state[attempt].reply
    if not state[attempt].has_call:
        return SKIPPED
    request = {key: client.payload_of(whole).request[key] for key in ("messages", "tools")}
    # This reply is known to end after a few tokens, so it is safe to leave its limit to the server.
    is_direct = client.protocol is CHAT and await server.server_renders()
    default_limit = dict(server.server.default_limit_fields) if is_direct else {}
    streamed = stop_if_down(await client.send(client.payload(request | default_limit, "call", stream=True)))
    if default_limit and streamed.reply.stop == "length":
        text = f"a request that leaves the limit to the server is cut after {streamed.reply.completion_tokens} tokens"
        return failed(Finding("OUTPUT_CAPPED", text), streamed.run, "with a limit of its own, the same one finishes")
    streamed = await client.complete(streamed)
    return (await _compare(state, request, whole, streamed)).with_replies(streamed)


async def _compare(state: DoctorState, request: Request, whole: Result, streamed: Result) -> Check:
    if streamed.lead and streamed.lead.layer != "model":
        return failed_request(streamed, "unstreamed, the same request gives a sound call")
    if replies_agree(whole, streamed):
        return Check("pass", "the same call", streamed.run)
    # Sampling may differ from one request to the next. A fault does the same thing again.
    client = state.client
    streamed_again = await client.experiment(client.payload(request, "call", stream=True))
    whole_again = await client.experiment(client.payload(request, "call"))
    if replies_agree(streamed, streamed_again) and replies_agree(whole, whole_again):
        return streams_diverge(whole, streamed)
    if not (streamed.ok or streamed_again.ok):
        return not_proven("no sound call came in two streams", streamed_again.run, f"the second: {streamed_again.lead}")
    return Check("pass", "both give a sound call; the model varies", streamed.run)
