"""Choose a model's flags for one server: from iqprobe's table, and then by trying the installed parsers."""

from collections.abc import Iterator

from iqprobe.checks.case import Rules
from iqprobe.checks.finish import finish
from iqprobe.core.errors import BadInput
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.dialects.families import FAMILIES, Family, family_in_text, family_of_name
from iqprobe.dialects.rows import Dialect
from iqprobe.prompts.markers import THOUGHT_MARKER
from iqprobe.servers.known import SERVERS
from iqprobe.servers.package import Package
from iqprobe.servers.server import Parsers, Server
from iqprobe.templates.behaviour import measure
from iqprobe.templates.faults import refused_question
from iqprobe.templates.flags.installed import CannotRunParsers, InstalledParsers, default_python
from iqprobe.templates.flags.model_location import UNKNOWN_MODEL, locate_model
from iqprobe.templates.flags.outcome import ServerFlags
from iqprobe.templates.flags.replies import ReplyWriter, SampleReply
from iqprobe.templates.flags.search import ParserSearch, Trial
from iqprobe.templates.render import PLACEHOLDER_TOKENS, rendering
from iqprobe.templates.samples import Samples
from iqprobe.templates.source import ChatTemplate

_AUDIT_FIX = "Run `iqprobe template audit`, which shows how the template writes a call."


def server_with_package(name: str) -> tuple[Server, Package]:
    packages = {server.name: server.package for server in SERVERS.values() if server.package}
    if name.lower() not in packages:
        raise BadInput(
            f"--server {name!r} is not one of: {', '.join(packages)}",
            "Only these servers take a parser's name as a flag. For any other, run `iqprobe template audit`.",
        )
    return SERVERS[name.lower()], packages[name.lower()]


def choose_flags(template: ChatTemplate, server: Server, package: Package, python: str | None = None) -> ServerFlags:
    location = locate_model(template.source)
    flags = ServerFlags(template.source, server, package, python or default_python(package), location)
    with rendering(template, None, PLACEHOLDER_TOKENS) as renderer:
        findings = list(_choose(flags, Samples(renderer)))
    flags.findings = finish(findings, Rules())
    flags.notes += _command_notes(flags)
    return flags


def _choose(flags: ServerFlags, samples: Samples) -> Iterator[Finding]:
    """Fills in `flags`, and yields the findings."""
    if refused := refused_question(samples):
        yield refused.finding()
        return
    behaviour = measure(samples)
    if behaviour.calls is None:
        yield _choose_by_name(flags, samples.renderer.template)
        return
    dialect = behaviour.dialect
    family = _family(flags.location.name, samples, dialect) if dialect else None
    family_thinks = behaviour.thinks and bool(family and family.thinks)
    writer = ReplyWriter(samples, behaviour, family_thinks or bool(dialect and dialect.always_thinks))
    replies, bare_call, template = writer.replies(), writer.bare_call(), samples.renderer.template
    flags.thinks = behaviour.thinks or any(reply.thought for reply in replies)
    if dialect:
        _choose_from_table(flags, dialect, family)
    with InstalledParsers(flags.package, flags.python, flags.location.folder) as installed:
        try:
            flags.version = installed.version()
            if flags.version is None:
                yield _not_run(flags, f"{flags.server.title} is not installed in {flags.python}")
                return
            installed.load(flags.location.tokenizer_folder, template.texts[template.name_for(True)], replies, dialect)
            _note_tokenizer(flags, installed)
            yield from _prove(flags, ParserSearch(flags.server, installed, replies), bare_call)
        except CannotRunParsers as error:
            yield _not_run(flags, f"the parsers of {flags.server_and_version} could not be run ({error})")


def _family(model_name: str, samples: Samples, dialect: Dialect) -> Family | None:
    """The name counts only if it agrees with the template."""
    if shown := family_in_text(samples.text(samples.tool_loop()), dialect):
        return shown
    if len(dialect.families) == 1:
        return next((family for family in FAMILIES if family.name in dialect.families), None)
    named = family_of_name(model_name)
    return named if named and named.dialect_name == dialect.name else None


def _choose_from_table(flags: ServerFlags, dialect: Dialect, family: Family | None) -> None:
    parsers = flags.server.parsers_for(dialect, family.name if family else "")
    flags.dialect = dialect.name
    flags.parsers = parsers._replace(reasoning="") if parsers and not flags.thinks else parsers


def _choose_by_name(flags: ServerFlags, template: ChatTemplate) -> Finding:
    if family := family_of_name(flags.location.name):
        flags.thinks = bool(family.thinks) or any(map(THOUGHT_MARKER.search, template.texts.values()))
        _choose_from_table(flags, family.dialect, family)
    message = "the template writes no tool calls, so there is nothing to try the parsers on"
    if flags.parsers is None:
        return Finding("PARSERS_NOT_RUN", message, layer="template", fix=_AUDIT_FIX)
    message += ". The flags are a guess from the model's name"
    return Finding("PARSERS_NOT_RUN", message, level="warning", layer="template", fix=_AUDIT_FIX)


def _prove(flags: ServerFlags, search: ParserSearch, bare_call: SampleReply) -> Iterator[Finding]:
    """The table's choice is kept unless the trials show a better one."""
    own = flags.parsers
    best = search.best(own, bare_call)
    trials = list(search.trials(best)) if best else []
    mistakes = [trial for trial in trials if trial.problem]
    if best is None or mistakes:
        if own and not search.is_installed(own):
            yield _not_installed(flags, own)
            return
        if own and all(trial.reading.error for trial in search.trials(own)):
            error = next(search.trials(own)).reading.error
            fix = "Supply what the error asks for, or start the server with these flags and run `iqprobe doctor`."
            yield _not_run(flags, f"the parsers of this family ({_names(own)}) do not run here ({error})", fix)
            return
    if best is None:
        message = f"no tool parser of {flags.server_and_version} reads this call: {clip(bare_call.text, 200)}"
        yield Finding("PARSER_MISSING", message, fix="" if flags.dialect else _AUDIT_FIX)
        return
    if best != own:
        flags.notes.append(_why_not_own(own, search))
    flags.parsers, flags.trials = best, trials
    if mistakes:
        yield _misread(flags, mistakes, is_own=own is not None and own.tool == best.tool)


def _why_not_own(own: Parsers | None, search: ParserSearch) -> str:
    if own is None:
        return "iqprobe's table has no parser for this family, so each installed parser was tried."
    usual = f"The usual choice for this family ({_names(own)})"
    if not search.is_installed(own):
        return f"{usual} is not installed."
    mistake = next((trial for trial in search.trials(own) if trial.problem), None)
    return f"{usual} misreads {mistake.label}: {mistake.problem}." if mistake else f"{usual} failed on the first try."


def _not_run(flags: ServerFlags, reason: str, fix: str = "") -> Finding:
    if flags.parsers:
        return Finding("PARSERS_NOT_RUN", f"{reason}, so the flags come from iqprobe's table", level="warning", fix=fix)
    return Finding("PARSERS_NOT_RUN", f"{reason}, and iqprobe's table has no parser for this model", fix=fix)


def _not_installed(flags: ServerFlags, own: Parsers) -> Finding:
    message = f"{flags.server_and_version} in {flags.python} lacks this family's parsers ({_names(own)})"
    if own.plugin:
        return Finding("PARSER_MISSING", message, fix=f"They come with a plugin. Run `{_pip_install(own)}`.")
    return Finding("PARSER_MISSING", message, fix=f"Upgrade {flags.server.title}, and run this command again.")


def _misread(flags: ServerFlags, mistakes: list[Trial], is_own: bool) -> Finding:
    first = mistakes[0]
    message = (
        f"no pair of parsers reads every sample reply. The best pair misreads {len(mistakes)} of "
        f"{len(flags.trials)}. The first is {first.label}: {first.problem}"
    )
    # A family's own parser was made for what the model writes, which may differ a little from its template.
    return Finding("PARSER_MISREADS", message, level="warning" if is_own else "error")


def _note_tokenizer(flags: ServerFlags, installed: InstalledParsers) -> None:
    stand_in = "The parsers ran with a stand-in tokenizer, in which each marker is one token."
    if installed.tokenizer_error:
        flags.notes.append(f"{stand_in} The model's own could not be loaded: {installed.tokenizer_error}")
    elif flags.location.tokenizer_folder is None:
        flags.notes.append(f"{stand_in} To test the model's own, give a folder that has its tokenizer.json.")
    else:
        flags.has_model_tokenizer = True


def _command_notes(flags: ServerFlags) -> Iterator[str]:
    if flags.parsers is None:
        return
    if flags.location.model == UNKNOWN_MODEL:
        yield f"Replace {UNKNOWN_MODEL} with the model's folder or its Hugging Face id."
    if flags.parsers.plugin and flags.exit_status == 0:  # otherwise the finding's fix says so
        yield f"These parsers come with a plugin: {_pip_install(flags.parsers)}"
    if flags.location.has_own_code:
        yield "The model has code of its own, which iqprobe did not run. The server may need --trust-remote-code."


def _pip_install(parsers: Parsers) -> str:
    return f"pip install {parsers.requirements or parsers.plugin}"


def _names(parsers: Parsers) -> str:
    return " and ".join(dict.fromkeys(filter(None, (parsers.tool, parsers.reasoning))))
