"""Schemas and tool lists on which a naive check takes exponential or quadratic time."""

import json
import time

import pytest

from iqprobe import check
from tests.support.bodies import call, completion, encode

NODE = {"$ref": "#/$defs/node"}


def judged(calls, tools):
    check(encode(completion(calls=[call()])), {"tools": [{"name": "get_weather", "parameters": {}}]})  # for imports
    start = time.process_time()
    result = check(encode(completion(calls=calls)), {"tools": tools})
    assert time.process_time() - start < 1
    return result


def judged_value(value, definitions, **more):
    parameters = {"type": "object", "properties": {"x": NODE}, "$defs": definitions, **more}
    return judged([call(json.dumps({"x": value}), "f")], [{"name": "f", "parameters": parameters}])


def branch(op):
    properties = {"args": {"type": "array", "items": NODE}, "op": op}
    return {"type": "object", "properties": properties, "required": ["op", "args"]}


def nested(leaf, depth):
    for _ in range(depth):
        leaf = {"op": "op1", "args": [leaf]}
    return leaf


@pytest.mark.parametrize("keyword", ["anyOf", "oneOf"])
@pytest.mark.parametrize("by_reference", [False, True])
@pytest.mark.parametrize(("width", "depth"), [(3, 12), (3, 90), (100, 12)])
def test_a_recursive_union_names_the_wrong_leaf(keyword, by_reference, width, depth):
    named = {f"op{n}": branch({"const": f"op{n}"}) for n in range(width)}
    branches = [{"$ref": f"#/$defs/{name}"} for name in named] if by_reference else list(named.values())
    definitions = named | {"node": {keyword: [*branches, {"type": "string"}]}}
    assert judged_value(nested("a", depth), definitions).ok
    (finding,) = judged_value(nested(1, depth), definitions).findings
    assert finding.code == "ARG_WRONG_TYPE"
    assert "x.args[0].args[0]" in finding.message and "1 is not of any type" in finding.message


@pytest.mark.parametrize("keyword", ["anyOf", "allOf"])
def test_recursive_branches_that_nothing_tells_apart(keyword):
    definitions = {"node": {keyword: [branch({"minLength": n}) for n in range(3)]}}
    (finding,) = judged_value(nested({"args": []}, 40), definitions).findings
    assert finding.code == "ARG_MISSING_REQUIRED" and '"op"' in finding.message


@pytest.mark.parametrize("keyword", ["anyOf", "oneOf", "allOf"])
@pytest.mark.parametrize("length", [30, 100])
def test_references_that_double_at_each_step(keyword, length):
    definitions = {
        f"d{n}": {keyword: [{"$ref": f"#/$defs/d{n + 1}", "minLength": least} for least in (0, 1)]}
        for n in range(length)
    }
    definitions |= {"node": {"$ref": "#/$defs/d0"}, f"d{length}": {"type": "string"}}
    assert [finding.code for finding in judged_value(1, definitions).findings] == ["ARG_WRONG_TYPE"]


@pytest.mark.parametrize(
    "more",
    [{}, {"$id": "https://example.com/f"}, {"$schema": "http://json-schema.org/draft-07/schema#"}],
)
def test_a_fault_behind_a_reference_is_named(more):
    (finding,) = judged_value({"op": "or", "args": []}, {"node": branch({"enum": ["and"]})}, **more).findings
    assert finding.code == "ARG_INVALID" and "x.op" in finding.message


def test_many_unknown_calls_among_many_tools():
    tools = [{"name": f"workspace_document_tool_{n}", "parameters": {}} for n in range(2000)]
    calls = [call("{}", f"workspace_documents_tool_{n + 100}", f"call_{n}") for n in range(2000)]
    findings = judged(calls, tools).findings
    assert "the nearest is 'workspace_document_tool_100'" in findings[0].message
    assert findings[-1].message.endswith("(and 1980 more like it)")
