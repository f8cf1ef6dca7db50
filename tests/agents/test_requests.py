import json

import pytest

from iqprobe.agents.known import AGENTS
from iqprobe.agents.requests import CALL, RESULT, as_chat, first_request, second_request, slots
from iqprobe.wire.protocols import PROTOCOLS

ROLES = {
    "claude-code": ["system", "user", "system"],
    "codex": ["developer", "developer", "user", "user"],
    "opencode": ["system", "user"],
    "qwen-code": ["system", "user", "assistant", "user"],
    "pi": ["developer", "user"],
}


@pytest.mark.parametrize("name", AGENTS)
def test_a_template_gets_the_agents_roles_in_the_agents_order(name):
    shape = AGENTS[name].shape
    for request, more in ((first_request(shape), []), (second_request(shape), ["assistant", "tool"])):
        assert [message["role"] for message in as_chat(shape, request)["messages"]] == ROLES[name] + more


@pytest.mark.parametrize("name", AGENTS)
def test_each_slot_takes_its_mark_once(name):
    shape = AGENTS[name].shape
    marks = {slot.name: f" mark{number}x" for number, slot in enumerate([*slots(shape), CALL, RESULT])}
    written = json.dumps(as_chat(shape, second_request(shape, marks)))
    assert {written.count(mark) for mark in marks.values()} == {1}


def test_each_request_asks_for_the_agents_own_output_limit():
    shapes = [agent.shape for agent in AGENTS.values()]
    limits = [PROTOCOLS[shape.protocol].asked(first_request(shape)).limit for shape in shapes]
    assert limits == [32000, None, 32000, 8000, 16384]


def test_codex_sends_back_only_the_fields_that_it_knows():
    text = {"type": "output_text", "text": "One moment.", "annotations": []}
    said = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [text]}
    call = {"type": "function_call", "call_id": "call_1", "name": "get_weather", "arguments": "{}"}
    turn = PROTOCOLS["openai-responses"].echo({"status": "completed", "output": [said, call]})
    sent = second_request(AGENTS["codex"].shape, turn=turn)["input"][4]
    assert (sorted(sent), sorted(sent["content"][0])) == (["content", "id", "role", "type"], ["text", "type"])
