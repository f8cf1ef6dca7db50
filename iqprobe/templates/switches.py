"""Which variables change the prompt, and how."""

from typing import Any, NamedTuple

from iqprobe.core import limits
from iqprobe.core.jsontext import clip
from iqprobe.prompts.markers import after, difference
from iqprobe.templates.facts import opens_thought
from iqprobe.templates.samples import QUESTION, SAMPLE_PREFIX, THOUGHT, Samples

THINKING_SWITCHES = ("enable_thinking", "thinking")
_GIVEN = ("messages", "tools", "documents", "add_generation_prompt")
_TEST_VALUES = ("Zqsetting", 7919)  # a text and a number


class Prompts(NamedTuple):
    """The prompts that show a switch's effect. Each is None if the template raises an error."""

    first_turn: str | None
    history: str | None


class Switch(NamedTuple):
    name: str
    values: list[Any]  # empty if it takes any text
    default: Any  # None if leaving it unset is like none of the values
    effect: str


def measure_switches(samples: Samples) -> list[Switch]:
    """The source only suggests names. A switch is listed because it changed a prompt."""
    read = samples.renderer.outline().variables
    thinking = [name for name in THINKING_SWITCHES if name in read]
    others = [name for name in read if name not in (*THINKING_SWITCHES, *_GIVEN) and not name.endswith("_token")]
    names = thinking + others
    unset = _prompts(samples)
    found = (_measure(samples, name, read[name], unset) for name in names[: limits.TEMPLATE_SWITCHES])
    return [switch for switch in found if switch]


def _prompts(samples: Samples, **variables: Any) -> Prompts:
    return Prompts(samples.render(samples.first_turn, **variables), samples.render(samples.long_history(), **variables))


def _measure(samples: Samples, name: str, words: list[str], unset: Prompts) -> Switch | None:
    on, off = (_prompts(samples, **{name: value}) for value in (True, False))
    printed = any(str(value) in samples.text(samples.first_turn, **{name: value}) for value in _TEST_VALUES)
    if on.first_turn and off.first_turn and on != off and (name in THINKING_SWITCHES or not (printed or words)):
        default = {on: True, off: False}.get(unset)
        return Switch(name, [True, False], default, _effect(samples, name, on, off, default))
    by_word = {word: _prompts(samples, **{name: word}) for word in words[: limits.TEMPLATE_SWITCHES] if word}
    by_word = {word: prompts for word, prompts in by_word.items() if prompts.first_turn}
    if any(prompts != unset for prompts in by_word.values()):
        return Switch(name, list(by_word), next((word for word in by_word if by_word[word] == unset), None), "")
    return Switch(name, [], None, "is written into the prompt") if printed else None


def _effect(samples: Samples, name: str, on: Prompts, off: Prompts, default: bool | None) -> str:
    """What happens when the switch is set to the opposite of its default."""
    value = not default
    usual, changed = (off, on) if value else (on, off)
    opens = opens_thought(samples, **{name: value})
    if opens == opens_thought(samples, **{name: not value}):
        effect = _change_in_text(usual, changed)
    elif opens:
        effect = "opens the thought"
    else:
        added = difference(usual.first_turn or "", changed.first_turn or "")[2].strip()
        effect = "closes the thought" if added else "opens no thought"
    return f"{str(value).lower()} {effect}"


def _change_in_text(usual: Prompts, changed: Prompts) -> str:
    if usual.history and changed.history and (THOUGHT in usual.history) != (THOUGHT in changed.history):
        return "keeps past reasoning" if THOUGHT in changed.history else "drops past reasoning"
    if usual.first_turn != changed.first_turn:
        place, before, now = "prompt", usual.first_turn, changed.first_turn
    else:
        place, before, now = "history", usual.history, changed.history
    if now is None:
        return "raises on a tool loop"
    removed, added = _stripped_difference(before or "", now)
    spans_messages = SAMPLE_PREFIX in removed + added
    if not spans_messages and not (removed and added):
        return f"{'adds' if added else 'removes'} {clip(added or removed, 42) or 'white space'}"
    endings = (after(prompts.first_turn or "", QUESTION) for prompts in (usual, changed))
    removed, added = _stripped_difference(*endings)
    if removed or added:
        return f"ends the prompt {'with' if added else 'without'} {clip(added or removed, 42)}"
    return f"changes the {place}"


def _stripped_difference(before: str, now: str) -> tuple[str, str]:
    _, removed, added = difference(before, now)
    return removed.strip(), added.strip()
