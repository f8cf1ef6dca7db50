"""What each rung of the ladder is given, and what it leaves for those above."""

from dataclasses import dataclass, field

from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.core.result import Result
from iqprobe.inputs.payload import Payload
from iqprobe.probes.doctor.diagnosis import Check, failed
from iqprobe.probes.doctor.scripts import Part
from iqprobe.probes.doctor.sight import Sight, Sighting
from iqprobe.probes.doctor.visit import Visit
from iqprobe.probes.doctor.window import Window


@dataclass(slots=True)
class Exam:
    visit: Visit
    window: Window
    sight: Sight
    own: Payload | None = None  # the user's request
    full: bool = False
    ping: Result = field(default_factory=Result)
    call: Result = field(default_factory=Result)
    second_turn: Result = field(default_factory=Result)
    value: str = ""  # that the second turn's result holds
    tools: Sighting | None = None  # set if the model's reply did not itself prove that the tools arrive

    @property
    def has_call(self) -> bool:
        return self.call.ok and bool(self.call.reply.calls)

    def passed(self, name: str) -> bool:
        return any(check.name == name and check.status == "pass" for check in self.visit.checks)

    async def first_dropped(self, *parts: Part) -> Check | None:
        for part in parts:
            if (sighting := await self.sight.glance(part)).fate == "dropped":
                return self.sight.blame(sighting)
        return None


def not_proven(message: str, run: str | None, *evidence: str) -> Check:
    check = failed(Finding("NOT_PROVEN", message), run, *evidence)
    check.status, check.symptom = "inconclusive", True
    return check


def quoted(result: Result, width: int = 90) -> str:
    return f'"{clip(" ".join((result.reply.text or "").split()), width)}"'
