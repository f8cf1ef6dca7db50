"""One turn as each protocol would send it, whole and streamed."""

import json

from iqprobe.wire.protocols import PROTOCOLS
from tests.support import bodies
from tests.support.bodies import REQUEST, encode, sse

NAMES = list(PROTOCOLS)
MODES = [(name, stream) for name in NAMES for stream in (False, True)]
CALLS = [("get_weather", {"city": "杭州", "days": 2}), ("get_weather", {"city": "Lund"})]


def text_of(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)


def pieces(text, size=5):
    return [text[start : start + size] for start in range(0, len(text), size)]


def named(*events):
    return b"".join(b"event: %s\ndata: %s\n\n" % (event["type"].encode(), encode(event)) for event in events)


def ndjson(*lines):
    return b"".join(encode(line) + b"\n" for line in lines)


def chat(text="", calls=(), thought=""):
    made = [bodies.call(text_of(args), name, f"call_{n}") for n, (name, args) in enumerate(calls)]
    return bodies.completion(text or None, made, **({"reasoning_content": thought} if thought else {}))


def responses(text="", calls=(), thought="", more=(), **fields):
    summary = [{"type": "summary_text", "text": thought}]
    content = [{"type": "output_text", "text": text, "annotations": []}]
    output = []
    if thought:
        output.append({"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "sealed"})
    if text:
        output.append({"type": "message", "id": "msg_1", "role": "assistant", "content": content})
    output += [
        {"type": "function_call", "id": f"fc_{n}", "call_id": f"call_{n}", "name": name, "arguments": text_of(args)}
        for n, (name, args) in enumerate(calls)
    ]
    usage = {"input_tokens": 20, "output_tokens": 5}
    body = {"object": "response", "status": "completed", "error": None, "output": [*more, *output], "usage": usage}
    return body | fields


def responses_events(body):
    yield {"type": "response.created", "response": body | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(body["output"]):
        blank = {"arguments": "", "content": [], "summary": [], "encrypted_content": "unfinished"}
        opening = item | {key: value for key, value in blank.items() if key in item}
        yield {"type": "response.output_item.added", "output_index": index, "item": opening}
        place = {"output_index": index, "item_id": item.get("id")}
        for piece in pieces(item.get("arguments") or ""):
            yield {"type": "response.function_call_arguments.delta", **place, "delta": piece}
        for position, part in enumerate(item.get("content", ())):
            place |= {"content_index": position}
            yield {"type": "response.content_part.added", **place, "part": part | {"text": ""}}
            for piece in pieces(part.get("text", "")):
                yield {"type": "response.output_text.delta", **place, "delta": piece}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{body['status']}", "response": body}


def anthropic(text="", calls=(), thought="", more=(), **fields):
    content = [{"type": "thinking", "thinking": thought, "signature": "sealed"}] if thought else []
    content += more
    if text:
        content.append({"type": "text", "text": text})
    content += [
        {"type": "tool_use", "id": f"call_{n}", "name": name, "input": args} for n, (name, args) in enumerate(calls)
    ]
    body = {"type": "message", "role": "assistant", "content": content}
    usage = {"input_tokens": 20, "output_tokens": 5}
    return body | {"stop_reason": "tool_use" if calls else "end_turn", "usage": usage} | fields


def anthropic_events(body):
    yield {"type": "message_start", "message": body | {"content": [], "stop_reason": None}}
    for index, block in enumerate(body["content"]):
        blank = {
            key: {} if key == "input" else "" for key in ("input", "text", "thinking", "signature") if key in block
        }
        yield {"type": "content_block_start", "index": index, "content_block": block | blank}
        for key in blank:
            kind, field = ("input_json", "partial_json") if key == "input" else (key, key)
            text = text_of(block[key] or "")
            for piece in pieces(text) if text and key != "signature" else [text]:
                yield {"type": "content_block_delta", "index": index, "delta": {"type": f"{kind}_delta", field: piece}}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": body["stop_reason"]}, "usage": {"output_tokens": 5}}
    yield {"type": "message_stop"}


def ollama(text="", calls=(), thought="", **fields):
    message = {"role": "assistant", "content": text} | ({"thinking": thought} if thought else {})
    if calls:
        message["tool_calls"] = [{"function": {"name": name, "arguments": args}} for name, args in calls]
    counts = {"prompt_eval_count": 20, "eval_count": 5}
    return {"model": "m", "message": message, "done": True, "done_reason": "stop", **counts} | fields


def ollama_events(body):
    message = body["message"]
    deltas = [{key: piece} for key in ("thinking", "content") for piece in pieces(message.get(key, ""))]
    for delta in deltas + [{"tool_calls": [call]} for call in message.get("tool_calls", ())]:
        yield {"model": "m", "message": {"role": "assistant", "content": ""} | delta, "done": False}
    yield body | {"message": {"role": "assistant", "content": ""}}


def gemini(text="", calls=(), thought="", more=(), finish="STOP", **fields):
    parts = [{"text": thought, "thought": True}] if thought else []
    if text:
        parts.append({"text": text})
    parts += more
    parts += [
        {"functionCall": {"name": name, "args": args}} | ({"thoughtSignature": "sealed"} if thought and not n else {})
        for n, (name, args) in enumerate(calls)
    ]
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": finish}
    return {"candidates": [candidate], "usageMetadata": {"promptTokenCount": 20, "candidatesTokenCount": 5}} | fields


def gemini_chunk(*parts, **fields):
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, **fields}]}


def gemini_events(body):
    (candidate,) = body["candidates"]
    for part in candidate["content"]["parts"]:
        yield from (gemini_chunk(part | {"text": piece}) for piece in pieces(part.get("text", "")))
        if "text" not in part:
            yield gemini_chunk(part)
    yield body | gemini_chunk({"text": ""}, finishReason=candidate["finishReason"])


WHOLE = dict(zip(NAMES, (chat, responses, anthropic, ollama, gemini), strict=True))
STREAMED = {
    "openai-chat": bodies.streamed,
    "openai-responses": lambda body: named(*responses_events(body)),
    "anthropic": lambda body: named(*anthropic_events(body)),
    "ollama": lambda body: ndjson(*ollama_events(body)),
    "gemini": lambda body: sse(*gemini_events(body), done=False),
}


def reply(protocol, stream, *turn, **options):
    return (STREAMED[protocol] if stream else encode)(WHOLE[protocol](*turn, **options))


def request(protocol, stream=False, **fields):
    return PROTOCOLS[protocol].build(REQUEST | {"stream": stream} | fields)


def codes(result):
    return [finding.code for finding in result.findings]


def calls_of(result):
    return [(call.name, call.args) for call in result.calls]
