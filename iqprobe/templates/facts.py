"""What reaches the prompt, and what the template makes of awkward input."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from iqprobe.core.jsontext import dump_json
from iqprobe.prompts.markers import MARKER, after, between, ends_in_open_thought
from iqprobe.templates.scene import (
    ANSWER,
    ASIDE,
    CALLS,
    DESCRIPTION,
    KEYS,
    NAMES,
    QUESTION,
    RESULTS,
    SYSTEM,
    THOUGHT,
    VALUES,
    Scene,
    said,
)

Fate = Literal["ok", "dropped", "raises"]
StringArguments = Literal["ok", "raises", "lost", "double_encoded", "wrong_syntax"]
QUOTED_KEY = re.compile(rf'\\+"{KEYS[0]}\\+"')


@dataclass(slots=True)
class Facts:
    """None stands where a fact does not apply."""

    tools_rendered: bool
    tool_calls_rendered: bool
    tool_result_rendered: bool
    system_role: Fate
    developer_role: Fate
    content_parts: Fate | Literal["prints_list"]
    generation_prompt_opens_think: bool
    thinking_switches: list[str]
    parallel_calls_rendered: bool | None = None
    prose_beside_call: Fate | None = None
    string_arguments: StringArguments | None = None
    content_none: Literal["ok", "raises", "prints_None"] | None = None
    history_reasoning_dropped: bool | None = None
    prefix_stable: bool | None = None


def measure_facts(scene: Scene) -> Facts:
    loop = scene.text(scene.loop())
    facts = Facts(
        tools_rendered=DESCRIPTION in scene.text(scene.opening),
        tool_calls_rendered=VALUES[0] in loop,
        tool_result_rendered=RESULTS[0] in loop,
        system_role=role_fate(scene, "system"),
        developer_role=role_fate(scene, "developer"),
        content_parts=_content_parts(scene),
        generation_prompt_opens_think=opens_thought(scene),
        thinking_switches=[],
    )
    if facts.tool_calls_rendered:
        both = scene.text(scene.loop(CALLS))
        facts.parallel_calls_rendered = all(value in both for value in VALUES)
        facts.prose_beside_call = fate(scene.show(scene.loop(content=ASIDE)), ASIDE)
        facts.string_arguments = _string_arguments(scene, loop)
        null = scene.show(scene.loop(content=None))
        printed = null is not None and null.count("None") > loop.count("None")
        facts.content_none = "raises" if null is None else "prints_None" if printed else "ok"
    if THOUGHT in scene.text(scene.loop(thought=THOUGHT)) and (later := scene.show(scene.long_history())):
        facts.history_reasoning_dropped = THOUGHT not in later
    return facts


def fate(prompt: str | None, mark: str) -> Fate:
    return "raises" if prompt is None else "ok" if mark in prompt else "dropped"


def role_fate(scene: Scene, role: str) -> Fate:
    """Whether a message of that role reaches the prompt, in the place where such a message stands."""
    if role in ("system", "developer"):
        return fate(scene.show([said(role, SYSTEM), said("user", QUESTION)]), SYSTEM)
    *history, result = scene.loop()
    return fate(scene.show([*history, result | {"role": role}]), RESULTS[0])


def opens_thought(scene: Scene, **variables: Any) -> bool:
    """Either a marker says so, or a turn's reasoning follows the prompt directly and is closed before the answer."""
    opened = after(scene.text(scene.opening, **variables), QUESTION)
    if ends_in_open_thought(opened):
        return True
    for messages, mark in ((scene.answered(THOUGHT), ANSWER), (scene.loop(thought=THOUGHT), VALUES[0])):
        turn = scene.text(messages, **variables | {"add_generation_prompt": False})
        if opened.strip() and between(turn, THOUGHT, mark).strip():
            header, ending = ("".join(text.split()) for text in (between(turn, QUESTION, THOUGHT), opened))
            return ending.startswith(header) and not MARKER.search(ending, len(header))
    return False


def _content_parts(scene: Scene) -> Fate | Literal["prints_list"]:
    prompt = scene.show([said("user", [{"type": "text", "text": QUESTION}])])
    return "prints_list" if prompt and re.search(rf"""text["']: ["']{QUESTION}""", prompt) else fate(prompt, QUESTION)


def _string_arguments(scene: Scene, with_object: str) -> StringArguments:
    prompt = scene.show(scene.loop([(NAMES[0], dump_json(CALLS[0][1]))]))
    if prompt is None:
        return "raises"
    if VALUES[0] not in prompt:
        return "lost"
    if QUOTED_KEY.search(prompt):
        return "double_encoded"
    spelling = str.maketrans("'", '"', " \n\t")
    return "ok" if prompt.translate(spelling) == with_object.translate(spelling) else "wrong_syntax"
