"""Fixes from a single reply, and from what is known about a server and its model."""

import pytest

from iqprobe.checks.advice import Fix, FixContext, parser_fix, specific_fix, with_fixes
from iqprobe.checks.judge import judge
from iqprobe.core.action import Action
from iqprobe.core.exchange import Exchange
from iqprobe.core.finding import Finding
from iqprobe.dialects.families import FAMILIES, family_of_name
from iqprobe.dialects.table import DIALECTS
from iqprobe.servers.known import SERVERS
from iqprobe.servers.server import Parsers
from tests.support.bodies import REQUEST, completion, encode

XML_CALL = "<tool_call>\n<function=get_weather>\n<parameter=city>\nHangzhou\n</parameter>\n</function>\n</tool_call>"
JSON_CALL = '{"name": "get_weather", "arguments": {"city": "Hangzhou"}}'
NO_PARSER = {"error": {"message": '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser'}}


def lead(body, server="vllm", status=200, model="m"):
    exchange = Exchange(encode(body), REQUEST | {"model": model}, status, server=server, url="http://localhost/v1")
    return judge(exchange).lead


def parsers_in(action):
    return action.set.get("--tool-call-parser"), action.set.get("--reasoning-parser"), action.remove


def test_a_leaked_thought_and_call_get_both_parsers():
    finding = lead(completion("Hmm.</think>" + XML_CALL))
    assert (
        finding.fix
        == "Restart vLLM with --enable-auto-tool-choice --tool-call-parser qwen3_coder --reasoning-parser qwen3."
    )
    assert parsers_in(finding.action) == ("qwen3_coder", "qwen3", ())


def test_a_reply_that_shows_no_thought_leaves_the_reasoning_parser_alone():
    finding = lead(completion(XML_CALL))
    assert parsers_in(finding.action) == ("qwen3_coder", None, ())
    assert "If the model thinks" in finding.fix


@pytest.mark.parametrize(
    ("reasoning", "wanted"),
    [(XML_CALL, ("qwen3_coder", None, ("--reasoning-parser",))), ("Hmm. " + XML_CALL, ("qwen3_coder", "qwen3", ()))],
)
def test_a_call_that_is_all_the_reasoning_shows_a_needless_parser(reasoning, wanted):
    assert parsers_in(lead(completion("", reasoning_content=reasoning)).action) == wanted


@pytest.mark.parametrize(("gap", "parser"), [("\n", "qwen"), ("", "hermes")])
def test_sglangs_parser_depends_on_a_newline(gap, parser):
    finding = lead(completion(f"<tool_call>{gap}{JSON_CALL}{gap}</tool_call>"), "sglang")
    assert finding.action.set["--tool-call-parser"] == parser


def test_a_name_is_a_last_resort_and_is_said_to_be():
    named = lead(NO_PARSER, status=400, model="nvidia/NVIDIA-Nemotron-3-Nano-30B-A3B-BF16")
    assert parsers_in(named.action) == ("qwen3_coder", "nemotron_v3", ()) and "guess from the model's name" in named.fix
    unnamed = lead(NO_PARSER, status=400)
    assert unnamed.action is None and "`iqprobe doctor`" in unnamed.fix
    contradicted = lead(completion(XML_CALL) | {"model": "GLM-4.7"})
    assert contradicted.action.set["--tool-call-parser"] == "qwen3_coder" and "guess" not in contradicted.fix


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("Qwen/Qwen3-Coder-30B-A3B-Instruct", "qwen3-coder"),
        ("Qwen/Qwen3-8B", "qwen"),
        ("/cache/models--Qwen--Qwen3.5-4B/snapshots/0a1b", "qwen3.5"),
        ("deepseek-ai/DeepSeek-R1-0528-Qwen3-8B", None),
        ("nvidia/Llama-3.3-Nemotron-Super-49B-v1", None),
        ("nvidia/Nemotron-340B", None),
        ("Qwen2.5-Coder-7B", None),
        ("", None),
    ],
)
def test_families_by_name(name, family):
    found = family_of_name(name)
    assert (found and found.name) == family


def test_each_family_is_one_of_its_dialects():
    assert [family.name for family in FAMILIES if family.name not in family.dialect.families] == []
    assert {name for server in SERVERS.values() for name in server.family_parsers} <= {each.name for each in FAMILIES}


def test_a_syntax_without_a_parser_gets_no_flags():
    fix = parser_fix(FixContext("vllm", DIALECTS["nemotron-v2"], True))
    assert fix.action is None and "has no parser" in fix.notes


def test_a_parser_whose_tokens_are_missing_is_not_advised():
    context = FixContext("vllm", DIALECTS["deepseek-v3"], True, missing_tokens=("<think>",))
    assert parsers_in(parser_fix(context).action) == ("deepseek_v3", None, ())
    assert parser_fix(FixContext("vllm", DIALECTS["llama-3"], missing_tokens=("<|python_tag|>",))).action is None


def test_parsers_that_already_run_are_not_advised_again():
    context = FixContext("sglang", DIALECTS["hermes"], False, running_parsers=Parsers("qwen"))
    assert parser_fix(context).action is None
    assert parser_fix(context._replace(running_parsers=Parsers("qwen", "qwen3"))).action.remove == (
        "--reasoning-parser",
    )


@pytest.mark.parametrize(
    ("message", "present", "wanted"),
    [
        ("the context is 256 tokens", 256, 32768),
        ("maximum context length is 32768 tokens. However, your request has 70000 input tokens", None, 131072),
        ("it does not fit", 32768, 65536),
    ],
)
def test_a_larger_context_is_larger(message, present, wanted):
    fix = specific_fix(Finding("CONTEXT_TOO_SMALL", message), FixContext("vllm", context_length=present))
    assert fix.action == Action({"--max-model-len": str(wanted)})


@pytest.mark.parametrize(("present", "is_raised"), [(4096, True), (131072, False), (None, False)])
def test_an_unfinished_thought_gets_more_context_only_if_that_ended_it(present, is_raised):
    fix = specific_fix(Finding("THINKING_UNFINISHED", ""), FixContext("sglang", context_length=present))
    assert bool(fix.action) == is_raised


def test_several_fixes_become_one_restart_and_the_first_wins():
    fixes = [
        Fix(Action({"--a": "x y"}, ("--b",)), "Why."),
        Fix(Action({"--b": "1", "--c": None}, env={"V": "2"}), "Why."),
    ]
    finding = with_fixes(Finding("CALL_LOST", ""), fixes, FixContext("llama.cpp"))
    assert (
        finding.fix == "Restart llama-server with --a 'x y' --c, and with V=2 in its environment, and without --b. Why."
    )
