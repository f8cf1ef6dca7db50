"""Past a limit the refusal is quick, and below it the work is linear: both under a cap on memory and CPU time."""

import json

import pytest

from iqprobe.core import limits
from tests.support.bodies import REQUEST, call, chunk, completion, encode, sse

resource = pytest.importorskip("resource")


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


@pytest.fixture
def capped(spawn):
    def run(*words):
        process = spawn(*words, "--json", preexec_fn=cap)
        out, err = process.communicate(timeout=300)
        assert b"Traceback" not in err and process.returncode >= 0
        return process.returncode, [finding["code"] for finding in json.loads(out)["findings"]]

    return run


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


def with_schema(schema):
    return REQUEST | {"tools": [{"type": "function", "function": {"name": "get_weather", "parameters": schema}}]}


PAST = {
    "body": lambda: b" " * limits.BODY_BYTES + b"{}",
    "nesting": lambda: nested(limits.NESTING + 1),
    "nesting without end": lambda: "[" * 5_000_000,
    "nesting in arguments": lambda: completion(calls=[call(nested(50_000))]),
    "nesting in lenient arguments": lambda: completion(calls=[call("{'a':" * 50_000)]),
    "events": lambda: b"data: {}\n\n" * (limits.EVENTS + 1),
    "digits": lambda: "[" + "9" * 1_000_000 + "]",
}


@pytest.mark.parametrize("name", PAST)
def test_a_response_past_a_limit(capped, save, name):
    assert capped("parse-check", save("r", PAST[name]())) == (2, ["OVER_LIMIT"])


def test_a_file_past_the_limit_is_not_read(capped):
    with open("huge", "wb") as file:
        file.truncate(8 << 30)
    assert capped("parse-check", "huge") == capped("tool-probe", "huge") == (2, ["OVER_LIMIT"])


def test_nesting_just_below_the_limit_works_everywhere(cli, save):
    save("a", completion(calls=[call(nested(limits.NESTING - 1))]))
    assert cli("parse-check", "a", "--json").status == cli("diff", "a", "a", "--values").status == 0


@pytest.mark.parametrize(
    "marker",
    ["<tool_call>", '<tool_call>{"name": "', "<iquest_tool_call>f<arg_key>", "<function=f>", "<think>", "```", "[f("],
)
def test_a_hundred_thousand_unclosed_markers(capped, save, marker):
    status, codes = capped("parse-check", save("r", completion(marker * 100_000)), "--request", save("q", REQUEST))
    assert "CALL_IN_CONTENT" not in codes and status in (0, 1, 2)


@pytest.mark.parametrize(
    ("pattern", "code"), [("^(a+)+$", "ARG_INVALID"), (r"^(a+)+\1(?=b)$", "OVER_LIMIT")], ids=["plain", "backreference"]
)
def test_a_pattern_that_backtracks(capped, save, pattern, code):
    save("q", with_schema({"type": "object", "properties": {"city": {"type": "string", "pattern": pattern}}}))
    save("r", completion(calls=[call(json.dumps({"city": "a" * 5000 + "!"}))]))
    assert capped("parse-check", "r", "--request", "q")[1] == [code]


def test_a_schema_that_refers_to_itself(capped, save):
    save("q", with_schema({"$ref": "#/$defs/a", "$defs": {"a": {"$ref": "#/$defs/b"}, "b": {"$ref": "#/$defs/a"}}}))
    assert capped("parse-check", save("r", completion(calls=[call()])), "--request", "q") == (0, [])


def test_many_faults_in_one_reply(capped, save):
    calls = [call("{oops", id=f"call_{number}") for number in range(20_000)]
    fragments = (chunk({"tool_calls": [made | {"index": index}]}) for index, made in enumerate(calls))
    for body in (encode(completion(calls=calls)), sse(*fragments, chunk({}, "tool_calls"))):
        status, codes = capped("parse-check", save("r", body))
        assert (status, codes.count("BAD_ARGUMENTS")) == (1, limits.FINDINGS_PER_CODE)
