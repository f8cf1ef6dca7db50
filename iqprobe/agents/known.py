"""The list of agents."""

from iqprobe.agents.claude_code import CLAUDE_CODE
from iqprobe.agents.codex import CODEX
from iqprobe.agents.opencode import OPENCODE
from iqprobe.agents.pi import PI
from iqprobe.agents.qwen_code import QWEN_CODE

AGENTS = {agent.name: agent for agent in (CLAUDE_CODE, CODEX, OPENCODE, QWEN_CODE, PI)}
