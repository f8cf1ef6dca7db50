"""On the second turn, the tool's result reaches the model whole, and the answer uses it."""

import html
from dataclasses import replace

from iqprobe.core.finding import Finding
from iqprobe.core.result import Result
from iqprobe.probes.doctor.client import is_refused
from iqprobe.probes.doctor.diagnosis import (
    SKIPPED,
    Check,
    failed,
    failed_prompt,
    failed_request,
    gateway_fault,
    not_proven,
)
from iqprobe.probes.doctor.step import DoctorState, check
from iqprobe.probes.doctor.steps.connection import counter, inspector, tracer
from iqprobe.probes.doctor.steps.second_turn import ADDS_HISTORY, SecondTurn, past_turn, second_turn
from iqprobe.probes.doctor.tracer import Trace
from iqprobe.probes.doctor.wording import quoted_text
from iqprobe.prompts import layout, parts
from iqprobe.prompts.conversations import TOOL
from iqprobe.prompts.detectors import check_written_result, result_is_escaped
from iqprobe.prompts.unguessable import as_result, repeats


@check("result", "Turn 2 uses the result", second_turn, past_turn, inspector, counter, tracer)
async def result(state: DoctorState) -> Check:
    turn = state[second_turn]
    if turn is None or is_refused(turn.reply):
        return SKIPPED
    return (await _judge_answer(state, turn)).with_replies(turn.reply)


async def _judge_answer(state: DoctorState, turn: SecondTurn) -> Check:
    answer, lead = turn.reply, turn.reply.lead
    if lead and lead.layer != "model" and lead.code != "EMPTY_MESSAGE":
        return failed_request(answer, ADDS_HISTORY)
    if _uses(answer, turn.value):
        verdict = Check("pass", f"the answer holds its random {turn.value}", answer.run)
    else:
        verdict = await _explain_unused(state, turn)
    if verdict.status == "pass" or (verdict.lead and verdict.lead.layer == "model"):
        return await _damaged_result(state) or verdict
    return verdict


def _uses(answer: Result, value: str) -> bool:
    return answer.ok and value.casefold() in (answer.text or "").casefold()


def _what_happened(turn: SecondTurn) -> str:
    did = "calls the tool again" if turn.reply.calls else f"says {quoted_text(turn.reply)}"
    return f"given the result {as_result(TOOL, turn.value)}, the model {did}"


async def _explain_unused(state: DoctorState, turn: SecondTurn) -> Check:
    client, value, part = state.client, turn.value, parts.past_result(state[past_turn])
    trace = await state[tracer].trace(part, suspected=True)
    is_dropped = trace.status == "dropped" and not repeats(turn.reply, value)
    if is_dropped and trace.growth != "grows":
        return await _dropped(state, turn, trace)
    whole = await client.experiment(replace(client.payload(turn.request), expect_text=value))
    if _uses(whole, value):
        again = await client.experiment(client.payload_of(turn.reply))
        if _uses(again, value):
            return Check("pass", f"at the second try, the answer holds its random {value}", again.run)
        finding = Finding("STREAM_DIVERGES", "the answer holds the tool's result only when it is not streamed")
        return failed(finding, again.run, f"unstreamed: {quoted_text(whole)}", f"streamed: {quoted_text(again)}")
    if is_dropped:
        return await _dropped(state, turn, trace)
    is_repeated, insisted = await state[tracer].echo(part)
    if is_repeated and insisted.ok and insisted.kind == "text":
        text = "the model used the result only when it was told to repeat it"
        warning = Finding("RESULT_NOT_USED", text, level="warning", fix="Try a stronger model.")
        return Check("pass", "told to, the model repeats its random value", insisted.run, (warning,))
    return await _blame_what_is_left(state, turn, trace)


async def _dropped(state: DoctorState, turn: SecondTurn, trace: Trace) -> Check:
    """A result whose end is missing from the prompt may only have been cut."""
    cut = await check_written_result(state[inspector], state[past_turn]) if trace.is_rendered is False else None
    verdict = failed_prompt(cut) if cut and cut.kind == "result_cut" else trace.failed()
    return verdict.noting(_what_happened(turn))


async def _blame_what_is_left(state: DoctorState, turn: SecondTurn, trace: Trace) -> Check:
    answer, happened = turn.reply, _what_happened(turn)
    if answer.lead and answer.lead.code == "EMPTY_MESSAGE":
        return failed_request(answer, *trace.evidence).as_symptom()
    if not (trace.arrives or repeats(answer, turn.value)):
        text = "the answer lacks the tool's result, and nothing shows whether that reaches the model"
        return not_proven(text, answer.run, happened, *trace.evidence)
    raw = None if trace.growth else await state[inspector].raw_output(turn.request)
    if raw and turn.value in raw.text:
        finding = gateway_fault(trace.part.finding(), "results")
        return failed(finding, raw.run, happened, "on the raw completions route, the same prompt gives the value")
    fix = "Use a model that is trained on tool results, or a larger one."
    finding = Finding("RESULT_NOT_USED", "the result reaches the model, and its answer ignores it", fix=fix)
    alternative = None if trace.is_rendered else "a gateway counts the tokens itself, and the template drops results"
    return replace(failed(finding, answer.run, *trace.evidence, happened, alternative=alternative), result=answer)


async def _damaged_result(state: DoctorState) -> Check | None:
    server, past = state[inspector], state[past_turn]
    if await server.can_render():
        fault = await check_written_result(server, past)
        return failed_prompt(fault) if fault else None
    signs = f" {layout.HTML_TEXT}" * 3
    run = await state[counter].counts_as_damaged(
        parts.past_result(past), signs, sound=signs, damaged=html.escape(signs)
    )
    return failed(result_is_escaped(), run, "they cost as many tokens as their escapes do") if run else None
