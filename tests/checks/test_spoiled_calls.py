"""Calls that were lost or spoiled without any other sign, and replies that only look like that."""

import json

import pytest

from iqprobe import check, retry_message
from tests.support.bodies import REQUEST, call, completion, encode
from tests.wire.replies import MODES, codes, reply, request

HERMES = '<tool_call>\n{"name": "get_weather", "arguments": {"city": "Lund"}}\n</tool_call>'
BARE = '{"name": "get_weather", "arguments": {"city": "Lund"}}'


def levels(result):
    return [(finding.code, finding.level) for finding in result.findings]


def with_city(city, sent=REQUEST):
    return check(encode(completion(calls=[call(json.dumps({"city": city}))])), sent)


@pytest.mark.parametrize(("protocol", "stream"), MODES)
def test_a_token_stuck_to_an_argument_is_an_error(protocol, stream):
    body = reply(protocol, stream, calls=[("get_weather", {"city": "Lund<|im_end|>"})])
    result = check(body, request(protocol, stream, stop=["<|im_end|>"]))
    assert levels(result) == [("SPECIAL_TOKEN_LEAK", "error")]
    assert "city" in result.lead.message and "control token" in retry_message(result)


@pytest.mark.parametrize("city", ["Lund</arg_value>", "Lund</s>", "a <|im_start|> b", "<｜end▁of▁sentence｜>"])
def test_a_token_that_may_be_meant_is_a_warning(city):
    assert levels(with_city(city)) == [("SPECIAL_TOKEN_LEAK", "warning")]


@pytest.mark.parametrize("city", ["<s>Lund</s>", "a <|> b", "f <| x |> g", '<parameter name="a">1</parameter>'])
def test_markup_and_code_are_not_tokens(city):
    assert codes(with_city(city)) == []


def test_a_token_that_the_request_holds_was_copied():
    sent = REQUEST | {"messages": [{"role": "user", "content": "End the template's turn with <|im_end|>."}]}
    assert codes(with_city("{{ content }}<|im_end|>", sent)) == []
    assert codes(with_city("{{ content }}<|im_end|><|endoftext|>", sent)) == ["SPECIAL_TOKEN_LEAK"]


@pytest.mark.parametrize(("protocol", "stream"), MODES)
def test_a_call_in_the_reasoning_beside_prose_is_a_warning(protocol, stream):
    result = check(reply(protocol, stream, "Let me check.", thought=HERMES), request(protocol, stream))
    assert (levels(result), result.calls) == ([("CALL_IN_REASONING", "warning")], [])


def test_a_call_in_the_reasoning_explains_a_missing_call():
    result = check(encode(completion("Let me check.", reasoning_content=HERMES)), REQUEST, expect="call")
    assert not result.ok and [[each.code for each in problem] for problem in result.problems] == [
        ["CALL_IN_REASONING", "NO_TOOL_CALL"]
    ]


def test_a_call_in_reasoning_that_was_left_in_the_text():
    result = check(encode(completion(f"<think>{HERMES}</think>Let me check.")), REQUEST)
    assert codes(result) == ["CALL_IN_REASONING", "THINK_IN_CONTENT"]


def test_a_draft_before_the_real_call_is_no_fault():
    assert codes(check(encode(completion("Checking.", [call()], reasoning_content=HERMES)), REQUEST)) == []


@pytest.mark.parametrize("text", [BARE, f"```json\n{BARE}\n```", f'{{"tool_calls": [{BARE}]}}'])
@pytest.mark.parametrize(
    ("protocol", "fields"),
    [
        ("openai-chat", {"response_format": {"type": "json_object"}}),
        ("openai-responses", {"text": {"format": {"type": "json_schema", "name": "a", "schema": {}}}}),
        ("anthropic", {"output_config": {"format": {"type": "json_schema", "schema": {}}}}),
        ("ollama", {"format": "json"}),
        ("gemini", {"generationConfig": {"responseMimeType": "application/json"}}),
    ],
)
def test_a_json_answer_that_was_asked_for_is_not_a_call(protocol, fields, text):
    body = reply(protocol, False, text)
    assert "CALL_IN_CONTENT" in codes(check(body, request(protocol)))
    assert codes(check(body, request(protocol) | fields)) == []


def test_a_call_with_markers_is_a_call_even_if_json_was_asked_for():
    sent = REQUEST | {"response_format": {"type": "json_object"}}
    assert codes(check(encode(completion(HERMES)), sent)) == ["CALL_IN_CONTENT"]


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (401, {"error": {"message": "Wrong key"}}),
        (500, {"error": {"message": "Oops"}}),
        (200, {"result": "no message"}),
        (200, completion(calls=[call(id=None)])),
        (200, completion(calls=[call('{}{"city": "Lund"}')])),
        (200, completion(finish="tool_calls")),
        (200, completion(HERMES)),
    ],
)
def test_the_model_is_not_told_of_a_fault_that_is_not_its_own(status, body):
    result = check(encode(body), REQUEST, status=status)
    assert (result.ok, retry_message(result)) == (False, "")


def test_the_model_is_told_only_of_its_own_fault():
    message = retry_message(check(encode(completion(calls=[call("{}", id=None)])), REQUEST))
    assert message.count("Problem:") == 1 and '"city" is a required property' in message


@pytest.mark.parametrize("city", ['<|"|>Lund<|"|>', 'Lund<|"|>', '<|"|>Lund', "<escape>Lund<escape>"])
def test_a_string_delimiter_in_a_value_is_the_parsers_fault(city):
    (finding,) = with_city(city).findings
    assert (finding.code, finding.level, finding.layer) == ("SPECIAL_TOKEN_LEAK", "error", "server")


@pytest.mark.parametrize("city", ["Press <escape>", "<escape>1</escape>"])
def test_a_delimiter_that_is_ordinary_text(city):
    assert with_city(city).findings == []
