import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from iqprobe.agents.known import AGENTS
from tests.agents.cases import CASES, refusing, refusing_late_system
from tests.agents.endpoint import Endpoint, refusal


@pytest.fixture
def serve(fake):
    return lambda endpoint: fake(endpoint, get=endpoint)


@pytest.fixture
def doctor(cli, serve):
    def run(endpoint, *agents, options=()):
        run.server = serve(endpoint)
        named = [word for agent in agents or ["all"] for word in ("--agent", agent)]
        run.done = cli("doctor", "--base-url", run.server.url, "--json", *named, *options)
        return {row["agent"]: row for row in map(json.loads, run.done.out.splitlines())}

    return run


def causes(rows):
    return {name: row["cause"]["code"] for name, row in rows.items() if row["cause"]}


def codes(row):
    return [finding["code"] for finding in row["findings"]]


def test_a_healthy_endpoint_suits_every_agent_on_its_own_protocol(doctor):
    rows = doctor(Endpoint())
    assert [(row["verdict"], row["findings"]) for row in rows.values()] == [("ready", [])] * 5
    assert [row["protocol"] for row in rows.values()] == ["anthropic", "openai-responses", *["openai-chat"] * 3]
    assert {check["status"] for row in rows.values() for check in row["checks"]} == {"pass"}
    assert doctor.done.status == 0
    assert {row["requests"] for row in rows.values()} == {len(doctor.server.seen)}
    assert max(len(seen.body) for seen in doctor.server.seen) < 5000


def test_agents_on_one_protocol_share_requests(doctor):
    apart = sum(doctor(Endpoint(), name)[name]["requests"] for name in ("pi", "opencode"))
    assert doctor(Endpoint(), "pi", "opencode")["pi"]["requests"] <= apart - 5


@pytest.mark.parametrize("name", CASES)
def test_the_verdict_is_what_the_real_agent_does(doctor, name):
    endpoint, tried, stopped = CASES[name]
    verdicts = {agent: row["verdict"] for agent, row in doctor(endpoint, *tried).items()}
    assert verdicts == {agent: "broken" if agent in stopped else "ready" for agent in tried}


@pytest.mark.parametrize("reports_context", [True, False])
@pytest.mark.parametrize(
    ("facts", "stopped"),
    [
        ({"context": 4096}, {"claude-code", "codex", "opencode", "qwen-code"}),
        ({"context": 32768}, set()),
        ({"context": 32768, "counts_limit": True}, {"claude-code", "opencode"}),
        ({"context": 20000, "counts_limit": True}, {"claude-code", "opencode", "qwen-code"}),
        ({"context": 20000, "tokens_per_word": 1.6}, {"qwen-code"}),
    ],
)
def test_the_context_is_judged_by_this_servers_rule_and_tokenizer(doctor, facts, stopped, reports_context):
    rows = doctor(Endpoint(**facts, reports_context=reports_context))
    assert causes(rows) == dict.fromkeys(stopped, "CONTEXT_TOO_SMALL")
    assert ("sends a prompt of about" in doctor.done.err) is not reports_context


def test_the_context_fix_covers_both_sides(doctor):
    cause = doctor(Endpoint(context=32768, counts_limit=True), "claude-code")["claude-code"]["cause"]
    assert cause["action"] == {
        "set": {"--max-model-len": "65536"},
        "agent_env": {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": "8000"},
    }
    assert "--max-model-len 65536" in cause["fix"] and "CLAUDE_CODE_MAX_OUTPUT_TOKENS=8000" in cause["fix"]


def test_a_prompt_that_is_silently_cut_is_broken(doctor):
    rows = doctor(Endpoint(context=4096, truncates=True, reports_context=False), "qwen-code", "pi")
    assert causes(rows) == {"qwen-code": "PROMPT_TRUNCATED"}


def test_a_context_that_is_nearly_full_is_a_warning(doctor):
    row = doctor(Endpoint(context=16384), "qwen-code")["qwen-code"]
    assert (row["verdict"], codes(row)) == ("ready", ["CONTEXT_NEARLY_FULL"])


def test_a_cap_on_the_output_limit_is_met_by_the_agents_setting(doctor):
    def refuses(request):
        return request.get("max_tokens", 0) > 4096 and refusal("max_tokens must be at most 4096")

    cause = doctor(Endpoint(refuses=refuses), "qwen-code")["qwen-code"]["cause"]
    assert (cause["code"], cause["action"]) == (
        "AGENT_REQUEST_REFUSED",
        {"agent_env": {"QWEN_CODE_MAX_OUTPUT_TOKENS": "4000"}},
    )


def test_one_action_mends_several_faults(doctor):
    endpoint = refusing("thinking")
    endpoint.context, endpoint.parses = 8192, False
    action = doctor(endpoint, "claude-code")["claude-code"]["cause"]["action"]
    assert action["agent_env"] == {"MAX_THINKING_TOKENS": "0", "CLAUDE_CODE_MAX_OUTPUT_TOKENS": "8000"}
    assert (action["set"]["--max-model-len"], action["set"]["--tool-call-parser"]) == ("32768", "hermes")


def test_a_refusal_names_only_what_is_refused(doctor):
    cause = doctor(refusing_late_system(500), "claude-code")["claude-code"]["cause"]
    assert cause["layer"] == "template"
    assert cause["message"].endswith("sends: a system message after the user's")


def test_a_setting_in_a_file_is_given_in_the_text(doctor):
    def refuses(request):
        return request["messages"][0]["role"] == "developer" and refusal("Jinja Exception: Unexpected role.", 500)

    assert '"supportsDeveloperRole": false' in doctor(Endpoint(refuses=refuses), "pi")["pi"]["cause"]["fix"]
    assert '"supportsStore": false' in doctor(refusing("store"), "pi")["pi"]["cause"]["fix"]


def test_what_is_silently_lost_is_a_warning(doctor):
    endpoint = Endpoint(
        renders=lambda index, message: index == 0 or message["role"] != "system", keeps_namespaces=False
    )
    rows = doctor(endpoint)
    assert {name: codes(row) for name, row in rows.items() if row["findings"]} == {
        "claude-code": ["ROLE_DROPPED"],
        "codex": ["NAMESPACE_DROPPED"],
    }
    assert rows["claude-code"]["findings"][0]["message"].endswith("sees the system message that follows the user's")
    assert doctor.done.status == 0
    assert doctor(endpoint, "codex", options=("--fail-on", "NAMESPACE_DROPPED"))["codex"]["verdict"] == "broken"


def test_a_lost_result_is_broken(doctor):
    rows = doctor(Endpoint(renders=lambda _, message: message["role"] != "tool"))
    assert causes(rows) == dict.fromkeys(AGENTS, "TOOL_RESULT_DROPPED")


def test_a_missing_route_is_broken_but_a_wrong_url_is_not_tested(doctor, cli, serve):
    assert causes(doctor(Endpoint(protocols=("openai-chat",)))) == dict.fromkeys(
        ("claude-code", "codex"), "ROUTE_MISSING"
    )
    done = cli("doctor", "--agent", "codex", "--json", "--base-url", serve(Endpoint()).root + "/wrong/v1")
    assert (done.status, done.json["cause"]["code"]) == (2, "WRONG_PATH")


def test_the_configuration_names_a_variable_for_the_key_and_never_holds_it(doctor, monkeypatch):
    monkeypatch.setenv("IQPROBE_API_KEY", "a-long-private-value")
    rows = doctor(Endpoint(key="a-long-private-value"))
    assert rows["claude-code"]["configuration"]["key_variable"] == "ANTHROPIC_AUTH_TOKEN"
    assert rows["claude-code"]["configuration"]["env"]["ANTHROPIC_BASE_URL"] == doctor.server.root
    assert all(row["configuration"]["key_variable"] for row in rows.values())
    assert "private" not in doctor.done.out + doctor.done.err and "***" not in doctor.done.out


@pytest.mark.parametrize("cap", [1, 2, 3, 4, 12, 20, 30])
def test_the_cap_holds_across_protocols(doctor, cap):
    rows = doctor(Endpoint(), options=("--max-requests", cap))
    assert len(doctor.server.seen) == cap and f"at most {cap} request" in doctor.done.err
    assert (rows["pi"]["verdict"], rows["pi"]["cause"]["code"], doctor.done.status) == ("inconclusive", "OVER_LIMIT", 2)


def test_show_report_and_junit_say_the_same(cli, serve):
    url = serve(Endpoint(context=4096)).url
    ran = cli("doctor", "--base-url", url, "--agent", "pi", "--agent", "codex", "--junit", "out.xml")
    assert ran.status == 1 and "codex  openai-responses  BROKEN   CONTEXT_TOO_SMALL (server)" in ran.out
    assert cli("show", "last").out == ran.out
    assert [json.loads(line)["agent"] for line in cli("show", "last", "--json").out.splitlines()] == ["codex", "pi"]
    report = cli("report", "last").out
    assert "BROKEN  for codex" in report and "READY  for pi" in report
    suites = ElementTree.parse(Path("out.xml")).getroot()
    assert {suite.get("name"): suite.get("failures") for suite in suites} == {
        "iqprobe.doctor.codex": "1",
        "iqprobe.doctor.pi": "0",
    }


@pytest.mark.parametrize("words", [("--agent", "emacs"), ("--agent", "pi", "--protocol", "anthropic")])
def test_bad_options_send_nothing(cli, serve, words):
    server = serve(Endpoint())
    done = cli("doctor", "--base-url", server.url, "--json", *words)
    assert (done.status, done.json["cause"]["code"], server.seen) == (2, "BAD_INPUT", [])


def test_plain_doctor_names_the_agents_that_the_context_rules_out(cli, serve):
    done = cli("doctor", "--base-url", serve(Endpoint(context=8192)).url)
    assert done.status == 0 and "--agent all" in done.out
    outlooks = cli("show", "last", "--json").json["agent_outlooks"]
    assert {each["agent"] for each in outlooks if each["is_ruled_out"]} == {"claude-code", "qwen-code"}
    assert "Not for   claude-code: its first request takes about 11,600 tokens" in done.out


def test_a_fault_that_plain_doctor_explains_keeps_its_action(doctor):
    said = '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'
    endpoint = Endpoint(parses=False)
    assert "--tool-call-parser" in doctor(endpoint, "pi")["pi"]["cause"]["action"]["set"]
    endpoint.refuses = lambda request: "tools" in request and refusal(said)
    assert causes(doctor(endpoint, "pi")) == {"pi": "TOOLS_NOT_ENABLED"}


def test_claude_code_recovers_from_a_template_that_refuses_with_400_if_the_longer_request_fits(doctor):
    endpoint = refusing_late_system(400)
    (warning,) = doctor(endpoint, "claude-code")["claude-code"]["findings"]
    assert (warning["code"], warning["level"], warning["layer"]) == ("AGENT_FALLS_BACK", "warning", "template")
    endpoint.context = 16384
    assert causes(doctor(endpoint, "claude-code")) == {"claude-code": "CONTEXT_TOO_SMALL"}
