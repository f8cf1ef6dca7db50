"""The list of agents."""

from collections.abc import Sequence

from iqprobe.agents.agent import Agent
from iqprobe.agents.claude_code import CLAUDE_CODE
from iqprobe.agents.codex import CODEX
from iqprobe.agents.opencode import OPENCODE
from iqprobe.agents.pi import PI
from iqprobe.agents.qwen_code import QWEN_CODE
from iqprobe.core.errors import BadInput

AGENTS = {agent.name: agent for agent in (CLAUDE_CODE, CODEX, OPENCODE, QWEN_CODE, PI)}
ALL = "all"


def agents_named(names: Sequence[str]) -> list[Agent]:
    """Each one once, in the list's order."""
    for name in names:
        if name != ALL and name not in AGENTS:
            raise BadInput(
                f"{name!r} is not an agent that iqprobe knows",
                f"Choose from {', '.join(AGENTS)} or {ALL}. For any other agent, record its traffic with "
                "`iqprobe proxy`, and give doctor one exchange: `iqprobe doctor RUN/001`.",
            )
    return [agent for name, agent in AGENTS.items() if name in names or ALL in names]
