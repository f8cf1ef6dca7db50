"""Reasoning and control tokens in the text. In one reply they are a warning; an endpoint that leaks them is broken."""

from iqprobe.probes.doctor.diagnosis import Check, amended
from iqprobe.probes.doctor.step import DoctorState, check
from iqprobe.probes.doctor.wording import quoted_text


@check("reasoning", "No reasoning or tokens leak")
async def leaks(state: DoctorState) -> Check | None:
    """This costs no request, so it runs after a failure too: a leak may be why a parser failed."""
    replies = [reply for reported in state.reported for reply in reported.replies]
    for reply in replies:
        found = [amended(each, level="error", layer="server") for each in reply.findings if each.has_tag("leak")]
        if found:
            evidence = (f"the reply is {quoted_text(reply)}",)
            return Check("fail", "", reply.run, tuple(found), evidence, is_symptom=True, result=reply)
    if any(reported.lead for reported in state.reported):
        return None
    thinks = any(reply.reasoning for reply in replies)
    return Check("pass", "reasoning has its own field" if thinks else "", replies[0].run)
