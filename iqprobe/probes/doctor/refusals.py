"""Tell a server that refuses a request from one that refuses only doctor's way of measuring it."""

from iqprobe.core.result import Result
from iqprobe.probes.doctor.client import DoctorClient, is_refused, stop_if_down
from iqprobe.probes.doctor.token_counts import TokenCounter
from iqprobe.prompts.conversations import Request


async def confirmed_refusal(client: DoctorClient, counter: TokenCounter, request: Request) -> Result | None:
    """If the server won't take a request, its answer when the request is sent as an agent would send it."""
    if not is_refused(await counter.send(request)):
        return None
    reply = stop_if_down(await client.send(client.payload(request)))
    return reply if is_refused(reply) and reply.findings else None
