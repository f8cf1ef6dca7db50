import subprocess
import sys

import pytest

from iqprobe.core import limits
from tests.templates.made import ENDLESS, TAG_CALL, request, template


@pytest.fixture
def render(cli, save):
    def run(text, *flags, payload=None):
        return cli("template", "render", save("t.jinja", text), save("r.json", payload or request()), *flags)

    return run


def test_the_prompt_goes_out_exactly_with_string_arguments_parsed(render):
    done = render(template(call=TAG_CALL), payload=request(tools=None))
    assert (done.status, done.err) == (0, "")
    assert done.raw.decode() == (
        "<|open|>system\nYou run a bookshop.<|end|>\n<|open|>user\n请订两本书<|end|>\n<|open|>assistant\n"
        "<tool_call>order<arg_key>title</arg_key><arg_value>1984</arg_value><arg_key>copies</arg_key><arg_value>2</arg_value>"
        "</tool_call><|end|>\n<|open|>user\n<reply>On its way.</reply><|end|>\n<|open|>assistant\n<think>"
    )


@pytest.mark.parametrize(
    ("text", "prompt"),
    [
        ("{{ {'z': '<杭>', 'a': 1} | tojson }}", '{"z": "<杭>", "a": 1}'),
        ("{{ {'z': '杭', 'a': 1} | tojson(true, separators=(',', ':'), sort_keys=true) }}", '{"a":1,"z":"\\u676d"}'),
        ("  {% if true %}\nx\n  {% endif %}\ny\n", "x\ny"),
        ("{% for n in [1, 2, 3] %}{% if n == 2 %}{% break %}{% endif %}{{ n }}{% endfor %}", "1"),
        ("{% generation %}said{% endgeneration %}", "said"),
        ("{{ ('{\"a\": 7}' | fromjson).a }}", "7"),
        ("{{ strftime_now('%Y') | length }}", "4"),
        ("{{ 'content' in messages[2] }} {{ documents is none }}", "False True"),
        ("\x1b[31m{{ '\\r\\n' }}", "\x1b[31m\r\n"),
    ],
)
def test_jinja_is_set_up_as_in_transformers(render, text, prompt):
    assert render(text).raw.decode() == prompt


def test_reasoning_is_given_under_the_names_that_templates_read(render):
    payload = {"messages": [{"role": "assistant", "content": "", "reasoning": "hm"}]}
    assert render("{{ messages[0].thinking }} {{ messages[0].reasoning_content }}", payload=payload).out == "hm hm"


def test_var_outranks_the_payloads_switches(render):
    payload = request(chat_template_kwargs={"enable_thinking": False})
    assert render(template(), payload=payload).out.endswith("<think></think>")
    assert render(template(), "--var", "enable_thinking=True", payload=payload).out.endswith("assistant\n<think>")
    assert render(template(), "--var", "oops").status == 2


def test_a_template_that_takes_only_string_arguments_gets_them(render):
    assert render("{{ '>' + messages[2].tool_calls[0].function.arguments }}").out == '>{"title": "1984", "copies": 2}'


def test_a_token_that_the_source_lacks_is_empty_and_noted(render):
    done = render("{{ bos_token + 'x' }}")
    assert done.out == "x" and "--var bos_token=" in done.err


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("{{ raise_exception('No tools here.') }}", "No tools here."),
        ("{{ nothing.at.all }}", "'nothing' is undefined"),
        ("{% if %}", "TemplateSyntaxError"),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{{ ''.__class__.__mro__ }}", "unsafe"),
    ],
)
def test_an_error_shows_the_templates_line(render, line, reason):
    done = render(f"first\n{line}\nlast")
    assert (done.status, done.out) == (1, "")
    assert done.err.startswith("TEMPLATE_ERROR:") and reason in done.err and f"2 | {line}" in done.err


@pytest.mark.parametrize(
    "text",
    [
        ENDLESS,
        "{{ 'x' * 10 ** 7 }}",
        "{{ 9 ** (9 ** 9) }}",
        "{{ 10 ** 5000 }}",
        "{{ range(10 ** 9) | list }}",
        "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
        pytest.param(
            "{{ 'x' * 2 ** 31 }}", marks=pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
        ),
    ],
)
def test_a_runaway_template_is_refused_and_the_next_is_still_audited(cli, save, monkeypatch, text):
    monkeypatch.setattr(limits, "TEMPLATE_SECONDS", 2)
    done = cli("template", "audit", "--json", save("bad.jinja", text), save("good.jinja", template()))
    bad, good = done.lines
    assert (done.status, bad["findings"][0]["code"], bad["tested"], good["ok"]) == (2, "OVER_LIMIT", False, True)


def test_the_library_runs_a_callers_script_once_and_stays_light(home, save):
    save("t.jinja", template())
    save("work/jinja2.py", "raise SystemExit('the current folder was imported')")
    script = """
import os, sys, iqprobe
print("ran")
text = open("t.jinja", encoding="utf-8").read()
os.chdir("work")
print(iqprobe.parse_text('<tool_call>{"name": "f", "arguments": {}}</tool_call>', template=text).ok)
print(sorted({"typer", "httpcore", "jinja2", "rich"} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-X", "utf8", save("main.py", script)], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["ran", "True", "[]"], "")
