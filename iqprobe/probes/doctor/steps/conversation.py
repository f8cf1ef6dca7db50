"""A longer conversation is accepted, and its earlier turns reach the model."""

from iqprobe.probes.doctor.client import is_refused
from iqprobe.probes.doctor.diagnosis import SKIPPED, TOO_LITTLE_SHOWN, Check, failed_request
from iqprobe.probes.doctor.refusals import confirmed_refusal
from iqprobe.probes.doctor.step import DoctorState, check
from iqprobe.probes.doctor.steps.call import attempt
from iqprobe.probes.doctor.steps.connection import counter, tracer
from iqprobe.probes.doctor.steps.second_turn import past_turn
from iqprobe.probes.doctor.tracer import first_dropped
from iqprobe.prompts import conversations, parts
from iqprobe.prompts.conversations import Request


@check("conversation", "A longer chat is accepted", attempt, past_turn, counter)
async def accepted(state: DoctorState) -> Check:
    if not state[attempt].has_call:
        return SKIPPED
    past, tokens = state[past_turn], state[counter]
    whole = await tokens.send(past.whole_conversation())
    if not is_refused(whole):
        return Check("pass", "a system message, two tools, two rounds", whole.run)
    shapes: dict[str, Request] = {
        "a second tool": conversations.two_tools(),
        "a system message beside the tools": conversations.system_and_tool(),
        "an earlier question and answer": past.two_questions(),
    }
    # An API may check that its own calls come back unchanged. Then doctor's histories break its rules.
    takes_histories = not is_refused(await tokens.send(past.one_round()))
    if takes_histories:
        shapes["a second round of a call and its result"] = past.two_rounds()
        shapes["a question after a finished round"] = past.answered()
        shapes["a system message, two tools and two rounds together"] = past.whole_conversation()
    for what, request in shapes.items():
        refusal = await confirmed_refusal(state.client, tokens, request)
        if refusal and not (refusal.lead and refusal.lead.has_tag("history_rule")):
            return failed_request(refusal, f"the control request works; this one adds {what}")
        takes_histories = takes_histories and not refusal
    if takes_histories:
        return Check("pass", "a system message, two tools, two rounds", whole.run)
    return Check("skipped", "the API takes the true history, and not one that doctor makes up", whole.run)


@check("earlier", "Earlier turns are kept", attempt, past_turn, tracer)
async def earlier(state: DoctorState) -> Check:
    if not state[attempt].has_call:
        return SKIPPED
    traces = await state[tracer].trace_details(parts.earlier_parts(state[past_turn]))
    if dropped := first_dropped(traces):
        return dropped
    if not all(trace.arrives for trace in traces):
        return TOO_LITTLE_SHOWN
    return Check("pass", "questions, answers, calls and results", traces[0].run)
