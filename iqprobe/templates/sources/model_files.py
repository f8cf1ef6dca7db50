"""The files in which a model keeps its chat template."""

import re
from typing import Any

from iqprobe.core.errors import BadInput
from iqprobe.store.files import parse_typed

JINJA_FILE, CONFIG_FILE, PROCESSOR_FILE = "chat_template.jinja", "tokenizer_config.json", "chat_template.json"
NAMED_TEMPLATES_FOLDER = "additional_chat_templates"
_JSON_START = re.compile(r"""\s*(\{\s*["'}]|\[\s*\{\s*["'])""")


def config_of_text(text: str, source: str) -> dict[str, Any]:
    """A file's text, Jinja or JSON, under the keys of a tokenizer_config.json."""
    if not source.lower().endswith(".json") and not _JSON_START.match(text):
        return {"chat_template": text}
    try:
        value = parse_typed(text, source)
    except BadInput:
        if source.lower().endswith(".json"):
            raise
        return {"chat_template": text}
    return value if isinstance(value, dict) else {"chat_template": value}
