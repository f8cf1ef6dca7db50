"""The tools reach the model: each of them, with its description and its parameters."""

from iqprobe.core.finding import Finding
from iqprobe.probes.doctor.diagnosis import Check, failed, failed_request
from iqprobe.probes.doctor.step import DoctorState, check, step
from iqprobe.probes.doctor.steps.connection import counter, greeting, inspector, tracer
from iqprobe.probes.doctor.steps.control import first_reply, names_the_tool, never_ends
from iqprobe.probes.doctor.steps.prompt import system
from iqprobe.probes.doctor.tracer import Trace, first_dropped
from iqprobe.probes.doctor.wording import listed_calls, quoted_text
from iqprobe.prompts import conversations, parts
from iqprobe.prompts.conversations import TOOL


@step(greeting, first_reply, counter)
async def unusable_reply(state: DoctorState) -> Check | None:
    """A failure of the control request after which nothing more can be learned from it."""
    reply = state[first_reply]
    if never_ends(state[greeting], reply):
        finding = Finding("OUTPUT_NEVER_ENDS", "replies end only at the token limit")
        evidence = f"a greeting runs to the limit, and so does a question about one city: {listed_calls(reply)}"
        return failed(finding, reply.run, evidence, alternative="the template ends turns otherwise than the model does")
    if reply.reply.has_message or not reply.lead:
        return None
    if reply.lead.layer == "model" or reply.lead.has_tag("unparsed_call"):
        return None
    # If the parser failed, the error quotes the call, or goes away when the model may write next to nothing.
    if reply.lead.has_tag("cause_unknown") and (
        names_the_tool(reply) or (await state[counter].send(conversations.control())).reply.has_message
    ):
        return None
    return failed_request(reply, "the same kind of request without tools is answered")


@step(first_reply, unusable_reply, inspector, tracer)
async def tool_trace(state: DoctorState) -> Trace | None:
    """None if the model's reply itself shows that the tool arrives."""
    reply = state[first_reply]
    if state[unusable_reply] or names_the_tool(reply):
        return None
    (prompt,) = await state[inspector].render([conversations.control()])
    part = parts.DESCRIPTION if prompt and TOOL in prompt.text else parts.TOOL_LIST
    return await state[tracer].trace(part, suspected=reply.reply.stop != "length")


@check("tools", "Tools reach it", first_reply, unusable_reply, tool_trace, system, tracer)
async def tools(state: DoctorState) -> Check:
    reply, trace = state[first_reply], state[tool_trace]
    if unusable := state[unusable_reply]:
        return unusable
    if trace and trace.status == "dropped":
        return trace.failed().noting(f"asked for the weather, the model says {quoted_text(reply)}").with_replies(reply)
    details = list(parts.TOOL_DETAILS)
    if (system_check := state[system]) and system_check.status == "pass":
        details += parts.SYSTEM_BESIDE_TOOLS
    if dropped := first_dropped(await state[tracer].trace_details(details)):
        return dropped
    if trace is None:
        return Check("pass", f"the model asks for {TOOL}", reply.run)
    # Without proof, the next step decides: it needs a call to pass, and does not blame the model.
    return trace.passed() if trace.arrives else Check("skipped", "only a call can show it", trace.run)
