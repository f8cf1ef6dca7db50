"""The audit of a template file and doctor, on a server that runs that template, name the same fault."""

import copy
import json

import jinja2
import pytest

from tests.doctor.standin import StandIn

TEMPLATE = """\
{%- if tools %}
    {{- '<|start|>tools\\n' }}
    {%- for tool in tools %}{{ tool | tojson }}{% endfor %}
    {{- '\\nCall one as <tool_call>{"name": NAME, "arguments": OBJECT}</tool_call>.<|end|>' }}
{%- endif %}
{%- for m in messages %}
    {{- '<|start|>' ~ m.role ~ '\\n' ~ (m.content or '') }}
    {%- for c in m.tool_calls or [] %}
        {{- '<tool_call>{"name": "' ~ c.function.name ~ '", "arguments": ' }}
        {{- c.function.arguments | tojson }}{{ '}</tool_call>' }}
    {%- endfor %}
    {{- '<|end|>' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|start|>assistant\\n' }}{% endif %}"""
CONTENT, OPENING, END = "(m.content or '')", "{{ '<|start|>assistant\\n' }}", "{{- '<|end|>' }}"
NO_PARAMETERS = "{'name': tool.function.name, 'description': tool.function.description} | tojson"

FAULTS = {
    "only the first tool": ("TOOLS_IGNORED", "in tools %}", "in tools[:1] %}"),
    "no parameters": ("TOOLS_IGNORED", "tool | tojson", NO_PARAMETERS),
    "no system message": ("ROLE_DROPPED", "in messages %}", "in messages if m.role != 'system' %}"),
    "no results": ("TOOL_RESULT_DROPPED", "in messages %}", "in messages if m.role != 'tool' %}"),
    "no calls": ("TOOL_CALL_DROPPED", "m.tool_calls or []", "[]"),
    "a wrong key": ("DIALECT_MISMATCH", """'", "arguments": '""", """'", "parameters": '"""),
    "arguments encoded twice": ("TEMPLATE_DOUBLE_ENCODES", "arguments | tojson", "arguments | tojson | tojson"),
    "no name": ("TEMPLATE_CORRUPTS", "c.function.name", "''"),
    "results cut": ("TEMPLATE_CORRUPTS", CONTENT, f"(m.content[:200] if m.role == 'tool' else {CONTENT})"),
    "no end of turn": ("TURN_MARKERS_WRONG", END, "{{- '<|end|>' if m.role != 'assistant' }}"),
    "a wrong opening": ("GENERATION_PROMPT_MISSING", OPENING, OPENING.replace("assistant", "user")),
    "an opening that is closed": ("GENERATION_PROMPT_MISSING", OPENING, OPENING + END),
}


class TemplateServer(StandIn):
    """It renders with Jinja directly, so it shares no code with the sandbox."""

    def __init__(self, text):
        super().__init__("vllm", routes=True)
        environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True)
        environment.filters["tojson"] = json.dumps
        self.template = environment.from_string(text)

    def render(self, request):
        messages = copy.deepcopy(request["messages"])
        for message in messages:
            for call in message.get("tool_calls", ()):
                call["function"]["arguments"] = json.loads(call["function"]["arguments"])
        return self.template.render(messages=messages, tools=request.get("tools"), add_generation_prompt=True)


@pytest.fixture
def verdicts(cli, fake, save):
    """The audit's errors, and doctor's report."""

    def run(text):
        audit = cli("template", "audit", "--json", save("t.jinja", text)).json
        server = TemplateServer(text)
        report = cli("doctor", "--json", "--model", "m", "--base-url", fake(server, get=server).url).json
        return [finding["code"] for finding in audit["findings"] if finding["level"] == "error"], report

    return run


def test_both_pass_the_sound_template(verdicts):
    errors, report = verdicts(TEMPLATE)
    assert (errors, report["verdict"]) == ([], "ready")


@pytest.mark.parametrize(("code", "old", "new"), FAULTS.values(), ids=FAULTS)
def test_both_name_a_planted_fault_with_the_same_code(verdicts, code, old, new):
    assert TEMPLATE.count(old) == 1
    errors, report = verdicts(TEMPLATE.replace(old, new))
    assert (errors, report["cause"]["code"]) == ([code], code)
