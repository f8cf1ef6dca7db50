"""Small requests and replies for tests."""

import json

WEATHER = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "description": "Get the weather.",
        "parameters": {
            "type": "object",
            "properties": {"city": {"type": "string"}, "days": {"type": "integer"}},
            "required": ["city"],
        },
    },
}
REQUEST = {"model": "m", "messages": [{"role": "user", "content": "杭州天气？"}], "tools": [WEATHER]}


def encode(value):
    return json.dumps(value, ensure_ascii=False).encode()


def call(arguments='{"city": "杭州"}', name="get_weather", id="call_1"):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def completion(content=None, calls=(), finish=None, usage=(20, 5), **message):
    message = {"role": "assistant", "content": content, **message} | ({"tool_calls": list(calls)} if calls else {})
    choice = {"index": 0, "message": message, "finish_reason": finish or ("tool_calls" if calls else "stop")}
    tokens = {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
    return {"id": "chat-1", "object": "chat.completion", "model": "m", "choices": [choice], "usage": tokens}


def chunk(delta, finish=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return {"id": "chat-1", "object": "chat.completion.chunk", "model": "m", "choices": [choice]}


def sse(*events, done=True):
    return b"".join(b"data: " + encode(event) + b"\n\n" for event in events) + b"data: [DONE]\n\n" * done


def streamed(reply, size=4):
    """A completion as a server would stream it, `size` characters at a time."""
    (choice,) = reply["choices"]
    message, deltas = choice["message"], [{"role": "assistant"}]
    for key in ("reasoning_content", "content"):
        text = message.get(key) or ""
        deltas += [{key: text[start : start + size]} for start in range(0, len(text), size)]
    for index, whole in enumerate(message.get("tool_calls", ())):
        text = whole["function"]["arguments"]
        deltas.append({"tool_calls": [whole | {"index": index, "function": whole["function"] | {"arguments": ""}}]})
        deltas += [
            {"tool_calls": [{"index": index, "function": {"arguments": text[start : start + size]}}]}
            for start in range(0, len(text), size)
        ]
    return sse(*map(chunk, deltas), chunk({}, choice["finish_reason"]) | {"usage": reply["usage"]})


GOOD_CALL = completion(calls=[call()])
BAD_CALL = completion(calls=[call("city=杭州")])
TEXT = completion("你好！")
