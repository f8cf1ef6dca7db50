"""No message advises an option that the command which prints it lacks."""

import ast
import re
from pathlib import Path

import pytest

import iqprobe
from iqprobe.client.session import OPTION_HINTS
from iqprobe.core.catalog import CATALOG
from iqprobe.servers.known import SERVERS
from scripts.generate_docs import commands
from tests.support.flags import FLAG, fixes_of, flags_in_fixes
from tests.support.server import Answer

SOURCE = Path(iqprobe.__file__).parent
OPTIONS = {words: {name for each in command.params for name in each.opts} for words, command in commands()}
LIVE = ("ping", "tool-probe", "doctor", "loop", "rerun", "shrink")
NAMED_COMMAND = re.compile(r"`iqprobe ((?:template )?[a-z-]+)([^`]*)`")
# The commands that can print each part's messages. Any command can print those of the first three.
PRINTED_BY = {
    "checks": tuple(OPTIONS),
    "wire": tuple(OPTIONS),
    "dialects": tuple(OPTIONS),
    "probes/single.py": ("ping", "tool-probe", "doctor", "loop"),
    "probes/doctor": ("doctor",),
    "probes/loop": ("loop",),
    "probes/shrink": ("shrink",),
}
# The codes that only some commands can give.
GIVEN_BY = {
    "STORE_FAILED": (*LIVE, "proxy"),
    "TOO_MANY_TURNS": ("loop",),
    "NOT_PROVEN": ("doctor",),
    "PARSER_MISREADS": ("template flags",),
    "PARSERS_NOT_RUN": ("template flags",),
}
SERVER_FLAGS = {flag for flags in flags_in_fixes().values() for flag in flags}


def lacking(text, printed_by):
    """An option may also stand in a whole command between backticks, which must then have it."""
    found = [
        (command, option)
        for command, rest in NAMED_COMMAND.findall(text)
        for option in FLAG.findall(rest)
        if option not in OPTIONS[command]
    ]
    advised = set(FLAG.findall(NAMED_COMMAND.sub("", text))) - SERVER_FLAGS
    return found + [(command, option) for option in advised for command in printed_by if option not in OPTIONS[command]]


def sentences(path):
    """The strings of a module that are prose, without its docstrings."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    skipped = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    formatted = [node for node in ast.walk(tree) if isinstance(node, ast.JoinedStr)]
    skipped |= {piece for node in formatted for piece in node.values}
    texts = [
        "".join(piece.value if isinstance(piece, ast.Constant) else "X" for piece in node.values) for node in formatted
    ]
    texts += [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in skipped]
    return [text for text in texts if isinstance(text, str) and " " in text]


def test_an_option_of_one_command_is_noticed_in_another():
    assert lacking("Raise --max-tokens.", ["ping", "doctor"]) == [("doctor", "--max-tokens")]
    assert lacking("Run `iqprobe doctor --max-tokens 9`.", ["ping"]) == [("doctor", "--max-tokens")]


def test_the_catalog():
    assert [
        (name, *wrong) for name, code in CATALOG.items() for wrong in lacking(code.fix, GIVEN_BY.get(name, OPTIONS))
    ] == []


@pytest.mark.parametrize("name", SERVERS)
def test_each_servers_fixes_have_no_such_option_and_no_placeholder(name):
    texts = {fix.text(SERVERS[name]) for fix in fixes_of(name)}
    assert [text for text in texts if lacking(text, OPTIONS) or re.search(r"\b(NAME|FILE|TEXT)\b|\{\w+\}", text)] == []


def test_the_hints_of_commands_that_send_requests():
    assert [wrong for hint in OPTION_HINTS.values() for wrong in lacking(hint, LIVE)] == []


@pytest.mark.parametrize("part", PRINTED_BY)
def test_the_messages_of_each_part(part):
    paths = [SOURCE / part] if part.endswith(".py") else (SOURCE / part).rglob("*.py")
    assert {(path.name, text) for path in paths for text in sentences(path) if lacking(text, PRINTED_BY[part])} == set()


def test_an_option_is_advised_only_where_iqprobe_sent_the_request(cli, fake):
    server = fake(Answer({"error": {"message": "The model `m` does not exist."}}, 404))
    sent = cli("ping", "--base-url", server.url, "--model", "m", "--json").json
    assert "--model" in sent["findings"][0]["fix"]
    assert "--model" not in cli("parse-check", sent["run"], "--json").json["findings"][0]["fix"]
