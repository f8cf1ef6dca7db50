import copy

import pytest

from iqprobe.templates.audit import audit_template
from iqprobe.templates.chat_request import as_chat_request
from iqprobe.templates.sandbox import Sandbox
from iqprobe.templates.source import ChatTemplate
from tests.templates.made import ARGUMENTS, EACH, TAG_CALL, request, template

DECLARATION = "{{ t.function | tojson }}"
RESULT = "'<|open|>user\\n<reply>' ~ m.content"
CALL_LOOP = "m.tool_calls or []"
ONLY_OBJECTS = "(c.function.arguments if c.function.arguments is mapping else {})."
OTHER_ROLES = "{%- else %}\n"


@pytest.fixture(scope="module")
def audit():
    with Sandbox() as sandbox:

        def run(text, request=None):
            request = request and as_chat_request(request)
            return audit_template(ChatTemplate.of_text(text), sandbox, request=request).to_dict()

        yield run


def codes(result, level):
    return [finding["code"] for finding in result["findings"] if finding["level"] == level]


def test_a_sound_template_has_no_findings_and_all_its_facts(audit):
    result = audit(template())
    assert (result["ok"], result["findings"], result["dialect"]) == (True, [], "hermes")
    assert result["facts"] == {
        "tools_rendered": True,
        "tool_calls_rendered": True,
        "tool_result_rendered": True,
        "parallel_calls_rendered": True,
        "system_role": "ok",
        "developer_role": "ok",
        "content_parts": "prints_list",
        "prose_beside_call": "ok",
        "string_arguments": "ok",
        "content_none": "ok",
        "generation_prompt_opens_think": True,
        "thinking_switches": ["enable_thinking"],
        "history_reasoning_dropped": True,
        "prefix_stable": False,
    }
    assert result["markers"]["user"] == {"open": "<|open|>user\n", "close": "<|end|>\n"}
    assert result["markers"]["result_turn"] == "user"
    assert [(switch["name"], switch["default"], switch["effect"]) for switch in result["switches"]] == [
        ("enable_thinking", True, "false closes the thought"),
        ("keep_thoughts", False, "true keeps past reasoning"),
    ]


@pytest.mark.parametrize(
    ("edits", "code"),
    [
        (("{%- if tools %}", "{%- if false %}"), "TOOLS_IGNORED"),
        (("{%- if tools %}", "{%- if tools and messages[0].role == 'system' %}"), "TOOLS_IGNORED"),
        (("{%- if tools %}", "{%- if tools and messages[-1].role == 'user' %}"), "TOOLS_IGNORED"),
        (("{%- if tools %}", "{%- if tools and messages | length < 3 %}"), "TOOLS_IGNORED"),
        (("('<think>' if", "('<|end|>' if"), "GENERATION_PROMPT_MISSING"),
        ((CALL_LOOP, "[]"), "TOOL_CALL_DROPPED"),
        ((CALL_LOOP, "(m.tool_calls or [])[:1]"), "PARALLEL_CALL_DROPPED"),
        ((RESULT, "''"), "TOOL_RESULT_DROPPED"),
        ((RESULT, RESULT + "[:500]"), "TEMPLATE_CORRUPTS"),
        ((RESULT, RESULT + " | e | string"), "TEMPLATE_CORRUPTS"),
        (('"{{ c.function.name }}"', '""'), "TEMPLATE_CORRUPTS"),
        ((ARGUMENTS, ARGUMENTS + " | tojson"), "TEMPLATE_DOUBLE_ENCODES"),
        (("<tool_call>{", "<act>{", "}</tool_call>", "}</act>"), "DIALECT_MISMATCH"),
        (("if add_generation_prompt", "if false"), "GENERATION_PROMPT_MISSING"),
        ((RESULT, "raise_exception('no')"), "TEMPLATE_ERROR"),
        (
            (ARGUMENTS, "c.function.arguments | tojson ~ ('' + (c.function.arguments.values() | first))"),
            "TEMPLATE_ERROR",
        ),
        ((DECLARATION, "{{ t.a.b }}"), "TEMPLATE_ERROR"),
        ((OTHER_ROLES, "{%- elif m.role == 'user' %}\n"), "ROLE_DROPPED"),
        ((OTHER_ROLES, "{%- elif m.role == 'human' %}\n"), "PROMPT_IGNORED"),
    ],
)
def test_each_fault_is_the_one_error(audit, edits, code):
    result = audit(template(*edits))
    assert (result["ok"], codes(result, "error")) == (False, [code])


def test_an_argument_that_is_false_must_not_vanish(audit):
    result = audit(template(".items() %}", ".items() if v %}", call=TAG_CALL))
    assert result["findings"][0]["message"] == "an argument that is false or 0 is dropped"


def test_python_calls_with_unquoted_strings_are_corrupt(audit):
    call = "[{{ c.function.name }}(" + EACH + "{{ k }}={{ v }}{{ ', ' if not loop.last }}{% endfor %})]"
    assert codes(audit(template("<tool_call>…</tool_call>", "Python", call=call)), "error") == ["TEMPLATE_CORRUPTS"]


@pytest.mark.parametrize(
    ("text", "fact", "value", "code"),
    [
        (template(call=TAG_CALL), "string_arguments", "raises", "STRING_ARGUMENTS_BREAK"),
        (
            template(ARGUMENTS, "c.function.arguments | tojson"),
            "string_arguments",
            "double_encoded",
            "TEMPLATE_DOUBLE_ENCODES",
        ),
        (
            template("c.function.arguments.", ONLY_OBJECTS, call=TAG_CALL),
            "string_arguments",
            "lost",
            "STRING_ARGUMENTS_BREAK",
        ),
        (template("m.content or ''", "m.content"), "content_none", "prints_None", "NULL_CONTENT_BREAKS"),
        (template("m.content or ''", "'' + m.content"), "content_none", "raises", "NULL_CONTENT_BREAKS"),
        (template(OTHER_ROLES, "{%- elif m.role != 'developer' %}\n"), "developer_role", "dropped", "ROLE_DROPPED"),
        (
            template(DECLARATION, "{{ t.function.description }}: {{ t.function.parameters.properties | list }}"),
            "tools_rendered",
            True,
            "SCHEMA_PART_LOST",
        ),
    ],
    ids=range(7),
)
def test_what_servers_shield_a_template_from_is_a_warning(audit, text, fact, value, code):
    result = audit(text)
    assert (result["ok"], result["facts"][fact], codes(result, "warning")) == (True, value, [code])


def test_no_tool_support_is_said_once(audit):
    result = audit(
        "{% for m in messages if m.role != 'tool' %}[{{ m.role }}] {{ m.content }}\n{% endfor %}[assistant] "
    )
    assert [finding["code"] for finding in result["findings"]] == ["TOOLS_IGNORED"]
    assert "no tool support" in result["findings"][0]["message"]


def test_a_template_that_reads_only_content_parts_is_still_measured(audit):
    result = audit(template("m.content or ''", "m.content[0].text if m.content", "~ m.content", "~ m.content[0].text"))
    assert (result["ok"], codes(result, "warning")) == (True, ["TEMPLATE_REFUSES"])


def test_a_switch_that_is_read_and_changes_nothing_is_not_listed(audit):
    result = audit(template("else '<think></think>'", "else '<think>'"))
    assert result["facts"]["thinking_switches"] == []


def test_errors_come_before_warnings(audit):
    result = audit(template(CALL_LOOP, "[]", RESULT, "''", OTHER_ROLES, "{%- elif m.role != 'developer' %}\n"))
    assert [f["code"] for f in result["findings"]] == ["TOOL_CALL_DROPPED", "TOOL_RESULT_DROPPED", "ROLE_DROPPED"]


def places(result, code):
    return [finding["request_path"] for finding in result["findings"] if finding["code"] == code]


def test_a_sound_request_adds_nothing(audit):
    assert audit(template(), request=request())["findings"] == []


def test_fields_of_a_request_that_never_reach_the_prompt(audit):
    payload = copy.deepcopy(request(functions=[{"name": "old"}], chat_template_kwargs={"thinking": False}))
    payload["messages"][0]["role"] = "developer"
    payload["tools"][0]["function"]["parameters"]["properties"]["copies"]["minimum"] = 1
    declaration = "{{ t.function.description }}{{ t.function.parameters.properties | list }}"
    text = template(DECLARATION, declaration, OTHER_ROLES, "{%- elif m.role != 'developer' %}\n")
    assert places(audit(text, request=payload), "FIELD_NOT_RENDERED") == [
        "functions",
        "messages[0].content",
        "tools[0].function.parameters.properties.copies.minimum",
        "chat_template_kwargs.thinking",
    ]


def test_parameters_that_raw_tags_cannot_carry(audit):
    payload = copy.deepcopy(request({"title": "a</arg_value>b"}))
    payload["tools"][0]["function"]["parameters"]["properties"]["note"] = {"type": ["string", "null"]}
    assert places(audit(template(), request=payload), "PARAMETER_UNSAFE") == []
    assert places(audit(template(call=TAG_CALL), request=payload), "PARAMETER_UNSAFE") == [
        "tools[0].function.parameters.properties.note",
        "messages[2].tool_calls[0].function.arguments.title",
    ]


def test_the_screen_shows_behaviour_and_keeps_a_templates_text_as_text(cli, save):
    done = cli("template", "audit", save("t.jinja", template("<reply>", "\x1b[2J[red]<reply>", call=TAG_CALL)))
    assert done.status == 0 and "\x1b" not in done.out and len(done.out.splitlines()) <= 24
    for shown in ("\\x1b[2J[red]<reply>…", "none can hold </arg_value>", "--tool-call-parser glm47", "thought is open"):
        assert shown in done.out


def test_levels_can_be_moved(cli, save):
    assert (
        cli("template", "audit", save("a.jinja", template(CALL_LOOP, "[]")), "--ignore", "TOOL_CALL_DROPPED").status
        == 0
    )
    assert (
        cli("template", "audit", save("b.jinja", template(call=TAG_CALL)), "--fail-on", "STRING_ARGUMENTS_BREAK").status
        == 1
    )
