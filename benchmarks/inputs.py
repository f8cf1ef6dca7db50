"""Generated requests and replies."""

import json
from typing import Any

Json = dict[str, Any]
_ENVELOPE = {"id": "chatcmpl-8f3a1c", "created": 1760000000, "model": "m", "system_fingerprint": "fp_1"}
_USAGE = {"prompt_tokens": 120, "completion_tokens": 40, "total_tokens": 160}


def encode(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode()


def prose(length: int) -> str:
    sentence = 'The ferry leaves at 9, "weather permitting".\n渡轮九点出发。 '
    return (sentence * (length // len(sentence) + 1))[:length]


def tool(name: str = "save_note") -> Json:
    properties = {
        "title": {"type": "string", "description": "A short title."},
        "body": {"type": "string", "description": "The note's text."},
        "priority": {"type": "integer", "minimum": 1, "maximum": 5, "description": "1 is the highest."},
    }
    parameters = {"type": "object", "properties": properties, "required": ["title", "body"]}
    return {"type": "function", "function": {"name": name, "description": "Save a note.", "parameters": parameters}}


def call(arguments: str, id: str = "call_a1") -> Json:
    return {"id": id, "type": "function", "function": {"name": "save_note", "arguments": arguments}}


def note(length: int = 40) -> str:
    return json.dumps({"title": "Ferry", "body": prose(length), "priority": 2}, ensure_ascii=False)


def request(*, tools: int = 1, messages: int = 1, prompt: str = "Note when the ferry leaves.") -> Json:
    history: list[Json] = []
    for turn in range(messages // 4):
        history += [
            {"role": "user", "content": prose(200)},
            {"role": "assistant", "content": "", "tool_calls": [call(note(), f"call{turn:05}")]},
            {"role": "tool", "tool_call_id": f"call{turn:05}", "content": "saved"},
            {"role": "assistant", "content": prose(200)},
        ]
    offered = [tool(), *(tool(f"save_kind_{number}") for number in range(1, tools))]
    return {"model": "m", "messages": [*history, {"role": "user", "content": prompt}], "tools": offered}


def completion(arguments: str | None = None, **choice: Any) -> Json:
    """A call with these arguments, or else a greeting."""
    said = {"content": None, "tool_calls": [call(arguments)]} if arguments else {"content": "Hello there."}
    finish = "tool_calls" if arguments else "stop"
    choices = [{"index": 0, "message": {"role": "assistant", **said}, "finish_reason": finish, **choice}]
    return _ENVELOPE | {"object": "chat.completion", "choices": choices, "usage": _USAGE}


def chunk(delta: Json, finish: str | None = None, logprobs: Json | None = None, **more: Any) -> bytes:
    choices = [{"index": 0, "delta": delta, "logprobs": logprobs, "finish_reason": finish}]
    return b"data: %s\n\n" % encode(_ENVELOPE | {"object": "chat.completion.chunk", "choices": choices} | more)


def _pieces(text: str) -> list[str]:
    return [text[start : start + 4] for start in range(0, len(text), 4)]


def _call_chunks(arguments: str, index: int = 0) -> list[bytes]:
    fragments = [{"function": {"arguments": piece}} for piece in _pieces(arguments)]
    return [chunk({"tool_calls": [each | {"index": index}]}) for each in (call("", f"call_{index}"), *fragments)]


def stream_shapes(events: int) -> dict[str, bytes]:
    """Streams of about this many events each, by the name of their shape."""

    def stream(chunks: list[bytes], finish: str) -> bytes:
        return b"".join([chunk({"role": "assistant"}), *chunks, chunk({}, finish), b"data: [DONE]\n\n"])

    def logprobs(token: str) -> Json:
        return {"content": [{"token": token, "logprob": -0.5, "bytes": list(token.encode()), "top_logprobs": []}]}

    def detailed(word: str) -> Json:
        details = [{"type": "reasoning.text", "text": word, "format": "unknown", "index": 0}]
        return {"role": "assistant", "content": "", "reasoning": word, "reasoning_details": details}

    words, chinese = _pieces(prose(events * 4)), _pieces("渡轮九点出发了。" * (events // 2))
    answer = chunk({"content": "Nine."})
    many_calls = [each for index in range(events // 100) for each in _call_chunks(note(330), index)]
    return {
        "text and a call": b"".join(stream_events(events)),
        "one long argument": stream(_call_chunks(note(events * 4)), "tool_calls"),
        "many calls": stream(many_calls, "tool_calls"),
        "long text": stream([chunk({"content": word}) for word in words], "stop"),
        "Chinese text": stream([chunk({"content": word}) for word in chinese], "stop"),
        "two reasoning keys": stream(
            [*(chunk({"reasoning": word, "reasoning_content": word}) for word in words), answer], "stop"
        ),
        "reasoning details": stream([*(chunk(detailed(word)) for word in words), answer], "stop"),
        "logprobs": stream([chunk({"content": word}, logprobs=logprobs(word)) for word in words], "stop"),
    }


def stream_events(events: int) -> list[bytes]:
    """Half prose and half one call's arguments, four characters an event."""
    arguments = note(max(events * 2 - 60, 1))
    pieces = _pieces(arguments)
    text = prose((events - len(pieces) - 3) * 4)
    return [
        chunk({"role": "assistant", "content": ""}),
        *(chunk({"content": piece}) for piece in _pieces(text)),
        chunk({"tool_calls": [call("") | {"index": 0}]}),
        *(chunk({"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}) for piece in pieces),
        chunk({}, "tool_calls", usage=_USAGE) + b"data: [DONE]\n\n",
    ]


def with_logprobs(size: int, changed_every: int = 0, *, ranks: int = 2, every_rank: bool = False) -> bytes:
    """A reply of about `size` bytes in many small values, as one with log probabilities is."""

    def token(number: int, rank: int) -> Json:
        changed = changed_every and (every_rank or not rank) and number % changed_every == 0
        return {
            "token": f"w{number}",
            "logprob": -(number % 97 + rank + bool(changed)) / 8,
            "bytes": [119, number % 256],
        }

    tokens = [
        token(number, 0) | {"top_logprobs": [token(number, rank + 1) for rank in range(ranks)]}
        for number in range(size // (76 + 61 * ranks))
    ]
    return encode(completion(note(), logprobs={"content": tokens}))


def reply_pairs(size: int) -> dict[str, tuple[bytes, bytes]]:
    shapes: dict[str, tuple[int, Json]] = {
        "one token in 1,000 changed": (1000, {}),
        "one token in 100 changed": (100, {}),
        "every token changed": (1, {}),
        "20 alternatives, one token in 10 changed": (10, {"ranks": 20, "every_rank": True}),
        "5 alternatives, all changed": (1, {"ranks": 5, "every_rank": True}),
    }
    return {
        name: (with_logprobs(size, **options), with_logprobs(size, every, **options))
        for name, (every, options) in shapes.items()
    }
