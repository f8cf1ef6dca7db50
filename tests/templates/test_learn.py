import pytest

import iqprobe
from iqprobe.templates import parse
from tests.templates.made import ARGUMENTS, EACH, ENDLESS, ORDER, RAW, TOOLS, template

NAME, JSON = "{{ c.function.name }}", "{{ " + ARGUMENTS + " }}"
COMMA = "{{ ', ' if not loop.last }}"
# Each syntax as a template writes it, and as the model would.
SYNTAXES = {
    "object": ('<do>{"tool": "' + NAME + '", "with": ' + JSON + "}</do>",
        '<do>{"tool": "order", "with": {"title": "1984", "copies": 2}}</do>'),
    "array": ("{{ '[DO][' if loop.first }}{\"" + NAME + '": ' + JSON + "}{{ ']' if loop.last else ', ' }}",
        '[DO][{"order": {"title": "1984", "copies": 2}}]'),
    "whole call object": ("<do>{{ c | tojson }}</do>",
        '<do>{"id": "x9", "type": "function", "function": {"name": "order", "arguments": '
        '{"title": "1984", "copies": 2}}}</do>'),
    "header": ("<|do|>" + NAME + "#{{ loop.index0 }}<|with|>" + JSON + "<|done|>",
        '<|do|>order#7<|with|>{"title": "1984", "copies": 2}<|done|>'),
    "wrapped header": ("{{ '<all>' if loop.first }}<do>{{ c.id }}<n>" + NAME + "<a>" + JSON + "</do>"
        "{{ '</all>' if loop.last }}",
        '<all><do>k3<n>order<a>{"title": "1984", "copies": 2}</do></all>'),
    "tags": ("<do " + NAME + ">" + EACH + "<set {{ k }}>" + RAW + "</set>{% endfor %}</do>",
        "<do order><set title>1984</set><set copies>2</set></do>"),
    "typed tags": ('<do name="' + NAME + '">' + EACH + '<v key="{{ k }}" text="{{ (v is string) | tojson }}">' + RAW
        + "</v>{% endfor %}</do>",
        '<do name="order"><v key="title" text="true">1984</v><v key="copies" text="false">2</v></do>'),
    "python": ("<py>" + NAME + "(" + EACH + "{{ k }}={{ v | tojson }}" + COMMA + "{% endfor %})</py>",
        '<py>order(title="1984", copies=2)</py>'),
}  # fmt: skip


@pytest.mark.parametrize(("call", "written"), SYNTAXES.values(), ids=SYNTAXES)
def test_an_unknown_syntax_is_read_from_its_template_alone(call, written):
    result = iqprobe.parse_text(f"Hm.</think>Ordering. {written}<|end|>", TOOLS, template=template(call=call))
    assert [(call.name, call.args, call.dialect, call.repairs) for call in result.calls] == [
        ("order", ORDER, "learned", [])
    ]
    assert (result.findings, result.text, result.reasoning) == ([], "Ordering.", "Hm.")


def test_unknown_thought_markers_are_learned_too():
    text = template("think>", "mull>")
    result = iqprobe.parse_text(
        '<mull><tool_call>{"name": "order", "arguments": {}}</tool_call></mull>No.', template=text
    )
    assert (result.calls, result.text) == ([], "No.")


def test_a_template_is_learned_once(monkeypatch):
    text = template(call=SYNTAXES["tags"][0]) + "{# once #}"
    iqprobe.parse_text("x", template=text)
    monkeypatch.setattr(parse, "dialect_of", None)
    assert iqprobe.parse_text(SYNTAXES["tags"][1], TOOLS, template=text).calls[0].args == ORDER


def test_the_table_is_the_fallback_and_a_bad_template_is_a_finding(monkeypatch):
    monkeypatch.setattr("iqprobe.core.limits.TEMPLATE_SECONDS", 1)
    known = '<tool_call>{"name": "order", "arguments": {}}</tool_call>'
    plain = iqprobe.parse_text(known, TOOLS, template="{{ messages[-1].content }}")
    assert plain.ok and plain.calls and "template" in plain.skipped
    for text, code in (("{% if %}", "BAD_INPUT"), (ENDLESS, "OVER_LIMIT")):
        result = iqprobe.parse_text(known, TOOLS, template=text)
        assert ([finding.code for finding in result.findings], len(result.calls)) == ([code], 1)


def test_parse_check_reads_it_by_template_or_by_the_printed_row(cli, save):
    call, written = SYNTAXES["tags"]
    body = {"choices": [{"index": 0, "message": {"role": "assistant", "content": written}, "finish_reason": "stop"}]}
    check = ("parse-check", save("body.json", body), "--request", save("tools.json", TOOLS), "--json")
    assert cli(*check).json["calls"] == []
    learned = cli(*check, "--template", save("t.jinja", template(call=call)))
    assert (learned.codes, learned.json["calls"][0]["args"]) == (["CALL_IN_CONTENT"], ORDER)
    save("iqprobe.toml", cli("template", "dialect", "t.jinja", "--name", "shop").raw)
    assert [(call["dialect"], call["args"]) for call in cli(*check).json["calls"]] == [("shop", ORDER)]


def test_a_template_without_calls_has_no_row(cli, save):
    done = cli("template", "dialect", save("t.jinja", "{{ messages[-1].content }}"))
    assert (done.status, done.out) == (1, "")
