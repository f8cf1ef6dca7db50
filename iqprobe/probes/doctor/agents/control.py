"""When the agent's turns fail for no reason of the agent's own, plain doctor finds the layer at fault."""

from dataclasses import replace

from iqprobe.probes.doctor.agents.conversation import accepted, call
from iqprobe.probes.doctor.agents.losses import result, text
from iqprobe.probes.doctor.diagnosis import Check, deciding_check
from iqprobe.probes.doctor.runner import Doctor
from iqprobe.probes.doctor.step import DoctorState, check

_SYMPTOM_STEPS = (accepted, call, result)


@check("control", "A plain request works", *_SYMPTOM_STEPS, text)
async def control(state: DoctorState) -> Check | None:
    symptoms = [found for each in _SYMPTOM_STEPS if (found := state[each]) and found.is_symptom]
    if not symptoms:
        return None
    deciding = await state.client.tasks.once("plain doctor", lambda: _plain_doctor(state))
    if deciding is None or deciding.lead is None:
        return Check("pass", "so the fault needs this agent's form of request")
    cause = deciding.lead
    if cause.untested or cause.has_tag("leak") or cause.code in state.agent.tolerates:
        return Check("skipped", f"it shows only {cause.code}, which does not explain the failure", deciding.run)
    return replace(deciding, findings=(cause,), is_symptom=False, replies=())


async def _plain_doctor(state: DoctorState) -> Check | None:
    doctor = Doctor(state.client.session, state.client.seed, state.options)
    async for _ in doctor.run():
        pass
    return deciding_check(doctor.checks)
