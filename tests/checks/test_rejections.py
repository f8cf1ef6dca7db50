"""Servers' errors, and the advice that follows."""

import pytest

from iqprobe import check
from iqprobe.checks.judge import judge
from iqprobe.core.catalog import CATALOG
from iqprobe.core.exchange import Exchange
from iqprobe.servers.known import SERVERS
from tests.support.bodies import BAD_CALL, REQUEST, WEATHER, call, encode
from tests.wire.replies import codes, request

USER = {"role": "user", "content": "Weather?"}
ASKS = {"role": "assistant", "content": "", "tool_calls": [call()]}
RESULT = {"role": "tool", "tool_call_id": "call_1", "content": "rain"}


def refused(message, status=400, sent=REQUEST):
    return check(encode({"error": {"message": message}}), sent, status=status)


@pytest.mark.parametrize(
    ("code", "status", "message"),
    [
        ("TOOLS_NOT_ENABLED", 500, "tools param requires --jinja flag"),
        ("TOOLS_NOT_ENABLED", 400, "tiny:latest does not support tools"),
        ("TOOLS_NOT_ENABLED", 404, "None of this model's endpoints support tool use."),
        ("TOOLS_NOT_ENABLED", 500, "Unsupported param: tools"),
        ("TOOLS_NOT_ENABLED", 400, "Function calling is not enabled for this model"),
        ("SCHEMA_REJECTED", 400, "Unable to generate parser for this template. JSON schema conversion failed: x"),
        ("SCHEMA_REJECTED", 500, "Failed to parse grammar"),
        ("SCHEMA_REJECTED", 400, "json: cannot unmarshal object into field X.tools.function.parameters.type"),
        ("REASONING_NOT_ECHOED", 400, "Not passed back: the turn's `reasoning_content`."),
        ("REASONING_NOT_ECHOED", 400, "A call part lacks its thought_signature"),
        ("CALL_ID_REJECTED", 404, "Length 9 is required of Tool call IDs"),
        ("HISTORY_UNPAIRED", 400, "a tool message must answer a preceeding message with 'tool_calls'"),
        ("HISTORY_UNPAIRED", 400, "'tool_calls' must be followed by tool messages"),
        ("HISTORY_UNPAIRED", 400, "`tool_use` ids were found without `tool_result` blocks"),
        ("TEMPLATE_ERROR", 500, "While executing: raise_exception('One system message only')"),
        ("TEMPLATE_ERROR", 400, "Jinja: the model's role was not found"),
        ("CONTEXT_TOO_SMALL", 400, "request (788 tokens) exceeds the available context size (256 tokens)"),
        ("UNKNOWN_MODEL", 404, "model 'nope' not found"),
        ("UNKNOWN_MODEL", 404, "model: nope"),
        ("UNKNOWN_MODEL", 400, "The model `big one` doesn't exist."),
        ("AUTH_FAILED", 400, "API key not valid."),
        ("WRONG_PATH", 404, "File Not Found"),
        ("UNAVAILABLE", 429, "Slow down, or use a smaller context window."),
        ("UNAVAILABLE", 503, "Loading model"),
        ("ERROR_IN_BODY", 400, "This content was flagged."),
        ("TOOL_CHOICE_REJECTED", 400, "This model does not support tool_choice."),
        ("PARSER_FAILED", 400, "Failed to parse tool call arguments as JSON"),
    ],
)
def test_an_error_gets_the_narrowest_code(code, status, message):
    result = refused(message, status)
    assert codes(result) == [code]
    assert message in result.lead.message and result.lead.span


@pytest.mark.parametrize(
    "body",
    [
        {"error": "Jinja broke"},
        {"object": "error", "message": "Jinja broke"},
        {"detail": "Jinja broke"},
        {"detail": [{"loc": ["body"], "msg": "Jinja broke", "input": "does not support tools"}]},
        {"error": {"message": "Provider returned error", "metadata": {"raw": "Jinja broke"}}},
        [{"error": {"message": "Jinja broke"}}],
    ],
)
def test_every_shape_of_error_body(body):
    assert codes(check(encode(body), status=400)) == ["TEMPLATE_ERROR"]


def history(**changes):
    return {"messages": [USER, ASKS | changes, RESULT]}


@pytest.mark.parametrize(
    ("code", "message", "fields", "place"),
    [
        ("NULL_CONTENT_REJECTED", "invalid message content type: <nil>", history(content=None), "messages[1]"),
        ("HISTORY_BAD_ARGUMENTS", "Oops", history(tool_calls=[call("{")]),
            "messages[1].tool_calls[0].function.arguments"),
        ("HISTORY_UNPAIRED", "Unknown tool call id", {"messages": [USER, RESULT]}, "messages[1]"),
        ("HISTORY_WRONG_ROLE", "Unknown role", {"messages": [USER, ASKS, RESULT | {"role": "user"}]}, "messages[2]"),
        ("TOOLS_WRONG_SHAPE", "Missing tool type", {"tools": [WEATHER, WEATHER["function"]]}, "tools[1]"),
        ("REASONING_NOT_ECHOED", "reasoning_content must be passed back", history(), "messages[1]"),
        ("CALL_ID_REJECTED", "tool call id must have length 9", history(), "messages[1].tool_calls[0]"),
    ],
)  # fmt: skip
def test_a_refusal_is_traced_to_its_place_in_the_request(code, message, fields, place):
    (finding,) = refused(message, 500, REQUEST | fields).findings
    assert (finding.code, finding.level, finding.request_path) == (code, "error", place)


def test_a_fault_of_the_request_does_not_take_the_blame_for_a_bad_key():
    assert codes(refused("Who are you?", 401, REQUEST | {"messages": [RESULT]})) == ["AUTH_FAILED"]


@pytest.mark.parametrize(
    ("protocol", "message"),
    [
        ("gemini", "Unknown name at 'tools[0].function_declarations[1].parameters'"),
        ("openai-chat", "Unknown name at 'tools[0].function_declarations[1].parameters'"),
        ("openai-chat", "Invalid schema for function 'second': no items"),
        ("anthropic", "tools.1.custom.input_schema: not valid"),
    ],
)
def test_a_rejected_schema_is_named(protocol, message):
    tools = [WEATHER, {"type": "function", "function": {"name": "second"}}]
    lead = refused(message, 400, request(protocol, tools=tools)).lead
    assert (lead.code, lead.message.endswith("the tool is second")) == ("SCHEMA_REJECTED", True)


def test_only_someone_who_may_run_the_engine_is_told_to_restart_it():
    body = encode(BAD_CALL | {"system_fingerprint": "vllm-0.31.0"})
    own, unknown, hosted = (
        judge(Exchange(body, REQUEST, url=url)).lead.fix
        for url in ("http://10.0.0.5:8000/v1", "https://llm.example.com/v1", "https://inference.baseten.co/v1")
    )
    assert "vLLM" in own
    assert unknown == own + " If a provider hosts it, pass this on to them."
    assert "vLLM" not in hosted


def test_every_server_fix_is_for_a_known_server():
    assert {code for server in SERVERS.values() for code in server.fixes} <= CATALOG.keys()
