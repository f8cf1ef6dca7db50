"""Mends for a prompt that does not open the assistant's turn."""

from collections.abc import Iterator

from iqprobe.prompts.conversations import ANSWER, FOLLOW_UP, QUESTION, chat, control, message
from iqprobe.prompts.markers import THOUGHT_MARKER, after, between
from iqprobe.templates.mend.draft import Change
from iqprobe.templates.mend.problem import Problem
from iqprobe.templates.mend.restrictions import dead_branches
from iqprobe.templates.mend.tags import Edit, quoted, replacing

_SWITCH = "add_generation_prompt"
_WHY = "The prompt must end by opening the assistant's turn."


def restore_condition(problem: Problem) -> Iterator[Change]:
    """The template's own code for the opening is best, since it knows about thinking."""
    source = problem.source
    narrowed = [tag for tag in source.statements("if") if tag.mentions(_SWITCH) and len(tag.tokens) > 2]
    # The opening is at the end of a template, where a misspelt switch is a lone name that nothing sets.
    misspelt = [tag for tag in source.statements("if") if len(tag.tokens) == 2 and "gen" in tag.text_at(1)]
    for tag in reversed([*misspelt, *narrowed, *dead_branches(source)]):
        if source.of(tag.tokens[1:]) != _SWITCH:
            condition = f"{_SWITCH} and loop.last" if source.loop_variables(tag) else _SWITCH
            yield Change(_WHY, [replacing(tag.tokens[1:], condition)])
    for tag in source.statements("set"):
        if tag.text_at(1) == _SWITCH:
            yield Change(_WHY, [tag.emptied()])


def open_as_past_answers(problem: Problem) -> Iterator[Change]:
    """The opening is copied from the way in which the template opens a past answer."""
    source, header = problem.source, _header(problem)
    if not header.strip():
        return
    written = f"{{{{ {quoted(header)} }}}}"
    for tag in source.statements("if"):
        if tag.mentions(_SWITCH) and not tag.mentions("defined", "not") and (block := source.block(tag)):
            yield Change(_WHY, [Edit(tag.end, block[-1].start, written)], blames=tag.start)
    yield Change(_WHY, appended=f"{{% if {_SWITCH} %}}{written}{{% endif %}}")


def _header(problem: Problem) -> str:
    asked = control() | {"add_generation_prompt": False}
    answered = asked | chat(message("user", QUESTION), message("assistant", ANSWER), message("user", FOLLOW_UP))
    header = between(problem.render(answered), QUESTION, ANSWER).removeprefix(after(problem.render(asked), QUESTION))
    thought = THOUGHT_MARKER.search(header)  # a past answer's empty thought would keep the model from thinking
    return header[: thought.start()] if thought else header
