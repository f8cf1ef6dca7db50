"""Which family the served model belongs to, and whether it thinks."""

from typing import NamedTuple

from iqprobe.dialects.rows import Dialect
from iqprobe.dialects.table import DIALECTS
from iqprobe.probes.doctor.step import DoctorState, step


class ServedModel(NamedTuple):
    dialect: Dialect | None = None
    family: str = ""
    thinks: bool | None = None


@step()
async def served_model(state: DoctorState) -> ServedModel:
    rows = DIALECTS | {row.name: row for row in state.client.session.rules.dialects}
    replies = [sent.result for sent in state.client.history]
    dialect = next((rows.get(reply.dialect.name) for reply in replies if reply.dialect), None)
    return ServedModel(dialect, thinks=any(reply.reasoning for reply in replies) or None)
