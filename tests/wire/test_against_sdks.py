"""Sound streams, each changed in one way. If the official SDK raises or reads another reply, there is a finding."""

import copy
import json

import anthropic
import httpx2
import openai
import pytest

from iqprobe import check
from iqprobe.core.paths import dig
from tests.support.bodies import chunk, sse
from tests.wire import replies as r

TURN = ("Let me see.", [("get_weather", {"city": "Lund"}), ("get_weather", {"city": "Oslo"})], "Two.")
REMOVED = object()


def chat_events():
    yield chunk({"role": "assistant", "content": ""})
    yield from (chunk({"content": piece}) for piece in r.pieces(TURN[0]))
    for index, (name, args) in enumerate(TURN[1]):
        opening = {"id": f"call_{index}", "type": "function", "function": {"name": name, "arguments": ""}}
        fragments = [opening, *({"function": {"arguments": piece}} for piece in r.pieces(json.dumps(args), 8))]
        yield from (chunk({"tool_calls": [fragment | {"index": index}]}) for fragment in fragments)
    yield chunk({}, "tool_calls")


def read_chat(client):
    with client.chat.completions.stream(model="m", messages=[]) as stream:
        message = stream.get_final_completion().choices[0].message
    calls = [(call.id, call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls or ()]
    return message.content or "", calls


def read_responses(client):
    with client.responses.stream(model="m", input="") as stream:
        list(stream)
        response = stream.get_final_response()
    calls = [item for item in response.output if item.type == "function_call"]
    return response.output_text, [(call.call_id, call.name, json.loads(call.arguments)) for call in calls]


def read_anthropic(client):
    with client.messages.stream(model="m", messages=[], max_tokens=9) as stream:
        blocks = stream.get_final_message().content
    text = "".join(block.text for block in blocks if block.type == "text")
    return text, [(block.id, block.name, block.input) for block in blocks if block.type == "tool_use"]


def named(events):
    return b"".join(b"event: %s\ndata: %s\n\n" % (name.encode(), r.encode(data)) for name, data in events)


PROTOCOLS = {
    "openai-chat": (openai.OpenAI, read_chat, list(chat_events())),
    "openai-responses": (openai.OpenAI, read_responses, list(r.responses_events(r.responses(*TURN, id="resp_1")))),
    "anthropic": (anthropic.Anthropic, read_anthropic, list(r.anthropic_events(r.anthropic(*TURN)))),
}


def paths(value, at=()):
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, member in members:
        yield (*at, key)
        yield from paths(member, (*at, key))


def changed(data, path, value):
    data = copy.deepcopy(data)
    if value is REMOVED:
        del dig(data, *path[:-1])[path[-1]]
    else:
        dig(data, *path[:-1])[path[-1]] = value
    return data


def other_values(key, value):
    yield REMOVED
    yield None
    if str(key).endswith("index"):
        yield from (value + 1, value - 1)
    elif str(key).endswith("id"):
        yield "other"


def mutations(events):
    """Each is a description and a list of events, which are pairs of a name and data."""
    for n, (name, data) in enumerate(events):
        before, after = events[:n], events[n + 1 :]
        yield f"{n} {name} left out", before + after
        yield f"{n} {name} twice", [*before, events[n], events[n], *after]
        yield f"{n} {name} one later", [*before, *after[:1], events[n], *after[1:]]
        yield f"{n} {name} last but one", [*before, *after[:-1], events[n], *after[-1:]]
        for path in paths(data):
            for value in other_values(path[-1], dig(data, *path)):
                described = f"{n} {name} {path} {'removed' if value is REMOVED else value}"
                yield described, [*before, (name, changed(data, path, value)), *after]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_stream_that_the_sdk_misreads_has_a_finding(protocol):
    client_class, read, sound = PROTOCOLS[protocol]
    body = b""
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, content=body))
    client = client_class(api_key="none", base_url="http://127.0.0.1", http_client=httpx2.Client(transport=transport))
    events = [(data.get("type", ""), data) for data in sound]
    missed, misread = [], 0
    for description, mutated in [("sound", events), *mutations(events)]:
        body = sse(*(data for _, data in mutated)) if protocol == "openai-chat" else named(mutated)
        result = check(body)
        try:
            answer = read(client)
        except Exception as error:
            answer = error
        agrees = answer == (result.text or "", [(call.id, call.name, call.args) for call in result.calls])
        assert description != "sound" or (agrees and not result.findings)
        misread += not agrees
        if not (agrees or result.findings):
            missed.append(f"{description}: {answer!r}")
    assert not missed, "\n".join(missed)
    assert misread > len(events)
