"""Tell a model's family from a prompt, or from the model's name. Two families of one dialect may differ in parsers."""

import re
from typing import NamedTuple

from iqprobe.dialects.rows import Dialect
from iqprobe.dialects.table import DIALECTS


class Family(NamedTuple):
    name: str
    dialect_name: str
    model_name: str  # a pattern for the names of its models, in lower case
    sign: str = ""  # a pattern for what only this family, of those with its dialect, has in a prompt or an output
    thinks: bool | None = None  # None if only some of its models do

    @property
    def dialect(self) -> Dialect:
        return DIALECTS[self.dialect_name]


# The first that fits is chosen. A model that is derived from another often has both names, so a pattern for a
# popular base model must match at the start.
FAMILIES = (
    Family("iquest-q1", "iquest-q1", r"iquest.?q1", thinks=True),
    Family("nemotron-3", "qwen3-coder", r"nemotron.?3(?![\db])", r"<think></think>\s*<tool_call>", thinks=True),
    Family("nemotron-v2", "nemotron-v2", r"nemotron.?nano.*v2", thinks=True),
    Family("qwen3-coder", "qwen3-coder", r"^qwen.?3.?coder", thinks=False),
    Family("qwen3.5", "qwen3-coder", r"^qwen.?3\.[5-9](?!\d*b)", thinks=True),
    Family("step-3.5", "qwen3-coder", r"^step.?3[._p][5-9]", thinks=True),
    Family("step-5", "qwen3-coder", r"^step.?5"),
    Family("nanbeige", "qwen3-coder", r"^nanbeige.?4[._][2-9]"),
    Family("mimo", "qwen3-coder", r"^mimo.?v2", r"You are MiMo"),
    Family("granite-4", "hermes", r"^granite.?4[._][01]", r"<\|start_of_role\|>", thinks=False),
    Family("ernie-4.5", "hermes", r"^ernie.?4[._]5"),
    Family("trinity", "hermes", r"^trinity"),
    Family("hermes", "hermes", r"^hermes", r'<tool_call>\{\s*"name":\s*"'),
    Family("qwen", "hermes", r"^(qwen.?(2\.5|3)(?!.*coder)|qwq)"),
    Family("hunyuan-a13b", "jamba", r"^hunyuan.?a13b", r"<\|extra_4\|>|</think>\s*<answer>"),
    Family("command-r7b", "cohere", r"command.?(r7b|a-03|a-reasoning)", r"<\|START_RESPONSE\|>"),
    Family("poolside", "glm-4.7", r"^laguna", r"</user>\s*<assistant>"),
    Family("spark", "glm-4.7", r"^spark.?x?2[._]5"),
    Family("hunyuan-v3", "hunyuan-v3", r"^hy.?3(?![\db])"),
    Family("hunyuan-v4", "hunyuan-v4", r"^hy.?4(?![\db])"),
    Family("plamo-3", "plamo-3", r"^plamo.?3"),
    Family("solar-open", "solar-open", r"^solar.?open"),
    Family("ling3", "glm-4.5", r"^ling.?3", r"<role>ASSISTANT</role>"),
    Family("glm-4.5", "glm-4.5", r"^glm.?4[._][56]", thinks=True),
    Family("glm-4.7", "glm-4.7", r"^glm.?(4[._]7|5)", thinks=True),
    Family("gpt-oss", "gpt-oss", r"gpt-oss"),
    Family("gemma-4", "gemma-4", r"^gemma.?4(?!b)"),
    Family("kimi-k2", "kimi-k2", r"kimi-k2"),
    Family("kimi-k3", "kimi-k3", r"kimi-k3"),
    Family("minimax-m2", "minimax-m2", r"minimax-m2"),
    Family("minimax-m3", "minimax-m3", r"minimax-m3"),
    Family("deepseek-v3.1", "deepseek-v3.1", r"^deepseek.?v3[._]1"),
    Family("deepseek-v3.2", "deepseek-v3.2", r"^deepseek.?v3[._]2"),
    Family("deepseek-v4.1", "deepseek-v4.1", r"^deepseek.?v4[._]1"),
    Family("deepseek-v4", "deepseek-v4", r"^deepseek.?v4"),
    Family("seed-oss", "seed-oss", r"^seed.?oss", thinks=True),
    Family("llama-3", "llama-3", r"^(meta-)?llama.?3[._][123](?!.*nemotron)", thinks=False),
    Family("inkling", "inkling", r"inkling"),
    Family("muse-glimmer", "muse-glimmer", r"muse-glimmer"),
)
_LONGEST_NAME = 300


def family_in_text(text: str, dialect: Dialect) -> Family | None:
    """`text` is a prompt that holds a call, or a model's output. None if the dialect is all that it shows."""
    candidates = (family for family in FAMILIES if family.sign and family.name in dialect.families)
    return next((family for family in candidates if re.search(family.sign, text)), None)


def family_of_name(model: str) -> Family | None:
    """`model` may be a path, such as one in Hugging Face's cache. Names mislead, so this is a last resort."""
    parts = re.split(r"[/\\]|--", model[-_LONGEST_NAME:].lower())
    fitting = (family for part in reversed(parts) for family in FAMILIES if re.search(family.model_name, part))
    return next(fitting, None)
