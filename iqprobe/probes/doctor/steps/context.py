"""Is there room for an agent's prompt?"""

from iqprobe.core.finding import Finding
from iqprobe.probes.doctor.client import is_refused
from iqprobe.probes.doctor.diagnosis import SKIPPED, Check, failed, failed_request
from iqprobe.probes.doctor.refusals import confirmed_refusal
from iqprobe.probes.doctor.step import DoctorState, check
from iqprobe.probes.doctor.steps.call import attempt
from iqprobe.probes.doctor.steps.connection import counter, inspector
from iqprobe.probes.doctor.steps.second_turn import past_turn
from iqprobe.probes.doctor.token_counts import Counts
from iqprobe.prompts import parts
from iqprobe.prompts.conversations import FILLER, FILLER_WORDS
from iqprobe.prompts.detectors import result_is_cut

LEAST_CONTEXT = 2048
# With the rest of the request, this fits the least context and no power of two below it.
_LONG_WORDS = 1400
_LONG_TEXT = FILLER * (_LONG_WORDS // FILLER_WORDS)
_TITLE = "The context is big enough"


@check("context", _TITLE, inspector)
async def reported_context(state: DoctorState) -> Check | None:
    if (context := state[inspector].context) is None:
        return None
    if context.tokens >= LEAST_CONTEXT:
        return Check("pass", f"{context.tokens:,} tokens", context.run)
    text = f"the context is {context.tokens:,} tokens, and an agent needs at least {LEAST_CONTEXT:,}"
    return failed(Finding("CONTEXT_TOO_SMALL", text), context.run, "the server itself reports that length")


@check("context", _TITLE, attempt, past_turn, inspector, counter)
async def measured_context(state: DoctorState) -> Check | None:
    """Where the server reports no length, one long result shows a small context, and a template that cuts results."""
    if state[inspector].context:
        return None
    if not state[attempt].has_call:
        return SKIPPED
    tokens, part = state[counter], parts.past_result(state[past_turn])
    long = await tokens.send(part.with_text(_LONG_TEXT))
    if is_refused(long) and is_refused(await tokens.send(part.with_text(""))):
        part = parts.USER  # the API takes no history that doctor makes up
        long = await tokens.send(part.with_text(_LONG_TEXT))
    evidence = f"a text of {_LONG_WORDS:,} words does not fit"
    if long.lead and long.lead.code == "CONTEXT_TOO_SMALL":
        return failed_request(long, evidence)
    if refusal := await confirmed_refusal(state.client, tokens, part.with_text(_LONG_TEXT)):
        return failed_request(refusal, evidence)
    counts = await tokens.compare(part.with_text(""), part.with_text(_LONG_TEXT))
    if not (counts and await tokens.is_trusted()):
        return Check("pass", "a long text is taken", long.run)
    if _holds_long_text(counts):
        return Check("pass", f"a prompt of {counts.after:,} tokens fits", counts.run)
    return await _explain_loss(state, counts)


async def _explain_loss(state: DoctorState, counts: Counts) -> Check:
    evidence = f"{_LONG_WORDS:,} more words in a result: {counts.before:,} → {counts.after:,} prompt tokens"
    plain = await state[counter].compare(parts.USER.with_text(""), parts.USER.with_text(_LONG_TEXT))
    if plain and _holds_long_text(plain):
        control = f"as many in the user's message: {plain.before:,} → {plain.after:,}"
        return failed(result_is_cut(), counts.run, evidence, control, alternative="a gateway cuts it")
    finding = Finding("PROMPT_TRUNCATED", "the server drops part of a long prompt, without an error")
    return failed(finding, counts.run, evidence)


def _holds_long_text(counts: Counts) -> bool:
    """Each word is at least about one token."""
    return counts.added >= _LONG_WORDS * 0.9
