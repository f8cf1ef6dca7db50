"""Mends that take away what holds text back: a condition, a slice, a filter or a check."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from iqprobe.prompts.markers import MARKER
from iqprobe.templates.mend.draft import Change
from iqprobe.templates.mend.problem import Problem
from iqprobe.templates.mend.tags import Edit, Source, Tag, Token, replacing

_NEVER = ("false", "False", "none", "None", "0")
_STANDARD_ROLES = ("system", "developer", "user", "assistant")
_CHANGING_FILTERS = ("e", "escape", "forceescape", "truncate", "striptags", "urlencode")
_CHOOSING_FILTERS = ("select", "reject", "selectattr", "rejectattr")
_OPTIONAL_FIELDS = {
    "description": "''",
    "type": "'any'",
    "name": "''",
    "required": "[]",
    "properties": "{}",
    "items": "{'type': 'string'}",
    "additionalProperties": "{'type': 'string'}",
}
# Words in the code that writes each part of a request.
_SUBJECTS = {
    "TOOLS_IGNORED": ("tools", "description", "parameters"),
    "TOOL_CALL_DROPPED": ("tool_calls",),
    "PARALLEL_CALL_DROPPED": ("tool_calls", "arguments"),
    "TEMPLATE_CORRUPTS": ("arguments",),
    "TOOL_RESULT_DROPPED": ("tool",),
    "ROLE_DROPPED": ("content",),
    "PROMPT_IGNORED": ("content",),
}


def _is_about(source: Source, opening: Tag, words: Sequence[str]) -> bool:
    return any(tag.mentions(*words) for tag in (opening, *source.block(opening)[:-1]))


def _conditions(source: Source) -> Iterator[tuple[Tag, list[Sequence[Token]]]]:
    """Each `if` and `elif`, with the tests that its condition joins by `and`."""
    for tag in source.statements("if", "elif"):
        bounds = [0, *tag.outside_brackets("and"), len(tag.tokens)]
        if tag.outside_brackets("or"):
            bounds = [0, len(tag.tokens)]
        yield tag, [tag.tokens[start + 1 : end] for start, end in pairwise(bounds)]


def dead_branches(source: Source) -> Iterator[Tag]:
    """Those whose condition is a constant that is never true."""
    return (tag for tag in source.statements("if", "elif") if len(tag.tokens) == 2 and tag.text_at(1) in _NEVER)


def _lists_to_write(source: Source, tag: Tag) -> list[str]:
    return [*(f"{name}.tool_calls" for name in source.loop_variables(tag)), "tools"]


def revive_branch(problem: Problem) -> Iterator[Change]:
    source = problem.source
    for tag in dead_branches(source):
        roles = [f"{name}.role == '{role}'" for name in source.loop_variables(tag) for role in ("tool", "system")]
        conditions = [*_lists_to_write(source, tag), *roles, "messages[0].role == 'system'"]
        for condition in conditions:
            yield Change("This branch could never run.", [replacing(tag.tokens[1:], condition)])
    for tag in source.statements("for"):
        for start in tag.find("in", "[", "]"):
            for values in _lists_to_write(source, tag):
                yield Change(
                    "This loop was always empty.", [replacing(tag.tokens[start + 1 : start + 3], f"{values} or []")]
                )


def loosen_condition(problem: Problem) -> Iterator[Change]:
    source, words = problem.source, _SUBJECTS.get(problem.fault.finding.code, ())
    why = "A condition here kept part of the request out of the prompt."
    for tag, tests in _conditions(source):
        if len(tests) > 1 and _is_about(source, tag, words):
            for left_out in reversed(tests):
                others = " and ".join(source.of(test) for test in tests if test is not left_out)
                yield Change(why, [replacing(tag.tokens[1:], others)])
        elif tag.text_at(1) == "loop" and any(inner.mentions("content", *words) for inner in source.block(tag)):
            yield Change(why, [replacing(tag.tokens[1:], "true")])


def loop_over_all(problem: Problem) -> Iterator[Change]:
    source, why = problem.source, "This left out part of a list."
    for tag in source.statements("for"):
        for start in tag.outside_brackets("if")[:1]:
            if not tag.outside_brackets("else"):
                yield Change(why, [Edit(tag.tokens[start - 1].end, tag.tokens[-1].end)])
    for tag in source.tags:
        if tag.keyword in ("break", "continue"):
            yield Change(why, [tag.emptied()])
        elif tag.keyword == "set" and tag.text_at(1) == "tools" and tag.text_at(2) == "=":
            yield Change("This replaced the tools of the request.", [tag.emptied()])
        elif tag.keyword == "for" or tag.text_at(1) == "messages":
            for used in tag.filters(*_CHOOSING_FILTERS):
                yield Change(why, [_without(tag, used)])


def _without(tag: Tag, tokens: slice) -> Edit:
    return Edit(tag.tokens[tokens.start - 1].end, tag.tokens[tokens.stop - 1].end)


def remove_slice(problem: Problem) -> Iterator[Change]:
    """Slices of what is missing are tried first."""
    edits, words = [], _SUBJECTS.get(problem.fault.finding.code, ())
    for tag in sorted(problem.source.tags, key=lambda tag: not tag.mentions(*words)):
        for start in tag.find("["):
            inside = tag.tokens[start + 1 : tag.partner(start)]
            texts = [token.text for token in inside]
            if texts.count(":") == 1 and all(token.kind in ("integer", "operator") for token in inside):
                edits.append(_without(tag, slice(start, tag.partner(start) + 1)))
    for edit in edits:
        yield Change("A slice here cut part of the request off.", [edit])


def remove_filter(problem: Problem) -> Iterator[Change]:
    why = "A filter here changed text that must reach the model as it is."
    edits = [_without(tag, used) for tag in problem.source.tags for used in tag.filters(*_CHANGING_FILTERS)]
    for edit in edits:
        yield Change(why, [edit])
    if len(edits) > 1:
        yield Change(why, edits)


def accept_tool_role(problem: Problem) -> Iterator[Change]:
    """A branch for results under another role takes the role `tool` too."""
    by_role: dict[str, list[Edit]] = {}
    for tag in problem.source.tags:
        for field in tag.fields("role"):
            comparison = tag.tokens[field.stop : field.stop + 2]
            if len(comparison) < 2 or comparison[0].text not in ("==", "!=") or comparison[1].kind != "string":
                continue
            operator, role = comparison
            if role.word not in (*_STANDARD_ROLES, "tool"):
                test = f"{'in' if operator.text == '==' else 'not in'} [{role.text}, 'tool']"
                by_role.setdefault(role.word, []).append(replacing(comparison, test))
    for edits in by_role.values():
        yield Change("Clients send a result under the role tool, which this did not accept.", edits)


def remove_check(problem: Problem) -> Iterator[Change]:
    for tag in problem.failing:
        if tag.text_at(0) == "raise_exception":
            yield Change("This check refused a conversation that the template can write.", [tag.emptied()])


def default_for_absent_field(problem: Problem) -> Iterator[Change]:
    """A schema need not have a description or a type. The value may be read above the line that fails on it."""
    source, reason = problem.source, str(problem.fault.error)
    for name, default in _OPTIONAL_FIELDS.items():
        elsewhere = (
            [tag for tag in source.tags if tag not in problem.failing] if f"attribute '{name}'" in reason else []
        )
        for tag in (*problem.failing, *elsewhere):
            for field in tag.fields(name):
                tokens = tag.tokens[field]
                if tag.text_at(field.stop) not in ("is", "=", "==") and tag.text_at(field.stop + 1) != "default":
                    edit = replacing(tokens, f"({source.of(tokens)} | default({default}))")
                    yield Change(f"This failed if a request had no `{name}` here.", [edit])


def write_always(problem: Problem) -> Iterator[Change]:
    """A marker that is written only under a condition, as in `{{ '<end>' if ... }}`, is always written."""
    for tag in problem.source.tags:
        if not tag.keyword and tag.text_at(1) == "if" and MARKER.match(tag.tokens[0].word):
            yield Change("Every turn needs this marker.", [_without(tag, slice(1, len(tag.tokens)))])
