"""Raw text typed by a schema."""

import json

import pytest

from iqprobe.schemas.raw_values import type_arguments


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        ({"type": "string"}, ' "5" ', ' "5" '),
        ({"type": "integer"}, " 5\n", 5),
        ({"type": "integer"}, "5.5", "5.5"),
        ({"type": "integer"}, "005", "005"),
        ({"type": "integer"}, "5 # or so", "5 # or so"),
        ({"type": "integer"}, "true", "true"),
        ({"type": "integer", "enum": [1, 2]}, "5", 5),
        ({"type": "NUMBER"}, "-2e1", -20.0),
        ({"type": "number"}, "NaN", "NaN"),
        ({"type": "boolean"}, "False", False),
        ({"type": "object"}, "{'on': True,}", {"on": True}),
        ({"type": "array"}, "[1", "[1"),
        ({"type": "string", "nullable": True}, "null", None),
        ({"type": ["string", "null"]}, "5", "5"),
        ({"type": ["string", "null"]}, "None", None),
        ({"type": ["string", "null"]}, "none", "none"),
        ({"type": ["string", "object"]}, "{a: 1}", "{a: 1}"),
        ({"type": ["string", "integer"]}, "5", 5),
        ({"enum": ["5", 6]}, "5", "5"),
        ({"enum": ["up"]}, '"up"', "up"),
        ({"const": True}, "true", True),
        ({"anyOf": [{"const": "all"}, {"type": "array"}]}, "[5]", [5]),
        ({"allOf": [{"type": ["string", "integer"]}, {"type": "string"}]}, "5", "5"),
        ({"$ref": "#/$defs/x~1y"}, "5", "5"),
        ({"$ref": "#/$defs/loop"}, "5", 5),
        ({"$ref": "https://example.invalid/schema"}, "five", "five"),
        ({}, "(1, 2)", "(1, 2)"),
        ({}, "True", "True"),
    ],
)
def test_a_value_by_its_schema(schema, text, value):
    definitions = {"x/y": {"type": "string"}, "loop": {"anyOf": [{"$ref": "#/$defs/loop"}]}}
    typed = type_arguments({"v": text}, {"properties": {"v": schema}, "$defs": definitions})
    assert json.dumps(typed) == json.dumps({"v": value})


@pytest.mark.parametrize(("by", "value"), [("code", "5"), ("rank", 5)])
def test_a_later_sibling_chooses_the_branch(by, value):
    definitions = {
        name: {"properties": {"by": {"const": name}, "v": {"type": kind}}}
        for name, kind in (("code", "string"), ("rank", "integer"))
    }
    schema = {"oneOf": [{"$ref": f"#/$defs/{name}"} for name in definitions], "$defs": definitions}
    assert type_arguments({"v": "5", "by": by}, schema) == {"v": value, "by": by}


def test_nested_tags_are_typed_all_the_way_down():
    row = {"type": "object", "additionalProperties": {"type": "string"}}
    schema = {"properties": {"rows": {"type": "array", "items": row}, "none": {"type": "array"}}}
    assert type_arguments({"rows": [("item", [("zip", "5")])], "none": []}, schema) == {
        "rows": [{"zip": "5"}],
        "none": [],
    }


def test_branches_that_share_definitions_are_visited_once():
    definitions = {str(n): {"anyOf": [{"$ref": f"#/$defs/{n + 1}"} for _ in range(8)]} for n in range(20)}
    schema = {"properties": {"v": {"$ref": "#/$defs/0"}}, "$defs": definitions | {"20": {"type": "string"}}}
    assert type_arguments({"v": "5"}, schema) == {"v": "5"}
