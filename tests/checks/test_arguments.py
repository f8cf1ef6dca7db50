"""Arguments, alone and against their schema."""

import json

import pytest

from iqprobe import check
from iqprobe.checks.judge import judge
from iqprobe.core.exchange import Exchange
from tests.support.bodies import REQUEST, call, completion, encode
from tests.wire.replies import MODES, NAMES, codes, reply, request

BAD, LUND = "BAD_ARGUMENTS", {"city": "Lund"}


@pytest.mark.parametrize(("protocol", "stream"), [*MODES[:4], ("anthropic", True)])
@pytest.mark.parametrize(
    ("raw", "expected", "recovered"),
    [
        ("city=Lund", [BAD], [LUND]),
        ("{'city': \"L'Aquila\",}", [BAD], [{"city": "L'Aquila"}]),
        ('{"city": "a\\d"}', [BAD], [{"city": "a\\d"}]),
        ('```json\n{"city": "Lund"}\n```', [BAD], [LUND]),
        ('{"city": "Lund", "days": 1', ["ARGS_TRUNCATED", BAD], []),
        ('{"city": "Lund"', ["ARGS_TRUNCATED", BAD], []),
        (" ", ["ARGS_EMPTY_STRING", BAD], []),
        ('{}{"city": "Lund"}', ["ARGS_CONCATENATED", BAD], [LUND]),
        ('{"city": "Lund"} {"city": "Graz"}', ["ARGS_CONCATENATED", BAD], [LUND, {"city": "Graz"}]),
        (json.dumps(json.dumps(LUND)), ["ARGS_DOUBLE_ENCODED"], [LUND]),
        ('["Lund"]', ["ARGS_NOT_OBJECT"], []),
    ],
)
def test_arguments_as_text(protocol, stream, raw, expected, recovered):
    result = check(reply(protocol, stream, calls=[("get_weather", raw)]), request(protocol, stream))
    assert (codes(result), [each.args for each in result.calls]) == (expected, recovered)
    assert len(result.problems) == 1 and all(each.repairs for each in result.calls)


@pytest.mark.parametrize("protocol", NAMES)
@pytest.mark.parametrize(
    ("args", "code"),
    [({}, "ARG_MISSING_REQUIRED"), (LUND | {"days": "2"}, "ARG_WRONG_TYPE"), ({"arguments": LUND}, "ARGS_WRAPPED")],
)
def test_arguments_against_the_schema(protocol, args, code):
    assert codes(check(reply(protocol, False, calls=[("get_weather", args)]), request(protocol))) == [code]


def test_the_wrong_carrier_is_named_either_way():
    assert codes(check(encode(completion(calls=[call(LUND)])), REQUEST)) == ["ARGS_NOT_STRING"]
    assert codes(check(reply("ollama", False, calls=[("f", json.dumps(LUND))]))) == ["ARGS_DOUBLE_ENCODED"]


def test_a_cut_at_the_limit_is_the_clients_whatever_the_finish_reason():
    body = encode(completion(calls=[call("")], usage=(20, 16)))
    lead = check(body, REQUEST | {"max_tokens": 16}).lead
    assert (lead.code, lead.layer) == ("ARGS_TRUNCATED", "client")


def judged(schema, value):
    parameters = {"type": "object", "properties": {"x": schema}, "$defs": {"n": {"type": "integer"}}}
    tools = [{"name": "f", "parameters": parameters}]
    return check(reply("openai-chat", False, calls=[("f", {"x": value})]), {"tools": tools})


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "integer"}, 2.0, 2.5),
        ({"type": ["string", "null"]}, None, 1),
        ({"$ref": "#/$defs/n", "nullable": True}, None, "1"),
        ({"type": "STRING", "nullable": True, "enum": ["a"]}, None, "b"),
        ({"type": "INTEGER", "format": "enum", "enum": ["101"]}, 101, 102),
        ({"type": 5, "minItems": "1", "items": {"type_": "NUMBER"}}, [1], []),
        ({"any_of": [{"type": "STRING"}, {"type": "NULL"}]}, None, 1),
        ({"type": "string", "format": "date", "description": None}, "soon", 1),
        ({"type": "string", "pattern": "^(?!_)\\w+$"}, "a_b", "_b"),
        ({"properties": {"type": {"enum": [1]}, "nullable": True}}, {"type": 1}, {"type": 2}),
    ],
)
def test_odd_but_legal_schemas(schema, good, bad):
    assert (codes(judged(schema, good)), judged(schema, good).skipped) == ([], ["request"])
    assert not judged(schema, bad).ok


@pytest.mark.parametrize("schema", [{"type": "text"}, {"$ref": "http://127.0.0.1:9/x"}, {"pattern": "("}])
def test_a_schema_that_cannot_be_used_is_skipped_not_blamed_on_the_model(schema):
    result = judged(schema, "a")
    assert result.ok and result.skipped[-1].startswith("schema of f")


@pytest.mark.parametrize(("days", "layer"), [("2", "server"), ("two", "model"), ("2 days", "model")])
def test_a_wrong_type_is_the_servers_only_if_a_parser_could_have_converted_it(days, layer):
    (finding,) = check(encode(completion(calls=[call(json.dumps(LUND | {"days": days}))])), REQUEST).findings
    assert (finding.code, finding.layer) == ("ARG_WRONG_TYPE", layer)


@pytest.mark.parametrize(("body_masked", "expected"), [(True, []), (False, ["ARG_INVALID"])])
def test_a_value_that_was_masked_when_stored_is_not_held_to_its_pattern(body_masked, expected):
    tools = [{"name": "f", "parameters": {"properties": {"id": {"pattern": "^[0-9]+$"}}}}]
    body = encode(completion(calls=[call('{"id": "********"}', "f")]))
    assert codes(judge(Exchange(body, {"tools": tools}, body_masked=body_masked))) == expected
