"""Is there room for an agent's prompt?"""

from iqprobe.core.finding import Finding
from iqprobe.probes.doctor import scripts
from iqprobe.probes.doctor.diagnosis import Check, failed, failed_request
from iqprobe.probes.doctor.exam import Exam
from iqprobe.probes.doctor.remedies import template_fault
from iqprobe.probes.doctor.scripts import FILLER, FILLER_WORDS

LEAST_CONTEXT = 2048
# With the rest of the request, this fits the least context and no power of two below it.
_LONG_WORDS = 1400
_LONG = FILLER * (_LONG_WORDS // FILLER_WORDS)


async def reported(exam: Exam) -> Check | None:
    if (found := await exam.window.context()) is None:
        return None
    size, run = found
    if size >= LEAST_CONTEXT:
        return Check("pass", f"{size:,} tokens", run)
    message = f"the context is {size:,} tokens, and an agent needs at least {LEAST_CONTEXT:,}"
    return failed(Finding("CONTEXT_TOO_SMALL", message), run, "the server itself reports that length")


async def measured(exam: Exam) -> Check:
    """One long result shows a small context, and a template that cuts results."""
    visit, part = exam.visit, scripts.past_result(exam.visit.past)
    long = await visit.count(part.carry(_LONG))
    if long.lead and long.lead.code == "CONTEXT_TOO_SMALL":
        return failed_request(long, f"a result of {_LONG_WORDS:,} words does not fit")
    counts = await exam.sight.lengthened(part.carry(""), part.carry(_LONG))
    if not (counts and await exam.sight.count_is_the_servers()):
        taken = long.reply.has_message
        return Check("pass" if taken else "skipped", f"a long result is {'taken' if taken else 'refused'}", long.run)
    before, after, run = counts
    if _holds_it(before, after):
        return Check("pass", f"a prompt of {after:,} tokens fits", run)
    evidence = f"{_LONG_WORDS:,} more words in a result: {before:,} → {after:,} prompt tokens"
    plain = await exam.sight.lengthened(scripts.USER.carry(""), scripts.USER.carry(_LONG))
    if plain and _holds_it(*plain[:2]):
        finding = Finding("TEMPLATE_CORRUPTS", "a long result is cut short")
        template_fault(finding, visit.session.server, "renders results whole")
        control = f"as many in the user's message: {plain[0]:,} → {plain[1]:,}"
        return failed(finding, run, evidence, control, alternative="a gateway cuts it")
    return failed(
        Finding("PROMPT_TRUNCATED", "the server drops part of a long prompt, without an error"), run, evidence
    )


def _holds_it(before: int, after: int) -> bool:
    return after - before >= _LONG_WORDS * 0.9
