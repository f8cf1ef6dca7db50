"""The model sees the user's and the system's messages, in turns that are laid out as it expects."""

from dataclasses import replace

from iqprobe.core.finding import Finding
from iqprobe.inputs.payload import FIRST_LIMIT
from iqprobe.probes.doctor.diagnosis import TOO_LITTLE_SHOWN, Check, failed, failed_prompt, failed_request, not_proven
from iqprobe.probes.doctor.refusals import confirmed_refusal
from iqprobe.probes.doctor.step import DoctorState, check
from iqprobe.probes.doctor.steps.connection import counter, greeting, inspector, tracer
from iqprobe.probes.doctor.token_counts import prompt_tokens
from iqprobe.probes.doctor.tracer import Trace
from iqprobe.probes.doctor.wording import quoted_text
from iqprobe.prompts import conversations, parts
from iqprobe.prompts.detectors import check_opening, check_turn_markers

_QUOTED_PROMPT = 200  # characters; a longer prompt is not quoted
_COMPARED_OPENING = 200  # characters of each reply
_FEWEST_TOKENS = 7  # that the longer of two messages could count


@check("prompt", "Prompt reaches the model", greeting, inspector, tracer)
async def prompt(state: DoctorState) -> Check:
    server = state[inspector]
    if await server.server_renders():
        # No count need confirm this: a call in a later step shows that the message arrives.
        (trace,) = await state[tracer].trace_details([parts.USER])
    else:
        trace = await state[tracer].trace(parts.USER)
    (rendered,) = await server.render([conversations.greeting()])
    if trace.status == "dropped":
        dropped = trace.failed()
        if rendered and len(rendered.text) < _QUOTED_PROMPT:
            dropped = dropped.noting(f"the whole prompt is {rendered.text!r}")
        return dropped
    if rendered and rendered.run and rendered.text.strip() == conversations.HELLO:
        return _no_template(rendered.run)
    is_settled = trace.is_rendered or (trace.growth and state[greeting].reply.stop != "length")
    if not is_settled and (ignored := await _same_reply_to_all(state, trace)):
        return ignored
    if fault := await check_opening(server):
        return failed_prompt(fault)
    if fault := await check_turn_markers(server):
        # Another model's template may lack tools too, which says more. Otherwise it explains whatever fails next.
        (with_tools,) = await server.render([conversations.control()])
        return failed_prompt(fault).as_symptom(not (with_tools and conversations.TOOL in with_tools.text))
    return trace.passed() if trace.summary else replace(trace.passed(), detail="the reply follows from it")


def _no_template(run: str) -> Check:
    finding = Finding(
        "TOOLS_NOT_ENABLED",
        "the model has no chat template, so it can be given no tools",
        layer="template",
        template_need="marks the turns, and renders tools, calls and results",
    )
    return failed(finding, run, "the rendered prompt is the user's message, with nothing around it")


async def _same_reply_to_all(state: DoctorState, trace: Trace) -> Check | None:
    """A model that never sees the message writes the same thing whatever it is asked."""
    client, greeted = state.client, state[greeting]
    is_repeated, other = await state[tracer].echo(parts.USER)
    if is_repeated:
        return None
    asked = await client.measure(client.payload(conversations.control()))
    if trace.growth and asked.reply.text == greeted.reply.text:
        # The count says that the message arrives, so this may only be how a long thought begins.
        asked_at_length = await client.measure(client.payload(conversations.control() | {"max_tokens": FIRST_LIMIT}))
        if asked_at_length.kind == "tool_calls":
            return None
    if asked.kind == "tool_calls":
        return None
    evidence, tokens = [], prompt_tokens(greeted)
    if tokens and tokens == prompt_tokens(other) and tokens < _FEWEST_TOKENS:
        evidence.append(f"a short message and a longer one both count {tokens} prompt tokens")
    answered = [reply for reply in (greeted, other, asked) if reply.reply.has_message]
    openings = {(reply.reply.text or "")[:_COMPARED_OPENING] for reply in answered}
    if len(answered) > 1 and len(openings) == 1 and openings.pop():
        evidence.append(f"different questions get the same reply: {quoted_text(greeted, 50)}")
    if not evidence:
        return None
    return failed(
        parts.USER.finding(), other.run, *evidence, alternative="a gateway answers every request from its cache"
    )


@check("system", "System text reaches it", counter, tracer)
async def system(state: DoctorState) -> Check:
    if refusal := await confirmed_refusal(state.client, state[counter], conversations.instructed_greeting()):
        refused = failed_request(refusal, "the same request without a system message is answered")
        return refused.as_symptom(refusal.tested)
    trace = await state[tracer].trace(parts.SYSTEM)
    if trace.status == "doubted":
        return not_proven("the system message may not reach the model", trace.run, *trace.evidence)
    if trace.status == "unknown":
        return replace(TOO_LITTLE_SHOWN, run=trace.run)
    if trace.status == "dropped":
        return trace.failed().as_symptom()  # the tools often go in the same turn
    return trace.passed()
