"""The agent's requests are accepted, it can read the model's call, and the answer uses the tool's result."""

from typing import NamedTuple

from iqprobe.agents.features import Feature, without
from iqprobe.agents.requests import first_request
from iqprobe.core.finding import Finding
from iqprobe.probes.doctor.agents.refusals import quoted_refusal, refusal_findings, refused_features, titles
from iqprobe.probes.doctor.agents.turns import AgentClient, Turns, lacks_context
from iqprobe.probes.doctor.diagnosis import SKIPPED, Check, failed_request
from iqprobe.probes.doctor.step import DoctorState, check, step
from iqprobe.probes.doctor.steps.connection import counter, inspector
from iqprobe.probes.doctor.steps.context import LEAST_CONTEXT
from iqprobe.probes.doctor.wording import listed_calls


class Refusal(NamedTuple):
    turns: Turns
    features: list[Feature]


class Conversation(NamedTuple):
    """`turns` lack the features that were refused, so that one run also shows the faults behind a refusal."""

    turns: Turns
    refusals: list[Refusal]


@step(inspector, counter)
async def conversation(state: DoctorState) -> Conversation | None:
    """None if the context is too small even for doctor's requests."""
    if (context := state[inspector].context) and context.tokens < LEAST_CONTEXT:
        return None
    client, refusals = AgentClient(state.client, state.agent), []
    turns = await client.play(state.agent.shape)
    while turns.refusal and not lacks_context(turns.refusal) and (refused := await refused_features(state, turns)):
        refusals.append(Refusal(turns, refused))
        turns = await client.play(without(turns.shape, refused))
    return Conversation(turns, refusals)


@check("accepted", "Its requests are accepted", conversation, inspector)
async def accepted(state: DoctorState) -> Check:
    if (held := state[conversation]) is None:
        return SKIPPED
    if held.refusals:
        return await _explained(state, held.refusals)
    turns = held.turns
    if turns.refusal:
        return failed_request(turns.refusal).as_symptom()
    if turns.fallback and (refusal := turns.first_refusal):
        text = f"a request is refused, and {state.agent.title} sends it again {turns.fallback.description}"
        warning = Finding("AGENT_FALLS_BACK", text)
        if refusal.lead and refusal.lead.layer == "template":
            warning.layer, warning.template_need = (
                "template",
                f"accepts the first form of {state.agent.title}'s request",
            )
        return Check("pass", "in a simpler form", refusal.run, (warning,), (quoted_refusal(refusal),))
    return Check("pass", "its roles, tools and options", turns.last.run)


async def _explained(state: DoctorState, refusals: list[Refusal]) -> Check:
    findings, evidence = [], []
    for turns, refused in refusals:
        findings += await refusal_findings(state, turns, refused)
        evidence += [quoted_refusal(turns.last), f"the same request is accepted without {titles(refused)}"]
    first = refusals[0].turns.last
    return Check("fail", run=first.run, findings=tuple(findings), evidence=tuple(evidence), result=first)


@check("call", "It can read the call", conversation)
async def call(state: DoctorState) -> Check:
    held = state[conversation]
    if held is None or held.turns.refusal is held.turns.first:
        return SKIPPED
    reply = held.turns.first
    if reply.ok and held.turns.shape.limit is None:
        # The server's own cap applies only to a request with no limit. This reply is known to end soon.
        unlimited = await AgentClient(state.client, state.agent).send(first_request(held.turns.shape), "call")
        if unlimited.reply.stop == "length" and not unlimited.calls:
            text = f"{state.agent.title} sets no output limit, and the server's own cuts the call short"
            return Check("fail", run=unlimited.run, findings=(Finding("OUTPUT_CAPPED", text),))
    if reply.lead:
        return failed_request(reply).as_symptom(reply.lead.code != "AGENT_CANNOT_READ").with_replies(reply)
    return Check("pass", listed_calls(reply), reply.run, replies=(reply,))
