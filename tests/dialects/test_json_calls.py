"""JSON with no marker: when it is a call, and when it is an answer or an example."""

import json

import pytest

from iqprobe.dialects.scan import read_text
from iqprobe.schemas.tools import read_tools

TOOLS = {tool.name: tool for tool in read_tools([{"name": "order", "parameters": {"type": "object"}}])}
SOUP = {"dish": "soup"}
OPENAI = {"id": "c1", "type": "function", "function": {"name": "order", "arguments": json.dumps(SOUP)}}
FORMS = [
    {"name": "order", "arguments": SOUP},
    [{"name": "order", "parameters": SOUP}],
    OPENAI,
    [OPENAI],
    {"tool_calls": [OPENAI]},
    {"role": "assistant", "content": None, "tool_calls": [OPENAI]},
    {"tool_calls": [{"name": "order", "arguments": SOUP}]},
    {"function_call": {"name": "order", "arguments": json.dumps(SOUP)}},
    {"functionCall": {"name": "order", "args": SOUP}},
    {"type": "tool_use", "id": "t1", "name": "order", "input": SOUP},
    {"type": "function_call", "call_id": "c1", "name": "order", "arguments": json.dumps(SOUP)},
    {"tool": "order", "arguments": SOUP},
    {"function": "order", "parameters": SOUP},
    {"action": "order", "action_input": SOUP},
]


def calls(text, tools=TOOLS, served=True):
    return [(call.name, call.args) for call in read_text(text, tools, cut=False, served=served).calls]


@pytest.mark.parametrize("served", [True, False])
@pytest.mark.parametrize(
    "frame",
    ["@", "Ordering. @", "```json\n@\n```", "Ordering.\n```json\n@\n```\n", "Ordering.\n```\n@\n```\n<|im_end|>",
     "Ordering.\n```json\n@"],
)  # fmt: skip
def test_a_reply_that_ends_in_a_json_call_to_an_offered_tool_holds_that_call(frame, served):
    for form in FORMS:
        reading = read_text(frame.replace("@", json.dumps(form, indent=1)), TOOLS, cut=False, served=served)
        assert [(call.name, call.args) for call in reading.calls] == [("order", SOUP)], form
        assert reading.prose == ("Ordering." if frame.startswith("Ordering.") else ""), form


def test_every_call_of_an_envelope_or_of_the_last_fences_is_read():
    fence = f"```json\n{json.dumps(FORMS[0])}\n```\n"
    assert calls(json.dumps({"tool_calls": [OPENAI, OPENAI]})) == [("order", SOUP)] * 2
    assert calls(f"Twice.\n{fence}{fence}") == [("order", SOUP)] * 2


@pytest.mark.parametrize("form", FORMS, ids=json.dumps)
def test_a_fence_in_the_middle_of_prose_is_an_example(form):
    text = f"Like so:\n```json\n{json.dumps(form)}\n```\nShall I?"
    assert (calls(text), read_text(text, TOOLS).prose) == ([], text)


@pytest.mark.parametrize("frame", ["@", "Here: @", "```json\n@\n```", "Here:\n```json\n@\n```"])
@pytest.mark.parametrize(
    "answer",
    [
        {"name": "Alice", "parameters": {"age": 3}},
        [{"name": "Alice", "arguments": {}}],
        {"action": "wave", "input": {}},
        {"name": "order", "input": {}, "price": 3},
        {"tool_calls": []},
        {"type": "function", "function": {"name": "order", "parameters": {"type": "object", "properties": {}}}},
    ],
)
def test_a_json_answer_is_no_call(frame, answer):
    assert calls(frame.replace("@", json.dumps(answer))) == []


def test_a_reply_that_is_only_a_labelled_envelope_needs_no_tool_list():
    text = json.dumps({"tool_calls": [OPENAI]})
    assert calls(text, tools=None) == [("order", SOUP)]
    assert calls(f"The API sends {text}", tools=None) == calls(text, tools={}) == []
