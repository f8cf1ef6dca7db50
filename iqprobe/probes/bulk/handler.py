"""What one try consists of. The runner decides when it happens, and counts its result."""

from pathlib import Path

from iqprobe.checks.judge import judge
from iqprobe.client.session import Session
from iqprobe.core.errors import CannotTest
from iqprobe.core.finding import Finding
from iqprobe.core.result import Result
from iqprobe.inputs.payload import Payload
from iqprobe.probes.bulk.entries import entry_of
from iqprobe.probes.bulk.plan import Try
from iqprobe.probes.bulk.summary import BulkSummary
from iqprobe.probes.bulk.tally import Tally
from iqprobe.probes.single import ask_with_room_to_think
from iqprobe.store.journal import Entry
from iqprobe.store.recording import load_recording


class TryHandler:
    """A try is one request here. For a try of several requests, override `send`, `recover` and `entry`."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.unproven: Finding | None = None  # why the run can't pass, even if every try does

    async def send(self, payload: Payload, folder: Path) -> Result:
        return await ask_with_room_to_think(self.session, payload, folder)

    def recover(self, payload: Payload, folder: Path) -> Result | None:
        """A reply that was recorded whole just before a kill, and so is not asked for again."""
        try:
            exchange = load_recording(folder)
        except CannotTest:
            return None
        result = judge(exchange, self.session.rules)
        result.run = folder.as_posix()
        # A built-in request that failed may have been about to be sent again with other options.
        is_final = result.ok or (result.tested and not payload.built_in)
        return result if exchange.url and exchange.request and is_final else None

    def entry(self, attempt: Try, result: Result, *, sent: bool) -> Entry:
        return entry_of(attempt, result, sent=sent)

    def is_needed(self, attempt: Try) -> bool:
        """A try that is not needed leaves the plan, and does not count as untested."""
        return True

    def obstacle(self, attempt: Try) -> Finding | None:
        """A reason to count the try as untested without sending it."""
        return None

    def on_result(self, attempt: Try, result: Result, tally: Tally) -> None:
        """The result may still be changed. Results come in the order that they finish; `tally` has the earlier ones."""

    def on_resumed(self, attempt: Try, entry: Entry) -> None:
        """The try was finished before the run was resumed."""

    def on_skipped(self, attempt: Try) -> None:
        """The try was not needed."""

    def on_end(self, tally: Tally) -> None:
        """The run has finished, or was interrupted."""

    def describe(self, summary: BulkSummary) -> str:
        """A few words for the list of runs."""
        if summary.exit_status == 2:
            return "untested"
        tally = summary.tally
        return f"{tally.failed:,} of {tally.tested:,} failed" if tally.failed else "ok"
