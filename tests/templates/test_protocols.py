"""The template commands read a request in any protocol."""

import pytest

from tests.templates.made import ORDER, SCHEMA, TOOLS, request, template

SYSTEM, QUESTION, RESULT = "You run a bookshop.", "请订两本书", "On its way."
DECLARED = {"name": "order", "description": "Order a book."}
REQUESTS = {
    "anthropic": {
        "max_tokens": 100,
        "system": [{"type": "text", "text": SYSTEM}],
        "tools": [DECLARED | {"input_schema": SCHEMA}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": QUESTION}]},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "a1", "name": "order", "input": ORDER}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a1", "content": RESULT}]},
        ],
    },
    "openai-responses": {
        "instructions": SYSTEM,
        "tools": [DECLARED | {"type": "function", "parameters": SCHEMA}],
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": QUESTION}]},
            {"type": "function_call", "call_id": "a1", "name": "order", "arguments": '{"title": "1984", "copies": 2}'},
            {"type": "function_call_output", "call_id": "a1", "output": RESULT},
        ],
    },
    "ollama": {
        "options": {"num_ctx": 4096},
        "tools": TOOLS,
        "messages": [
            {"role": "system", "content": SYSTEM},
            {"role": "user", "content": QUESTION},
            {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "order", "arguments": ORDER}}]},
            {"role": "tool", "tool_name": "order", "content": RESULT},
        ],
    },
    "gemini": {
        "systemInstruction": {"parts": [{"text": SYSTEM}]},
        "tools": [{"functionDeclarations": [DECLARED | {"parameters": SCHEMA}]}],
        "contents": [
            {"role": "user", "parts": [{"text": QUESTION}]},
            {"role": "model", "parts": [{"functionCall": {"name": "order", "args": ORDER}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "order", "response": {"output": RESULT}}}]},
        ],
    },
}
PARTS = {"messages": [{"role": "user", "content": [{"type": "text", "text": "One"}, {"type": "text", "text": "Two"}]}]}


@pytest.mark.parametrize("protocol", REQUESTS)
def test_a_native_request_renders_as_its_chat_form_does(cli, save, protocol):
    source, native = save("t.jinja", template()), save("native.json", REQUESTS[protocol])
    done = cli("template", "render", source, native)
    expected = cli("template", "render", source, save("chat.json", request())).out
    # Gemini's result is an object, so only the text around it can be the same.
    before_result, _, after_result = expected.partition(RESULT)
    assert done.out.startswith(before_result) and RESULT in done.out and done.out.endswith(after_result)
    assert f"in the {protocol} protocol" in done.err
    assert cli("template", "align", source, native, save("prompt.txt", done.out)).status == 0


@pytest.mark.parametrize("protocol", REQUESTS)
def test_a_native_request_is_audited(cli, save, protocol):
    def codes(text):
        payload = save("r.json", REQUESTS[protocol])
        return cli("template", "audit", "--json", save("t.jinja", text), "--payload", payload).codes

    assert codes(template()) == []
    drops_this_system_text = template(
        "for m in messages %}\n", "for m in messages if 'book' not in m.content | string %}\n"
    )
    assert codes(drops_this_system_text) == ["FIELD_NOT_RENDERED"]


@pytest.mark.parametrize(
    ("content", "prompt"),
    [
        ("{{ '' + messages[0].content }}", "One\nTwo"),
        ("{{ messages[0].content }}", "One\nTwo"),
        ("{% for part in messages[0].content %}({{ part.text }}){% endfor %}", "(One)(Two)"),
    ],
)
def test_text_parts_are_joined_only_for_a_template_that_takes_strings(cli, save, content, prompt):
    assert cli("template", "render", save("t.jinja", content), save("r.json", PARTS)).out == prompt


def test_null_content_in_a_request_is_replaced_as_a_server_does(cli, save):
    source = save("t.jinja", template("m.content or ''", "'' + m.content"))
    done = cli("template", "audit", "--json", source, "--payload", save("r.json", request()))
    assert (done.status, done.codes) == (0, ["NULL_CONTENT_BREAKS"])
