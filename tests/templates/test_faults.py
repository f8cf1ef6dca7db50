"""The audit keeps each fault as data, with the conversation that shows it."""

import pytest

from iqprobe.templates.audit import audit_template
from iqprobe.templates.render import rendering
from iqprobe.templates.sandbox import Sandbox
from iqprobe.templates.source import ChatTemplate
from tests.templates.made import EACH, RAW, TAG_CALL, template

END = "{{- '<|end|>\\n' }}"
EXAMPLE = ("<tool_call>…</tool_call>", '<tool_call>{"name": NAME, "arguments": OBJECT}</tool_call>')
PYTHON_CALL = "[{{ c.function.name }}(" + EACH + "{{ k }}=VALUE{{ ', ' if not loop.last }}{% endfor %})]"


@pytest.fixture(scope="module")
def faults():
    with Sandbox() as sandbox:
        yield lambda text: audit_template(ChatTemplate.of_text(text), sandbox).faults


def with_values(expression):
    return template(RAW, expression, call=TAG_CALL)


def in_python(value):
    return template(EXAMPLE[0], "Python", call=PYTHON_CALL.replace("VALUE", value))


PLANTED = [
    ("argument_missing", with_values("{{ v if v is string else (v | tojson if v else '') }}")),
    ("argument_missing", with_values("{{ v if v is string or v is not iterable }}")),
    ("argument_cut", with_values("{{ v[:9000] if v is string else v | tojson }}")),
    ("argument_escaped", with_values("{{ v | e if v is string else v | tojson }}")),
    ("argument_names_missing", template("{{ k }}", "", call=TAG_CALL)),
    ("argument_changed", in_python('"{{ v }}"')),
    (
        "part_missing",
        template(".items() %}", ".items() %}{% if not loop.first %}{% break %}{% endif %}", call=TAG_CALL),
    ),
    ("tools_missing_later", template("{%- if tools %}", "{%- if tools and messages[-1].role != 'tool' %}")),
    ("call_syntax", template("}}}</tool_call>", "}}}")),
    ("call_syntax", template('{"name": "{{', '{"tool": "{{', *EXAMPLE)),
    ("turn_markers", template(END, "{{- '<|end|>\\n' if not m.tool_calls }}")),
]


@pytest.mark.parametrize(("kind", "text"), PLANTED, ids=[kind for kind, _ in PLANTED])
def test_a_planted_fault_is_the_only_one(faults, kind, text):
    assert [fault.kind for fault in faults(text).in_prompts] == [kind]


@pytest.mark.parametrize(
    "text",
    [
        template(*EXAMPLE),
        template(*EXAMPLE, '"arguments"', '"parameters"'),
        template(EXAMPLE[0], "<tool_calls></tool_calls> or <tool_call></tool_call>"),
        template(END, "{{- '<|call|>' if m.tool_calls else '<|end|>\\n' }}"),
        in_python("{{ v | tojson if v is string else v }}"),
    ],
    ids=["an example", "another key throughout", "two examples", "another end after calls", "Python calls"],
)
def test_a_sound_variant_has_no_fault(faults, text):
    found = faults(text)
    assert (found.in_prompts, found.refused) == ((), None)


def test_a_template_that_needs_tools_still_has_its_turns_checked(faults):
    text = "{{ tools | length }}" + template(END, "")
    assert {fault.kind for fault in faults(text).in_prompts} == {"turn_markers"}


def test_a_faults_conversation_shows_it_again(faults):
    text = template("for t in tools", "for t in tools[:1]")
    (fault,) = faults(text).in_prompts
    with rendering(ChatTemplate.of_text(text)) as renderer:
        assert renderer.render_as_server(fault.request) == fault.prompt.text
    assert fault.request["tools"][1]["function"]["name"] not in fault.prompt.text


def test_a_refusal_keeps_its_conversation_and_its_line(faults):
    refused = faults("\n{{ raise_exception('Too long.') if messages | length > 6 }}" + template()).refused
    assert (refused.error.line, len(refused.request["messages"]) > 6) == (2, True)
