"""Which mends are tried for each fault, in order, and what to say if none of them works."""

from iqprobe.templates.mend import call_syntax, engines, opening, preambles, restrictions
from iqprobe.templates.mend.measurement import Fault
from iqprobe.templates.mend.problem import Mend

_RESTRICTIONS = (
    restrictions.revive_branch,
    restrictions.loop_over_all,
    restrictions.remove_slice,
    restrictions.loosen_condition,
)
_CHANGED_TEXT = (restrictions.remove_filter, restrictions.remove_slice)

# An edit that restores the template's own code comes before a preamble that works around it.
_BY_TOPIC: dict[str, tuple[Mend, ...]] = {
    # The audit's errors.
    "refused": (
        restrictions.accept_tool_role,
        preambles.tools_under_another_name,
        call_syntax.arguments_as_json,
        preambles.empty_as_null,
    ),
    "PROMPT_IGNORED": _RESTRICTIONS,
    "ROLE_DROPPED": (*_RESTRICTIONS, preambles.system_as_user),
    "TOOLS_IGNORED": (*_RESTRICTIONS, preambles.tools_under_another_name, preambles.empty_system_message),
    "TOOL_CALL_DROPPED": (*_RESTRICTIONS, preambles.empty_as_null, preambles.calls_as_instructed),
    "PARALLEL_CALL_DROPPED": (*_RESTRICTIONS, preambles.one_call_a_turn),
    "TOOL_RESULT_DROPPED": (
        restrictions.accept_tool_role,
        *_RESTRICTIONS,
        preambles.rename_result_role,
        preambles.one_call_a_turn,
        preambles.result_as_user,
    ),
    "TEMPLATE_CORRUPTS": _RESTRICTIONS,
    "tools_missing_later": _RESTRICTIONS,
    "turn_not_opened": (opening.restore_condition, opening.open_as_past_answers),
    "turn_markers": (restrictions.write_always,),
    "call_syntax": (call_syntax.follow_instructions,),
    "arguments_encoding": (call_syntax.encode_once, restrictions.remove_filter, call_syntax.arguments_as_json),
    "argument_changed": (call_syntax.python_arguments,),
    "argument_missing": _RESTRICTIONS,
    "argument_escaped": _CHANGED_TEXT,
    "argument_cut": _CHANGED_TEXT,
    "result_escaped": _CHANGED_TEXT,
    "result_cut": _CHANGED_TEXT,
    # The cases.
    "no_tools": (preambles.no_tools_as_empty,),
    "system": (preambles.system_as_user,),
    "system_in_loop": (preambles.system_as_user,),
    "developer": (preambles.developer_as_system,),
    "two_instructions": (preambles.join_first_instructions,),
    "late_instruction": (preambles.late_instruction_as_user,),
    "two_turns": (preambles.join_turns,),
    "parts": (preambles.join_parts,),
    "string_content": (preambles.string_as_parts,),
    "null_content": (preambles.null_as_empty,),
    "string_arguments": (call_syntax.arguments_as_json,),
    "object_arguments": (call_syntax.arguments_as_json, preambles.empty_as_null),
    "no_reasoning": (preambles.empty_reasoning,),
    "parallel": (preambles.one_call_a_turn,),
    "prose": (preambles.prose_before_call,),
    "call_id": (preambles.short_call_ids,),
}
# These read the line at which the template crashes.
FOR_CRASHES = (engines.assign_lists, engines.generator_as_list, restrictions.default_for_absent_field)
# Without their check, these would be written with a role or in a form that the model has never seen.
_RIGHTLY_CHECKED = ("developer", "system", "parts", "string_content", "string_arguments", "null_content")

_NO_SYNTAX = "iqprobe never makes up a syntax that the model was not trained on."
_REASONS = {
    "TOOLS_IGNORED": f"The template has no code that declares these tools, and {_NO_SYNTAX}",
    "TOOL_CALL_DROPPED": f"The template has no code for a past call and gives no example of one, and {_NO_SYNTAX}",
    "TOOL_RESULT_DROPPED": f"The template has no code for a result, and {_NO_SYNTAX}",
    "turn_markers": "The template does not show which markers the model was trained on.",
    "system_in_loop": "The mend would change the prompt of an ordinary tool loop, in a template that has no errors. "
    "Pass --for-agents to allow that.",
    "string_arguments": "The template needs the arguments as an object, and no filter that reads JSON is in every "
    "engine. vLLM, SGLang and llama.cpp parse the arguments first, so this affects only prompts that you render "
    "yourself.",
}
_USUAL_REASON = "No change that iqprobe knows removes this fault and leaves the other prompts as they are."


def mends_for(fault: Fault) -> tuple[Mend, ...]:
    mends = _BY_TOPIC.get(fault.topic, ())
    if fault.error is None or fault.error.refused:
        return mends
    return (*mends, *FOR_CRASHES) if fault.case else (*FOR_CRASHES, *mends)


def last_resorts_for(fault: Fault) -> tuple[Mend, ...]:
    """A check is removed only if the template can't be given what it asks for."""
    if fault.error and fault.error.refused and fault.topic not in _RIGHTLY_CHECKED:
        return (restrictions.remove_check,)
    return ()


def reason_not_mended(fault: Fault) -> str:
    return _REASONS.get(fault.topic, _USUAL_REASON)
