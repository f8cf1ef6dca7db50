"""Generated traffic: an agent's conversation, and HAR files."""

import base64
import json
import random
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

from benchmarks import inputs
from benchmarks.inputs import Json

_HEADERS = [{"name": f"x-header-{number}", "value": "some value"} for number in range(12)]


def conversation(turns: int, topic: int = 0) -> Iterator[tuple[bytes, bytes]]:
    """The request and the reply of each turn. Every reply is a new call, and every request holds all before it."""
    request = inputs.request(tools=20, prompt=f"Note when each ferry leaves pier {topic}.")
    for turn in range(turns):
        call = inputs.call(json.dumps({"title": f"Ferry {turn}", "body": inputs.prose(40)}), f"call_{topic}_{turn}")
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
        sent = inputs.encode(request)
        usage = {"prompt_tokens": len(sent) // 4, "completion_tokens": 40, "total_tokens": len(sent) // 4 + 40}
        yield sent, inputs.encode(inputs.completion(inputs.note(), message=message) | {"usage": usage})
        result = {"role": "tool", "tool_call_id": call["id"], "content": f"Note {turn}: {inputs.prose(300)}"}
        request["messages"] += [message, result]


def agent_entries() -> Iterator[Json]:
    """What mitmproxy records of an agent: nothing but conversations."""
    for topic in count():
        for request, reply in conversation(200, topic):
            sent = {"method": "POST", "url": "http://localhost/v1/chat/completions"}
            yield _entry(sent | {"postData": {"text": request.decode()}}, {"text": reply.decode()})


def browser_entries() -> Iterator[Json]:
    """What a browser records of a chat page: ten scripts and ten images for each request to the model."""
    script = {"text": 'function show(a){return "<b>"+a+"</b>"}\n' * 1000}
    image = {"text": base64.b64encode(random.Random(0).randbytes(30_000)).decode(), "encoding": "base64"}
    for entry in agent_entries():
        yield entry
        for content in [script, image] * 10:
            yield _entry({"method": "GET", "url": "http://localhost/asset"}, content)


def _entry(request: Json, content: Json) -> Json:
    response = {"status": 200, "headers": _HEADERS, "content": content}
    return {"time": 200, "request": request | {"headers": _HEADERS}, "response": response}


def write_har(path: Path, entries: Iterable[Json], size: int) -> int:
    """Write entries until the file has this size. Returns how many of them are requests to the model."""
    exchanges, separator = 0, b""
    with path.open("wb") as file:
        file.write(b'{"log": {"version": "1.2", "entries": [')
        for entry in entries:
            if file.tell() >= size:
                break
            file.write(separator + inputs.encode(entry))
            exchanges, separator = exchanges + (entry["request"]["method"] == "POST"), b",\n"
        file.write(b"]}}")
    return exchanges
