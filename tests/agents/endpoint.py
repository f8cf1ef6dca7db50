"""A scripted endpoint in the three protocols that agents speak. It serves doctor and the real agents alike."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from iqprobe.wire.protocols import PROTOCOLS
from tests.support.bodies import call, chunk, completion
from tests.support.server import Answer

ROUTES = {"/v1/chat/completions": "openai-chat", "/v1/messages": "anthropic", "/v1/responses": "openai-responses"}
READING_TOOLS = ("read", "read_file", "exec_command")


def refusal(message, status=400):
    return Answer({"type": "error", "error": {"type": "invalid_request_error", "message": message}}, status)


def text_of(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or ())


@dataclass
class Endpoint:
    protocols: tuple = tuple(ROUTES.values())
    context: int = 131072
    reports_context: bool = True
    counts_limit: bool = False  # the prompt and the output limit must fit the context together
    truncates: bool = False
    tokens_per_word: float = 1
    key: str = ""
    parses: bool = True
    refuses: Callable = lambda request: None
    renders: Callable = lambda index, message: True
    keeps_namespaces: bool = True
    damage: Callable = lambda events: None  # changes a stream's events in place

    def __call__(self, seen):
        path = seen.path.partition("?")[0]
        headers = {name.lower(): value for name, value in seen.headers.items()}
        if self.key and headers.get("authorization") != f"Bearer {self.key}":
            return refusal("Unauthorized", 401)
        if path == "/v1/models":
            facts = {"owned_by": "vllm", "max_model_len": self.context} if self.reports_context else {}
            return {"data": [{"id": "lab", **facts}]}
        if ROUTES.get(path) not in self.protocols:
            return Answer({"detail": "Not Found"}, 404)
        return self.refuses(seen.json) or self.reply(ROUTES[path], seen.json)

    def reply(self, protocol, request):
        if not self.keeps_namespaces:
            request["tools"] = [tool for tool in request.get("tools", ()) if tool.get("type") != "namespace"]
        chat, asked = PROTOCOLS[protocol].to_chat(request), PROTOCOLS[protocol].asked(request)
        messages = [message for index, message in enumerate(chat["messages"]) if self.renders(index, message)]
        tools = [tool["function"] for tool in chat.get("tools", ())]
        calls = [each["function"] for message in messages for each in message.get("tool_calls", ())]
        prompt = " ".join([json.dumps([tools, calls]), *(text_of(message.get("content")) for message in messages)])
        tokens = round(len(re.findall(r"[^\W_]+|[^\w\s]+", prompt)) * self.tokens_per_word)
        if self.truncates:
            tokens = min(tokens, self.context)
        elif tokens + ((asked.limit or 0) if self.counts_limit else 0) > self.context:
            return refusal(f"This model's maximum context length is {self.context} tokens.")
        output = decide(messages, tools)
        if not self.parses and isinstance(output, tuple):
            output = f"<tool_call>\n{json.dumps({'name': output[0], 'arguments': output[1]})}\n</tool_call>"
        whole, events = WRITERS[protocol](output, tokens)
        if not request.get("stream"):
            return whole
        self.damage(events)
        return Answer("".join(map(_framed, events)).encode(), headers=(("content-type", "text/event-stream"),))


def decide(messages, tools):
    """A text, or a tool's name and arguments."""
    if results := [text_of(message["content"]) for message in messages if message["role"] == "tool"]:
        return f"The tool says: {results[-1]}"
    said = " ".join(text_of(message.get("content")) for message in messages)
    note = re.search(r"Read (/\S+/note\.txt)", said)
    for tool in tools:
        if tool["name"] == "get_weather" and "Hangzhou" in said:
            return "get_weather", {"city": "Hangzhou"}
        if note and tool["name"].lower() in READING_TOOLS:
            parameter = tool["parameters"]["required"][0]
            return tool["name"], {parameter: f"cat {note[1]}" if parameter == "cmd" else note[1]}
    return "Hello there."


def _framed(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"


def _chat(output, tokens):
    if isinstance(output, str):
        whole, deltas = completion(output, usage=(tokens, 5)), [{"content": output}]
    else:
        name, arguments = output[0], json.dumps(output[1])
        whole = completion(calls=[call(arguments, name)], usage=(tokens, 5))
        pieces = [
            call("", name),
            {"function": {"arguments": arguments[:5]}},
            {"function": {"arguments": arguments[5:]}},
        ]
        deltas = [{"tool_calls": [piece | {"index": 0}]} for piece in pieces]
    last = chunk({}, whole["choices"][0]["finish_reason"]) | {"usage": whole["usage"]}
    return whole, [chunk({"role": "assistant"}), *map(chunk, deltas), last, "[DONE]"]


def _anthropic(output, tokens):
    if isinstance(output, str):
        block, empty, stop = {"type": "text", "text": output}, {"text": ""}, "end_turn"
        delta = {"type": "text_delta", "text": output}
    else:
        block = {"type": "tool_use", "id": "call_1", "name": output[0], "input": output[1]}
        empty, stop = {"input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(output[1])}
    usage = {"input_tokens": tokens, "output_tokens": 5}
    start = {"id": "msg_1", "type": "message", "role": "assistant", "model": "lab", "content": [], "usage": usage}
    return start | {"content": [block], "stop_reason": stop}, [
        {"type": "message_start", "message": start},
        {"type": "content_block_start", "index": 0, "content_block": block | empty},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]


def _responses(output, tokens):
    if isinstance(output, str):
        item = {"type": "message", "id": "msg_1", "role": "assistant"}
        item["content"] = [{"type": "output_text", "text": output, "annotations": []}]
    else:
        item = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": output[0]}
        item["arguments"] = json.dumps(output[1])
    start = {"id": "resp_1", "object": "response", "model": "lab", "status": "in_progress", "output": []}
    usage = {"input_tokens": tokens, "output_tokens": 5, "total_tokens": tokens + 5}
    whole = start | {"status": "completed", "output": [item], "usage": usage}
    return whole, [
        {"type": "response.created", "response": start},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]


WRITERS = {"openai-chat": _chat, "anthropic": _anthropic, "openai-responses": _responses}
