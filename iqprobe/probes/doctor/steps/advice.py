"""The fix for doctor's cause. These steps run only after a failure, and read the checks in `state.reported`."""

from collections.abc import Iterable

from iqprobe.checks.advice import Fix, FixContext, guess_from_name, parser_fix, specific_fix
from iqprobe.core.code import Tag
from iqprobe.core.finding import Finding
from iqprobe.probes.doctor.diagnosis import deciding_check
from iqprobe.probes.doctor.step import DoctorState, step
from iqprobe.probes.doctor.steps.connection import inspector
from iqprobe.probes.doctor.steps.content_lists import is_list_error, printed_list
from iqprobe.probes.doctor.steps.family import served_model
from iqprobe.probes.doctor.steps.other_faults import Faults, known_faults
from iqprobe.probes.doctor.steps.working_template import working_template
from iqprobe.servers.known import server_named

_SIGNS_OF_A_WRONG_PARSER: tuple[Tag, ...] = ("parsers", "one_call", "leak", "cause_unknown", "model_can_retry")
_UNTESTED_PARSERS = "No call could be tested before this is mended, so the parsers for this model are included."


@step(inspector, served_model, known_faults, working_template)
async def fix_context(state: DoctorState) -> FixContext:
    session, server, model = state.client.session, state[inspector], state[served_model]
    details = await server.server.model_details(server.routes())
    makes_a_round = _passed(state, "result")
    # After a whole round of strings has worked, such an error comes from lists that the request itself holds.
    has_list_error = not makes_a_round and any(map(is_list_error, state[known_faults].findings))
    context = FixContext(
        session.server,
        model.dialect,
        model.thinks,
        session.endpoint.base_url,
        template_file=state[working_template].file,
        family=model.family,
        context_length=session.context_length,
        model_names=(*details.names, server.model or ""),
        running_parsers=details.parsers,
        gets_content_lists=has_list_error or bool(printed_list(state.client.plain_prompts)),
        may_be_foreign_template=not makes_a_round,
        is_diagnosed=True,
    )
    return context._replace(missing_tokens=tuple(await server.unknown_tokens(_tokens_for_parsers(context))))


def _passed(state: DoctorState, name: str) -> bool:
    return any(check.name == name and check.status == "pass" for check in state.reported)


def _tokens_for_parsers(context: FixContext) -> list[str]:
    server = server_named(context.server)
    context, _ = guess_from_name(context)
    parsers = context.dialect and server.parsers_for(context.dialect, context.family)
    names = (parsers.tool, parsers.reasoning) if parsers else ()
    return [token for name in names for token in server.parser_tokens.get(name, ())]


@step(fix_context, known_faults)
async def one_restart(state: DoctorState) -> list[Fix]:
    """The cause's fix, and those of the other faults that the same restart must mend. Empty if there are no others."""
    context, faults, deciding = state[fix_context], state[known_faults], deciding_check(state.reported)
    cause = deciding.lead if deciding else None
    if cause is None or cause.layer not in ("server", "template") or (cause.own_fix and cause.action):
        return []
    own = Fix(notes=cause.own_fix) if cause.own_fix else specific_fix(cause, context)
    if own == Fix():
        own = Fix(notes=cause.without_advice().fix)
    others = [fix for fix in _other_fixes(cause, faults, context) if fix != own]
    if _may_be_a_parser(cause) and _knows_the_family(context, faults):
        parsers = parser_fix(context)
        otherwise = Fix(notes=f"If it already runs so, the fault is elsewhere. {own.notes}") if parsers.action else own
        return [parsers, otherwise, *others]
    return [own, *others] if others else []


def _knows_the_family(context: FixContext, faults: Faults) -> bool:
    """Whether evidence, and not a name, shows which parsers this server needs."""
    has_evidence = context.dialect is not None and not faults.template_is_foreign
    return has_evidence and server_named(context.server).has_named_parsers


def _may_be_a_parser(cause: Finding) -> bool:
    """Another model's parser may also garble a call, leave markers in the text, or raise an error."""
    if cause.layer != "server" or (cause.has_tag("parsers") and not cause.own_fix):
        return False
    is_garbled = any(map(cause.has_tag, _SIGNS_OF_A_WRONG_PARSER))
    return is_garbled or cause.code == "STREAM_DIVERGES"


def _other_fixes(cause: Finding, faults: Faults, context: FixContext) -> list[Fix]:
    others = [finding for finding in faults.findings if finding.code != cause.code and not finding.own_fix]
    if not server_named(context.server).has_named_parsers:
        # This server derives its parser from the template, so a bad template explains what else went wrong.
        if cause.layer == "template":
            return []
        return _actions_for(filter(_is_a_setting, others), context)
    others = [finding for finding in others if not finding.has_tag("parsers")]
    fixes = _actions_for(filter(_is_a_setting, others), context)
    if cause.layer != "template":
        fixes += _actions_for((finding for finding in others if finding.layer == "template"), context)
    return fixes if cause.has_tag("parsers") else fixes + _parser_fixes(cause, faults, context)


def _actions_for(findings: Iterable[Finding], context: FixContext) -> list[Fix]:
    return [fix for finding in findings if (fix := specific_fix(finding, context)).action]


def _is_a_setting(finding: Finding) -> bool:
    """A garbled call is left out, since it may well go away with the cause."""
    return finding.has_tag("leak") or (finding.layer == "server" and not finding.has_tag("one_call"))


def _parser_fixes(cause: Finding, faults: Faults, context: FixContext) -> list[Fix]:
    """For a cause that is not the parsers: their fix too, if they are wrong or could not be tested."""
    wrong = [finding for finding in faults.findings if finding.has_tag("parsers") and finding.layer == "server"]
    running = context.running_parsers
    has_none = any(finding.code == "TOOLS_NOT_ENABLED" for finding in wrong) or bool(running and not running.tool)
    fix = parser_fix(context)
    if has_none or (wrong and fix.action and not faults.template_is_foreign):
        return [fix]
    hides_calls = cause.has_tag("context") or cause.code == "OUTPUT_CAPPED" or context.gets_content_lists
    if hides_calls and fix.action and not faults.call_is_parsed and _knows_the_family(context, faults):
        return [Fix(notes=_UNTESTED_PARSERS), fix]
    return []
