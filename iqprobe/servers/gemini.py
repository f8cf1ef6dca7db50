"""Gemini."""

from iqprobe.servers.server import Server, Signs

_FIXES = {
    "DELTA_INDEX_MISSING": "Gemini's Chat route leaves it out: fill it in before accumulating, or turn streaming off.",
    "SCHEMA_REJECTED": "Drop $schema, additionalProperties, propertyNames, exclusiveMinimum and uniqueItems, and give "
    "each array its items. On the native API, parametersJsonSchema takes JSON Schema as it is.",
    "REASONING_NOT_ECHOED": "Send each call's signature back unchanged: thoughtSignature on the native API, and "
    "extra_content.google.thought_signature on the Chat route.",
}


class Gemini(Server):
    name = "gemini"
    title = "Gemini"
    signs = Signs(
        host="generativelanguage.googleapis.com",
        error=r"GenerateContentRequest|function_declarations\[|thought_signature",
    )
    fixes = _FIXES
