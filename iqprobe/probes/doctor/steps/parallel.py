"""Two calls in one turn. A model need not make them, but if it does, they must come back and go back whole."""

from dataclasses import replace

from iqprobe.core.result import Result
from iqprobe.probes.doctor.client import is_refused
from iqprobe.probes.doctor.diagnosis import SKIPPED, TOO_LITTLE_SHOWN, Check, failed_request
from iqprobe.probes.doctor.refusals import confirmed_refusal
from iqprobe.probes.doctor.step import DoctorState, check, step
from iqprobe.probes.doctor.steps.abilities import ability_of
from iqprobe.probes.doctor.steps.call import attempt
from iqprobe.probes.doctor.steps.connection import counter, tracer
from iqprobe.probes.doctor.steps.second_turn import past_turn
from iqprobe.probes.doctor.tracer import first_dropped
from iqprobe.prompts import parts
from iqprobe.prompts.conversations import PARALLEL_QUESTION, message, with_tool
from iqprobe.prompts.unguessable import as_result


@step(attempt)
async def parallel_reply(state: DoctorState) -> Result | None:
    if not state[attempt].has_call:
        return None
    client, request = state.client, with_tool(message("user", PARALLEL_QUESTION))
    reply = await client.experiment(client.payload(request | {"parallel_tool_calls": True}, "call", stream=True))
    if is_refused(reply):
        reply = await client.experiment(client.payload(request, "call", stream=True))
    return await client.complete(reply)


@step(attempt, past_turn, tracer)
async def parallel_history(state: DoctorState) -> Check:
    """Whether both of two calls, and both results, reach the model."""
    if not state[attempt].has_call:
        return SKIPPED
    traces = await state[tracer].trace_details(parts.parallel_parts(state[past_turn]))
    results_first = sorted(traces, key=lambda trace: trace.part.code != "TOOL_RESULT_DROPPED")
    if dropped := first_dropped(results_first):
        return dropped
    if all(trace.arrives for trace in traces):
        return Check("pass", "both calls and both results", traces[0].run)
    return TOO_LITTLE_SHOWN


@check("parallel", "Parallel calls are kept", parallel_reply, parallel_history, past_turn, counter)
async def parallel(state: DoctorState) -> Check:
    reply, verdict = state[parallel_reply], state[parallel_history]
    if reply is None:
        return SKIPPED
    makes_two = reply.ok and len(reply.reply.calls) > 1
    ability = ability_of("parallel calls", reply, makes_two)
    if reply.lead and reply.lead.layer not in ("model", "client"):
        verdict = failed_request(reply, "a question about one city gives a sound call; this one is about two")
    elif not verdict.lead:
        verdict = await _refused_history(state, reply) or verdict
    if lead := verdict.lead:
        ability = ability._replace(works=False, detail=lead.message)
        if not (makes_two or verdict.result is reply or lead.code == "TOOL_RESULT_DROPPED"):
            verdict = Check("skipped", "the model makes one at a time", findings=(lead,)).amended(level="warning")
    elif verdict.status == "skipped" and not makes_two:
        verdict = Check("skipped", "the model makes one at a time")
    return replace(verdict, abilities=(ability,), replies=(reply,))


async def _refused_history(state: DoctorState, reply: Result) -> Check | None:
    """Where the model made two calls, its own turn goes back, so that the history breaks no rule of the API."""
    client, tokens = state.client, state[counter]
    if reply.ok and len(reply.reply.calls) > 1:
        turn = client.protocol.echo(reply.reply.document)
        results = [
            message("tool", as_result(call["function"]["name"], "sunny")) | {"tool_call_id": call["id"]}
            for call in turn["tool_calls"]
        ]
        request = with_tool(message("user", PARALLEL_QUESTION), turn, *results)
    elif is_refused(await tokens.send(state[past_turn].one_round())):
        return None
    else:
        request = state[past_turn].two_calls()
    refusal = await confirmed_refusal(client, tokens, request)
    return failed_request(refusal, "a history with one call works; this one has two in one turn") if refusal else None
