"""On the second turn, the model sees its own call: whole, and in its own syntax."""

from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import dump_json
from iqprobe.probes.doctor.client import is_refused
from iqprobe.probes.doctor.diagnosis import SKIPPED, Check, failed, failed_prompt, failed_request, not_proven
from iqprobe.probes.doctor.refusals import confirmed_refusal
from iqprobe.probes.doctor.step import DoctorState, check
from iqprobe.probes.doctor.steps.call import attempt
from iqprobe.probes.doctor.steps.connection import counter, inspector, tracer
from iqprobe.probes.doctor.steps.control import model_output
from iqprobe.probes.doctor.steps.second_turn import ADDS_HISTORY, past_turn, second_turn
from iqprobe.probes.doctor.tracer import first_dropped
from iqprobe.prompts import conversations, layout, parts
from iqprobe.prompts.detectors import check_arguments, check_tools_stay, check_written_call

_QUOTES = ' "a"' * 10


@check("history", "Turn 2 keeps the call", attempt, second_turn, past_turn, inspector, counter, tracer)
async def history(state: DoctorState) -> Check:
    turn = state[second_turn]
    if turn is None:
        return await _without_a_call(state)
    if is_refused(turn.reply) or not turn.reply.tested:
        return failed_request(turn.reply, ADDS_HISTORY)
    return await _trace_call(state, suspected=False)


async def _without_a_call(state: DoctorState) -> Check:
    """No call was parsed. The way that the template writes a call can still show why."""
    server, past, lead = state[inspector], state[past_turn], state[attempt].reply.lead
    is_unparsed = lead is not None and lead.has_tag("unparsed_call")
    if not (is_unparsed or await server.can_render() or (lead and lead.has_tag("cause_unknown"))):
        return SKIPPED
    (prompt,) = await server.render([past.one_round()])
    refusal = None if prompt and prompt.run else await confirmed_refusal(state.client, state[counter], past.one_round())
    if refusal:
        verdict = failed_request(refusal, "a call and its result in the history cause it")
    else:
        verdict = await _trace_call(state, suspected=is_unparsed)
    if verdict.lead and verdict.lead.layer == "template":
        return verdict.noting("a server that builds its parser from the template then fails to read calls")
    return verdict


async def _trace_call(state: DoctorState, *, suspected: bool) -> Check:
    past = state[past_turn]
    trace = await state[tracer].trace(parts.past_call(past), suspected=suspected)
    if trace.status == "dropped":
        return trace.failed()
    if fault := await (_rendered_fault(state) if trace.presence else _counted_fault(state)):
        return fault
    if trace.status not in ("unknown", "doubted"):
        return trace.passed()
    if is_refused(await state[counter].send(past.one_round())) and state[attempt].has_call:
        return Check("skipped", "the API takes the true history, and none that doctor makes up")
    return not_proven("nothing shows that a call in the history reaches the model", trace.run, *trace.evidence)


async def _rendered_fault(state: DoctorState) -> Check | None:
    server, past, dialects = state[inspector], state[past_turn], state.client.session.rules.dialects
    if fault := await check_written_call(server, past, dialects, await _model_syntax(state)):
        return failed_prompt(fault)
    if dropped := first_dropped(await state[tracer].trace_details([parts.second_argument(past)])):
        return dropped
    fault = await check_arguments(server, past, dialects) or await check_tools_stay(server, past)
    return failed_prompt(fault) if fault else None


async def _model_syntax(state: DoctorState) -> str:
    """A call as the model itself writes it, where that might differ from the template's. Otherwise empty."""
    server, made = state[inspector], state[attempt]
    output = "" if made.has_call else model_output(made.reply)
    if layout.holds_call(output, state.client.session.rules.dialects):
        return output
    (prompt,) = await server.render([state[past_turn].one_round()])
    # A parser that was derived from the template and has read the model's call proves that the two agree.
    is_proven = made.has_call and not server.server.has_named_parsers
    if is_proven and not (prompt and layout.asks_for_another_syntax(prompt.text)):
        return ""
    raw = await server.raw_output(conversations.control())
    return raw.text if raw else output


async def _counted_fault(state: DoctorState) -> Check | None:
    past = state[past_turn]
    if dropped := first_dropped(
        await state[tracer].trace_details([parts.past_name(past), parts.second_argument(past)])
    ):
        return dropped
    # Quotes cost more tokens each time that they are escaped.
    once = dump_json(_QUOTES)[1:-1]
    twice = dump_json(once)[1:-1]
    if run := await state[counter].counts_as_damaged(parts.past_call(past), _QUOTES, sound=once, damaged=twice):
        finding = Finding("TEMPLATE_DOUBLE_ENCODES", "arguments in the history reach the model as a quoted string")
        return failed(finding, run, "quotes in an argument cost as many tokens as quotes that are escaped twice")
    return None
