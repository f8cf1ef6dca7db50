"""A request in any protocol as the messages and tools that a server hands to a chat template."""

from typing import Any

from iqprobe.core.jsontext import dump_json
from iqprobe.core.request_view import PastCall, Turn
from iqprobe.schemas.tools import read_tools
from iqprobe.wire.tool_format import CHAT_TOOLS


def chat_tools(declared: Any) -> list[Any]:
    """A provider's built-in tools have no schema, so they never reach a template."""
    return [CHAT_TOOLS.write(tool, {}) for tool in read_tools(declared) if not tool.built_in]


def chat_messages(turns: list[Turn]) -> list[dict[str, Any]]:
    """Every turn keeps its role and its place. A call without an id gets one, which its result then gives too."""
    messages = []
    unanswered: dict[str, str] = {}  # each call's name, by its id
    for number, turn in enumerate(turns):
        message: dict[str, Any] = {"role": turn.role, "content": turn.text or ""}
        if turn.reasoning:
            message["reasoning_content"] = turn.reasoning
        if turn.calls:
            # Mistral's templates accept only ids of nine letters and digits.
            calls = [_chat_call(call, f"c{number:04}{position:04}") for position, call in enumerate(turn.calls)]
            message["tool_calls"] = calls
            unanswered = {call["id"]: call["function"]["name"] for call in calls}
        if turn.role == "tool":
            candidates = (call_id for call_id, name in unanswered.items() if turn.result_name in (None, name))
            message["tool_call_id"] = turn.result_id or next(candidates, "")
            unanswered.pop(message["tool_call_id"], None)
            if turn.result_name:
                message["name"] = turn.result_name
        messages.append(message)
    return messages


def _chat_call(call: PastCall, spare_id: str) -> dict[str, Any]:
    arguments = call.arguments if isinstance(call.arguments, str) else dump_json(call.arguments or {})
    return {"id": call.id or spare_id, "type": "function", "function": {"name": call.name, "arguments": arguments}}
