"""Rates over whole loops: each try of a bulk run is one loop, from the question to the answer."""

from dataclasses import replace
from pathlib import Path
from random import SystemRandom

from iqprobe.client.session import Session
from iqprobe.core.result import Result
from iqprobe.inputs.payload import Payload
from iqprobe.probes.bulk import plan as bulk
from iqprobe.probes.bulk.archiving import ArchivingHandler
from iqprobe.probes.bulk.entries import entry_of
from iqprobe.probes.loop.runner import Loop, Plan
from iqprobe.prompts.unguessable import unguessable
from iqprobe.store.failures import FailureStore
from iqprobe.store.journal import Entry
from iqprobe.store.runs import set_aside

# These describe the first turn, as they do in a run of single requests.
_FIRST_TURN_KEYS = ("triggered", "schema_valid", "first_token", "reply_id", "cache_hit")


def plan_loops(plan: Plan, source: str | None, repeat: int) -> bulk.Plan:
    return bulk.plan_requests([bulk.Request(source or bulk.BUILT_IN, lambda: plan.payload, repeat)])


class LoopHandler(ArchivingHandler):
    """A try's folder ends up with the last turn, and the earlier turns beside it."""

    def __init__(self, session: Session, tries: bulk.Plan, failures: FailureStore, plan: Plan) -> None:
        super().__init__(session, tries, failures)
        self._loop_plan = plan
        self._turns: dict[str | None, list[Result]] = {}  # by the try's folder, until it is counted

    async def send(self, payload: Payload, folder: Path) -> Result:
        loop = Loop(self.session, replace(self._loop_plan, value=unguessable(SystemRandom())))
        while not loop.has_ended:
            if loop.turns:
                set_aside(folder)
            await loop.take_turn(folder)
        *earlier, last = (turn.result for turn in loop.turns)
        self._turns[folder.as_posix()] = [*earlier, last]
        warnings = [finding for result in earlier for finding in result.findings]
        return replace(last, findings=[*last.findings, *warnings], run=folder.as_posix())

    def recover(self, payload: Payload, folder: Path) -> Result | None:
        """One recorded turn does not say how its loop ended, so the loop is run again."""
        return None

    def entry(self, attempt: bulk.Try, result: Result, *, sent: bool) -> Entry:
        entry = entry_of(attempt, result, sent=sent)
        if not (turns := self._turns.pop(result.run, None)):
            return entry
        first = entry_of(attempt, turns[0], sent=sent).to_dict()
        totals = {
            "turns": len(turns),
            "seconds": round(sum(turn.exchange.seconds or 0 for turn in turns if turn.exchange), 4),
            "retries": sum(turn.retries for turn in turns),
            "usage": {
                "prompt_tokens": sum(turn.reply.prompt_tokens or 0 for turn in turns) or None,
                "completion_tokens": sum(turn.reply.completion_tokens or 0 for turn in turns) or None,
            },
        }
        return Entry.from_dict(entry.to_dict() | {key: first[key] for key in _FIRST_TURN_KEYS} | totals)
