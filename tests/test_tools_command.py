import json

import pytest

SCHEMA = {"type": "object", "properties": {"title": {"type": "string"}}, "required": ["title"]}
FUNCTION = {"name": "order", "description": "Order a book.", "parameters": SCHEMA}
ABOUT = {"name": "order", "description": "Order a book."}


def nested(**fields):
    function = {key: value for key, value in (FUNCTION | fields).items() if value is not None}
    return {"type": "function", "function": function}


def with_title(schema):
    return nested(parameters=SCHEMA | {"properties": {"title": schema}})


def objects(levels):
    return {"type": "object", "properties": {"inner": objects(levels - 1)}} if levels else {"type": "string"}


@pytest.fixture
def tools(cli, save):
    return lambda declared, *flags: cli("tools", save("tools.json", declared), *flags)


@pytest.mark.parametrize(
    "declared",
    [
        [nested()],
        {"messages": [], "tools": [{"type": "function", **FUNCTION}]},
        [ABOUT | {"input_schema": SCHEMA}],
        [{"functionDeclarations": [ABOUT | {"parametersJsonSchema": SCHEMA}]}],
        {"contents": [], "tools": {"functionDeclarations": [FUNCTION]}},
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": [ABOUT | {"inputSchema": SCHEMA}]}},
    ],
)
def test_every_shape_is_read_passes_and_converts(tools, declared):
    assert tools(declared, "--json").codes == []
    done = tools(declared, "--to", "openai-chat")
    assert (done.status, json.loads(done.out)) == (0, [nested()])


@pytest.mark.parametrize(
    ("declared", "code", "status"),
    [
        ([nested(name=None)], "TOOL_NAME_INVALID", 1),
        ([nested(name="order a book")], "TOOL_NAME_INVALID", 1),
        ([nested(name="x" * 65)], "TOOL_NAME_INVALID", 1),
        ([nested(), nested()], "TOOL_NAME_INVALID", 1),
        ([ABOUT | {"name": "shop.order", "inputSchema": SCHEMA}], "TOOL_NAME_INVALID", 0),
        ([nested(), FUNCTION | {"name": "cancel"}], "TOOL_SHAPES_MIXED", 1),
        ([{"function": FUNCTION}], "TOOL_SHAPES_MIXED", 1),
        ([nested(description=None)], "TOOL_FIELD_MISSING", 0),
        ([nested(parameters=None)], "TOOL_FIELD_MISSING", 0),
        ([nested(parameters={"properties": SCHEMA["properties"]})], "TOOL_FIELD_MISSING", 0),
        ([nested(parameters=SCHEMA | {"required": ["titel"]})], "TOOL_REQUIRED_UNKNOWN", 1),
        ([nested(parameters=json.dumps(SCHEMA))], "TOOL_SCHEMA_INVALID", 1),
        ([with_title({"type": "str"})], "TOOL_SCHEMA_INVALID", 1),
        ([with_title({"type": "string", "required": True})], "TOOL_SCHEMA_INVALID", 1),
        ([with_title({"type": "string", "enum": "a"})], "TOOL_SCHEMA_INVALID", 1),
        ([with_title({"$ref": "#/$defs/Gone"})], "TOOL_SCHEMA_INVALID", 1),
        ([nested(), "cancel"], "TOOL_SCHEMA_INVALID", 1),
        ([with_title(objects(3))], "TOOL_SCHEMA_TOO_DEEP", 0),
        ([with_title({"type": "array"})], "TOOL_KEYWORD_UNSUPPORTED", 0),
        ([with_title({"type": "string", "pattern": "\\d+"})], "TOOL_KEYWORD_UNSUPPORTED", 0),
        ([nested(strict=True)], "TOOL_KEYWORD_UNSUPPORTED", 0),
    ],
)
def test_each_mistake_is_the_one_finding(tools, declared, code, status):
    done = tools(declared, "--json")
    assert (done.codes, done.status) == ([code], status)


def test_three_levels_a_cycle_and_a_built_in_tool_are_fine(tools):
    tree = SCHEMA | {"properties": {"title": {"type": "string"}, "parts": {"$ref": "#/$defs/Part"}}}
    tree["$defs"] = {"Part": {"type": "object", "properties": {"part": {"$ref": "#/$defs/Part"}}}}
    declared = [with_title(objects(2)), nested(name="tree", parameters=tree), {"type": "web_search"}]
    assert tools(declared, "--json").codes == []


def test_gemini_rejects_keywords_only_under_parameters(tools):
    schema = SCHEMA | {"additionalProperties": False}
    for key, codes in (("parameters", ["TOOL_KEYWORD_UNSUPPORTED"]), ("parametersJsonSchema", [])):
        assert tools([{"functionDeclarations": [ABOUT | {key: schema}]}], "--json").codes == codes


def test_what_the_target_rejects_is_an_error_for_it_alone(tools):
    declared = [nested(parameters=SCHEMA | {"anyOf": [{"required": ["title"]}]})]
    assert [tools(declared, "--to", to).status for to in ("anthropic", "ollama", "nowhere")] == [1, 0, 2]


def test_a_conversion_says_what_it_loses_and_keeps_stdout_for_the_tools(tools):
    done = tools([ABOUT | {"input_schema": SCHEMA, "cache_control": {"type": "ephemeral"}}], "--to", "openai-chat")
    assert json.loads(done.out) == [nested()] and "no place for 'cache_control'" in done.err


def test_a_file_without_tools_is_untested(tools):
    assert [tools(declared).status for declared in ([], {"messages": []}, "{")] == [2, 2, 2]
