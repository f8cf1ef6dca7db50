"""For a fault of the template, doctor writes one that works, and its fix names the file."""

from pathlib import Path

import pytest

from iqprobe.core.finding import Finding
from iqprobe.templates.mend.modelfile import with_go_template
from iqprobe.templates.mend.replacement import find_replacement
from iqprobe.templates.source import ChatTemplate
from tests.templates.made import TAG_CALL, strict_template, template
from tests.templates.test_agreement import TEMPLATE, TemplateServer

DROPS_RESULTS = TEMPLATE.replace("in messages %}", "in messages if m.role != 'tool' %}")


@pytest.fixture
def doctor(cli, fake):
    def run(text, *options, publishes=False):
        server = TemplateServer(text)

        def get(request):
            return {"chat_template": text} if publishes and "tokenizer_info" in request.path else server(request)

        return cli("doctor", "--json", "--model", "m", "--base-url", fake(server, get=get).url, *options).json

    return run


def handed_over(report):
    path = Path(report["cause"]["action"]["set"]["--chat-template"])
    assert path.is_absolute() and path.parent.samefile(report["run"]) and str(path) in report["cause"]["fix"]
    return path.read_text()


def test_the_published_template_is_mended_and_its_line_is_named(doctor):
    report = doctor(DROPS_RESULTS, publishes=True)
    assert "!= 'tool'" in DROPS_RESULTS.split("\n")[report["cause"]["line"] - 1]
    assert doctor(handed_over(report))["verdict"] == "ready"


def test_the_models_own_template_is_preferred_and_left_as_it_is(doctor, save):
    assert handed_over(doctor(DROPS_RESULTS, "--template", save("own.jinja", TEMPLATE), publishes=True)) == TEMPLATE


def test_with_no_template_the_fix_says_what_to_run(doctor):
    assert "`iqprobe doctor --template MODEL`" in doctor(DROPS_RESULTS)["cause"]["fix"]


def test_a_mend_of_another_fault_is_not_handed_over():
    cause = Finding("TURN_MARKERS_WRONG", "the model's vocabulary has no <|open|>")
    assert find_replacement(cause, None, ChatTemplate.of_text(strict_template()), False).text is None


def test_an_agent_gets_the_models_own_template_mended():
    cause = Finding("TEMPLATE_ERROR", "HTTP 500: A system message must come first.")
    found = find_replacement(cause, ChatTemplate.of_text(strict_template()), None, True)
    assert found.text.startswith("{#- iqprobe:") and found.text.endswith(strict_template())


def test_a_modelfile_keeps_the_weights_and_parameters_but_no_renderer():
    present = '# FROM m:latest\nFROM /blobs/sha256-1\nTEMPLATE """\nFROM here"""\nRENDERER x\nPARAMETER num_ctx 9\n'
    present += 'SYSTEM "Be kind.\nTEMPLATE or not."\n'
    written = with_go_template(present, ChatTemplate.of_text(template()))
    assert written.startswith(
        'FROM /blobs/sha256-1\nPARAMETER num_ctx 9\nSYSTEM "Be kind.\nTEMPLATE or not."\nTEMPLATE """{{'
    )
    assert '{{ if .ToolCalls }}<tool_call>{"name": "{{ range' in written and "RENDERER" not in written
    assert with_go_template(present, ChatTemplate.of_text(template(call=TAG_CALL))) is None
