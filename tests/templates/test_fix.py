"""`template fix` removes each planted fault, changes no prompt that was right, and loses no file."""

import pytest

from iqprobe.templates.mend.fix import mend_template
from iqprobe.templates.render import rendering
from iqprobe.templates.sandbox import Sandbox
from iqprobe.templates.source import ChatTemplate
from tests.templates.made import ARGUMENTS, EACH, ORDER, TAG_CALL, TOOLS, request, strict_template, template

TOOL_BRANCH, CALLS = "{%- elif m.role == 'tool' %}", "m.tool_calls or []"
EXAMPLE = ("<tool_call>…</tool_call>", '<tool_call>{"name": NAME, "arguments": OBJECT}</tool_call>')
OTHER_ROLES = ("{%- else %}", "{%- elif m.role != 'tool' %}")
OPENING = template()[template().index("{%- if add_generation_prompt %}") :]
LOOP = "{%- for m in messages %}\n    {%- if m.role == 'assistant' %}"


@pytest.fixture(scope="module")
def sandbox():
    with Sandbox() as running:
        yield running


@pytest.fixture
def mend(sandbox):
    return lambda text: mend_template(ChatTemplate.of_text(text), sandbox)


@pytest.fixture
def prompt(sandbox):
    def render(text, body):
        with rendering(ChatTemplate.of_text(text), sandbox) as renderer:
            return renderer.render_request(body)

    return render


def errors(mended):
    return [finding.code for finding in mended.findings if finding.is_error]


def two_calls():
    body = request()
    *earlier, turn, result = body["messages"]
    second = {"id": "a2", "type": "function", "function": {"name": "order", "arguments": '{"title": "Emma"}'}}
    turn = turn | {"content": "", "tool_calls": [*turn["tool_calls"], second]}
    return body | {
        "messages": [*earlier, turn, result, {"role": "tool", "tool_call_id": "a2", "content": "Sold <out>."}]
    }


def chat(*turns):
    return {"messages": [{"role": role, "content": text} for role, text in turns], "tools": TOOLS}


PLANTED = {
    "another role for results": ("TOOL_RESULT_DROPPED", "m.role == 'tool'", "m.role == 'ipython'", *OTHER_ROLES),
    "results filtered out": ("TOOL_RESULT_DROPPED", LOOP, LOOP.replace("messages", "messages if m.role != 'tool'")),
    "results refused": ("TEMPLATE_ERROR", TOOL_BRANCH, TOOL_BRANCH + "{{- raise_exception('No.') }}"),
    "results cut": ("TEMPLATE_CORRUPTS", "m.content ~ '</reply>", "m.content[:99] ~ '</reply>"),
    "results escaped": ("TEMPLATE_CORRUPTS", "m.content ~ '</reply>", "m.content | e ~ '</reply>"),
    "no calls": ("TOOL_CALL_DROPPED", CALLS, "[]"),
    "only the first call": ("PARALLEL_CALL_DROPPED", CALLS, f"({CALLS})[:1]"),
    "encoded twice": ("TEMPLATE_DOUBLE_ENCODES", "| tojson)", "| tojson | tojson)"),
    "arguments as Python": ("TEMPLATE_CORRUPTS", ARGUMENTS, "c.function.arguments"),
    "another marker": ("DIALECT_MISMATCH", "<tool_call>{", "<invoke>{", "}</tool_call>", "}</invoke>"),
    "no closing marker": ("DIALECT_MISMATCH", "}}}</tool_call>", "}}}"),
    "no tools": ("TOOLS_IGNORED", "{%- if tools %}", "{%- set tools = [] %}{%- if tools %}"),
    "only the first tool": ("TOOLS_IGNORED", "in tools %}", "in tools[:1] %}"),
    "tools under another name": ("TOOLS_IGNORED", "if tools", "if my_tools", "in tools", "in my_tools"),
    "tools only at first": ("TOOLS_IGNORED", "if tools", "if tools and messages[-1].role != 'tool'"),
    "no opening": ("GENERATION_PROMPT_MISSING", "if add_generation_prompt", "if false"),
    "no end after a call": ("TURN_MARKERS_WRONG", "{{- '<|end|>\\n' }}", "{{- '<|end|>\\n' if not m.tool_calls }}"),
    "a generator": ("TEMPLATE_ERROR", "t.function | tojson", "([t] | map(attribute='function') | tojson)[1:-1]"),
    "append and pop": (
        "TEMPLATE_ERROR", LOOP,
        "{%- set kept = [0] %}{%- for m in messages %}{%- set _ = kept.append(m) %}{%- endfor %}"
        "{%- set zero = kept.pop(0) %}" + LOOP.replace("messages", "kept"),
    ),
    "append in a do tag": (
        "TEMPLATE_ERROR", LOOP,
        "{%- set kept = [] %}{%- for m in messages %}{%- do kept.append(m) %}{%- endfor %}"
        + LOOP.replace("messages", "kept"),
    ),
}  # fmt: skip


@pytest.mark.parametrize("planted", PLANTED.values(), ids=PLANTED)
def test_a_planted_fault_is_mended_back_to_the_sound_prompt(mend, prompt, planted):
    code, *edits = planted
    mended = mend(template(*edits))
    assert (errors(mended), mended.fixed_codes[0]) == ([], code)
    assert prompt(mended.text, two_calls()) == prompt(template(), two_calls())
    assert mend(mended.text).text == mended.text


def test_a_wrong_key_becomes_the_one_in_the_instructions(mend, prompt):
    mended = mend(template('", "arguments": ', '", "input": ', *EXAMPLE))
    assert prompt(mended.text, request()) == prompt(template(*EXAMPLE), request())


@pytest.mark.parametrize("opening", ["", "{%- if add_generation_prompt %}<|open|>user\n{% endif %}"])
def test_an_opening_is_copied_from_a_past_answer(mend, prompt, opening):
    mended = mend(template(OPENING, opening))
    assert prompt(mended.text, request()).endswith("</reply><|end|>\n<|open|>assistant\n")


def test_calls_are_written_as_the_instructions_show_if_there_is_no_code_for_them(mend, prompt):
    mended = mend(template("{%- for c in m.tool_calls or [] %}{% endfor %}", "", *EXAMPLE, call=""))
    assert prompt(mended.text, request()) == prompt(template(*EXAMPLE), request())


def test_no_call_syntax_is_made_up(mend):
    mended = mend(template("{%- for c in m.tool_calls or [] %}{% endfor %}", "", call=""))
    assert errors(mended) == ["TOOL_CALL_DROPPED"] and "never makes up" in mended.findings[0].fix
    assert "arguments" not in mended.text


def test_a_template_that_takes_one_call_gets_each_with_its_own_result(mend, prompt):
    mended = mend(template(CALLS, "([m.tool_calls[0]] if m.tool_calls else [])"))
    body = two_calls()
    body["messages"][-2:] = reversed(body["messages"][-2:])
    text = prompt(mended.text, body)
    assert text.index("Emma") < text.index("Sold <out>.") < text.index("1984") < text.index("On its way.")


def test_a_python_call_gets_its_quotes(mend, prompt):
    call = "[{{ c.function.name }}(" + EACH + "{{ k }}={{ v }}{{ ', ' if not loop.last }}{% endfor %})]"
    mended = mend(template(EXAMPLE[0], "Python", call=call))
    text = prompt(mended.text, request(ORDER | {"gift": True, "to": [{"name": "O'Hara", "note": None}]}))
    assert """[order(title="1984", copies=2, gift=True, to=[{'name': "O'Hara", 'note': None}])]""" in text


def test_a_late_instruction_stays_in_its_place_so_that_earlier_bytes_stay(mend, prompt):
    mended = mend(strict_template())
    earlier = [("developer", "One."), ("system", "Two."), ("user", "Three."), ("user", "Four."), ("assistant", "Five.")]
    before = prompt(mended.text, chat(*earlier) | {"add_generation_prompt": False})
    later = prompt(mended.text, chat(*earlier, ("user", "Six."), ("system", "Seven.")))
    assert "<|open|>system\nOne.\n\nTwo.<|end|>\n<|open|>user\nThree.\n\nFour.<|end|>" in before
    assert later.startswith(before + "<|open|>user\nSix.\n\nSeven.<|end|>")
    assert prompt(mended.text, request()) == prompt(strict_template(), request())


def test_an_ordinary_tool_loop_of_a_sound_template_changes_only_if_asked(sandbox, prompt):
    text = template("{%- else %}", "{%- elif m.role != 'system' or messages[-1].role != 'tool' %}")
    kept, changed = (mend_template(ChatTemplate.of_text(text), sandbox, for_agents=asked) for asked in (False, True))
    assert prompt(kept.text, request()) == prompt(text, request()) and "--for-agents" in kept.findings[0].fix
    assert "You run a bookshop." in prompt(changed.text, request())


def test_a_refusal_never_becomes_a_silent_loss(mend):
    refusing = "{%- elif m.role == 'tool' %}{{ raise_exception('No.') }}{%- elif m.role == 'never' and m.x > 1 %}"
    assert errors(mend(template(TOOL_BRANCH, refusing, "m.content ~ '</reply>", "'</reply>"))) == ["TEMPLATE_ERROR"]


def test_only_what_is_needed_is_added_and_each_part_says_why(mend):
    sound = mend(template()).text
    assert [mend.code for mend in mend(template()).mended.applied] == ["FIELD_NOT_RENDERED"]
    assert sound.endswith(template()) and sound.count("{#- iqprobe: ") == 1


def test_servers_guess_the_same_content_format_as_before(mend):
    added = mend(strict_template()).text.removesuffix(strict_template())
    assert not any(word in added for word in ("image", "audio", "video", "vision", "dict(", "in turn.content %}"))


def test_filters_that_llama_cpp_lacks_are_replaced_or_named(mend):
    mended = mend("{%- set a = [2, 1] | min %}{%- set b = [1] | sum %}" + template())
    assert "[2, 1] | sort | first" in mended.text and "TEMPLATE_NOT_PORTABLE" in mended.fixed_codes
    (left,) = mended.findings
    assert "`sum`" in left.message and "| sum" in mended.text.split("\n")[left.line - 1]


def test_string_arguments_that_need_parsing_are_left_with_the_reason(mend):
    (left,) = mend(template(call=TAG_CALL)).findings
    assert left.code == "STRING_ARGUMENTS_BREAK" and left.fix.startswith("Not mended. The template needs")


def test_a_template_that_demands_reasoning_is_audited_learned_and_mended(cli, save, mend, prompt):
    demand = "{{- raise_exception('Think.') if m.reasoning_content is not string }}{{- m.content or '' }}"
    text = template("{{- m.content or '' }}", demand)
    audit = cli("template", "audit", "--json", save("t.jinja", text)).json
    assert (audit["ok"], audit["dialect"]) == (True, "hermes")
    assert ["reasoning is sent back" in finding["message"] for finding in audit["findings"]] == [True]
    assert prompt(mend(text).text, request()) == prompt(template(), request())


def test_named_templates_become_branches_of_one_file(sandbox, prompt):
    plain = template("<|open|>", "<|plain|>")
    mended = mend_template(ChatTemplate("model", {"default": plain + "\n", "tool_use": template()}), sandbox)
    without_tools = {"messages": request()["messages"][:2]}
    assert prompt(mended.text, request()) == prompt(template(), request())
    assert prompt(mended.text, without_tools) == prompt(plain, without_tools)


def test_the_audit_names_the_agents_and_their_servers(cli, save):
    (warning,) = cli("template", "audit", "--json", save("t.jinja", strict_template())).json["findings"]
    assert (warning["code"], warning["level"], warning["line"]) == ("TEMPLATE_REFUSES", "warning", 3)
    assert "Claude Code (on llama.cpp)" in warning["message"] and "pi (on vLLM or SGLang)" in warning["message"]
    assert "OpenCode" not in warning["message"]


def test_the_audit_points_at_the_line_and_gives_the_command(cli, save):
    text = template(CALLS, f"({CALLS})[:1]")
    finding = cli("template", "audit", "--json", save("t.jinja", text)).json["findings"][0]
    assert "[:1]" in text.split("\n")[finding["line"] - 1] and f"line {finding['line']}" in finding["message"]
    assert "iqprobe template fix" in finding["fix"]


def test_the_screen_shows_the_diff_the_prompts_and_the_flags(cli, save, tmp_path):
    source = save("t.jinja", template("| tojson)", "| tojson | tojson)"))
    done = cli("template", "fix", source, "--output", tmp_path / "out.jinja")
    assert done.status == 0 and done.out.startswith("FIXED")
    for expected in ("\n-", "\n+", "Before", "After", f"--chat-template-file {tmp_path / 'out.jinja'}"):
        assert expected in done.out


@pytest.mark.parametrize("text", ["{% if %}", "chatml", "{{ messages[0].content }}"])
def test_what_cannot_be_mended_is_still_written_and_exits_1(cli, save, tmp_path, text):
    done = cli("template", "fix", "--json", save("t.jinja", text), "--output", tmp_path / "out.jinja")
    assert done.status == 1 and done.json["findings"][0]["fix"].startswith("Not mended.")
    assert (tmp_path / "out.jinja").read_text().endswith(text)


def test_no_file_is_overwritten_unless_asked_and_the_source_never(cli, tmp_path):
    model, other = tmp_path / "model", tmp_path / "other.jinja"
    model.mkdir()
    source = model / "chat_template.jinja"
    source.write_text(template())
    other.write_text("mine")
    (tmp_path / "link").symlink_to(source)
    for given, output in ((source, source), (model, source), (source, tmp_path / "link"), (source, model)):
        assert cli("template", "fix", given, "--output", output, "--force").status == 2
    assert cli("template", "fix", source, "--output", other).status == 2
    assert (source.read_text(), other.read_text()) == (template(), "mine")
    assert cli("template", "fix", source, "--output", other, "--force").status == 0
    assert other.read_text().endswith(template())
