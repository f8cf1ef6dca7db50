"""Make a finding's fix specific to the server and the model, where those are known."""

import re
from collections.abc import Sequence
from copy import copy
from functools import lru_cache
from typing import NamedTuple

from iqprobe.core.action import Action
from iqprobe.core.catalog import CATALOG
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.core.result import Syntax
from iqprobe.dialects.families import family_of_name
from iqprobe.dialects.rows import Dialect
from iqprobe.dialects.shapes import write_call
from iqprobe.servers.hosting import is_private
from iqprobe.servers.known import SERVERS, server_named
from iqprobe.servers.server import Parsers, Server

# In tokens. Nearly every model that calls tools allows this much, and a server may not start if it is asked for more.
USUAL_CONTEXT = 32768
# In a context smaller than this, a long thought is ended by the context and not by iqprobe's own limit.
_CONTEXT_TO_THINK = 16384
_TOKEN_COUNT = re.compile(r"\b(\d{1,3},\d{3}|\d{1,7}) (?:input |prompt )?tokens")
_ANY_TEMPLATE_FIX = "Serve a chat template that {need}."
_ANY_TEMPLATE_NEED = "raises no error on this request"


class FixContext(NamedTuple):
    """What is known about the endpoint that a finding is about."""

    server: str | None = None
    dialect: Dialect | None = None
    thinks: bool | None = None  # None if nothing shows whether the model thinks
    url: str | None = None
    template_file: str | None = None  # a chat template that is known to work, as an absolute path
    family: str = ""  # one of the dialect's families, if the evidence tells them apart
    needed_context: int | None = None  # the context to ask for, in tokens, if the caller has worked it out
    context_length: int | None = None  # the server's present one
    model_names: tuple[str, ...] = ()  # the last resort for the family
    running_parsers: Parsers | None = None  # if the server shows them
    missing_tokens: tuple[str, ...] = ()  # known not to be in the model's vocabulary
    gets_content_lists: bool = False  # the server turns each message's text into a list before it runs the template
    may_be_foreign_template: bool = False  # the template fails on the simplest tool call, as a model's own seldom does
    is_diagnosed: bool = False  # doctor has already found out all that it can


class Fix(NamedTuple):
    """A change to the server, and what else the user must know. Without an action, `notes` is the whole fix."""

    action: Action | None = None
    notes: str = ""

    def text(self, server: Server) -> str:
        return _sentences(server.describe(self.action) if self.action else "", self.notes)


NO_CONTEXT = FixContext()


def advise(finding: Finding, context: FixContext) -> None:
    """A finding that has its own fix, or has been advised already, is left alone."""
    if not (finding.own_fix or finding.advice):
        _attach(finding, specific_fix(finding, context), context)


def with_fixes(finding: Finding, fixes: Sequence[Fix], context: FixContext) -> Finding:
    """A copy whose advice is all of these fixes, in one restart. Where they disagree, the earlier one wins."""
    action = Action()
    for fix in fixes:
        action |= (fix.action or Action()) | action
    notes = _sentences(*dict.fromkeys(fix.notes for fix in fixes))
    changed = copy(finding)
    changed.own_fix = ""
    _attach(changed, Fix(action or None, notes), context)
    return changed


def _attach(finding: Finding, fix: Fix, context: FixContext) -> None:
    server = server_named(context.server)
    advice = fix.text(server)
    if advice and finding.layer != "client" and server.is_often_hosted and not is_private(context.url):
        advice += " If a provider hosts it, pass this on to them."
    finding.advice, finding.action = advice, fix.action


def specific_fix(finding: Finding, context: FixContext) -> Fix:
    """It is empty where the catalog's fix is all that can be said."""
    server = server_named(context.server)
    if finding.layer == "template" and (fix := _template_fix(finding, server, context)):
        return fix
    if finding.has_tag("context") or _thought_filled_the_context(finding, context):
        action = server.context_action(context.needed_context or _larger_context(finding, context))
        return Fix(action, server.context_note if action else "")
    if finding.has_tag("parsers") and server.has_named_parsers:
        return parser_fix(context)
    if finding.has_tag("parsers") and context.server is None:
        return Fix(notes=_flags_of_each_server(finding, context))
    return Fix(server.actions.get(finding.code), server.fixes.get(finding.code, ""))


def _template_fix(finding: Finding, server: Server, context: FixContext) -> Fix | None:
    if context.gets_content_lists and server.string_content_action:
        return Fix(server.string_content_action, "The template takes each message's text as a string, not as a list.")
    if context.template_file and (action := server.template_action(context.template_file)):
        return Fix(action)
    need = finding.template_need
    if context.may_be_foreign_template and server.own_template_action and (need or finding.code == "TEMPLATE_ERROR"):
        otherwise = server.template_fix.format(need=need or _ANY_TEMPLATE_NEED)
        default = f"{server.title} uses the model's own template if it is given no other."
        notes = f"{default} If it already does, that template is at fault. {otherwise}"
        return Fix(server.own_template_action, server.fixes.get(finding.code, notes))
    return Fix(notes=(server.template_fix or _ANY_TEMPLATE_FIX).format(need=need)) if need else None


def _thought_filled_the_context(finding: Finding, context: FixContext) -> bool:
    return finding.code == "THINKING_UNFINISHED" and 0 < (context.context_length or 0) < _CONTEXT_TO_THINK


def _larger_context(finding: Finding, context: FixContext) -> int:
    """The next power of two above the present context, and above any count of tokens in the server's refusal."""
    counts = [int(count.replace(",", "")) for count in _TOKEN_COUNT.findall(finding.message)]
    too_small = max([*counts, context.context_length or 0])
    return max(USUAL_CONTEXT, 1 << too_small.bit_length())


def parser_fix(context: FixContext) -> Fix:
    """The tool parser and the reasoning parser for the model, on a server whose user names them."""
    server = server_named(context.server)
    context, guess = guess_from_name(context)
    if context.dialect is None:
        return _unknown_family_fix(server, context)
    parsers = server.parsers_for(context.dialect, context.family)
    if parsers is None:
        lacks = f"{server.title} has no parser for the {context.dialect.name} syntax, in which this model writes calls."
        return Fix(notes=_sentences(lacks, server.no_parser_fix, guess))
    if token := _missing_token(server, parsers.tool, context):
        lacks = f"{server.title}'s parser for this syntax, {parsers.tool}, can't run: the model has no token {token}."
        return Fix(notes=_sentences(lacks, server.no_parser_fix, guess))
    thinks, notes = context.dialect.always_thinks or context.thinks, [_installation(parsers), guess]
    if thinks and (not parsers.reasoning or _missing_token(server, parsers.reasoning, context)):
        parsers = parsers._replace(reasoning="")
        notes.append(f"{server.title} has no reasoning parser that fits this model, so turn thinking off.")
    elif thinks is False:
        notes.append("The model does not think, so a reasoning parser could take its answer for reasoning.")
    elif thinks is None and parsers.reasoning:
        notes.append(f"If the model thinks, it also needs --reasoning-parser {parsers.reasoning}.")
    action = server.action_for_parsers(parsers, thinks)
    if context.running_parsers and _changes_nothing(action, context.running_parsers):
        return Fix(notes=f"{server.title} already runs the parsers for this model. Bypass any gateway, or upgrade it.")
    return Fix(action, _sentences(*notes))


def guess_from_name(context: FixContext) -> tuple[FixContext, str]:
    """Fill in what only the model's name shows. The sentence says so, if the parsers depend on it."""
    named = ((name, family) for name in context.model_names if (family := family_of_name(name)))
    name, family = next(named, ("", None))
    if family is None or context.family or (context.dialect and family.name not in context.dialect.families):
        return context, ""
    thinks = family.thinks if context.thinks is None else context.thinks
    guessed = context._replace(dialect=context.dialect or family.dialect, family=family.name, thinks=thinks)
    if context.dialect and family.name not in server_named(context.server).family_parsers:
        return guessed, ""
    return guessed, f"The family, {family.name}, is a guess from the model's name, {clip(name, 80)}."


def _unknown_family_fix(server: Server, context: FixContext) -> Fix:
    if server.automatic_parsers:
        action = server.action_for_parsers(server.automatic_parsers, thinks=context.thinks is not False)
        return Fix(action, f"Nothing shows the model's family, so {server.title} is to choose from its template.")
    flags = " ".join((*server.tool_parser_switches, "and a --tool-call-parser and --reasoning-parser"))
    if context.is_diagnosed:
        finder = "Nothing here shows its family: give the model's folder to `iqprobe template flags`."
    else:
        finder = "This reply does not show its family: `iqprobe doctor` finds that, and names the parsers."
    return Fix(notes=f"Restart {server.title} with {flags} that fit the model. {finder}")


def _missing_token(server: Server, parser: str, context: FixContext) -> str | None:
    return next((token for token in server.parser_tokens.get(parser, ()) if token in context.missing_tokens), None)


def _installation(parsers: Parsers) -> str:
    if not parsers.plugin:
        return ""
    command = f"pip install {parsers.requirements or parsers.plugin}"
    return f"These parsers need the {parsers.plugin} package. If it is not installed, first run `{command}`."


def _changes_nothing(action: Action, running: Parsers) -> bool:
    present = {"--tool-call-parser": running.tool, "--reasoning-parser": running.reasoning}
    is_set = all(present.get(flag) == value for flag, value in action.set.items())
    return is_set and not any(present.get(flag) for flag in action.remove)


def _flags_of_each_server(finding: Finding, context: FixContext) -> str:
    context, guess = guess_from_name(context)
    if context.dialect is None:
        return ""
    sentences = []
    for name, flags in parser_flags(context.dialect, bool(context.thinks), context.family).items():
        plugin = SERVERS[name].plugin_for(context.dialect)
        sentences.append(f"{SERVERS[name].title}{f', with the {plugin} plugin' if plugin else ''}: {flags}.")
    return _sentences(CATALOG[finding.code].fix, *sentences, guess) if sentences else ""


def _sentences(*texts: str) -> str:
    return " ".join(filter(None, texts))


def parser_flags(dialect: Dialect, thinks: bool = True, family: str = "") -> dict[str, str]:
    """The flags that make a server parse the dialect, by the name of each server that can."""
    actions = {name: server.parser_action(dialect, thinks, family) for name, server in SERVERS.items()}
    return {name: action.flags for name, action in actions.items() if action}


def describe(dialect: Dialect, thinks: bool = True) -> Syntax:
    flags, example = _description(dialect, thinks)
    return Syntax(dialect.name, [*dialect.families], flags.copy(), example)


@lru_cache(maxsize=256)
def _description(dialect: Dialect, thinks: bool) -> tuple[dict[str, str], str]:
    return parser_flags(dialect, thinks), write_call(dialect, "TOOL_NAME", {"KEY": "VALUE"})
