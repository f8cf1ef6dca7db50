"""Which variables change the prompt, and how."""

from typing import Any, NamedTuple

from iqprobe.core import limits
from iqprobe.core.jsontext import clip
from iqprobe.prompts.markers import after, difference
from iqprobe.templates.facts import opens_thought
from iqprobe.templates.scene import QUESTION, THOUGHT, Scene

THINKING_SWITCHES = ("enable_thinking", "thinking")
_GIVEN = ("messages", "tools", "documents", "add_generation_prompt")
_PROBES = ("Zqsetting", 7919)  # a text and a number

Prompts = tuple[str | None, ...]


class Switch(NamedTuple):
    name: str
    values: list[Any]  # empty if it takes any text
    default: Any  # None if leaving it unset is like none of the values
    effect: str


def measure_switches(scene: Scene) -> list[Switch]:
    """The source only suggests names. A switch is listed because it changed a prompt."""
    read = scene.renderer.outline().variables
    names = sorted(read, key=lambda name: (name not in THINKING_SWITCHES, name != THINKING_SWITCHES[0]))
    names = [name for name in names if name not in _GIVEN and not name.endswith("_token")]
    unset = _prompts(scene)
    found = (_measure(scene, name, read[name], unset) for name in names[: limits.TEMPLATE_SWITCHES])
    return [switch for switch in found if switch]


def _prompts(scene: Scene, **variables: Any) -> Prompts:
    return scene.show(scene.opening, **variables), scene.show(scene.long_history(), **variables)


def _measure(scene: Scene, name: str, words: list[str], unset: Prompts) -> Switch | None:
    on, off = (_prompts(scene, **{name: value}) for value in (True, False))
    printed = any(str(value) in scene.text(scene.opening, **{name: value}) for value in _PROBES)
    if on[0] and off[0] and on != off and (name in THINKING_SWITCHES or not (printed or words)):
        default = True if unset == on else False if unset == off else None
        return Switch(name, [True, False], default, _effect(scene, name, on, off, default))
    by_word = {word: _prompts(scene, **{name: word}) for word in words[: limits.TEMPLATE_SWITCHES] if word}
    by_word = {word: prompts for word, prompts in by_word.items() if prompts[0]}
    if any(prompts != unset for prompts in by_word.values()):
        return Switch(name, list(by_word), next((word for word in by_word if by_word[word] == unset), None), "")
    return Switch(name, [], None, "is written into the prompt") if printed else None


def _effect(scene: Scene, name: str, on: Prompts, off: Prompts, default: bool | None) -> str:
    """What setting it against its default does."""
    value = not default
    word, (changed, usual) = str(value).lower(), (on, off) if value else (off, on)
    opens = opens_thought(scene, **{name: value})
    if opens != opens_thought(scene, **{name: not value}):
        ending = difference(usual[0] or "", changed[0] or "")[2].strip()
        return f"{word} opens the thought" if opens else f"{word} {'closes the' if ending else 'opens no'} thought"
    if changed[1] and usual[1] and (THOUGHT in changed[1]) != (THOUGHT in usual[1]):
        return f"{word} {'keeps' if THOUGHT in changed[1] else 'drops'} past reasoning"
    index = 0 if changed[0] != usual[0] else 1
    if changed[index] is None:
        return f"{word} raises on a tool loop"
    _, old, new = difference(usual[index] or "", changed[index] or "")
    if "Zq" in old + new or (old.strip() and new.strip()):
        _, old, new = difference(*(after(prompts[0] or "", QUESTION) for prompts in (usual, changed)))
        if old.strip() or new.strip():
            return (
                f"{word} ends the prompt {'with' if new.strip() else 'without'} {clip(new.strip() or old.strip(), 42)}"
            )
        return f"{word} changes the {'history' if index else 'prompt'}"
    return f"{word} {'adds' if new.strip() else 'removes'} {clip(new.strip() or old.strip(), 42) or 'white space'}"
