"""Estimate how many tokens an agent's first request takes."""

from typing import NamedTuple

from iqprobe.agents.shape import Shape

_TEMPLATE_TOKENS = 200  # a template's turn markers, and its own words about how to call tools

# Samples of what agents' requests consist of, and what each takes in the vocabulary that the sizes were counted in.
TEXT_SAMPLE = (
    " Run `pytest -q tests/unit` before you commit, and read the failing test's output. Do not change files outside "
    "the working directory.\n- Prefer small, reviewable edits; keep the existing style (naming, imports, error "
    "handling).\n- If a command needs more than 120 seconds, start it in the background and report its exit status.\n"
)
TEXT_SAMPLE_TOKENS = 72
SCHEMA_SAMPLE = {f"option_{letter}": {"description": "Text.", "type": "string"} for letter in "abcdefghij"}
SCHEMA_SAMPLE_TOKENS = 160


class Scale(NamedTuple):
    """What an endpoint counts for each token of the samples. It depends on the tokenizer and the template."""

    text: float = 1
    schemas: float = 1


def estimate_prompt(shape: Shape, scale: Scale | None = None, *, with_namespaces: bool = False) -> int:
    """In tokens, to the nearest hundred."""
    scale = scale or Scale()
    sizes = [shape.size, shape.namespace_size] if with_namespaces else [shape.size]
    tokens = sum(size.text * scale.text + size.schemas * scale.schemas for size in sizes)
    return int(round(tokens + _TEMPLATE_TOKENS, -2))
