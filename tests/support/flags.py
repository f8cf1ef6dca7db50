"""The server flags that iqprobe's fixes can name."""

import re

from iqprobe.checks.advice import FixContext, specific_fix
from iqprobe.core.catalog import CATALOG
from iqprobe.core.finding import Finding
from iqprobe.dialects.table import DIALECTS
from iqprobe.servers.known import SERVERS

FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*[a-z]")
_SITUATIONS = (
    {},
    {"is_diagnosed": True, "may_be_foreign_template": True},
    {"template_file": "/t.jinja"},
    {"gets_content_lists": True},
)


def fixes_of(name):
    """Each code's fix in each situation, and the parsers' fix for each family."""
    for code in CATALOG:
        for situation in _SITUATIONS:
            yield specific_fix(Finding(code, ""), FixContext(name, **situation))
    for dialect in DIALECTS.values():
        for family in dialect.families:
            for thinks in (True, False, None):
                yield specific_fix(Finding("CALL_IN_CONTENT", ""), FixContext(name, dialect, thinks, family=family))


def flags_in_fixes():
    """By server, for those whose flags the live tests look up, and mlx-lm. Whole commands are left out."""
    flags = {}
    for name in ("vllm", "sglang", "llama.cpp", "mlx-lm"):
        texts = {re.sub(r"`[^`]*`", "", fix.text(SERVERS[name])) for fix in fixes_of(name)}
        texts.add(SERVERS[name].template_publishing)
        flags[name] = {flag for text in texts for flag in FLAG.findall(text)}
    return flags
