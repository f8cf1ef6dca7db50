"""What Anthropic and Gemini refuse in a list of tools."""

import json

import pytest

PLAIN = {"type": "object", "properties": {"q": {"type": "string"}}, "required": ["q"]}
NODE = {"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}}
TREE = PLAIN | {"properties": {"q": {"$ref": "#/$defs/node"}}, "$defs": {"node": NODE}}


def tool(schema=PLAIN, name="find", **fields):
    return {"name": name, "description": "Find.", "input_schema": schema, **fields}


@pytest.mark.parametrize(
    ("tools", "words", "status"),
    [
        ([tool({"properties": {}})], 'without "type"', 1),
        ([tool({"type": "object", "properties": {"$top": {"type": "integer"}}})], "'$top'", 1),
        ([tool(TREE, strict=True)], "recursive", 1),
        ([tool(TREE)], "", 0),
        ([tool(TREE | {"$defs": {"node": PLAIN}}, strict=True)], "", 0),
        ([tool(name=f"find{number}", strict=True) for number in range(21)], "20 strict tools", 1),
        ([tool(name="n" * 100)], "for OpenAI", 0),
        ([tool(name="3d_find")], "Gemini rejects a name that starts with '3'", 0),
    ],
)
def test_tools_for_anthropic(cli, tmp_path, tools, words, status):
    (path := tmp_path / "tools.json").write_text(json.dumps(tools))
    done = cli("tools", path, "--to", "anthropic", "--json")
    assert done.status == status
    assert words in " ".join(finding["message"] for finding in done.json["findings"])
