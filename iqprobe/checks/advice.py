"""Make a finding's fix specific to the server and the model's dialect, where those are known."""

from functools import lru_cache
from typing import Any

from iqprobe.core.catalog import CATALOG
from iqprobe.core.finding import Finding
from iqprobe.core.servers import SERVERS
from iqprobe.dialects.rows import Dialect
from iqprobe.dialects.shapes import write_call
from iqprobe.dialects.table import DIALECTS

_UNKNOWN_PARSERS = {"tool_parser": "NAME", "reasoning_parser": "NAME"}
_PARSER_CODES = frozenset({"CALL_IN_CONTENT", "CALL_IN_REASONING", "THINK_IN_CONTENT"})


def advise(finding: Finding, server: str | None, dialect: Dialect | None = None, thinks: bool = False) -> None:
    """A fix that a check wrote from the evidence is left alone. `thinks` says that the reply shows reasoning."""
    row = CATALOG[finding.code]
    if finding.fix != row.fix:
        return
    flags = parser_flags(dialect, thinks) if dialect and finding.code in _PARSER_CODES else {}
    if finding.code == "THINK_IN_CONTENT":
        flags = {name: line for name, line in flags.items() if "--reasoning-parser" in line}
    if dialect and server in flags:
        plugin = _plugin(dialect, server)
        restart = f"Install the {plugin} plugin, and restart" if plugin else "Restart"
        finding.fix = f"{restart} {SERVERS[server].title} with {flags[server]}."
    elif fix := row.server_fixes.get(server or ""):
        finding.fix = fix.format_map(_UNKNOWN_PARSERS)
    elif dialect and server is None:
        for name, line in flags.items():
            plugin = _plugin(dialect, name)
            finding.fix += f" {SERVERS[name].title}{f', with the {plugin} plugin' if plugin else ''}: {line}."


def _plugin(dialect: Dialect, server: str) -> str:
    return dialect.vllm_plugin if server == "vllm" else ""


def parser_flags(dialect: Dialect, thinks: bool = True) -> dict[str, str]:
    """By server. A reasoning parser would swallow the answer of a model that does not think, so it needs a reason."""
    flags = {}
    for server, switch, tool_parser, reasoning_parser in (
        ("vllm", "--enable-auto-tool-choice ", dialect.vllm, dialect.vllm_reasoning),
        ("sglang", "", dialect.sglang, dialect.sglang_reasoning),
    ):
        if tool_parser:
            flags[server] = f"{switch}--tool-call-parser {tool_parser}"
            if reasoning_parser and (thinks or dialect.always_thinks):
                flags[server] += f" --reasoning-parser {reasoning_parser}"
    return flags


def describe(dialect: Dialect, thinks: bool = True) -> dict[str, Any]:
    """A result's `dialect` object."""
    flags, example = _description(dialect, thinks)
    return {"name": dialect.name, "families": [*dialect.families], "flags": flags.copy(), "example": example}


@lru_cache(maxsize=256)
def _description(dialect: Dialect, thinks: bool) -> tuple[dict[str, str], str]:
    return parser_flags(dialect, thinks), write_call(dialect, "TOOL_NAME", {"KEY": "VALUE"})


def dialect_of_model(model: str) -> Dialect | None:
    """The row of a model whose name gives its family. Names mislead, so only a row of one family is ever chosen."""
    rows = [row for row in DIALECTS.values() if row.always_thinks and row.families[0] in model.lower()]
    return rows[0] if len(rows) == 1 else None
