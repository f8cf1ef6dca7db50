"""What a plain diagnosis already shows about the coding agents, at no cost in requests."""

from iqprobe.agents.known import AGENTS
from iqprobe.agents.prompt_size import estimate_prompt
from iqprobe.probes.doctor.diagnosis import AgentOutlook


def agent_outlooks(context_length: int | None) -> list[AgentOutlook]:
    """The agents that the context rules out, and those that it may."""
    if context_length is None:
        return []
    outlooks = []
    for agent in AGENTS.values():
        prompt, limit = estimate_prompt(agent.shape), agent.shape.limit or 0
        if prompt > context_length:
            reason = f"its first request takes about {prompt:,} tokens, and the context is {context_length:,}"
            outlooks.append(AgentOutlook(agent.name, True, reason))
        elif prompt + limit > context_length:
            reason = f"with its output limit it needs about {prompt + limit:,} tokens, which some servers refuse"
            outlooks.append(AgentOutlook(agent.name, False, reason))
    return outlooks
