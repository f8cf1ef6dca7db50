"""Rows that a user writes in iqprobe.toml."""

import tomllib
from pathlib import Path

import pytest

from iqprobe.checks.advice import parser_flags
from iqprobe.checks.case import Rules
from iqprobe.checks.judge import judge_text
from iqprobe.checks.retry import write_retry
from iqprobe.core.action import Action
from iqprobe.core.errors import BadInput
from iqprobe.dialects.rows import dialect_from_table, dialect_to_toml
from iqprobe.dialects.table import DIALECTS
from iqprobe.servers.known import SERVERS, configured_dialect

ACME = {
    "shape": "tags",
    "call": "«do {name}»{body}«done»",
    "argument": "«{key}»{value}«/»",
    "thought": "«mull»{reasoning}«/mull»",
}


@pytest.mark.parametrize("row", DIALECTS.values(), ids=DIALECTS)
def test_every_row_survives_toml(row):
    ((name, table),) = tomllib.loads(dialect_to_toml(row))["dialects"].items()
    assert dialect_from_table(name, table) == row


@pytest.mark.parametrize(
    ("table", "text"),
    [
        (ACME, "«mull»Hm«/mull»«do ring»«times»3«/»«done»"),
        (
            {"shape": "tags", "call": "<go>{name}{body}</go>", "argument": "<k>{key}</k><v>{value}</v>"},
            "<go>ring\n<k>times</k> <v>3</v></go>",
        ),
        (
            {"shape": "tags", "call": "CALL {name}\n{body}END", "argument": "ARG {key}={value};\n"},
            "CALL ring\nARG times=3;\nEND",
        ),
        (
            {"shape": "object", "call": "[RUN]{body}", "name_key": "tool", "arguments_key": "input"},
            '[RUN] {"tool": "ring", "input": {"times": 3}}',
        ),
        ({"shape": "header", "call": "@@{name}:{body}@@"}, '@@ring: {"times": 3}@@'),
        ({"shape": "python", "call": "<tool_call>{body}</tool_call>"}, "<tool_call>ring(times=3)</tool_call>"),
    ],
)
def test_a_users_row_reads_markers_that_the_table_lacks(table, text):
    result = judge_text(text, None, Rules(dialects=(dialect_from_table("acme", table),)))
    assert [(call.name, call.args, call.dialect) for call in result.calls] == [("ring", {"times": 3}, "acme")]
    assert (result.findings, result.text) == ([], None)


def test_a_retry_asks_for_the_users_syntax():
    result = judge_text("«do ring»«times»3", None, Rules(dialects=(dialect_from_table("acme", ACME),)))
    assert write_retry(result).endswith("«do TOOL_NAME»«KEY»VALUE«/»«done»")


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"argumnet": ""}, "unknown key 'argumnet'; did you mean 'argument'"),
        ({"shape": "xml"}, "shape must be one of object, header, tags, python"),
        ({"call": 3}, "call must be a string"),
        ({"families": "acme"}, "families must be a list of strings"),
        ({"call": "<a>{body}</a>"}, "call must hold {name}, then {body}"),
        ({"call": "<a>{name}{body}"}, "closing marker"),
        ({"call": "<a>(({name}{body}</a>"}, "without its partner"),
        ({"argument": "{key}={value}"}, "argument must begin and end with a marker"),
        ({"shape": "header"}, "no other shape takes one"),
        ({"section": "<all>"}, "section must hold {calls}"),
    ],
)
def test_a_bad_row_is_refused_with_its_name_and_the_cause(change, complaint):
    with pytest.raises(BadInput, match=r"^\[dialects\.acme\]: ") as refusal:
        dialect_from_table("acme", ACME | change)
    assert complaint in str(refusal.value)


def test_a_users_row_names_each_servers_parsers():
    names = {"vllm": "acme", "vllm_reasoning": "mull", "vllm_plugin": "vllm-acme", "sglang": "acme2"}
    row = configured_dialect("acme", ACME | names | {"sglang_reasoning": "mull2", "always_thinks": True})
    assert parser_flags(row, thinks=False) == {
        "vllm": "--enable-auto-tool-choice --tool-call-parser acme --reasoning-parser mull",
        "sglang": "--tool-call-parser acme2 --reasoning-parser mull2",
    }
    assert SERVERS["vllm"].plugin_for(row) == "vllm-acme"
    assert configured_dialect("acme", tomllib.loads(dialect_to_toml(row))["dialects"]["acme"]) == row
    with pytest.raises(BadInput, match="did you mean 'sglang'"):
        configured_dialect("acme", ACME | {"sglan": "acme"})


def test_servers_name_parsers_only_for_dialects_that_exist():
    assert {name for server in SERVERS.values() for name in server.parsers} <= set(DIALECTS)


def parser_cell(parsers):
    if parsers is None:
        return ""
    names = (f"{parsers.tool} {Action(dict(parsers.other_flags)).flags}".strip(), parsers.reasoning)
    return " / ".join(f"`{name}`" for name in names if name)


def test_the_manual_lists_every_row_and_its_own_example_works():
    manual = (Path(__file__).parents[2] / "docs/dialects.md").read_text(encoding="utf-8")
    for row in DIALECTS.values():
        parsers = " | ".join(parser_cell(SERVERS[name].parsers_for(row)) for name in ("vllm", "sglang"))
        assert f"| `{row.name}` | {row.shape} | {', '.join(row.families)} | {parsers} |" in manual
    ((name, table),) = tomllib.loads(manual.split("```toml")[1].split("```")[0])["dialects"].items()
    rules = Rules(dialects=(dialect_from_table(name, table),))
    assert judge_text("<act>ring<slot>times</slot><fill>3</fill></act>", None, rules).calls[0].args == {"times": 3}
