"""What the fix depends on. These steps run only after a failure, and read the checks in `state.reported`."""

from iqprobe.checks.advice import FixContext
from iqprobe.probes.doctor.step import DoctorState, step
from iqprobe.probes.doctor.steps.connection import inspector
from iqprobe.probes.doctor.steps.family import served_model


@step(inspector, served_model)
async def fix_context(state: DoctorState) -> FixContext:
    session, model = state.client.session, state[served_model]
    return FixContext(session.server, model.dialect, model.thinks, session.endpoint.base_url, family=model.family)
