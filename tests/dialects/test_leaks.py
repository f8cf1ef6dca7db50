"""Calls, reasoning and tokens that a server left in the wrong field, and what is said about them."""

import json

import pytest

import iqprobe

SCHEMA = {"type": "object", "properties": {"word": {"type": "string"}, "limit": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in ("define", "spell")]
REQUEST = {"messages": [], "tools": TOOLS}
IQUEST = "<iquest_tool_call>define<arg_key>word</arg_key><arg_value>燕鸥</arg_value></iquest_tool_call>"
HERMES = '<tool_call>{"name": "define", "arguments": {"word": "燕鸥"}}</tool_call>'


def body(content, finish="stop", choice=None, model="m", **message):
    choices = [{"message": {"content": content, **message}, "finish_reason": finish, **(choice or {})}]
    return json.dumps({"model": model, "choices": choices}, ensure_ascii=False).encode()


def sent(name="define", arguments='{"word": "燕鸥"}'):
    return [{"id": "c1", "type": "function", "function": {"name": name, "arguments": arguments}}]


def codes(result):
    return [finding.code for finding in result.findings]


def test_a_call_in_content_is_found_placed_and_recovered():
    raw = body(f"查一下。</think>Looking.\n{IQUEST}")
    result = iqprobe.check(raw, REQUEST, expect="call")
    assert codes(result) == ["CALL_IN_CONTENT", "THINK_IN_CONTENT"]
    assert raw[slice(*result.lead.span)].decode() == IQUEST
    assert (result.text, result.reasoning) == ("Looking.", "查一下。")
    (call,) = result.calls
    assert (call.args, call.dialect, call.path) == ({"word": "燕鸥"}, "iquest-q1", "choices[0].message.content")
    assert result.to_dict()["dialect"]["flags"]["sglang"] == "--tool-call-parser iquest_q1 --reasoning-parser iquest_q1"


def test_the_fix_names_the_parser_of_the_server_that_answered():
    flags = "--enable-auto-tool-choice --tool-call-parser iquest_q1 --reasoning-parser iquest_q1"
    vllm = iqprobe.check(body(IQUEST, choice={"stop_reason": None}), REQUEST).lead.fix
    assert vllm.startswith(f"Restart vLLM with {flags}.") and "pip install vllm==" in vllm
    sglang = iqprobe.check(body(HERMES, choice={"matched_stop": 2}), REQUEST).lead.fix
    assert sglang.startswith("Restart SGLang with --tool-call-parser hermes.")
    unknown = iqprobe.check(body("Hm.</think>" + HERMES), REQUEST).lead.fix
    assert "parser hermes --reasoning-parser qwen3" in unknown and "SGLang: --tool-call-parser hermes " in unknown


def test_a_lone_closing_tag_beside_a_real_call_is_a_warning_and_the_text_stays():
    result = iqprobe.check(body("Hm.</think>", "tool_calls", model="IQuest-Q1", tool_calls=sent()), REQUEST)
    assert (result.ok, codes(result), result.text) == (True, ["THINK_IN_CONTENT"], "Hm.</think>")
    assert "--reasoning-parser iquest_q1" in result.findings[0].fix


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (body(None, reasoning_content=f"Hm. {HERMES}"), ["CALL_IN_REASONING"]),
        (body("A bird.", reasoning_content=f"Hm. {HERMES}"), ["CALL_IN_REASONING"]),
        (body(None, "tool_calls", reasoning_content=HERMES, tool_calls=sent()), []),
        (body(None, "length", reasoning_content=f"Hm. {HERMES}"), ["EMPTY_MESSAGE"]),
        (body(HERMES, "tool_calls", tool_calls=sent()), ["SPECIAL_TOKEN_LEAK"]),
        (body(HERMES, "tool_calls", tool_calls=sent("spell")), ["CALL_IN_CONTENT"]),
        (body("A bird.<|im_end|>"), ["SPECIAL_TOKEN_LEAK"]),
        (body("Turns end with `<|im_end|>`, thoughts with `</think>`, and <s>this</s> is struck."), []),
        (body(HERMES[:-20], "length"), ["CALL_TRUNCATED"]),
        (body(HERMES.replace('"word"', "word word")), ["CALL_MALFORMED"]),
        (body(HERMES.replace("define", "fly")), ["CALL_IN_CONTENT", "UNKNOWN_TOOL"]),
        (body(f"Others write {HERMES.replace('define', 'fly')} for that."), []),
        (body('Send this:\n```json\n[{"name": "define", "arguments": {}}]\n```'), ["CALL_IN_CONTENT"]),
        (body('```json\n{"name": "define", "arguments": {}}\n```'), ["CALL_IN_CONTENT"]),
    ],
)
def test_what_is_reported(raw, expected):
    assert codes(iqprobe.check(raw, REQUEST)) == expected


def test_with_no_tools_offered_a_call_in_the_text_is_only_a_warning():
    result = iqprobe.check(body(HERMES), {"messages": []})
    assert (result.ok, codes(result), result.calls, result.text) == (True, ["CALL_IN_CONTENT"], [], HERMES)


@pytest.mark.parametrize("request_body", [REQUEST, None])
def test_a_name_is_cut_at_a_token(request_body):
    result = iqprobe.check(body(None, "tool_calls", tool_calls=sent("define<|channel|>json")), request_body)
    assert (result.ok, codes(result)) == (False, ["SPECIAL_TOKEN_LEAK", "UNKNOWN_TOOL"])
    assert (result.calls[0].name, result.calls[0].repairs) == ("define", ["name cut at a control token"])


def test_a_wrong_type_is_the_parsers_in_tags_and_the_models_in_json():
    layers = [iqprobe.parse_text(text.replace("word", "limit"), TOOLS).lead.layer for text in (IQUEST, HERMES)]
    assert layers == ["server", "model"]


def test_a_stream_that_broke_off_completes_no_call():
    text = IQUEST.replace("</arg_value>", "")
    stream = b"data: " + json.dumps({"choices": [{"index": 0, "delta": {"content": text}}]}).encode() + b"\n\n"
    result = iqprobe.check(stream)
    assert (codes(result), result.calls) == (["STREAM_TRUNCATED"], [])


def test_in_a_raw_completion_a_call_is_normal():
    raw = json.dumps({"choices": [{"text": f"Hm.</think>{IQUEST}", "finish_reason": "stop"}]}).encode()
    result = iqprobe.check(raw, {"prompt": "…"})
    assert (codes(result), result.calls[0].name, result.reasoning) == ([], "define", "Hm.")


def test_model_output_given_as_a_body_points_to_text_mode():
    assert "parse-check --text" in iqprobe.check(IQUEST.encode()).lead.fix
    assert "--text" not in iqprobe.check(body(IQUEST)[:-9]).lead.fix


def test_a_retry_quotes_the_fragment_and_asks_for_the_models_own_syntax():
    broken = IQUEST.replace("<arg_value>", "")
    message = iqprobe.retry_message(iqprobe.parse_text(f"Looking. {broken}", TOOLS))
    assert f"You wrote:\n{broken}\nProblem: " in message and "JSON" not in message
    assert message.endswith(IQUEST.replace("define", "TOOL_NAME").replace("word", "KEY").replace("燕鸥", "VALUE"))


def test_a_retry_of_a_structured_call_asks_for_arguments_or_lists_the_tools():
    def retry(**call):
        return iqprobe.retry_message(iqprobe.check(body(None, "tool_calls", tool_calls=sent(**call)), REQUEST))

    assert "define(word=tern)" in retry(arguments="word=tern") and "corrected arguments" in retry(arguments="word=tern")
    assert "The valid tools are: define, spell." in retry(name="explain")
    assert retry() == ""
