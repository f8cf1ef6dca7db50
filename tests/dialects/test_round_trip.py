"""Seeded properties: what a row writes reads back, a cut never changes a call, and nothing raises."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import iqprobe
from iqprobe.dialects.framing import THOUGHTS, TOKENS
from iqprobe.dialects.shapes import write_call
from iqprobe.dialects.table import DIALECTS

seeded = settings(
    derandomize=True, deadline=None, database=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
every_row = pytest.mark.parametrize("row", DIALECTS.values(), ids=DIALECTS)

AWKWARD = ["", " ", "\n", '"', "'", "\\", "{", "}", "[", "]", ")", ",", "<", ">", "&amp;", "`", "\n```\n", "#", "=",
           "青岛", "🙂", "null", "12", "True", "</think>", "<think>", "<|im_end|>", "{value}", "((", "a b"]  # fmt: skip
MARKERS = ["<tool_call>", "</tool_call>", "</arg_value>", "<arg_key>", "</parameter>", "</function>", "[TOOL_CALLS]",
           "</invoke>", "<|tool_call_end|>", "</iquest_tool_call>", "<tool_call|>", "<|eom|>", "</param>"]  # fmt: skip
plain_text = st.lists(st.sampled_from(AWKWARD), max_size=4).map("".join)
# A word follows each marker: a closing tag right before another tag can't be told from the real one.
marked_text = st.lists(st.sampled_from(AWKWARD + [marker + " so" for marker in MARKERS]), max_size=4).map("".join)
keys = st.sampled_from(["path", "from", "max-size", "page.count", "标题", "_x1", "name", "arguments", "type"])
names = st.sampled_from(["lookup", "fs.read_file", "mcp__notes__find-all", "Tool2", "查询"])


def arguments(text):
    scalars = text | st.integers(-999, 10**12) | st.booleans() | st.none() | st.sampled_from([0.5, -1.25, 1e21])
    values = st.recursive(
        scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=2), max_leaves=4
    )
    return st.dictionaries(keys, values, max_size=3)


def schema_of(value):
    if isinstance(value, dict):
        return {"type": "object", "properties": {key: schema_of(member) for key, member in value.items()}}
    if isinstance(value, list):
        return {"type": "array"} | ({"prefixItems": [schema_of(item) for item in value]} if value else {})
    return {"type": {str: "string", bool: "boolean", int: "integer", float: "number"}.get(type(value), "null")}


def declare(name, args):
    return [{"type": "function", "function": {"name": name, "parameters": schema_of(args)}}]


def spelled(result):
    return [(call.name, json.dumps(call.args)) for call in result.calls]


def completion(text, finish):
    return json.dumps({"choices": [{"message": {"content": text}, "finish_reason": finish}]}).encode()


@every_row
@seeded
@given(names, arguments(marked_text), st.integers(1, 2), st.sampled_from(["", "Hm.</think>\n", "One moment.\n"]))
def test_a_written_call_reads_back(row, name, args, count, before):
    result = iqprobe.parse_text(before + "\n".join([write_call(row, name, args)] * count), declare(name, args))
    assert spelled(result) == [(name, json.dumps(args))] * count
    # A generated value may end in a control token, which is read back as it is, with a warning.
    assert all((each.code, each.level) == ("SPECIAL_TOKEN_LEAK", "warning") for each in result.findings)
    assert not result.findings or any(mark in json.dumps(args) for mark in "<[")
    assert result.text == ("One moment." if before.startswith("One") else None)


@every_row
def test_each_row_is_told_from_the_others(row):
    args = {"word": "tern"}
    assert iqprobe.parse_text(write_call(row, "define", args), declare("define", args)).calls[0].dialect == row.name


@every_row
@settings(seeded, max_examples=4)
@given(names, arguments(plain_text))
def test_text_cut_anywhere_never_gives_another_call(row, name, args):
    text, tools = write_call(row, name, args), declare(name, args)
    for end in range(len(text)):
        assert spelled(iqprobe.parse_text(text[:end], tools)) in ([], [(name, json.dumps(args))]), text[:end]


@every_row
def test_a_reply_at_its_limit_never_gives_another_call_nor_passes(row):
    inner = write_call(row, "note", {"count": 1}) if not row.string_delimiter else "x"
    args = {"count": 1200, "body": f"see {inner} and {row.call.partition('{body}')[2]} too", "last": [True]}
    text, request = write_call(row, "note", args), {"messages": [], "tools": declare("note", args)}
    for end in range(1, len(text) + 1):
        result = iqprobe.check(completion(text[:end], "length"), request)
        assert spelled(result) in ([], [("note", json.dumps(args))]), text[:end]
        assert not result.ok or end < text.index("1200"), text[:end]
    assert result.calls


FRAGMENTS = sorted(
    {
        part
        for row in DIALECTS.values()
        for form in (row.call, row.section, row.argument, write_call(row, "f", {"k": [1, "v"]}))
        for part in (form, *form.replace(">", ">\0").replace("{", "\0{").split("\0"))
    }
    | {*AWKWARD, *TOKENS, *(marker for thought in THOUGHTS for marker in (thought.open, *thought.closes)), "\ud800"}
)
KEYWORDS = ["type", "$ref", "anyOf", "allOf", "enum", "const", "items", "required", "properties", "k"]
any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["#", "#/properties/k", "string", "array", "f"]),
    lambda inner: st.lists(inner, max_size=3)
    | st.dictionaries(st.sampled_from(KEYWORDS), inner),
    max_leaves=8,
)  # fmt: skip


@settings(seeded, max_examples=600)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=10).map("".join), any_json, st.sampled_from(["stop", "length"]))
def test_no_input_raises(text, schema, finish):
    for tools in (
        None,
        schema,
        [{"name": "f", "parameters": schema}],
        [{"name": "f", "parameters": {"properties": {"k": schema}}}],
    ):
        for result in (iqprobe.parse_text(text, tools), iqprobe.check(completion(text, finish), {"tools": tools})):
            if iqprobe.retry_message(result):
                assert not result.ok
            else:
                assert not any(cause.is_error and cause.layer == "model" for cause, *_ in result.problems)
            json.dumps(result.to_dict())
