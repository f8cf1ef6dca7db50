"""Find which features of an agent's request the endpoint refuses, and what would get the agent past them."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_

from iqprobe.agents.agent import Setting
from iqprobe.agents.features import Feature, features, without
from iqprobe.agents.requests import as_chat
from iqprobe.core.action import Action
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.core.result import Result
from iqprobe.probes.doctor.agents.turns import AgentClient, Turns
from iqprobe.probes.doctor.client import is_refused
from iqprobe.probes.doctor.step import DoctorState
from iqprobe.probes.doctor.steps.connection import counter, inspector
from iqprobe.prompts import conversations

_QUOTED_ERROR = 300  # characters


async def shortest_limit(state: DoctorState) -> int:
    """The output limit that got a count through, after any change that the server asked for."""
    exchange = (await state[counter].send(conversations.control())).exchange
    return (exchange and state.client.protocol.asked(exchange.request).limit) or state.client.limit


async def refused_features(state: DoctorState, turns: Turns) -> list[Feature]:
    """The fewest to take away for the request to be accepted. None are given if even the plainest form is refused."""
    client = AgentClient(state.client, state.agent)
    shape = replace(turns.shape, limit=await shortest_limit(state))
    candidates = features(shape)

    async def is_accepted(removed: Sequence[Feature]) -> bool:
        in_order = [feature for feature in candidates if feature in removed]
        return not is_refused(await client.measure(turns.last_request(without(shape, in_order))))

    # If the short limit alone helps, the error comes from what the model writes.
    if await is_accepted([]) or not await is_accepted(candidates):
        return []
    return await _fewest(candidates, [], is_accepted)


async def _fewest(
    candidates: list[Feature], removed: list[Feature], is_accepted: Callable[[Sequence[Feature]], Awaitable[bool]]
) -> list[Feature]:
    """A search by halves, which keeps the earlier candidates. Removing them all, with `removed`, is known to work."""
    if await is_accepted(removed):
        return []
    if len(candidates) == 1:
        return candidates
    earlier, later = candidates[: len(candidates) // 2], candidates[len(candidates) // 2 :]
    from_later = await _fewest(later, removed + earlier, is_accepted)
    return await _fewest(earlier, removed + from_later, is_accepted) + from_later


async def refusal_findings(state: DoctorState, turns: Turns, refused: list[Feature]) -> list[Finding]:
    """One finding for what the template refuses, and one for what the server itself does."""
    by_template = [feature for feature in refused if await _is_the_templates(state, turns, feature, refused)]
    by_server = [feature for feature in refused if feature not in by_template]
    findings = []
    if by_template:
        message = f"the chat template refuses what {state.agent.title} sends: {titles(by_template)}"
        findings.append(Finding("TEMPLATE_ERROR", message, template_need=f"accepts {titles(by_template)}"))
    if by_server:
        findings.append(_refused_by_server(state, by_server))
    return findings


async def _is_the_templates(state: DoctorState, turns: Turns, feature: Feature, refused: list[Feature]) -> bool:
    if feature.place == "options":
        return False
    if turns.last.lead and turns.last.lead.layer == "template":
        return True
    # A server may hide the template's error, so the request is rendered with the feature and without it.
    shapes = [without(turns.shape, removed) for removed in ([each for each in refused if each != feature], refused)]
    having, lacking = await state[inspector].render([as_chat(shape, turns.last_request(shape)) for shape in shapes])
    return having is None and lacking is not None


def _refused_by_server(state: DoctorState, refused: list[Feature]) -> Finding:
    agent = state.agent
    settings = [agent.settings[feature.name] for feature in refused if feature.name in agent.settings]
    action, fix = describe_settings(state, settings)
    if len(settings) < len(refused):
        others = titles([feature for feature in refused if feature.name not in agent.settings])
        fix += f" {agent.title} has no setting that leaves out {others}. Upgrade the server, or put a gateway in "
        fix += "front of it that rewrites the request."
    message = f"the server refuses what {agent.title} sends: {titles(refused)}"
    return Finding("AGENT_REQUEST_REFUSED", message, fix=fix.strip(), action=action or None)


def describe_settings(state: DoctorState, settings: Sequence[Setting]) -> tuple[Action, str]:
    action = reduce(or_, (setting.action for setting in settings), Action())
    sentences = [state[inspector].server.describe(action), *(setting.text for setting in settings)]
    return action, " ".join(filter(None, sentences))


def titles(listed: Sequence[Feature]) -> str:
    return ", and ".join(feature.title for feature in listed)


def quoted_refusal(result: Result) -> str:
    said = result.reply.error or (result.lead.message if result.lead else "")
    return f"the server says: {clip(' '.join(said.split()), _QUOTED_ERROR)}"
