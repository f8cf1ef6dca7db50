import pytest

from tests.templates.made import TAG_CALL, request, template


@pytest.fixture
def align(cli, save):
    files = save("t.jinja", template(call=TAG_CALL)), save("r.json", request())
    right = cli("template", "render", *files).raw.decode()

    def run(edit, *flags):
        return cli("template", "align", *files, save("prompt.txt", edit(right)), *flags)

    return run


def test_the_templates_own_prompt_needs_no_change(align):
    done = align(str, "--json")
    assert (done.status, done.json) == (0, {"same": True, "changes": []})


@pytest.mark.parametrize(
    ("old", "new", "part", "yours", "wanted"),
    [
        ("<|open|>user\n请", "<|human|>请", "role marker", "<|human|>", "<|open|>user\n"),
        ("书<|end|>", "书</s>", "end of turn", "</s>\n", "<|end|>\n"),
        ("user\n<reply>", "tool\n<reply>", "result's role", "<|open|>tool\n<reply>", "<|open|>user\n<reply>"),
        ("<think>", "", "think tags", "", "<think>"),
        ("<think>", "<think>\n", "whitespace", "<think>\n", "<think>"),
        ("You run a bookshop.", "", "text", "", "You run a bookshop."),
    ],
)
def test_one_mistake_is_named_first(align, old, new, part, yours, wanted):
    done = align(lambda prompt: prompt.replace(old, new), "--json")
    change, *others = done.json["changes"]
    assert (done.status, change["part"], change["yours"], change["template"]) == (1, part, yours, wanted)
    assert part == "text" or not others


def test_a_call_in_another_syntax_is_one_change(align):
    call = '<tool_call>{"name": "order", "arguments": {"title": "1984", "copies": 2}}</tool_call>'

    def rewritten(prompt):
        return prompt[: prompt.index("<tool_call>order")] + call + prompt.rpartition("</tool_call>")[2]

    (change,) = align(rewritten, "--json").json["changes"]
    assert (change["part"], change["yours"], change["messages"]) == ("call syntax", call, [2])
    assert change["template"].startswith("<tool_call>order<arg_key>")


def test_the_tools_place_and_form(align):
    def moved(prompt):
        return prompt[prompt.index("<|open|>system") :].replace("bookshop.", "bookshop.\n- order: Order a book.")

    advice = [change["advice"] for change in align(moved, "--json").json["changes"] if change["part"] == "tools"]
    assert advice == ["Move the tools section", "Declare the tools as JSON, not as plain text"]


def test_whitespace_is_made_visible_and_a_repeated_change_is_listed_once(align):
    done = align(
        lambda prompt: prompt.replace("书<|end|>\n", "书<|end|> \r\n").replace("shop.<|end|>\n", "shop.<|end|> \r\n")
    )
    assert "1 change to make" in done.out and "<|end|>·\\r\\n" in done.out and "messages[0, 1]" in done.out


def test_reasoning_that_the_template_drops_is_not_taken_for_a_later_repeat(cli, save):
    payload = request()
    payload["messages"][2]["reasoning_content"] = "Order it."
    payload["messages"] += [{"role": "user", "content": "Again."}, *payload["messages"][2:]]
    files = save("t.jinja", template()), save("r.json", payload)
    kept = cli("template", "render", *files, "--var", "keep_thoughts=true").raw
    (change,) = cli("template", "align", *files, save("prompt.txt", kept), "--json").json["changes"]
    assert (change["part"], change["yours"], change["messages"]) == ("think tags", "<think>Order it.</think>", [2])
