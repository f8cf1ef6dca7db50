"""What reaches the prompt, and what the template makes of awkward input."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from iqprobe.core.jsontext import dump_json
from iqprobe.prompts.markers import MARKER, after, between, ends_in_open_thought
from iqprobe.templates.input_forms import prints_parts_as_list
from iqprobe.templates.samples import (
    ANSWER,
    CALLS,
    DESCRIPTION,
    KEYS,
    NAMES,
    PROSE,
    QUESTION,
    RESULTS,
    SYSTEM,
    THOUGHT,
    VALUES,
    Samples,
    chat_message,
)

Handling = Literal["ok", "dropped", "raises"]
StringArguments = Literal["ok", "raises", "lost", "double_encoded", "wrong_syntax"]
NullContent = Literal["ok", "raises", "prints_None"]
QUOTED_KEY = re.compile(rf'\\+"{KEYS[0]}\\+"')


@dataclass(slots=True)
class Facts:
    """None stands where a fact does not apply."""

    tools_rendered: bool
    tool_calls_rendered: bool
    tool_result_rendered: bool
    system_role: Handling
    developer_role: Handling
    content_parts: Handling | Literal["prints_list"]
    generation_prompt_opens_think: bool
    thinking_switches: list[str]
    parallel_calls_rendered: bool | None = None
    prose_beside_call: Handling | None = None
    string_arguments: StringArguments | None = None
    content_none: NullContent | None = None
    history_reasoning_dropped: bool | None = None
    prefix_stable: bool | None = None


def measure_facts(samples: Samples) -> Facts:
    loop = samples.text(samples.tool_loop())
    facts = Facts(
        tools_rendered=DESCRIPTION in samples.text(samples.first_turn),
        tool_calls_rendered=VALUES[0] in loop,
        tool_result_rendered=RESULTS[0] in loop,
        system_role=role_handling(samples, "system"),
        developer_role=role_handling(samples, "developer"),
        content_parts=_content_parts(samples),
        generation_prompt_opens_think=opens_thought(samples),
        thinking_switches=[],
    )
    if facts.tool_calls_rendered:
        both = samples.text(samples.tool_loop(CALLS))
        facts.parallel_calls_rendered = all(value in both for value in VALUES)
        facts.prose_beside_call = handling(samples.render(samples.tool_loop(content=PROSE)), PROSE)
        facts.string_arguments = _string_arguments(samples, loop)
        facts.content_none = _null_content(samples, loop)
    if THOUGHT in samples.text(samples.tool_loop(thought=THOUGHT)) and (
        later := samples.render(samples.long_history())
    ):
        facts.history_reasoning_dropped = THOUGHT not in later
    return facts


def handling(prompt: str | None, mark: str) -> Handling:
    if prompt is None:
        return "raises"
    return "ok" if mark in prompt else "dropped"


def role_handling(samples: Samples, role: str) -> Handling:
    """Whether a message of that role reaches the prompt, in the place where such a message stands."""
    if role in ("system", "developer"):
        return handling(samples.render([chat_message(role, SYSTEM), chat_message("user", QUESTION)]), SYSTEM)
    *history, result = samples.tool_loop()
    return handling(samples.render([*history, result | {"role": role}]), RESULTS[0])


def opens_thought(samples: Samples, **variables: Any) -> bool:
    """Whether the prompt ends inside the model's reasoning.

    Either it ends with a marker such as <think>, or a past turn's reasoning begins right where the prompt ends.
    """
    opened = after(samples.text(samples.first_turn, **variables), QUESTION)
    if ends_in_open_thought(opened):
        return True
    for messages, mark in ((samples.answered(THOUGHT), ANSWER), (samples.tool_loop(thought=THOUGHT), VALUES[0])):
        turn = samples.text(messages, **variables | {"add_generation_prompt": False})
        if opened.strip() and between(turn, THOUGHT, mark).strip():
            header, ending = ("".join(text.split()) for text in (between(turn, QUESTION, THOUGHT), opened))
            return ending.startswith(header) and not MARKER.search(ending, len(header))
    return False


def _content_parts(samples: Samples) -> Handling | Literal["prints_list"]:
    prompt = samples.render([chat_message("user", [{"type": "text", "text": QUESTION}])])
    return "prints_list" if prompt and prints_parts_as_list(prompt, QUESTION) else handling(prompt, QUESTION)


def _null_content(samples: Samples, with_empty_content: str) -> NullContent:
    prompt = samples.render(samples.tool_loop(content=None))
    if prompt is None:
        return "raises"
    return "prints_None" if prompt.count("None") > with_empty_content.count("None") else "ok"


def _string_arguments(samples: Samples, with_object: str) -> StringArguments:
    prompt = samples.render(samples.tool_loop([(NAMES[0], dump_json(CALLS[0][1]))]))
    if prompt is None:
        return "raises"
    if VALUES[0] not in prompt:
        return "lost"
    if QUOTED_KEY.search(prompt):
        return "double_encoded"
    return "ok" if differ_only_in_spelling(prompt, with_object) else "wrong_syntax"


def differ_only_in_spelling(prompt: str, other: str) -> bool:
    """Whether two prompts are the same, but for white space and the kind of quotes."""
    spelling = str.maketrans("'", '"', " \n\t")
    return prompt.translate(spelling) == other.translate(spelling)
