"""Mends that rewrite `messages` before the template's own code reads them.

Servers guess a template's content format from its source. So that the guess stays the same, this Jinja never loops over
a message's content, and has none of the words that SGLang takes for media, such as "image". It has no `dict()` either,
which llama.cpp lacks.
"""
# ruff: noqa: E501  (a line of Jinja is kept whole)

from collections.abc import Iterator, Sequence
from itertools import product
from textwrap import dedent, indent

from iqprobe.prompts.conversations import TOOL
from iqprobe.prompts.layout import json_call_example, written_call
from iqprobe.templates.mend.draft import Change, Preamble, Stage
from iqprobe.templates.mend.problem import Problem
from iqprobe.templates.mend.tags import Source, quoted
from iqprobe.templates.messages import OTHER_RESULT_ROLES, REASONING_KEYS

# The optional fields of a system or user message, and of any message.
_INPUT_KEYS = ("name", "tools")
_CALL_KEYS = ("tool_calls", "tool_call_id")
_ALL_KEYS = (*_INPUT_KEYS, *_CALL_KEYS, *REASONING_KEYS, "prefix")
_INSTRUCTION_ROLES = "['system', 'developer']"
_PREVIOUS = "mended.turns[-1]"


def _copy(source: Source, of: str = "turn", keys: Sequence[str] = _ALL_KEYS, /, **changed: str) -> str:
    """A message with some fields changed. Of its optional fields, those that the template or a mend reads are kept."""
    fields = {"role": f"{of}.role", "content": f"{of}.content"} | changed
    entries = [f"'{key}': {value}" for key, value in fields.items()]
    for key in keys:
        if key not in fields and (key in _CALL_KEYS or source.reads_field(key)):
            # Templates ask whether a message has a key, so an absent one must stay absent.
            entries.append(f"('{key}' if '{key}' in {of} else ''): {of}['{key}']")
    return f"{{{', '.join(entries)}}}"


def _each_turn(stage: Stage, body: str) -> Preamble:
    """`body` may set `turn` to another message, and may change `mended.turns`, which holds the earlier ones."""
    lines = [
        "{%- set mended = namespace(turns=[]) %}",
        "{%- for turn in messages %}",
        indent(dedent(body).strip(), "    "),
        "    {%- set mended.turns = mended.turns + [turn] %}",
        "{%- endfor %}",
        "{%- set messages = mended.turns %}",
    ]
    return Preamble(stage, "\n".join(lines))


def _replacing(stage: Stage, condition: str, message: str) -> Preamble:
    return _each_turn(stage, f"{{%- if {condition} %}}\n    {{%- set turn = {message} %}}\n{{%- endif %}}")


def _rewrite(problem: Problem, stage: Stage, why: str, condition: str, **changed: str) -> Change:
    return Change(why, preamble=_replacing(stage, condition, _copy(problem.source, **changed)))


def _joining(condition: str, joined: str) -> str:
    """Jinja that joins `turn` to the `earlier` message. `joined` is the new message, whose content is `both`."""

    def as_parts(text: str) -> str:
        return f"[{{'type': 'text', 'text': {text}}}] if {text} is string else {text}"

    return f"""
        {{%- if mended.turns and {condition} %}}
            {{%- set earlier = {_PREVIOUS} %}}
            {{%- set first = earlier.content or '' %}}
            {{%- set second = turn.content or '' %}}
            {{%- if first is string and second is string %}}
                {{%- set both = first ~ ('\\n\\n' if first and second else '') ~ second %}}
            {{%- else %}}
                {{%- set first = {as_parts("first")} %}}
                {{%- set second = {as_parts("second")} %}}
                {{%- set both = first + [{{'type': 'text', 'text': '\\n\\n'}}] + second %}}
            {{%- endif %}}
            {{%- set turn = {joined} %}}
            {{%- set mended.turns = mended.turns[:-1] %}}
        {{%- endif %}}"""


def _into_earlier(source: Source, condition: str, role: str = "earlier.role") -> str:
    return _joining(condition, _copy(source, "earlier", _INPUT_KEYS, role=role, content="both"))


def _role_tests(role: str) -> list[tuple[str, str]]:
    """Both kinds of instruction are tried first, since one part then does for both."""
    return [("system or developer", f"turn.role in {_INSTRUCTION_ROLES}"), (role, f"turn.role == '{role}'")]


def developer_as_system(problem: Problem) -> Iterator[Change]:
    why = "The template has no developer role, so such a message becomes a system message."
    as_system = _copy(problem.source, "turn", _INPUT_KEYS, role="'system'")
    # A template may refuse it as the first message and still write a later one, which must then stay as it is.
    for condition in ("turn.role == 'developer'", "turn.role == 'developer' and loop.first"):
        yield Change(why, preamble=_replacing(Stage.ROLES, condition, as_system))


def join_first_instructions(problem: Problem) -> Iterator[Change]:
    why = "The template takes one system message, so those at the start are joined."
    for _, test in _role_tests(problem.fault.role):
        condition = f"{test} and mended.turns | length == 1 and {_PREVIOUS}.role in {_INSTRUCTION_ROLES}"
        yield Change(why, preamble=_each_turn(Stage.FIRST_INSTRUCTIONS, _into_earlier(problem.source, condition)))


def late_instruction_as_user(problem: Problem) -> Iterator[Change]:
    """It stays in its place. Moving it to the first message would change every later byte, and defeat prefix caches."""
    # The second is for a template that rightly writes one directly after the user's message.
    not_after = (_INSTRUCTION_ROLES, "['system', 'developer', 'user']")
    for earlier_roles, (roles, test) in product(not_after, _role_tests(problem.fault.role)):
        why = f"The template takes no later {roles} message, so it stays in its place as the user's text."
        is_late = f"{test} and mended.turns and {_PREVIOUS}.role not in {earlier_roles}"
        joining = indent(dedent(_into_earlier(problem.source, f"{_PREVIOUS}.role == 'user'")), "    ")
        as_user = "{%- set turn = {'role': 'user', 'content': turn.content} %}"
        body = f"{{%- if {is_late} %}}\n    {as_user}{joining}\n{{%- endif %}}"
        yield Change(why, preamble=_each_turn(Stage.LATE_INSTRUCTIONS, body))


def system_as_user(problem: Problem) -> Iterator[Change]:
    is_system = f"{_PREVIOUS}.role == 'system' and turn.role == 'user'"
    occasions = {
        "takes no system message": is_system,
        "leaves out the system message during a tool loop": f"{is_system} and messages[-1].role == 'tool'",
        "leaves out the system message beside tools": f"{is_system} and tools",
        "leaves out the system message if there are no tools": f"{is_system} and not tools",
    }
    for fault, condition in occasions.items():
        why = f"The template {fault}, so its text goes in front of the user's."
        yield Change(
            why, preamble=_each_turn(Stage.NO_INSTRUCTIONS, _into_earlier(problem.source, condition, role="'user'"))
        )


def join_turns(problem: Problem) -> Iterator[Change]:
    role = problem.fault.role
    why = f"The template takes no two {role} messages in a row, so they are joined."
    condition = f"turn.role == '{role}' and {_PREVIOUS}.role == '{role}' and not {_PREVIOUS}.tool_calls"
    yield Change(why, preamble=_each_turn(Stage.JOINING, _joining(condition, _copy(problem.source, content="both"))))


def join_parts(problem: Problem) -> Iterator[Change]:
    """Only for the roles that need it, since the template may join another role's parts in its own way."""
    faults = problem.measured.faults.values()
    roles = list(dict.fromkeys(fault.role for fault in faults if fault.topic == "parts"))
    if "system" in roles:
        roles.append("developer")
    why = "The template misreads content that is a list of text parts, so the parts are joined."
    is_text = "turn.content | selectattr('type', 'equalto', 'text') | list | length == turn.content | length"
    is_list = "turn.content is defined and turn.content is sequence and turn.content is not string"
    condition = f"turn.role in {roles} and {is_list} and {is_text}"
    joined = "turn.content | map(attribute='text') | join('\\n')"
    yield _rewrite(problem, Stage.CONTENT, why, condition, content=joined)


def string_as_parts(problem: Problem) -> Iterator[Change]:
    why = "The template reads only lists of parts, so a string becomes one part."
    parts = "[{'type': 'text', 'text': turn.content}]"
    yield _rewrite(problem, Stage.LAST, why, "turn.content is string", content=parts)


def null_as_empty(problem: Problem) -> Iterator[Change]:
    why = "The template mishandles null content, so it becomes an empty string."
    is_absent, is_null = "turn.content is not defined", "turn.content is none"
    for condition in (f"{is_absent} or {is_null}", is_null, is_absent):
        yield _rewrite(problem, Stage.CONTENT, why, condition, content="''")


def empty_as_null(problem: Problem) -> Iterator[Change]:
    why = "The template writes calls only beside null content, so empty content becomes null."
    yield _rewrite(problem, Stage.LAST, why, "turn.tool_calls and not turn.content", content="none")


def empty_reasoning(problem: Problem) -> Iterator[Change]:
    for key in REASONING_KEYS:
        if problem.source.reads_field(key):
            why = "The template demands reasoning, so a turn that comes back without it gets an empty one."
            condition = f"turn.role == 'assistant' and turn.{key} is not string"
            yield _rewrite(problem, Stage.LAST, why, condition, **{key: "''"})


def rename_result_role(problem: Problem) -> Iterator[Change]:
    for role in OTHER_RESULT_ROLES:
        if problem.source.has_string(role):
            why = f"The template expects results under the role {role}, and clients send them as tool."
            yield _rewrite(problem, Stage.LAST, why, "turn.role == 'tool'", role=quoted(role))


def result_as_user(problem: Problem) -> Iterator[Change]:
    """Only for a template that writes calls. It uses the tags for results that the template names, if there are any."""
    if TOOL not in written_call(problem.fault.prompt):
        return
    content = "turn.content"
    if "<tool_response>" in problem.source.text:
        content = "'<tool_response>\\n' ~ turn.content ~ '\\n</tool_response>'"
    why = "The template has no turn for a tool's result, so the result becomes the user's text."
    yield _rewrite(problem, Stage.LAST, why, "turn.role == 'tool'", role="'user'", content=content)


def prose_before_call(problem: Problem) -> Iterator[Change]:
    why = "The template drops a call that has prose beside it, so the prose gets a turn of its own."
    body = f"""
        {{%- if turn.tool_calls and turn.content %}}
            {{%- set mended.turns = mended.turns + [{{'role': 'assistant', 'content': turn.content}}] %}}
            {{%- set turn = {_copy(problem.source, content="''")} %}}
        {{%- endif %}}"""
    yield Change(why, preamble=_each_turn(Stage.CALLS, body))


def one_call_a_turn(problem: Problem) -> Iterator[Change]:
    """Calls are split only once their results are there. llama.cpp tries two calls without results, to learn whether
    the model may make several at once, and the answer must stay no."""
    source = problem.source
    first, later = _copy(source, tool_calls="[call]"), "{'role': 'assistant', 'content': '', 'tool_calls': [call]}"
    jinja = f"""
        {{%- set mended = namespace(turns=[], resume_at=0) %}}
        {{%- for turn in messages %}}
            {{%- set calls = turn.tool_calls or [] %}}
            {{%- set results = messages[loop.index:loop.index + calls | length] %}}
            {{%- if calls | length > 1 and results | selectattr('role', 'equalto', 'tool') | list | length == calls | length %}}
                {{%- set mended.resume_at = loop.index + calls | length %}}
                {{%- for result in results %}}
                    {{%- set answered = calls | selectattr('id', 'equalto', result.tool_call_id) | list %}}
                    {{%- set call = answered[0] if answered | length == 1 else calls[loop.index0] %}}
                    {{%- set mended.turns = mended.turns + [{first} if loop.first else {later}, result] %}}
                {{%- endfor %}}
            {{%- elif loop.index0 >= mended.resume_at %}}
                {{%- set mended.turns = mended.turns + [turn] %}}
            {{%- endif %}}
        {{%- endfor %}}
        {{%- set messages = mended.turns %}}"""
    takes_first = (
        tag.start for tag in source.tags for field in tag.fields("tool_calls") if tag.text_at(field.stop + 1) == "0"
    )
    why = "The template writes one call in a turn, so each call gets a turn of its own, followed by its result."
    yield Change(why, preamble=Preamble(Stage.CALLS, dedent(jinja)), blames=next(takes_first, None))


def short_call_ids(problem: Problem) -> Iterator[Change]:
    def short(call_id: str) -> str:
        return f"({call_id} if {call_id} | length == 9 else ('000000000' ~ {call_id} | replace('_', '') | replace('-', ''))[-9:])"

    call = f"{{'id': {short('call.id')}, 'type': 'function', 'function': call.function}}"
    body = f"""
        {{%- if turn.tool_calls %}}
            {{%- set mended.calls = [] %}}
            {{%- for call in turn.tool_calls %}}
                {{%- set mended.calls = mended.calls + [{call} if call.id is string else call] %}}
            {{%- endfor %}}
            {{%- set turn = {_copy(problem.source, tool_calls="mended.calls")} %}}
        {{%- elif turn.tool_call_id is string %}}
            {{%- set turn = {_copy(problem.source, tool_call_id=short("turn.tool_call_id"))} %}}
        {{%- endif %}}"""
    why = "The template takes only call ids of nine characters, so the last nine of each id are used."
    yield Change(why, preamble=_each_turn(Stage.CALLS, body))


def calls_as_instructed(problem: Problem) -> Iterator[Change]:
    """The syntax is copied from the example that the template gives the model. Without an example there is no mend."""
    if example := json_call_example(problem.fault.prompt):
        before_name, before_arguments, end = map(quoted, example)
        arguments = (
            "(call.function.arguments if call.function.arguments is string else call.function.arguments | tojson)"
        )
        written = f"{before_name} ~ call.function.name ~ {before_arguments} ~ {arguments} ~ {end}"
        body = f"""
            {{%- if turn.tool_calls %}}
                {{%- set mended.text = turn.content if turn.content is string else (turn.content or []) | map(attribute='text') | join('\\n') %}}
                {{%- for call in turn.tool_calls %}}
                    {{%- set mended.text = mended.text ~ ('\\n' if mended.text else '') ~ {written} %}}
                {{%- endfor %}}
                {{%- set turn = {_copy(problem.source, content="mended.text")} %}}
            {{%- endif %}}"""
        why = "The template never writes past calls, so they are written as its own instructions show them."
        yield Change(why, preamble=_each_turn(Stage.CALLS, body))


def empty_system_message(problem: Problem) -> Iterator[Change]:
    why = "The template declares tools only in a system message, so an empty one is added if there is none."
    jinja = """
        {%- if tools and messages and messages[0].role not in ['system', 'developer'] %}
            {%- set messages = [{'role': 'system', 'content': ''}] + messages %}
        {%- endif %}"""
    yield Change(why, preamble=Preamble(Stage.LAST, dedent(jinja)))


def tools_under_another_name(problem: Problem) -> Iterator[Change]:
    names = (token.text for tag in problem.source.tags for token in tag.tokens if token.kind == "name")
    for name in dict.fromkeys(names):
        if name != "tools" and name.endswith(("tools", "functions")):
            why = f"The template reads the tools from `{name}`, which no server sets."
            for value in ("tools or []", "tools | tojson if tools else ''"):
                jinja = f"{{%- set {name} = {name} if {name} is defined else ({value}) %}}"
                yield Change(why, preamble=Preamble(Stage.DEFINITIONS, jinja))


def no_tools_as_empty(problem: Problem) -> Iterator[Change]:
    why = "The template fails if a request has no tools, so it gets an empty list."
    yield Change(why, preamble=Preamble(Stage.DEFINITIONS, "{%- set tools = tools or [] %}"))
