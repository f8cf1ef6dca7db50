import pytest

from tests.support.bodies import BAD_CALL, REQUEST, WEATHER, encode

FAILURE = {"error": "BAD_ARGUMENTS: x", "raw_output": encode(BAD_CALL).decode(), "prompt": REQUEST["messages"]}
SENDING = {
    "ping": ["ping"],
    "tool-probe": ["tool-probe", "payload.json"],
    "bulk": ["tool-probe", "requests.jsonl", "--concurrency", "2"],
    "rerun": ["rerun", "failure.json"],
    "shrink": ["shrink", "failure.json", "--max-requests", "6"],
    "loop": ["loop", "payload.json"],
    "doctor": ["doctor"],
}


@pytest.fixture(params=SENDING)
def sending(request, save):
    """The words of each command that sends chat requests, with its input in the current folder."""
    save("payload.json", REQUEST)
    save("requests.jsonl", (encode(REQUEST) + b"\n") * 2)
    save("failure.json", FAILURE | {"tool_schema": [WEATHER]})
    return SENDING[request.param]
