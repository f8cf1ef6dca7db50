"""Which coding agents a template would refuse, or lose text from, on each server that runs Jinja templates."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from iqprobe.agents.agent import Agent
from iqprobe.agents.known import AGENTS
from iqprobe.agents.requests import CALL, RESULT, Slot, as_chat, first_request, second_request, slots
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.prompts.conversations import Message, Request
from iqprobe.servers.known import SERVERS
from iqprobe.servers.server import RoleChanges
from iqprobe.templates.messages import with_joined_parts
from iqprobe.templates.render import RenderError, TooDeep
from iqprobe.templates.samples import Samples

_VERBS = {"TEMPLATE_REFUSES": "refuse", "ROLE_DROPPED": "lose text from"}
_FIX = "`iqprobe template fix` writes a template that takes these requests."


class _Trouble(NamedTuple):
    code: str
    detail: str
    line: int | None = None


@cache
def agent_conversations(agent: Agent) -> list[tuple[Request, dict[Slot, str]]]:
    """The agent's first two requests as chat requests, each with the mark that every one of its messages has."""
    shape = agent.shape
    opening = [slot for slot in slots(shape) if slot.role]
    conversations = []
    for build, marked in ((first_request, opening), (second_request, [*opening, CALL, RESULT])):
        marks = {slot: f"Zq{number}agent" for number, slot in enumerate(marked)}
        request = as_chat(shape, build(shape, {slot.name: f" {mark}" for slot, mark in marks.items()}))
        conversations.append(({"messages": request["messages"], "tools": request["tools"]}, marks))
    return conversations


def agent_caveats(samples: Samples) -> Iterator[Finding]:
    """One warning for refusals and one for losses. Each names the agents, and the servers where it happens."""
    servers = {server.title: server.role_changes for server in SERVERS.values() if server.role_changes}
    found: dict[_Trouble, dict[str, list[str]]] = {}
    for agent in AGENTS.values():
        for title, changes in servers.items():
            if trouble := _trouble(samples, agent, changes):
                found.setdefault(trouble, {}).setdefault(agent.title, []).append(title)
    for code, verb in _VERBS.items():
        troubles = [trouble for trouble in found if trouble.code == code]
        clauses = [f"{_named(found[trouble], len(servers))}: {trouble.detail.rstrip('.')}" for trouble in troubles]
        if clauses:
            yield Finding(code, f"it would {verb} {'; and '.join(clauses)}", fix=_FIX, line=troubles[0].line)


def _named(agents: dict[str, list[str]], server_count: int) -> str:
    """An agent's servers are given only if it is not all of them."""
    return ", ".join(
        agent if len(servers) == server_count else f"{agent} (on {' or '.join(servers)})"
        for agent, servers in agents.items()
    )


def _trouble(samples: Samples, agent: Agent, changes: RoleChanges) -> _Trouble | None:
    for request, marks in agent_conversations(agent):
        messages = _as_server_passes(samples, request["messages"], agent.shape.protocol, changes)
        try:
            prompt = samples.as_server.prompt_or_error(request | {"messages": messages})
        except TooDeep:
            return _Trouble("TEMPLATE_REFUSES", "it recurses without end on a tool's schema")
        if isinstance(prompt, RenderError):
            return _Trouble("TEMPLATE_REFUSES", clip(str(prompt), 160), prompt.line)
        if lost := [slot.title for slot, mark in marks.items() if mark not in prompt.text]:
            return _Trouble("ROLE_DROPPED", f"{lost[0]} never reaches the model")
    return None


def _as_server_passes(samples: Samples, messages: list[Message], protocol: str, changes: RoleChanges) -> list[Message]:
    source = samples.renderer.template.texts[samples.renderer.template.name_for(has_tools=True)]
    has_developer = any(message["role"] == "developer" for message in messages)
    renames = protocol in changes.renames_developer and not any(sign in source for sign in changes.keeps_developer)
    if renames:
        messages = [message | {"role": "system"} if message["role"] == "developer" else message for message in messages]
    if (renames and has_developer and changes.gathers_after_renaming) or (
        protocol in changes.gathers_system and not samples.renderer.forms.reads_late_system
    ):
        texts = [with_joined_parts(message)["content"] for message in messages if message["role"] == "system"]
        others = [message for message in messages if message["role"] != "system"]
        return [{"role": "system", "content": "\n\n".join(texts)}, *others]
    return messages
