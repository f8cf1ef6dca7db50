"""What a template's behaviour will do to its user, as findings."""

from collections.abc import Iterator

from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.prompts.markers import MARKER, after, is_closing
from iqprobe.templates.behaviour import Behaviour
from iqprobe.templates.calls import damage_to_calls, damage_to_results
from iqprobe.templates.declarations import ESSENTIAL
from iqprobe.templates.facts import role_fate
from iqprobe.templates.layout import closed_generation_prompt, missing_generation_prompt
from iqprobe.templates.render import RenderError
from iqprobe.templates.scene import CALLS, DESCRIPTION, QUESTION, VALUES, Scene

_OTHER_RESULT_ROLES = ("ipython", "function", "observation", "tool_response")
_STRING_ARGUMENTS = {
    "raises": "arguments given as a JSON string raise an error",
    "lost": "arguments given as a JSON string are lost",
    "wrong_syntax": "arguments given as a JSON string are pasted in, not written in the model's own syntax",
}
_NULL_CONTENT = {"raises": "raises an error", "prints_None": 'is written as "None"'}


def find_faults(scene: Scene, seen: Behaviour) -> Iterator[Finding]:
    if header := missing_generation_prompt(scene):
        yield Finding(
            "GENERATION_PROMPT_MISSING", f"past answers begin with {clip(header, 60)}, and the prompt doesn't"
        )
    elif closer := closed_generation_prompt(scene):
        message = f"the prompt opens the assistant's turn and then ends it with {clip(closer, 60)}"
        yield Finding("GENERATION_PROMPT_MISSING", message, fix="Take the end of turn out of the generation prompt.")
    if seen.facts.system_role == "dropped":
        yield Finding("ROLE_DROPPED", "the system message never reaches the prompt", level="error")
    elif seen.facts.developer_role == "dropped":
        fix = "Send instructions under the system role."
        yield Finding("ROLE_DROPPED", "a developer message never reaches the prompt", fix=fix)
    if seen.facts.system_role == "raises" and len(scene.opening) == 1:
        yield Finding("TEMPLATE_REFUSES", "a system message raises an error")
    if scene.content_parts:
        fix = "vLLM converts it. If you render prompts yourself, send lists of parts."
        yield Finding("TEMPLATE_REFUSES", "content is read only as a list of parts, never as a string", fix=fix)
    if _lacks_tool_support(scene, seen):
        yield _no_tool_support(scene)
    else:
        yield from _tool_faults(scene, seen)


def _lacks_tool_support(scene: Scene, seen: Behaviour) -> bool:
    """It neither declares tools nor writes calls, and not because it crashes in the attempt."""
    if seen.facts.tools_rendered or seen.facts.tool_calls_rendered:
        return False
    return scene.show(scene.opening) is not None or bool(scene.error and scene.error.refused)


def _no_tool_support(scene: Scene) -> Finding:
    message = "the template has no tool support: neither tools nor calls reach the prompt"
    for name in scene.renderer.outline().variables:
        if ("tool" in name or "function" in name) and DESCRIPTION in scene.text(scene.opening, **{name: scene.tools}):
            message = f"the template reads tools from `{name}`, which no server sets, and writes no calls"
    return Finding("TOOLS_IGNORED", message)


def _tool_faults(scene: Scene, seen: Behaviour) -> Iterator[Finding]:
    facts = seen.facts
    if error := _error_of(scene, scene.show(scene.opening)):
        yield error.finding("given tools")
        return
    if not facts.tools_rendered:
        yield Finding("TOOLS_IGNORED", "the template writes calls, but the tools never reach the prompt")
    elif when := _tools_vanish(scene):
        yield Finding("TOOLS_IGNORED", f"the tools never reach the prompt {when}")
    yield from _schema_faults(seen)
    if error := _error_of(scene, scene.show(scene.loop())):
        yield error.finding("given a call and its result")
        return
    if facts.tool_calls_rendered:
        yield from _call_faults(scene, seen)
    else:
        only_null = VALUES[0] in scene.text(scene.loop(content=None))
        unless = ", unless its message's content is null" if only_null else ""
        yield Finding("TOOL_CALL_DROPPED", f"a call in the history never reaches the prompt{unless}")
    if facts.tool_result_rendered:
        damage = damage_to_results(scene, bool(facts.parallel_calls_rendered))
        yield from (Finding("TEMPLATE_CORRUPTS", what) for what in damage)
    else:
        role = next((role for role in _OTHER_RESULT_ROLES if role_fate(scene, role) == "ok"), None)
        hint = f"; the template wants the role {role}" if role else ""
        yield Finding("TOOL_RESULT_DROPPED", f"a message with the role tool never reaches the prompt{hint}")


def _tools_vanish(scene: Scene) -> str | None:
    """In which ordinary conversation a template that declares tools leaves them out."""
    conversations = {
        "unless there is a system message": scene.opening[-1:],
        "once a tool has answered": scene.loop(),
        "after the first question": scene.followed_up(),
    }
    prompts = ((when, scene.show(messages)) for when, messages in conversations.items())
    return next((when for when, prompt in prompts if prompt and DESCRIPTION not in prompt), None)


def _error_of(scene: Scene, prompt: str | None) -> RenderError | None:
    return scene.error if prompt is None else None


def _schema_faults(seen: Behaviour) -> Iterator[Finding]:
    if seen.declarations is None:
        return
    if raises_on := seen.declarations.raises_on:
        yield Finding("TEMPLATE_REFUSES", f"it raises an error on a tool with: {', '.join(raises_on)}")
    if lost := [name for name in seen.declarations.lost if name in ESSENTIAL]:
        yield Finding("SCHEMA_PART_LOST", f"the model never sees a parameter's {', '.join(lost)}")


def _syntax_faults(scene: Scene, seen: Behaviour) -> Iterator[Finding]:
    if seen.calls and seen.calls.python_in_json:
        yield Finding("CALL_UNREADABLE", "arguments are written as a Python dict inside JSON, for lack of tojson")
    asked = seen.declarations.call_markers if seen.declarations else []
    history = after(scene.text(scene.loop()), QUESTION)
    # A closing marker shows that the instructions give an example, and don't merely name a tag.
    if not seen.calls or not any(map(is_closing, asked)) or any(marker in history for marker in asked):
        return
    if not any(marker in scene.text(scene.opening) for marker in MARKER.findall(seen.calls.example)):
        message = f"the model is told to write {asked[0]}, but past calls are written as {seen.calls.example}"
        yield Finding("DIALECT_MISMATCH", message)


def _unreadable(scene: Scene) -> Finding:
    """Only in a syntax whose rules are known is this surely the template's fault."""
    written = scene.without_end_of_turn(scene.calls_written([("find", {"text": "a b", "limit": 3})]))
    if "find(text=" in written:
        return Finding("TEMPLATE_CORRUPTS", f'the call find(text="a b", limit=3) is written as {clip(written)}')
    return Finding("CALL_UNREADABLE", f"calls can't be read back from this syntax: {clip(written)}")


def _call_faults(scene: Scene, seen: Behaviour) -> Iterator[Finding]:
    facts = seen.facts
    if seen.calls and seen.calls.double_encoded:
        yield Finding("TEMPLATE_DOUBLE_ENCODES", f"arguments are written as a quoted string: {seen.calls.example}")
        return
    typed = scene.loop([(CALLS[0][0], {"count": 3, "quiet": True, "tags": ["a"], "box": {"side": 1.5}})])
    if error := _error_of(scene, scene.show(typed)):
        yield error.finding("given arguments that are not all strings")
        return
    damage = damage_to_calls(scene)
    yield from (Finding("TEMPLATE_CORRUPTS", what) for what in damage)
    if seen.dialect is None and not damage:
        yield _unreadable(scene)
    yield from _syntax_faults(scene, seen)
    if not facts.parallel_calls_rendered and scene.show(scene.loop(CALLS)) is None:
        fix = 'Send "parallel_tool_calls": false.'
        yield Finding("TEMPLATE_REFUSES", "two calls in one turn raise an error", fix=fix)
    elif not facts.parallel_calls_rendered:
        yield Finding("PARALLEL_CALL_DROPPED", "of two calls in one turn, only one reaches the prompt")
    if scene.string_arguments:
        fix = "Correct the template to write arguments with tojson: servers parse them before rendering."
        yield Finding("TEMPLATE_REFUSES", "arguments are written only if they are given as a JSON string", fix=fix)
    if facts.string_arguments == "double_encoded":
        message = "arguments given as a JSON string are encoded a second time"
        fix = "Servers parse them first. If you render prompts yourself, do so too."
        yield Finding("TEMPLATE_DOUBLE_ENCODES", message, level="warning", fix=fix)
    elif facts.string_arguments in _STRING_ARGUMENTS:
        yield Finding("STRING_ARGUMENTS_BREAK", _STRING_ARGUMENTS[facts.string_arguments])
    if facts.content_none in _NULL_CONTENT:
        yield Finding("NULL_CONTENT_BREAKS", f"null content beside a call {_NULL_CONTENT[facts.content_none]}")
