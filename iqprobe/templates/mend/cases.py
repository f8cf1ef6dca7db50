"""The conversations that a mended template must render whole, and must render as before if it already did.

Each has one awkward feature, so that a fault has one cause. Those that mix several come last.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from iqprobe.agents.known import AGENTS
from iqprobe.core.jsontext import dump_json
from iqprobe.prompts.conversations import Message, Request, function_tool, message
from iqprobe.templates.agent_audit import agent_conversations
from iqprobe.templates.messages import with_content_as_parts, with_parsed_arguments, with_reasoning

Topic = Literal[
    "plain",
    "no_tools",
    "system",
    "system_in_loop",
    "developer",
    "two_instructions",
    "late_instruction",
    "two_turns",
    "parts",
    "string_content",
    "null_content",
    "string_arguments",
    "object_arguments",
    "no_reasoning",
    "parallel",
    "prose",
    "call_id",
    "schema",
]

_RULE, _SECOND_RULE = "Answer like a sailor.", "Give heights in fathoms."
_QUESTION, _SECOND_QUESTION = "When is high tide?", "And where should I anchor?"
_ANSWER, _SECOND_ANSWER = "At half past six.", "Mind the sandbank."
_PORT, _SECOND_PORT, _RESULT, _SECOND_RESULT = "Valparaiso", "Mombasa", "High at 06h30", "High at 09h10"
_MARKS = (
    *(_RULE, _SECOND_RULE, _QUESTION, _SECOND_QUESTION, _ANSWER, _SECOND_ANSWER),
    *(_PORT, _SECOND_PORT, _RESULT, _SECOND_RESULT),
)
_TEXT = {"type": "string", "description": "As the user gave it."}
_TOOLS = [
    function_tool("get_tides", "Look up the tides.", port=_TEXT),
    function_tool("get_mooring", "Look up a mooring.", hull_length=_TEXT),
]
ENCODED_TWICE = '\\"port'  # shows in arguments that were encoded as JSON a second time
_CALL_IDS = ("call00001", "call00002")


class Case(NamedTuple):
    topic: Topic
    description: str
    request: Request
    marks: Sequence[str]  # texts that must reach the prompt
    is_converted: bool = True  # a server's changes to content and arguments are made first
    same_as: Request | None = None  # a conversation that must give the same prompt
    role: str = ""  # that of the awkward message


def _case(topic: Topic, description: str, *messages: Message, tools: Any = _TOOLS, **options: Any) -> Case:
    request: Request = {"messages": list(messages)}
    if tools:
        request["tools"] = tools
    marks = [mark for mark in _MARKS if mark in dump_json(messages)]
    return Case(topic, description, request, marks, **options)


def _call(*arguments: Any, ids: Sequence[str] = _CALL_IDS, content: str | None = "") -> Message:
    calls = [
        {"id": call_id, "type": "function", "function": {"name": "get_tides", "arguments": each}}
        for call_id, each in zip(ids, arguments, strict=False)
    ]
    return {"role": "assistant", "content": content, "tool_calls": calls}


def _result(text: str = _RESULT, call_id: str = _CALL_IDS[0]) -> Message:
    return message("tool", text) | {"tool_call_id": call_id}


_SYSTEM, _USER, _ASSISTANT = message("system", _RULE), message("user", _QUESTION), message("assistant", _ANSWER)
_LATER_USER = message("user", _SECOND_QUESTION)
_ARGUMENTS, _SECOND_ARGUMENTS = dump_json({"port": _PORT}), dump_json({"port": _SECOND_PORT})
_CALL = _call(_ARGUMENTS)
_ROUND = (_CALL, _result())
_SECOND_ROUND = (_call(_SECOND_ARGUMENTS, ids=_CALL_IDS[1:]), _result(_SECOND_RESULT, _CALL_IDS[1]))

QUESTION = _case("plain", "a question", _USER)
TOOL_ROUND = _case("plain", "a call and its result", _USER, *_ROUND)
INSTRUCTED_ROUND = _case("system_in_loop", "a system message before a call", _SYSTEM, _USER, *_ROUND)


def _roles() -> Iterator[Case]:
    yield _case("plain", "a second question", _USER, _ASSISTANT, _LATER_USER)
    yield _case("two_turns", "two user messages in a row", _USER, _LATER_USER, role="user")
    answers = _ASSISTANT, message("assistant", _SECOND_ANSWER)
    yield _case("two_turns", "two assistant messages in a row", _USER, *answers, _LATER_USER, role="assistant")
    yield _case("system", "a system message", _SYSTEM, _USER)
    yield _case("developer", "a developer message", message("developer", _RULE), _USER)
    for role in ("system", "developer"):
        second = message(role, _SECOND_RULE)
        yield _case("two_instructions", f"a {role} message after a system message", _SYSTEM, second, _USER, role=role)
        yield _case("late_instruction", f"a {role} message after the user's", _SYSTEM, _USER, second, role=role)
        later = _USER, _ASSISTANT, second, _LATER_USER
        yield _case("late_instruction", f"a {role} message after an answer", _SYSTEM, *later, role=role)
        answered = _USER, second, _ASSISTANT, _LATER_USER
        yield _case("late_instruction", f"an answer after a late {role} message", _SYSTEM, *answered, role=role)


def _without_tools(case: Case) -> Case:
    request = {"messages": case.request["messages"]}
    return case._replace(description=f"{case.description}, with no tools", request=request)


def _tool_loops() -> Iterator[Case]:
    yield INSTRUCTED_ROUND
    yield _case("plain", "two rounds of calls", _USER, *_ROUND, *_SECOND_ROUND)
    yield _case("plain", "a question after a tool loop", _USER, *_ROUND, _ASSISTANT, _LATER_USER)
    yield _case("plain", "a user message directly after a result", _USER, *_ROUND, _LATER_USER)
    late = message("system", _SECOND_RULE)
    yield _case("late_instruction", "a system message after a result", _SYSTEM, _USER, *_ROUND, late, role="system")
    both = _call(_ARGUMENTS, _SECOND_ARGUMENTS)
    yield _case("parallel", "two calls in one turn", _USER, both, _result(), _SECOND_ROUND[1])
    # Many templates leave such prose out on purpose, so it is no mark.
    yield _case("prose", "prose beside a call", _USER, _call(_ARGUMENTS, content="One moment."), _result())
    long_id = "call_4f7c1e9a2b6d40c8"
    yield _case("call_id", "a long call id", _USER, _call(_ARGUMENTS, ids=[long_id]), _result(call_id=long_id))


def _forms() -> Iterator[Case]:
    """Servers convert most of these, but transformers passes them on as they are."""

    def unconverted(topic: Topic, description: str, *messages: Message, **options: Any) -> Case:
        if topic != "string_arguments":
            messages = tuple(map(with_parsed_arguments, messages))
        if topic != "no_reasoning":
            messages = tuple(with_reasoning(each, "Let me see.") for each in messages)
        return _case(topic, description, *messages, is_converted=False, **options)

    yield unconverted("string_content", "content as a string", _USER)
    plain = unconverted("object_arguments", "arguments as an object", _USER, *_ROUND)
    yield plain
    yield unconverted("string_arguments", "arguments as a JSON string", _USER, *_ROUND, same_as=plain.request)
    yield unconverted("null_content", "null content beside a call", _USER, _call(_ARGUMENTS, content=None), _result())
    bare_call = {key: value for key, value in _CALL.items() if key != "content"}
    yield unconverted("null_content", "a call with no content", _USER, bare_call, _result())
    conversations = {
        "user": [_USER],
        "system": [_SYSTEM, _USER],
        "assistant": [_USER, _ASSISTANT, _LATER_USER],
        "tool": [_USER, *_ROUND],
    }
    for role, messages in conversations.items():
        in_parts = [with_content_as_parts(each) if each["role"] == role else each for each in messages]
        yield unconverted("parts", f"the {role} role's content as a list of parts", *in_parts, role=role)
    rules = _SYSTEM | {"content": [{"type": "text", "text": rule} for rule in (_RULE, _SECOND_RULE)]}
    yield unconverted("parts", "a system message in two parts", rules, _USER, role="system")
    yield unconverted("no_reasoning", "an answer without reasoning", _USER, _ASSISTANT, _LATER_USER)
    yield unconverted("no_reasoning", "a call without reasoning", _USER, *_ROUND)


def _schemas() -> Iterator[Case]:
    bare = function_tool("get_wind", "")
    del bare["function"]["description"]
    tools = {
        "a tool with no description": bare,
        "a parameter with no description": function_tool("get_wind", "Wind.", bay={"type": "string"}),
        "a parameter with no type": function_tool("get_wind", "Wind.", bay={"description": "Any value."}),
    }
    for description, tool in tools.items():
        yield _case("schema", description, _USER, tools=[*_TOOLS, tool])


def _mixed() -> Iterator[Case]:
    for agent in AGENTS.values():
        for turn, (request, marks) in zip(("first", "second"), agent_conversations(agent), strict=True):
            yield Case("schema", f"{agent.title}'s {turn} request", request, list(marks.values()))


def _only_compared() -> Iterator[Case]:
    """A template may refuse these. If it does not, their prompts must stay as they are."""
    thought = {"reasoning_content": "The table will tell."}
    whole = _case("plain", "reasoning", _SYSTEM, _USER, _CALL | thought, _result(), _ASSISTANT | thought, _LATER_USER)
    yield whole
    switched_off = {"chat_template_kwargs": {"enable_thinking": False, "thinking": False}}
    yield whole._replace(description="thinking off", request=whole.request | switched_off)
    finished = _case("plain", "no generation prompt", _SYSTEM, _USER, _ASSISTANT)
    yield finished._replace(request=finished.request | {"add_generation_prompt": False})
    named = [each | {"name": "mate"} for each in (_SYSTEM, _USER, *_ROUND, _ASSISTANT, _LATER_USER)]
    yield _case("plain", "named messages", *named)
    picture = _USER | {"content": [{"type": "image"}, {"type": "text", "text": _QUESTION}]}
    yield _case("plain", "a picture", picture)


REQUIRED = (
    QUESTION,
    _without_tools(QUESTION)._replace(topic="no_tools"),
    TOOL_ROUND,
    *_roles(),
    *map(_without_tools, _roles()),
    *_forms(),
    *_tool_loops(),
    *_schemas(),
    *_mixed(),
)
ONLY_COMPARED = tuple(_only_compared())
