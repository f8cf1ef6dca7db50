"""Errors in the words of real servers and providers."""

import json

import pytest

from iqprobe import check, retry_message
from tests.checks.test_rejections import ASKS, RESULT, USER, refused
from tests.support.bodies import REQUEST, WEATHER, call, completion, encode
from tests.wire.replies import codes

ERRORS = [
    ("TOOL_CHOICE_REJECTED", "thinking off", "tool_choice 'required' is incompatible with thinking enabled"),
    ("TOOL_CHOICE_REJECTED", "only that tool", "Invalid tool_choice type: 'object'. Supported string values: none"),
    ("TOOL_CHOICE_REJECTED", "auto", "No endpoints found that support the provided 'tool_choice' value."),
    ("TOOL_CHOICE_REJECTED", "no tools", "When using `tool_choice`, `tools` must be set."),
    ("TOOLS_EMPTY", "leave", "Invalid 'tools': empty array. Expected an array with minimum length 1"),
    ("TOOLS_MISSING", "every request", "The toolConfig field must be defined when using toolUse and toolResult"),
    ("TOO_MANY_TOOLS", "fewer", "'tools' : maximum number of items is 128"),
    ("TOOL_TYPE_REJECTED", "only function", "'type' of tool must be 'function'"),
    ("TOOL_TYPE_REJECTED", "only function", "tools[7].type: unknown variant `namespace`, expected `function`"),
    ("TOOL_NAME_INVALID", "letter", "tools[0].function_declarations[3].name: Invalid function name."),
    ("TOOL_NAME_INVALID", "own name", "tools: Tool names must be unique."),
    ("WRONG_PROTOCOL", "openai-responses", "This model is only supported in v1/responses"),
    ("SCHEMA_REJECTED", "without arguments", "invalid params, function parameters is empty (2013)"),
    ("SCHEMA_REJECTED", "top level", "tools.3.custom.input_schema.type: Field required"),
    ("CALL_ID_REJECTED", "at most 40", "Invalid 'messages[9].tool_calls[0].id': Expected maximum length 40"),
    ("CALL_ID_REJECTED", "only letters", "messages.1.content.0.tool_use.id: String should match pattern '^[a-z]+$'"),
    ("CALL_ID_REJECTED", "own id", "messages.5.content.1: `tool_use` ids must be unique"),
    ("REASONING_REJECTED", "leave", "Invalid `signature` in `thinking` block. It is bound to a different conversation"),
    ("REASONING_REJECTED", "Remove it", "property 'messages.1.assistant.reasoning_content' is unsupported"),
    ("HISTORY_ITEM_REJECTED", "store", "Item with id 'rs_01' not found. Items are not persisted"),
    ("HISTORY_ITEM_REJECTED", "followed", "Item 'rs_1' was provided without its required following item."),
    ("HISTORY_BAD_NAME", "history", "Invalid 'messages[3].tool_calls[0].function.name': empty string."),
    ("HISTORY_BAD_ARGUMENTS", "arguments", 'The "function.arguments" parameter of the code model must be in JSON'),
    ("HISTORY_UNPAIRED", "one result", "invalid params, tool result's tool id(call_1) not found (2013)"),
    ("HISTORY_WRONG_ORDER", "between", "Unexpected role 'user' after role 'tool'"),
    ("HISTORY_WRONG_ROLE", '"developer"', "messages[1].role: unknown variant `developer`, expected one of `system`"),
    ("HISTORY_WRONG_ROLE", "one system", "messages[1].role: unknown variant `system`, expected `user`"),
    ("CONTENT_REJECTED", "empty", "messages: text content blocks must be non-empty"),
    ("CONTENT_REJECTED", "tool_reference", "messages[4].content: unknown variant `tool_reference`, expected `text`"),
    ("CONTENT_REJECTED", "one string", "messages[9]: invalid type: sequence, expected a string"),
    ("PARAMETER_REJECTED", "Remove `context_management`", "context_management: Extra inputs are not permitted"),
    ("PARAMETER_REJECTED", "Remove `reasoningEffort`", "Argument not supported on this model: reasoningEffort"),
    ("PARAMETER_REJECTED", "`max_tokens`", "max_tokens参数非法。请检查文档。"),
    ("REQUEST_NOT_JSON", "emoji", "The request body is not valid JSON: no low surrogate in string"),
    ("TOKEN_LIMIT_REACHED", "Raise", "Could not finish the message because max_tokens was reached."),
    ("CONTEXT_TOO_SMALL", "shorten", "InternalError.Algo.InvalidParameter: Range of input length should be [1, 9]"),
    ("TEMPLATE_ERROR", "template", 'can only concatenate str (not "list") to str'),
    ("UNKNOWN_MODEL", "model", "model 'large-9' is not supported."),
    ("TOOLS_WRONG_SHAPE", "shape", "Invalid JSON payload received. Unknown name `function` at 'tools[2]'"),
    ("TOOLS_WRONG_SHAPE", "description", "Failed to parse tools: type must be string, but is null"),
    ("TOOL_NAME_INVALID", "letter", "'a b' does not match '^[a-z]+$' - 'functions.2.name'"),
    ("REASONING_NOT_ECHOED", "whole", "messages.4.reasoning_details.0.data: expected string, received undefined"),
    ("CONTENT_REJECTED", "older images", "This model supports at most 4 images per prompt."),
    ("CONTENT_REJECTED", "`text`", "messages.3.content.0.text.text: Field required"),
    ("PARAMETER_REJECTED", "Ask for JSON", "'messages' must contain the word 'json' in some form"),
    ("HISTORY_BAD_ARGUMENTS", "Decode", "cannot unmarshal string into field A.tool_calls.function.arguments of type B"),
    ("TEMPLATE_ERROR", "template", "Value is not callable: null at row 3, column 9"),
    ("TOOL_CHOICE_REJECTED", "auto", "A named tool choice needs a function tool"),
    ("SCHEMA_REJECTED", "keyword", "The schema of tool 'a' is too deep"),
    ("TOOL_TYPE_REJECTED", "only function", "Custom tools are not supported here"),
    ("PARAMETER_REJECTED", "one of them", "Tools can't be combined with guided decoding"),
    ("PARAMETER_REJECTED", "past call", 'Missing tool call type: {"function": {"name": "a"}}'),
    ("HISTORY_UNPAIRED", "one result", "Found an orphan tool result"),
    ("HISTORY_BAD_ARGUMENTS", "--request", "BadRequestError: Extra data: line 1 column 3 (char 2)"),
    ("HISTORY_ITEM_REJECTED", "`type`", "Unknown input item type"),
    ("REASONING_NOT_ECHOED", "reasoning", "messages.1.content.0: the first block must be 'thinking'"),
    ("CONTENT_REJECTED", "plain text", "Audio parts must not be in a system turn"),
    ("ERROR_IN_BODY", "does not know", "The upstream sent an invalid content type: text/html"),
    ("ERROR_IN_BODY", "does not know", "A tool call id is missing in the stream"),
    ("ERROR_IN_BODY", "does not know", 'Crashed on {"note": "an orphan tool result"}'),
    ("ERROR_IN_BODY", "does not know", "Request contains an invalid argument."),
    ("ERROR_IN_BODY", "does not know", "Invalid API parameter, please check the documentation."),
]


def as_sent(message):
    return json.dumps({"error": {"message": message, "type": "invalid_request_error"}})


WRAPPERS = {
    "direct": lambda message: message,
    "litellm": lambda message: f"Exception - {as_sent(message)}. Received Model Group=m\nAvailable Fallbacks=None",
    "python": lambda message: f"Error code: 400 - {json.loads(as_sent(message))!r}",
    "two gateways": lambda message: f"Error from provider: {as_sent('upstream said ' + as_sent(message))}",
    "escaped again": lambda message: f"upstream said {json.dumps(as_sent(message))[1:-1]}",
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_an_error_is_named_through_any_gateway(wrap):
    leads = [refused(wrap(message), 400, None).lead for _, _, message in ERRORS]
    assert [(lead.code, words) for lead, (_, words, _) in zip(leads, ERRORS, strict=True) if words in lead.fix] == [
        (code, words) for code, words, _ in ERRORS
    ]


def test_a_named_error_is_not_taken_for_the_status_that_a_gateway_gave_it():
    assert codes(refused("Unexpected role 'user' after role 'tool'", 502)) == ["HISTORY_WRONG_ORDER"]
    assert codes(refused("Item with id 'rs_01' not found.", 404)) == ["HISTORY_ITEM_REJECTED"]


def test_a_loose_rule_yields_to_the_status_and_to_the_request():
    assert codes(refused("Found an orphan tool result", 503, None)) == ["UNAVAILABLE"]
    assert codes(refused("Found an orphan tool result", 400, REQUEST)) == ["ERROR_IN_BODY"]
    assert codes(refused("Extra data: line 1 column 3 (char 2)", 500, None)) == ["ERROR_IN_BODY"]


def test_the_request_that_a_validator_quotes_is_not_read_as_its_words():
    fault = {"type": "extra_forbidden", "loc": ("body", "seed"), "msg": "Extra inputs are not permitted"}
    lead = refused(f"1 validation error: {fault | {'input': 'a Jinja context window'}}").lead
    assert (lead.code, "`seed`" in lead.fix) == ("PARAMETER_REJECTED", True)


@pytest.mark.parametrize(
    ("message", "fields", "place"),
    [
        ("Thinking mode does not support this tool_choice", {"tool_choice": "required"}, "tool_choice"),
        ("Bad tools", {"tools": []}, "tools"),
        ("Unsupported parameter: 'top_k'", {"top_k": 3}, "top_k"),
        ("tools.1.custom.lazy: Extra inputs are not permitted", {"tools": [WEATHER, WEATHER | {"lazy": 1}]},
            "tools[1].lazy"),
        ("Unknown field: cache_control", {"messages": [USER | {"cache_control": 1}]}, "messages[0].cache_control"),
        ("Invalid 'messages[1].tool_calls[0].id': maximum length 4", {"messages": [USER, ASKS, RESULT]},
            "messages[1].tool_calls[0].id"),
        (as_sent("messages.1: text content blocks must be non-empty"), {"messages": [USER, USER]}, None),
    ],
)  # fmt: skip
def test_the_place_in_the_request(message, fields, place):
    assert refused(message, 400, REQUEST | fields).lead.request_path == place


def hermes(name="get_weather", arguments='{"city": "Oslo"}'):
    return f'<tool_call>{{"name": "{name}", "arguments": {arguments}}}</tool_call>'


def llama_cpp(output):
    return {"message": f"Failed to parse input at pos 7: {output}"}


def ollama(output):
    return {"message": f"error parsing tool call: raw='{output}', err=invalid character"}


def groq(output, message="Failed to call a function."):
    return {"message": message, "code": "tool_use_failed", "failed_generation": output}


@pytest.mark.parametrize(
    ("error", "code", "layer"),
    [
        (llama_cpp(hermes()), "CALL_REFUSED", "server"),
        (llama_cpp(hermes("get_wether")), "UNKNOWN_TOOL", "model"),
        (llama_cpp(hermes(arguments="{}")), "ARG_MISSING_REQUIRED", "model"),
        (llama_cpp(hermes()[:-20]), "CALL_TRUNCATED", "model"),
        (llama_cpp("Plain words."), "PARSER_FAILED", "server"),
        (ollama('{"city": "Oslo"}]'), "BAD_ARGUMENTS", "model"),
        (ollama('[{"city": "Oslo"}]'), "ARGS_NOT_OBJECT", "model"),
        ({"message": "Unknown recipient: None"}, "PARSER_FAILED", "server"),
        (ollama('{"city": "Os'), "ARGS_TRUNCATED", "model"),
        (ollama('{"message": "rate limit exceeded"}'), "CALL_REFUSED", "server"),
        ({"message": "XML syntax error on line 7: unexpected EOF"}, "PARSER_FAILED", "server"),
        (groq("It is sunny."), "NO_TOOL_CALL", "model"),
        (groq(hermes()), "CALL_REFUSED", "server"),
        (groq(hermes(), "Tool choice is none, but model called a tool"), "UNEXPECTED_TOOL_CALL", "model"),
        (groq("", "did not match schema: errors: [`/a`: expected array, but got string]"), "ARG_WRONG_TYPE", "model"),
    ],
)
@pytest.mark.parametrize("is_relayed", [False, True])
def test_output_that_an_error_quotes_is_judged(error, code, layer, is_relayed):
    if is_relayed:
        error = {"message": f"Exception - {json.dumps({'error': error})}. Received Model Group=m"}
    result = check(encode({"error": error}), REQUEST, status=503 if is_relayed else 500)
    assert [(finding.code, finding.layer) for finding in result.findings] == [(code, layer)]
    assert bool(retry_message(result)) == (layer == "model")


def test_a_sound_call_is_recovered_from_the_error():
    result = check(encode({"error": llama_cpp(hermes())}), REQUEST, status=500)
    assert [(each.name, each.args) for each in result.calls] == [("get_weather", {"city": "Oslo"})]


def test_the_model_is_shown_what_it_wrote():
    assert 'You wrote:\n{"a": 1}]' in retry_message(check(encode({"error": ollama('{"a": 1}]')}), status=500))


@pytest.mark.parametrize(
    ("model", "call_id", "code"),
    [
        ("moonshotai/Kimi-K2.5", "call_1", "CALL_ID_FOREIGN"),
        ("kimi-k2.5", "functions.get_weather:0", "EMPTY_MESSAGE"),
        ("qwen3", "call_1", "EMPTY_MESSAGE"),
    ],
)
def test_foreign_ids_explain_an_empty_reply(model, call_id, code):
    messages = [USER, ASKS | {"tool_calls": [call(id=call_id)]}, RESULT | {"tool_call_id": call_id}]
    reply = {"choices": [{"message": {"role": "assistant", "content": ""}, "finish_reason": "stop"}]}
    assert check(encode(reply), REQUEST | {"model": model, "messages": messages}).lead.code == code


@pytest.mark.parametrize(
    ("reason", "wanted"),
    [
        ("eos", []),
        ("model_length", [("ARGS_TRUNCATED", "client")]),
        ("repetition", [("ERROR_IN_BODY", "model")]),
        ("abort", [("ERROR_IN_BODY", "server")]),
    ],
)
def test_finish_reasons_of_other_providers(reason, wanted):
    reply = completion("Rain.") if reason == "eos" else completion("", [call('{"city": "Os')])
    reply["choices"][0]["finish_reason"] = reason
    assert [(finding.code, finding.layer) for finding in check(encode(reply), REQUEST).findings][:1] == wanted


def test_bedrocks_reasoning_tags_are_a_leak():
    assert codes(check(encode(completion("<reasoning>Greet.</reasoning>Hello.")), REQUEST)) == ["THINK_IN_CONTENT"]
