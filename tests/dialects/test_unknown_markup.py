"""A call in a syntax that the table lacks, and text that only mentions a tool."""

import pytest

from iqprobe import check, parse_text
from tests.support.bodies import completion, encode

SCHEMA = {"type": "object", "properties": {"room": {"type": "string"}}, "required": ["room"]}
TOOLS = [
    {"type": "function", "function": {"name": "book", "description": "Book a room.", "parameters": SCHEMA}},
    {"type": "function", "function": {"name": "now"}},
]

CALLS = [
    '<x:do><x:fn>book</x:fn><x:arg k="room">Attic</x:arg></x:do>',
    "I will do that.\n\n<book>\n<room>Attic</room>\n</book>",
    'One moment. <book room="Attic"/>',
    '我来预订。<use_tool name="book">\n  <param key="room" value="Attic"/>\n</use_tool>\n请稍候。',
    '<|fn_start|>book<|fn_args|>{"room": "Attic"}<|fn_end|>',
    "<｜act｜>book<｜key｜>room<｜value｜>Attic<｜done｜>",
    '<steps>\n<run name="book">\n<arg name="room">Attic</arg>\n</run>\n</steps>',
    "<tool_call><name>book</name><arguments><room>Attic</room></arguments></tool_call>",
    '[CALL]book[WITH]{"room": "Attic"}[/CALL]',
    '[tool: book(room="Attic")]',
    "[[book room=Attic]]",
    "⟦call book⟧⟦room⟧Attic⟦/call⟧",
    "@@invoke book\nroom: Attic\n@@end",
    "【调用工具】book【参数】room=Attic",
    'Thought: a room is needed.\nAction: book\nAction Input: {"room": "Attic"}',
    "<think>Easy.</think><go><id>7</id><fn>functions.book</fn><room>Attic</room></go>",
    "<x:call>now</x:call>",
]
MENTIONS = [
    "I can use book with a room of your choice.",
    "The book tool takes room: a string.",
    'Write <book room="Attic"/> to reserve it.',
    'Like this:\n```xml\n<book room="Attic"/>\n```',
    '`<book room="Attic"/>` is the form.',
    'book(room="Attic")',
    "<b>book</b> takes <i>room</i>.",
    "<table><tr><td>book</td><td>room</td></tr></table>",
    "| Tool | Parameter |\n|---|---|\n| book | room |",
    "Tool: book\nParameters:\n- room: the name of the room",
    "[Tool docs](https://example.com/book?room=1)",
    "<tool><name>book</name><description>Reserves.</description><param>room</param></tool>",
    "<note>You should really book ahead, and ask about the room: it is small.</note>",
    "<book><title>Dune</title></book>",
    "<notebook><room>Attic</room></notebook>",
    '<think>\n<book room="Attic"/>\n</think>It is full.',
    "<status>now</status>",
    "【book】工具需要一个参数，也就是 room：房间名。",
]


def served(text, **message):
    return check(encode(completion(text, **message)), {"tools": TOOLS})


@pytest.mark.parametrize("text", CALLS)
def test_a_call_in_unknown_markup_is_the_servers_fault(text):
    result = served(text)
    assert (result.lead.code, result.lead.layer, result.calls) == ("CALL_IN_CONTENT", "server", [])
    assert "--template" in result.lead.fix


@pytest.mark.parametrize("text", MENTIONS)
def test_a_mention_is_no_call(text):
    assert served(text).ok
    assert parse_text(text, TOOLS).ok


def test_in_a_models_own_output_it_is_not_passed_as_prose():
    result = parse_text(CALLS[0], TOOLS)
    assert (result.lead.code, result.lead.layer) == ("CALL_IN_CONTENT", "client")


def test_in_the_reasoning():
    assert served("", reasoning_content=CALLS[0]).lead.code == "CALL_IN_REASONING"


def test_json_in_unknown_markup_is_recovered_and_no_parser_is_named():
    result = served('<x:do>{"name": "book", "parameters": {"room": "Attic"}}</x:do>')
    assert (result.calls[0].args, result.dialect) == ({"room": "Attic"}, None)
    assert "--template" in result.lead.fix


def test_a_slip_in_a_known_syntax_stays_the_models():
    assert served("<tool_call>\n<function=book>\n<parameter room>Attic</function>").lead.code == "CALL_MALFORMED"


def test_a_call_without_its_opening_wrapper():
    result = served("<function=book>\n<parameter=room>\nAttic\n</parameter>\n</function>\n</tool_call>")
    assert "left out the opening <tool_call>" in result.lead.fix


@pytest.mark.parametrize(("prompt", "codes"), [("Use <book> to reserve.", ["CALL_IN_CONTENT"]), ("Be brief.", [])])
def test_a_call_to_a_tool_that_only_the_prompt_describes(prompt, codes):
    body = encode(completion('{"name": "book", "arguments": {"room": "Attic"}}'))
    result = check(body, {"messages": [{"role": "system", "content": prompt}]})
    assert ([finding.code for finding in result.findings], result.ok) == (codes, True)
