"""Make a finding's fix specific to the server and the model's dialect, where those are known."""

from functools import lru_cache
from typing import NamedTuple

from iqprobe.core.catalog import CATALOG
from iqprobe.core.finding import Finding
from iqprobe.core.result import Syntax
from iqprobe.dialects.rows import Dialect
from iqprobe.dialects.shapes import write_call
from iqprobe.dialects.table import DIALECTS
from iqprobe.servers.hosting import is_private
from iqprobe.servers.known import SERVERS, server_named
from iqprobe.servers.server import Server

_ANY_TEMPLATE_FIX = "Serve a chat template that {need}."
_UNKNOWN_PARSERS = {"tool_parser": "NAME", "reasoning_parser": "NAME"}
_PARSER_CODES = frozenset({"CALL_IN_CONTENT", "CALL_IN_REASONING", "THINK_IN_CONTENT"})


class FixContext(NamedTuple):
    """What is known about the endpoint that a finding is about."""

    server: str | None = None
    dialect: Dialect | None = None
    thinks: bool = False  # the reply shows reasoning
    url: str | None = None
    template_file: str | None = None  # a chat template that is known to work, as an absolute path


NO_CONTEXT = FixContext()


def advise(finding: Finding, context: FixContext) -> None:
    """A finding that has its own fix, or has been advised already, is left alone."""
    if finding.own_fix or finding.advice:
        return
    server = server_named(context.server)
    advice = _specific_fix(finding, server, context)
    if advice and finding.layer != "client" and server.is_often_hosted and not is_private(context.url):
        advice += " If a provider hosts it, pass this on to them."
    finding.advice = advice


def _specific_fix(finding: Finding, server: Server, context: FixContext) -> str:
    if finding.template_need and finding.layer == "template":
        return (server.template_fix or _ANY_TEMPLATE_FIX).format(need=finding.template_need)
    dialect = context.dialect
    flags = parser_flags(dialect, context.thinks) if dialect and finding.code in _PARSER_CODES else {}
    if dialect and finding.code == "THINK_IN_CONTENT":
        flags = {name: line for name, line in flags.items() if SERVERS[name].reasoning_parser(dialect, context.thinks)}
    if dialect and server.name in flags:
        plugin = server.plugin_for(dialect)
        restart = f"Install the {plugin} plugin, and restart" if plugin else "Restart"
        return f"{restart} {server.title} with {flags[server.name]}."
    if fix := server.fixes.get(finding.code):
        return fix.format_map(_UNKNOWN_PARSERS)
    if not (dialect and flags and context.server is None):
        return ""
    sentences = [CATALOG[finding.code].fix]
    for name, line in flags.items():
        plugin = SERVERS[name].plugin_for(dialect)
        sentences.append(f"{SERVERS[name].title}{f', with the {plugin} plugin' if plugin else ''}: {line}.")
    return " ".join(sentences)


def parser_flags(dialect: Dialect, thinks: bool = True) -> dict[str, str]:
    """The flags that make a server parse the dialect, by the name of each server that can."""
    return {name: flags for name, server in SERVERS.items() if (flags := server.parser_flags(dialect, thinks))}


def describe(dialect: Dialect, thinks: bool = True) -> Syntax:
    flags, example = _description(dialect, thinks)
    return Syntax(dialect.name, [*dialect.families], flags.copy(), example)


@lru_cache(maxsize=256)
def _description(dialect: Dialect, thinks: bool) -> tuple[dict[str, str], str]:
    return parser_flags(dialect, thinks), write_call(dialect, "TOOL_NAME", {"KEY": "VALUE"})


def dialect_of_model(model: str) -> Dialect | None:
    """The row of a model whose name gives its family. Names mislead, so only a row of one family is ever chosen."""
    rows = [row for row in DIALECTS.values() if row.always_thinks and row.families[0] in model.lower()]
    return rows[0] if len(rows) == 1 else None
