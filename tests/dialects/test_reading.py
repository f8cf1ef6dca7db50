"""What counts as a call, a broken call, reasoning or prose in a model's own output."""

import pytest

import iqprobe

PROPERTIES = {"dish": {"type": "string"}, "guests": {"type": "integer"}}
TOOLS = [{"name": "order", "parameters": {"type": "object", "properties": PROPERTIES}}]
SOUP = [("order", {"dish": "soup"})]
HERMES = '<tool_call>{"name": "order", "arguments": {"dish": "soup"}}</tool_call>'
BARE = '{"name": "order", "parameters": {"dish": "soup"}}'


def iquest(dish):
    return f"<iquest_tool_call>order<arg_key>dish</arg_key><arg_value>{dish}</arg_value></iquest_tool_call>"


def read(text, tools=TOOLS):
    result = iqprobe.parse_text(text, tools)
    return [(call.name, call.args) for call in result.calls], [finding.code for finding in result.findings]


@pytest.mark.parametrize("tools", [TOOLS, None])
@pytest.mark.parametrize(
    "text",
    [
        f"Write `{HERMES}` to call it.",
        f"Write ``{iquest('a ` b')}`` to call it.",
        f"Like so:\n```xml\n{HERMES}\n```\nThat is all.",
        f"Like so:\n~~~\n{iquest('soup')}\n~~~",
        f"1. Like so:\n   ```json\n   {BARE}\n   ```\n2. Done.",
        f"```python\nreply = '{HERMES}'\n```",
        "Calls go between <tool_call> and </tool_call> tags.",
        "Calls go inside <tool_call></tool_call> tags, as JSON",
        "<tool_call> is the tag that opens a call.",
        "Guides show <tool_call>{JSON}</tool_call> but the model differs.",
        "It looks like <tool_call>...</tool_call>.",
        "The <function=name> tag holds a <parameter=key> tag.",
        "Mistral writes [TOOL_CALLS] before its calls.",
        "模型把调用写在<tool_call>和</tool_call>之间。",
        "模型使用<iquest_tool_call>标签。",
        "import functools\n>>> print(1)\nAction: none",
        "See [notes(2)] and [x for x in f(y)], or [the docs](a.md).",
        "See [json.dumps()](json.md), [Point(x=1)] and rows[queue.pop()]",
        '{"name": "Ines", "age": 41}',
        '[{"name": "order"}, {"name": "refund"}]',
        '{"name": "order", "description": "Order a dish", "parameters": {"type": "object"}}',
        '{"recipe": {"name": "order", "parameters": {"heat": 3}}}',
        '{"sample": "<function=order></function>"}',
        "a < b, and {x} is a set",
    ],
)
def test_look_alikes_are_prose(text, tools):
    assert read(text, tools) == ([], [])
    assert iqprobe.parse_text(text, tools).text == text


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Sure. <tool_call>", "CALL_TRUNCATED"),
        ("<tool_call>\n<function=ord", "CALL_TRUNCATED"),
        ("<tool_call>\n<function=order>\n<parameter=dish>\nsoup\n</parameter>\n", "CALL_TRUNCATED"),
        ('<tool_call>{"name": "order", "arguments": {"guests": 1', "CALL_TRUNCATED"),
        ("<tool_call>{", "CALL_TRUNCATED"),
        (iquest("soup")[:-40], "CALL_TRUNCATED"),
        (BARE[:-3], "CALL_TRUNCATED"),
        ("[order(dish='so", "CALL_TRUNCATED"),
        ("<|channel|>commentary to=functions.order<|message|>", "CALL_TRUNCATED"),
        ("[TOOL_CALLS]order[ARGS]", "CALL_TRUNCATED"),
        ("<tool_call>\nsoup, please\n</tool_call>", "CALL_MALFORMED"),
        ('Ok. <tool_call>{"name": "order", "arguments": {"guests": two}}</tool_call> Done.', "CALL_MALFORMED"),
        ('<tool_call>{"name": "order", "arguments": {"dish": "soup}}</tool_call>', "CALL_MALFORMED"),
        ('<tool_call>{"name": "order", "arguments": {"dish": "soup"}</tool_call>', "CALL_MALFORMED"),
        ('<tool_call>{"name": "order", "dish": "soup"}</tool_call>', "CALL_MALFORMED"),
        ('<tool_call>{"arguments": {}}</tool_call>', "CALL_MALFORMED"),
        ("Ok. <iquest_tool_call>order<arg_key>dish</arg_key>soup</iquest_tool_call> Done.", "CALL_MALFORMED"),
        ("Ok. <iquest_tool_call>order(dish='soup')</iquest_tool_call> Done.", "CALL_MALFORMED"),
        (iquest("soup</arg_value>, <arg_key>guests</arg_key><arg_value>2"), "CALL_MALFORMED"),
        ("<function_calls>order('soup')</function_calls>", "CALL_MALFORMED"),
        ("<function_calls>order(dish=open('x'))</function_calls>", "CALL_MALFORMED"),
        (" to=functions.order<|channel|>commentary<|message|>soup", "CALL_MALFORMED"),
        (f"<think>{HERMES}</think>", "CALL_IN_REASONING"),
        ("<think>Soup or not", "EMPTY_MESSAGE"),
    ],
)
def test_a_failed_attempt_is_one_error_and_no_call(text, code):
    assert read(text) == ([], [code])


@pytest.mark.parametrize(
    "bad",
    [
        '<tool_call>{"name": "order", "arguments": {"dish": "stew}}</tool_call>\n',
        "<tool_call>{oops}</tool_call>\n",
        "<iquest_tool_call>order<arg_key>dish</arg_key></iquest_tool_call>",
    ],
)
def test_a_bad_call_spares_the_good_one(bad):
    assert read(bad + HERMES) == (SOUP, ["CALL_MALFORMED"])


def test_a_bad_element_spares_the_rest_of_its_array():
    text = '[TOOL_CALLS][{"name": "order", "arguments": {"guests": 1/2}}, ' + BARE + "]"
    assert read(text) == (SOUP, ["CALL_MALFORMED"])


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (HERMES.removesuffix("</tool_call>"), "CALL_REPAIRED"),
        (iquest("soup").replace("</arg_value>", ""), "CALL_REPAIRED"),
        ("<tool_call><function=order><parameter=dish>soup</parameter></tool_call>", "CALL_REPAIRED"),
        ("<tool_call><function=order><parameter=dish>soup</parameter></function>", "CALL_REPAIRED"),
        ("<|tool_call>call:order{dish:soup}<tool_call|>", "CALL_REPAIRED"),
        ('<tool_call>{"name": "order", "arguments": "{\\"dish\\": \\"soup\\"}"}</tool_call>', "CALL_REPAIRED"),
        (HERMES.replace('"soup"', "'soup',"), "BAD_ARGUMENTS"),
    ],
)
def test_a_repair_is_never_silent(text, code):
    assert read(text) == (SOUP, [code])
    assert iqprobe.parse_text(text, TOOLS).calls[0].repairs


def test_an_unclosed_value_ends_at_the_next_declared_argument():
    text = "<function=order>\n<parameter=dish>\nsoup\n<parameter=guests>\n2\n</parameter>\n</function>"
    assert read(text) == ([("order", {"dish": "soup", "guests": 2})], ["CALL_REPAIRED"])


@pytest.mark.parametrize(
    "dish",
    [" two  spaces\n", "&lt;", '"quoted"', "42", "a </arg_value> b", "</iquest_tool_call>", "</think>", HERMES,
     "<arg_key>other</arg_key><arg_value>x", f"as in {iquest('stew')}."],
)  # fmt: skip
def test_a_raw_value_is_verbatim(dish):
    assert read(iquest(dish)) == ([("order", {"dish": dish})], [])


@pytest.mark.parametrize(
    ("text", "reasoning", "prose"),
    [
        (f"Maybe {iquest('stew')}?</think>Here. {HERMES} Enjoy.", f"Maybe {iquest('stew')}?", "Here.  Enjoy."),
        (f"<think>Soup it is.{HERMES}", "Soup it is.", None),
        (f"<think>Try ```\n{{</think>{HERMES}\n```\nx\n```", "Try ```\n{", "```\nx\n```"),
        (f'<think>Use <tool_call>{{"name": "or</think>{HERMES}', 'Use <tool_call>{"name": "or', None),
        (f"[THINK]a[/THINK]{HERMES}</s>", "a", None),
        (
            "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>commentary<|message|>Wait.<|end|>"
            '<|start|>assistant<|channel|>commentary to=functions.order json<|message|>{"dish": "soup"}<|call|>',
            "Hm",
            "Wait.",
        ),
        (f"```json\n{BARE}\n```", None, None),
        (f"```\n{HERMES}\n```\n", None, None),
        (f"Not {BARE.replace('soup', 'stew')} but {HERMES}", None, f"Not {BARE.replace('soup', 'stew')} but"),
        ('all\nComing up.>>>order\n{"dish": "soup"}', None, "Coming up."),
    ],
)
def test_reasoning_and_prose_are_split_from_the_call(text, reasoning, prose):
    result = iqprobe.parse_text(text, TOOLS)
    assert (read(text), result.reasoning, result.text) == ((SOUP, []), reasoning, prose)


def test_a_call_in_a_reasoning_channel_is_a_draft_even_if_the_channel_never_ends():
    assert read(f" to=self<|message|>Perhaps {HERMES}")[0] == []


def test_with_no_schema_a_type_is_marked_as_a_guess():
    (call,) = iqprobe.parse_text(iquest("42")).calls
    assert (call.args, call.repairs) == ({"dish": 42}, ["guessed the type of dish"])


def test_a_type_on_the_wire_beats_the_schema():
    guests = '<｜DSML｜parameter name="guests" string="true">2</｜DSML｜parameter>'
    text = f'<｜DSML｜invoke name="order">{guests}</｜DSML｜invoke>'
    assert read(text) == ([("order", {"guests": "2"})], ["ARG_WRONG_TYPE"])


def test_a_span_counts_bytes():
    result = iqprobe.parse_text("好的。" + HERMES.replace("order", "odrer") + " 完", TOOLS)
    assert result.exchange.body[slice(*result.lead.span)].decode() == HERMES.replace("order", "odrer")


def test_a_changed_tool_list_is_read_again():
    tools = [{"name": "order", "parameters": {"properties": {"dish": {"type": "string"}}}}]
    assert read(iquest("7"), tools)[0] == [("order", {"dish": "7"})]
    tools[0]["parameters"]["properties"]["dish"]["type"] = "integer"
    assert read(iquest("7"), tools)[0] == [("order", {"dish": 7})]


def test_large_inputs_are_read_whole():
    assert len(iqprobe.parse_text(HERMES * 10_000, TOOLS).calls) == 10_000
    dish = '"汤"\n' * 500_000
    assert read(iquest(dish)) == ([("order", {"dish": dish})], [])
    assert not iqprobe.parse_text("<tool_call>{]" * 20_000).ok
    assert read('<tool_call>{"name": "order", "arguments": ' + "[" * 100_000) == ([], ["OVER_LIMIT"])


def test_openais_whole_call_object_between_markers():
    whole = '{"id": "c1", "type": "function", "function": {"name": "order", "arguments": {"dish": "soup"}}}'
    assert read(f"<tool_call>{whole}</tool_call>") == (SOUP, [])
