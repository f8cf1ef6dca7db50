"""What is known of one agent."""

from dataclasses import dataclass

from iqprobe.agents.shape import Shape


@dataclass(frozen=True, eq=False)
class Agent:
    name: str
    title: str
    version: str  # the release whose requests were captured
    shape: Shape
    prompt_tokens: int  # of its first request in an empty project, in Granite 4's tokenizer and template
