"""Make a finding's fix specific to the server and the model's dialect, where those are known."""

from functools import lru_cache
from typing import NamedTuple

from iqprobe.core.action import Action
from iqprobe.core.catalog import CATALOG
from iqprobe.core.finding import Finding
from iqprobe.core.result import Syntax
from iqprobe.dialects.rows import Dialect
from iqprobe.dialects.shapes import write_call
from iqprobe.dialects.table import DIALECTS
from iqprobe.servers.hosting import is_private
from iqprobe.servers.known import SERVERS, server_named
from iqprobe.servers.server import Server

# In tokens. Nearly every model that calls tools allows this much, and a server refuses to start with more than that.
USUAL_CONTEXT = 32768
_ANY_TEMPLATE_FIX = "Serve a chat template that {need}."


class FixContext(NamedTuple):
    """What is known about the endpoint that a finding is about."""

    server: str | None = None
    dialect: Dialect | None = None
    thinks: bool | None = None  # None if nothing shows whether the model thinks
    url: str | None = None
    template_file: str | None = None  # a chat template that is known to work, as an absolute path
    family: str = ""  # one of the dialect's families, if the evidence tells them apart
    needed_context: int = USUAL_CONTEXT  # the context to ask for, in tokens


class Fix(NamedTuple):
    """A change to the server, and what else the user must know. Without an action, `notes` is the whole fix."""

    action: Action | None = None
    notes: str = ""

    def text(self, server: Server) -> str:
        return " ".join(filter(None, (self.action and server.describe(self.action), self.notes)))


NO_CONTEXT = FixContext()


def advise(finding: Finding, context: FixContext) -> None:
    """A finding that has its own fix, or has been advised already, is left alone."""
    if finding.own_fix or finding.advice:
        return
    server = server_named(context.server)
    fix = specific_fix(finding, context)
    advice = fix.text(server)
    if advice and finding.layer != "client" and server.is_often_hosted and not is_private(context.url):
        advice += " If a provider hosts it, pass this on to them."
    finding.advice, finding.action = advice, fix.action


def specific_fix(finding: Finding, context: FixContext) -> Fix:
    """It is empty where the catalog's fix is all that can be said."""
    server = server_named(context.server)
    notes = server.fixes.get(finding.code, "")
    if finding.layer == "template":
        if context.template_file and (action := server.template_action(context.template_file)):
            return Fix(action)
        if finding.template_need:
            return Fix(notes=(server.template_fix or _ANY_TEMPLATE_FIX).format(need=finding.template_need))
    if finding.has_tag("context"):
        return Fix(server.context_action(context.needed_context), notes)
    if finding.has_tag("parsers") and server.has_named_parsers:
        return _parser_fix(server, context)
    if finding.has_tag("parsers") and context.server is None and context.dialect:
        return Fix(notes=_flags_of_each_server(finding, context.dialect, context.thinks))
    return Fix(server.actions.get(finding.code), notes)


def _parser_fix(server: Server, context: FixContext) -> Fix:
    dialect = context.dialect
    if dialect is None:
        return Fix(notes=f"Restart {server.title} with the parsers for this model. `iqprobe doctor` names them.")
    parsers = server.parsers_for(dialect, context.family)
    if parsers is None:
        return Fix(notes=f"{server.title} has no parser for the {dialect.name} syntax.")
    action = server.parser_action(dialect, context.thinks, context.family)
    return Fix(
        action,
        f"First install the plugin: pip install {parsers.requirements or parsers.plugin}" if parsers.plugin else "",
    )


def _flags_of_each_server(finding: Finding, dialect: Dialect, thinks: bool | None) -> str:
    sentences = []
    for name, flags in parser_flags(dialect, bool(thinks)).items():
        plugin = SERVERS[name].plugin_for(dialect)
        sentences.append(f"{SERVERS[name].title}{f', with the {plugin} plugin' if plugin else ''}: {flags}.")
    return " ".join([CATALOG[finding.code].fix, *sentences]) if sentences else ""


def parser_flags(dialect: Dialect, thinks: bool = True) -> dict[str, str]:
    """The flags that make a server parse the dialect, by the name of each server that can."""
    return {name: action.flags for name, server in SERVERS.items() if (action := server.parser_action(dialect, thinks))}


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
