"""Faults of the real server beyond the lab's own profiles."""

from tests.lab.profiles import Profile

_ARGUMENTS = "{{- tool_call.arguments | tojson }}"
_RESULT = "{{- content.val }}"
_TOOL = "(tool | tojson)"
_CALLS = "{%- for tool_call in message.tool_calls %}"
_OPENING = "{{- '<|start_of_role|>assistant<|end_of_role|>' }}"
_SYSTEM = "{%- set ns.system_message = messages[0].content %}"
_TURN_END = "        {{- '<|end_of_text|>\\n' }}\n    {%- elif"


def _edit(cause, old, new):
    return Profile(cause, "template", edits=((old, new),))


def _only_results(condition):
    return _edit("TOOL_RESULT_DROPPED", _RESULT, f"{{%- if {condition} %}}{_RESULT}{{%- endif %}}")


def _declared(fields):
    return _edit("TOOLS_IGNORED", _TOOL, f"({{'type': 'function', 'function': {{{fields}}}}} | tojson)")


FAULTS = {
    "drop-system": _edit("ROLE_DROPPED", _SYSTEM, ""),
    "drop-system-beside-tools": _edit(
        "ROLE_DROPPED", "ns.system_message + '\\n\\n' + ns.tools_system_message %}", "ns.tools_system_message %}"
    ),
    "last-result-only": _only_results("loop.last"),
    "first-result-only": _only_results("messages[loop.index0 - 1].role != 'tool'"),
    # llama.cpp then lets the model make one call at a time, so nothing is lost.
    "first-call-only": Profile(None, None, edits=((_CALLS, _CALLS.replace("calls", "calls[:1]")),)),
    "first-tool-only": _edit("TOOLS_IGNORED", "{%- for tool in tools %}", "{%- for tool in tools[:1] %}"),
    "drop-parameters": _declared("'name': tool.function.name, 'description': tool.function.description"),
    "drop-description": _declared("'name': tool.function.name, 'parameters': tool.function.parameters"),
    "cut-results": _edit("TEMPLATE_CORRUPTS", _RESULT, "{{- content.val[:200] }}"),
    "cut-results-hard": _edit("TEMPLATE_CORRUPTS", _RESULT, "{{- content.val[:12] }}"),
    "escape-results": _edit(
        "TEMPLATE_CORRUPTS", _RESULT, "{{- content.val | replace('&', '&amp;') | replace('<', '&lt;') }}"
    ),
    "drop-arguments": Profile(
        "TOOL_CALL_DROPPED", "template", edits=((_ARGUMENTS, "{}"), ("{{- tool_call.arguments }}", "{}"))
    ),
    "drop-name": _edit("TEMPLATE_CORRUPTS", "{{- tool_call.name }}", ""),
    "wrong-key": _edit("DIALECT_MISMATCH", """{{- '", "arguments": ' }}""", """{{- '", "parameters": ' }}"""),
    "no-end-of-turn": _edit("TURN_MARKERS_WRONG", _TURN_END, "    {%- elif"),
    "foreign-markers": Profile(
        "TURN_MARKERS_WRONG", "template", edits=(("<|start_of_role|>", "<|im_start|>"), ("<|end_of_role|>", "\\n"))
    ),
    "opens-user-turn": _edit("GENERATION_PROMPT_MISSING", _OPENING, _OPENING.replace("assistant", "user")),
    "no-opening-after-result": _edit(
        "GENERATION_PROMPT_MISSING",
        "if add_generation_prompt",
        "if add_generation_prompt and messages[-1].role != 'tool'",
    ),
    "opening-closed": _edit("GENERATION_PROMPT_MISSING", _OPENING, _OPENING + "{{- '<|end_of_text|>' }}"),
    "no-call-markers": Profile(
        "DIALECT_MISMATCH", "template", edits=(("{{- '<tool_call>\\n{", "{{- '{"), ("}\\n</tool_call>' }}", "}' }}"))
    ),
    "no-end": Profile("OUTPUT_NEVER_ENDS", "server", "--ignore-eos"),
    "output-cap": Profile("OUTPUT_CAPPED", "server", "-n 8"),
    "half-context": Profile("CONTEXT_TOO_SMALL", "server", "-c 1024"),
    "stop-string": Profile("ARGS_TRUNCATED", "server", "-r Hang"),
}
