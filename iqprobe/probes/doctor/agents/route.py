"""The endpoint has the route of the agent's protocol."""

from iqprobe.client.session import json_body
from iqprobe.core.finding import Finding
from iqprobe.probes.doctor.diagnosis import Check, failed
from iqprobe.probes.doctor.step import DoctorState, check, step
from iqprobe.probes.doctor.steps import connection
from iqprobe.prompts import conversations
from iqprobe.wire.protocols import CHAT


@step()
async def listed_models(state: DoctorState) -> list[str]:
    """The list also shows which server this is. A reply in another protocol than Chat seldom does."""
    client = state.client
    return await client.session.list_models(client.protocol, client.session.run.folder)


@check(connection.reach.name, connection.reach.title, listed_models, connection.greeting, connection.reach)
async def reach(state: DoctorState) -> Check | None:
    reply, protocol = state[connection.greeting], state.client.protocol
    if not (reply.lead and reply.lead.code == "WRONG_PATH"):
        return state[connection.reach]
    if state[listed_models]:
        evidence = "the server lists its models at this URL, so the URL is right"
    elif protocol is not CHAT and await _answers_chat(state):
        evidence = "the chat route answers at this URL, so the URL is right"
    else:
        return state[connection.reach]
    text = f"the server has no route {protocol.route('', False)}, and the agent speaks only that protocol"
    return failed(Finding("ROUTE_MISSING", text), reply.run, reply.lead.message, evidence)


async def _answers_chat(state: DoctorState) -> bool:
    client = state.client
    request = client.payload(conversations.greeting()).request | {"model": client.session.endpoint.model}
    exchange, _ = await client.fetch(client.session.roots(CHAT)[0] + CHAT.route("", False), request)
    return json_body(exchange) is not None
