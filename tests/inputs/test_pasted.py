"""What people paste: printed objects, errors, curl commands and logs."""

import json
import pprint
import shlex
from pathlib import Path

import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from rich.pretty import pretty_repr

import iqprobe
from iqprobe.core.errors import BadInput
from iqprobe.inputs.payload import load_payload
from tests.support.bodies import REQUEST, call, chunk, completion

ARGS = {"city": '杭州, it\'s a "long" name\nthat pprint has to wrap somewhere', "unit_name": None}
CALL = call(json.dumps(ARGS, ensure_ascii=False))
REPLY = completion(calls=[CALL])
OBJECT = ChatCompletion.construct(**REPLY)
EVENTS = [chunk({"role": "assistant"}), chunk({"tool_calls": [CALL | {"index": 0}]}), chunk({}, "tool_calls")]
CHUNKS = [ChatCompletionChunk.construct(**event) for event in EVENTS]
ASKED = REQUEST | {"messages": [{"role": "user", "content": 'What\'s "100%" of $HOME\\杭州?\n'}]}
BODY = json.dumps(ASKED, ensure_ascii=False)


def prefixed(prefix, text):
    return "".join(prefix + line for line in text.splitlines(keepends=True))


PRINTED = {
    "repr": repr(OBJECT),
    "str of a choice": str(OBJECT.choices[0]),
    "message": repr(OBJECT.choices[0].message),
    "message as JSON": OBJECT.choices[0].message.model_dump_json(),
    "calls": repr(OBJECT.choices[0].message.tool_calls),
    "one call": repr(OBJECT.choices[0].message.tool_calls[0]),
    "pprint": pprint.pformat(OBJECT.model_dump(), width=40),
    "rich": pretty_repr(OBJECT),
    "JSON string": json.dumps(repr(OBJECT)),
    "in a JSON log": json.dumps({"level": "info", "msg": f"got {OBJECT!r}"}),
    "bytes": repr(json.dumps(REPLY, ensure_ascii=False).encode()),
    "list of chunks": repr(CHUNKS),
    "chunks as JSON lines": "\n".join(map(json.dumps, EVENTS)),
    "logged events": prefixed("2026-03-01 10:00:00,123 - DEBUG - data: ", "\n".join(map(json.dumps, EVENTS))),
    "docker": prefixed("app-1  | \x1b[32mINFO\x1b[0m: ", pprint.pformat(REPLY)),
    "journalctl": prefixed("Mar  1 10:00:00 box python[81]: ", pprint.pformat(REPLY)),
    "kubectl": prefixed("[pod/app-1/app] ", pprint.pformat(REPLY)),
    "loguru": prefixed("2026-03-01 10:00:00.123 | INFO     | app:<module>:12 - ", pprint.pformat(REPLY)),
    "in a box": "".join(f"│ {line:200} │\n" for line in pprint.pformat(REPLY).split("\n")),
    "before a prompt": json.dumps(REPLY) + "(base) me@box:~/app$ ",
    "before zsh's mark": json.dumps(REPLY) + "%\n",
    "shortened stream": "```\n" + prefixed("data: ", "\n".join([*map(json.dumps, EVENTS), "[DONE]"])) + "\n```",
    "Markdown": f"It gives [this]:\r\n```json\r\n{json.dumps(REPLY, indent=2)}\r\n```\r\nWhy?",
    "Node": f"{{\n  choices: [ {{ message: {{ role: 'assistant', refusal: undefined, tool_calls: [ {CALL} ] }},"
    " finish_reason: 'tool_calls' } ],\n  usage: [Object]\n}",
    "Anthropic": f"Message(id='m', content=[ToolUseBlock(id='t', input={ARGS}, name='get_weather', type='tool_use')],"
    " role='assistant', stop_reason='tool_use', stop_sequence=None, type='message')",
    "Anthropic events": """
        RawMessageStartEvent(message=Message(id='m', content=[], role='assistant', usage=Usage()), type='message_start')
        BlockStart(content_block=Block(id='t', input={}, name='get_weather', type='tool_use'), index=0,
                   type='content_block_start')
        BlockDelta(delta=Delta(partial_json=ARGUMENTS, type='input_json_delta'), index=0, type='content_block_delta')
        InputJsonEvent(type='input_json', snapshot={})
        RawContentBlockStopEvent(index=0, type='content_block_stop')
        RawMessageDeltaEvent(delta=Delta(stop_reason='tool_use'), type='message_delta', usage=Usage(output_tokens=5))
        RawMessageStopEvent(type='message_stop')""".replace("ARGUMENTS", repr(json.dumps(ARGS))),
    "LangChain chunks": "content='' additional_kwargs={} response_metadata={} id='run-1'\n"
    f"content='' additional_kwargs={{'tool_calls': [{CALL | {'index': 0}}]}} id='run-1' tool_call_chunks=[]\n"
    "content='' additional_kwargs={} response_metadata={'finish_reason': 'tool_calls'} id='run-1'",
    "after an access log": f'HTTP Request: POST http://a/v1 "HTTP/1.1 429 Too Many Requests"\n{OBJECT!r}',
    "Ollama": "model='m' created_at=None done=True done_reason='stop' message=Message(role='assistant', content='',"
    f" tool_calls=[ToolCall(function=Function(name='get_weather', arguments={ARGS}))]) logprobs=None",
    "Gemini": "GenerateContentResponse(candidates=[Candidate(content=Content(parts=[Part(function_call=FunctionCall("
    f"args={ARGS}, name='get_weather'))], role='model'), finish_reason=<FinishReason.STOP: 'STOP'>)], h=<dict len=9>)",
    "LangChain": "content='' additional_kwargs={} response_metadata={} id='run-1' "
    f"tool_calls=[{{'name': 'get_weather', 'args': {ARGS}, 'id': 'c1', 'type': 'tool_call'}}]",
}


@pytest.fixture
def check(cli, save):
    return lambda text: cli("parse-check", save("pasted.txt", text), "--json")


@pytest.mark.parametrize("form", PRINTED)
def test_a_sound_reply_is_sound_however_it_was_printed(check, form):
    result = check(PRINTED[form]).json
    assert result["findings"] == []
    assert [(call["name"], call["args"]) for call in result["calls"]] == [("get_weather", ARGS)]


def test_a_fault_survives_printing_and_the_library_stays_strict(check):
    printed = repr(ChatCompletion.construct(**completion(calls=[call("city=杭州")])))
    done = check(printed)
    assert "BAD_ARGUMENTS" in done.codes and (done.json["form"], done.json["rebuilt"]) == ("printed object", True)
    assert iqprobe.check(printed.encode()).findings[0].code == "RAW_NOT_JSON"


@pytest.mark.parametrize(
    "text",
    [
        "{ id: 'c', choices: [ { index: 0, message: [Object], finish_reason: 'tool_calls' } ] }",
        pretty_repr(OBJECT, max_string=12),
        repr(OBJECT)[:330],
        repr(CHUNKS[:2]),
    ],
)
def test_what_the_printer_left_out_is_no_fault(check, text):
    done = check(text)
    assert (done.status, done.codes) == (2, ["BAD_INPUT"])


def test_nothing_is_evaluated(check):
    check("ChatCompletion(id=open('made', 'w'), choices=[__import__('os').mkdir('made')])")
    assert not Path("made").exists()


WORDS = "Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9."
ERROR = {"error": {"message": WORDS, "type": "invalid_request_error"}}


@pytest.mark.parametrize(
    "text",
    [
        f'Traceback (most recent call last):\n  File "a.py", line 1\nopenai.BadRequestError: Error code: 400 - {ERROR}'
        f"\n\nDuring handling of the above exception:\n\nlitellm.BadRequestError: OpenAIException - {WORDS}",
        f"API Error: 400 {json.dumps(ERROR)}",
        f"API Error: 400 {WORDS}",
        f"│ API Error: 400 {WORDS[:16]}   │\n│ {WORDS[17:]} │",
        f"unexpected status 400 Bad Request: {json.dumps(json.dumps(ERROR))[1:-1]}",
        f"ollama._types.ResponseError: {WORDS} (status code: 400)",
        f"litellm.BadRequestError: Hosted_vllmException - {json.dumps(ERROR).encode()}",
        f"BadRequestError: 400 {WORDS}\n    at main (a.js:1:1) {{\n  status: 400,\n  error: {ERROR['error']}\n}}",
        f"APICallError [AI_APICallError]: Bad Request\n    at f (a.js:1:1) {{"
        "\n  requestBodyValues: { messages: [Array] },"
        f"\n  statusCode: 400,\n  responseBody: '{json.dumps(ERROR)}'\n}}",
    ],
)
def test_an_error_is_found_once_with_its_status(check, text):
    result = check(text).json
    assert (result["status"], result["findings"][0]["message"]) == (400, f"HTTP 400: {WORDS}")


CONCATENATE = 'TypeError: can only concatenate str (not "list") to str'


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("(APIServer pid=7) ERROR 03-01 10:00:00 [a.py:1] ValueError: roles must alternate", "TEMPLATE_ERROR"),
        (f'  File "<template>", line 3, in top-level template code\n{CONCATENATE}', "TEMPLATE_ERROR"),
        ('Error rendering prompt with jinja template: "Unknown filter: safe".', "TEMPLATE_ERROR"),
        (
            "An error occurred (X) when calling the Converse operation: toolConfig field must be defined",
            "TOOLS_MISSING",
        ),
        ("xAI: 400 Bad Request: Model m does not support parameter stop_at.", "PARAMETER_REJECTED"),
        ("No tool output found for function call call_1.", "HISTORY_UNPAIRED"),
        ("ERROR 03-01 10:00:00 [a.py:1] Error in extracting tool call from response.", "PARSER_FAILED"),
        ("API Error: Content block not found", "SSE_MALFORMED"),
        ('{"message": "The toolConfig field must be defined when using toolUse."}', "TOOLS_MISSING"),
        ('level=WARN source=runner.go:1 msg="truncating input prompt" limit=2048 prompt=9000', "PROMPT_TRUNCATED"),
        (
            f"litellm.APIConnectionError: Unable to convert openai tool calls={[call('{')]} to bedrock tool calls",
            "HISTORY_BAD_ARGUMENTS",
        ),
        ("400 small:latest does not support tools", "TOOLS_NOT_ENABLED"),
        ("Unknown parameter: 'mood'", "PARAMETER_REJECTED"),
        ("x [API Error: Found an orphan tool result (Status: 400)]", "HISTORY_UNPAIRED"),
        ("Loading\nRequest failed: each tool result must\n  follow its call", "HISTORY_UNPAIRED"),
        ("ValueError: roles must alternate\nError code: 400 - Bad Request", "TEMPLATE_ERROR"),
        ('{"error": {"message": "No tool output found for function ca', "HISTORY_UNPAIRED"),
        ("generation failed with HTTP 400", "ERROR_IN_BODY"),
        ("422 status code (no body)", "ERROR_IN_BODY"),
    ],
)
def test_an_error_is_known_by_its_words(check, text, code):
    assert [finding["code"] for finding in check(text).json["findings"]] == [code]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("AI_InvalidResponseDataError: Expected 'id' to be a string.", "CALL_ID_MISSING"),
        ("InputValidationError: Edit failed:\nThe required parameter `path` is missing", "ARG_MISSING_REQUIRED"),
        ("error=failed to parse function arguments: EOF while parsing an object", "ARGS_TRUNCATED"),
        ("Error: Model tried to call unavailable tool 'ls'.", "UNKNOWN_TOOL"),
        ("Error: Tool 'ls' is not registered", "UNKNOWN_TOOL"),
        ("Error reading args for tool 'ls': Unterminated string", "ARGS_TRUNCATED"),
        ("Invalid tool call: expected a number for 'x'", "ARG_WRONG_TYPE"),
    ],
)
def test_a_clients_complaint_leaves_the_layer_in_doubt(check, text, code):
    [finding] = check(text).json["findings"]
    assert finding["code"] == code
    assert "iqprobe proxy" in finding["doubt"]
    assert iqprobe.check(json.dumps({"error": text}).encode()).findings[0].code != code


def test_a_choice_that_was_copied_alone_is_judged(check):
    choice = {"index": 0, "message": {"role": "assistant", "tool_calls": [CALL]}, "finish_reason": "tool_calls"}
    result = check(json.dumps(choice)).json
    assert (result["findings"], result["calls"][0]["args"]) == ([], ARGS)


def test_printed_deltas_are_not_taken_for_whole_messages(check):
    first = chunk({"role": "assistant", "tool_calls": [call("") | {"index": 0}]})
    result = check(repr(ChatCompletionChunk.construct(**first).choices[0].delta)).json
    assert [finding["code"] for finding in result["findings"]] == ["BAD_INPUT"]


SECRET = "q7Lm2-private-9"
ECHO = {"error": {"message": f"{SECRET} may not do that"}}


@pytest.mark.parametrize(
    "layout",
    [
        f"curl https://llm.example -b 'sid=NAME' -d {shlex.quote(BODY)}\n{json.dumps(ECHO)}",
        f"curl https://llm.example -u me:NAME -d {shlex.quote(BODY)}\n{json.dumps(ECHO)}",
        f"> Authorization: Bearer NAME\n< HTTP/1.1 400 Bad Request\n{json.dumps(ECHO)}",
        f"Request options: {{'headers': {{'api-key': 'NAME'}}}}\nError code: 400 - {ECHO}",
        json.dumps({"headers": {"x-api-key": "NAME"}, "request": REQUEST, "response": ECHO}),
    ],
)
def test_a_key_that_an_error_repeats_is_masked(check, layout):
    secret = f"{SECRET}{len(layout)}"  # each case has its own, since a key stays masked for the whole process
    [finding] = check(layout.replace(SECRET, secret).replace("NAME", secret)).json["findings"]
    assert "may not do that" in finding["message"]
    assert "private" not in finding["message"]


@pytest.mark.parametrize(
    "text",
    [
        "Dear team,\nit broke.",
        '{"name": "my-package"}',
        "KeyError: 'choices'",
        CONCATENATE,
        "ModuleNotFoundError: No module named 'jinja2'",
        "ValueError: max_depth must be positive",
        "error: function f is missing required argument x",
        "json.decoder.JSONDecodeError: Expecting value: line 1 column 1 (char 0)",
        "Sorry, no tools are available. The temperature is not known.",
        "500 people came.",
        "Using the chat template a.jinja\nMetrics are not supported",
        'I get an error with --tool-call-parser when "model" is set.',
        '<tool_call>\n{"name": "log", "arguments": {"text": "Error: invalid api key"}}\n</tool_call>',
    ],
)
def test_an_unknown_form_is_not_blamed_on_the_server(check, text):
    result = check(text).json
    assert (result["ok"], result["form"], result["findings"][0]["layer"]) == (False, "unknown", "client")


def test_a_sound_part_of_a_broken_body_does_not_pass(check):
    assert check(json.dumps(REPLY).replace('"choices":', '"choices" ;')).codes == ["RAW_NOT_JSON"]


def for_cmd(text):
    quoted = text.replace("\\", "\\\\").replace('"', '\\"')
    return '^"' + "".join(f"^{c}" if c in '"\\{}[]$%' else c for c in quoted) + '^"'


@pytest.mark.parametrize(
    "arguments",
    [
        "-d '" + BODY.replace("'", "'\\''") + "'",
        f"\\\r\n  -d '{BODY}'",
        "--data-raw $'" + BODY.replace("\\", "\\\\").replace("'", "\\'").replace("杭", "\\u676d") + "' | jq .",
        f"^\n  --data-raw {for_cmd(BODY)}",
        f"--json @- <<'EOF'\n{BODY}\nEOF\n",
        f"-d \"$(cat <<'EOF'\n{BODY}\nEOF\n)\"",
    ],
)
def test_a_curl_command_gives_its_body(save, arguments):
    assert load_payload(Path(save("c.sh", f"$ curl https://llm.example/v1 {arguments}"))).request == ASKED


@pytest.mark.parametrize(
    "script",
    [
        "time curl https://llm.example -d @body.json",
        f"cat > other.json <<'EOF'\n{BODY}\nEOF\ncurl https://llm.example -d @other.json",
        f"cat <<'EOF' >other.json\n{BODY}\nEOF\ncurl https://llm.example -d @other.json",
        f'BODY={shlex.quote(BODY)}\ncurl https://llm.example -d "${{BODY}}"',
    ],
)
def test_a_curl_commands_body_may_be_written_elsewhere(save, script):
    save("body.json", ASKED)
    assert load_payload(Path(save("c.sh", script))).request == ASKED


@pytest.mark.parametrize("name", ["../private.json", "{parent}/private.json", "keys.json", "missing.json"])
def test_a_curl_command_reads_only_a_request_beside_it(save, name):
    save("private.json", REQUEST)
    Path("report").mkdir()
    Path("report/keys.json").write_text('{"messages": "not a request"}')
    Path("report/c.sh").write_text(f"curl https://llm.example -d @{shlex.quote(name.format(parent=Path.cwd()))}")
    with pytest.raises(BadInput, match="same folder"):
        load_payload(Path("report/c.sh"))


@pytest.mark.parametrize("layout", ['"{}"', '([System.Text.Encoding]::UTF8.GetBytes("{}"))'])
def test_a_powershell_command_gives_its_body(save, layout):
    quoted = BODY.replace('"', '`"').replace("$", "`$").replace("杭", "$([char]26477)")
    command = f'Invoke-WebRequest -Uri "https://llm.example" `\n-Method "POST" `\n-Body {layout.format(quoted)}'
    assert load_payload(Path(save("c.ps1", command))).request == ASKED


def test_an_unknown_error_is_given_no_layer(cli, save):
    save("e.txt", "API Error: 400 Something odd happened.")
    for command in ("parse-check", "report"):
        assert "error in an unknown layer" in cli(command, "e.txt").out


def test_a_curl_commands_url_and_key_are_not_used(cli, save, fake):
    named, chosen = fake(REPLY), fake(REPLY)
    save(
        "c.sh", f"curl {named.url}/chat/completions -H 'Authorization: Bearer abc123def456' -d '{json.dumps(REQUEST)}'"
    )
    assert "tool-probe" in cli("parse-check", "c.sh").out
    assert cli("tool-probe", "c.sh", "--base-url", chosen.url).status == 0
    assert not named.seen and not any("authorization" in seen.headers for seen in chosen.seen)


@pytest.mark.parametrize(
    "layout",
    [
        "$ curl http://a/v1 -d '{request}'\n{reply}\n",
        "I sent\n```bash\ncurl http://a/v1 -d '{request}'\n```\nand got\n```\n{reply}\n```\n",
        "\x1b[92m\n\nPOST Request Sent from LiteLLM:\ncurl -X POST \\\nhttp://a/v1/ \\\n-d '{printed}'\n\x1b[0m\n\n"
        "10:00:00 - LiteLLM:DEBUG: a.py:1 - RAW RESPONSE:\n{reply}\n\n\n10:00:00 - RAW RESPONSE:\n{reply}\n\n\n",
    ],
)
def test_a_reply_is_judged_with_the_request_before_it(check, layout):
    reply = json.dumps(completion(calls=[call(name="other")]))
    assert check(layout.format(request=json.dumps(REQUEST), printed=REQUEST, reply=reply)).codes == ["UNKNOWN_TOOL"]
