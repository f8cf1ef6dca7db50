"""Which runs of the doctor are recorded, and where. `python -m tests.lab.record doctor` makes them again."""

import shlex
from pathlib import Path

from tests.lab.servers import ALL_PROFILES

# Behind a gateway that offers only the chat route.
BLACK_BOX = ("drop-tools", "drop-results", "drop-calls", "template-name", "skip-parsing")
OLLAMA = {"granite": ("ready", None, None), "bare": ("broken", "TOOLS_NOT_ENABLED", "template")}
_OWN_TEMPLATES = {"qwen3": "chatml.jinja", "iquest-q1": "iquest.jinja"}


def _with_own_template(profile):
    """A recording holds rendered prompts, so it is made with one of the project's templates."""
    template = Path(__file__).parents[1] / "lab/templates" / _OWN_TEMPLATES[profile.model]
    return profile._replace(flags=f"{profile.flags} --chat-template {shlex.quote(str(template))}")


SCRIPTED = {
    name.replace("/", "-"): _with_own_template(ALL_PROFILES[name])
    for name in (
        "vllm/qwen3",
        "vllm/iquest-no-flags",
        "vllm/iquest-hermes",
        "vllm/qwen3-xml-parser",
        "sglang/qwen3",
    )
}


def tape(name):
    return Path(__file__).parent / "recordings" / f"{name}.jsonl.gz"
