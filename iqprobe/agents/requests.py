"""Small test requests in an agent's shape.

Each piece of text is a slot. `marks` adds text to slots, by their names, to find out whether it reaches the model.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from iqprobe.agents.shape import Message, Shape
from iqprobe.agents.tools import TOOL, declarations
from iqprobe.core.jsontext import dump_json
from iqprobe.core.paths import as_text, dig
from iqprobe.wire.chat_style import SYSTEM_ROLES
from iqprobe.wire.protocols import PROTOCOLS

Request = dict[str, Any]
Marks = Mapping[str, str]

CITY = "Hangzhou"
QUESTION = f"What is the weather in {CITY}?"
_INSTRUCTIONS = ("Be brief.", "Be polite.", "Use the tools when they help.", "Write in English.")
_REMARK, _ACKNOWLEDGEMENT, _RESULT = "Today is Monday.", "Noted.", "Light rain"
_CACHED = {"cache_control": {"type": "ephemeral"}}
_ORDINALS = ("first", "second", "third", "fourth")


class Slot(NamedTuple):
    name: str  # its key in `marks`
    title: str  # such as "the second developer message"
    is_vital: bool = False  # without it the agent can do no work at all
    role: str | None = None  # of the message that holds it; None for a tool's description


def slots(shape: Shape) -> list[Slot]:
    """Those of the first request. The second has `CALL` and `RESULT` too."""
    found = []
    for index, message in enumerate(shape.opening):
        for part in range(message.parts or 1):
            title = _title(shape, index)
            if message.parts > 1:
                title = f"the {_ORDINALS[part]} part of {title}"
            found.append(Slot(_slot_name(index, part), title, _is_question(shape, index, part), message.role))
    found += [Slot("tool", "the first tool", is_vital=True), Slot("other tool", "the second tool", is_vital=True)]
    if "namespace" in shape.tool_kinds:
        found.append(Slot("namespace", "the tools that are in a namespace"))
    return found


CALL = Slot("call", "the earlier call", role="assistant")
RESULT = Slot("result", "the tool's result", is_vital=True, role="tool")


def first_request(shape: Shape, marks: Marks | None = None) -> Request:
    """In the agent's own protocol, without a model."""
    request = _opening(shape, marks or {})
    if shape.protocol == "anthropic":
        request["messages"][-1] = _cached(request["messages"][-1])
    return request


def second_request(
    shape: Shape, marks: Marks | None = None, turn: Request | None = None, result: str = _RESULT
) -> Request:
    """The first request, a call and its result. `turn` is the model's own call, as a protocol's `echo` gives it."""
    marks, protocol = marks or {}, PROTOCOLS[shape.protocol]
    turn = turn or _made_up_turn(marks.get(CALL.name, ""))
    text = result + marks.get(RESULT.name, "")
    content = [{"type": "text", "text": text}] if shape.result_in_parts else text
    results = [{"role": "tool", "tool_call_id": call.get("id"), "content": content} for call in turn["tool_calls"]]
    empty = "" if shape.is_blank_beside_reasoning and "reasoning_content" in turn else shape.empty_content
    turn = turn | {"content": turn.get("content") or empty}
    request = _opening(shape, marks)
    history = protocol.build({"messages": [turn, *results]})[protocol.prompt_key]
    request[protocol.prompt_key] += _as_kept(shape, history)
    if shape.protocol == "anthropic":
        request["messages"][-1] = _cached(request["messages"][-1])
    return request


def as_chat(shape: Shape, request: Request) -> Request:
    """The messages and tools that a template gets from a server that changes no role and no order."""
    return PROTOCOLS[shape.protocol].to_chat(request)


def _opening(shape: Shape, marks: Marks) -> Request:
    messages = [_message(shape, index, marks) for index in range(len(shape.opening))]
    request: Request = {}
    if shape.protocol == "anthropic" and messages[0]["role"] == "system":
        request["system"] = _cached(messages.pop(0))["content"]
    request |= {PROTOCOLS[shape.protocol].prompt_key: messages, "tools": declarations(shape, marks), "stream": True}
    if shape.limit:
        request[shape.limit_field] = shape.limit
    return request | dict(shape.options)


def _message(shape: Shape, index: int, marks: Marks) -> Request:
    role, parts = shape.opening[index]
    texts = [_text(shape, index, part) + marks.get(_slot_name(index, part), "") for part in range(parts or 1)]
    if not parts:
        return {"role": role, "content": texts[0]}
    if shape.protocol == "openai-responses":
        content = [{"type": "input_text", "text": text} for text in texts]
        return {"type": "message", "id": f"msg_{index}", "role": role, "content": content}
    return {"role": role, "content": [{"type": "text", "text": text} for text in texts]}


def _text(shape: Shape, index: int, part: int) -> str:
    role = shape.opening[index].role
    if role in SYSTEM_ROLES:
        earlier = sum(message.parts or 1 for message in shape.opening[:index] if message.role in SYSTEM_ROLES)
        return _INSTRUCTIONS[(earlier + part) % len(_INSTRUCTIONS)]
    if role == "assistant":
        return _ACKNOWLEDGEMENT
    return QUESTION if _is_question(shape, index, part) else _REMARK


def _as_kept(shape: Shape, items: list[Any]) -> list[Any]:
    kept = []
    for item in items:
        if fields := shape.kept_fields.get(as_text(dig(item, "type"))):
            item = {name: item[name] for name in fields if name in item}
            if isinstance(item.get("content"), list):
                item["content"] = _as_kept(shape, item["content"])
        kept.append(item)
    return kept


def _cached(message: Request) -> Request:
    """With a cache point on its last block."""
    content = message["content"]
    *earlier, last = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return message | {"content": [*earlier, last | _CACHED]}


def _made_up_turn(mark: str) -> Request:
    # Some templates take only ids of nine letters and digits.
    function = {"name": TOOL, "arguments": dump_json({"city": CITY + mark})}
    return {"role": "assistant", "tool_calls": [{"id": "call00000", "type": "function", "function": function}]}


def _slot_name(index: int, part: int) -> str:
    return f"message {index}.{part}"


def _is_question(shape: Shape, index: int, part: int) -> bool:
    last_user = max(position for position, message in enumerate(shape.opening) if message.role == "user")
    return index == last_user and part == (shape.opening[index].parts or 1) - 1


def _title(shape: Shape, index: int) -> str:
    role, before = shape.opening[index].role, shape.opening[:index]
    if role in SYSTEM_ROLES and _count(before, "user"):
        return f"the {role} message that follows the user's"
    if _count(shape.opening, role) == 1:
        return f"the {role} message"
    return f"the {_ORDINALS[_count(before, role)]} {role} message"


def _count(messages: tuple[Message, ...], role: str) -> int:
    return sum(message.role == role for message in messages)
