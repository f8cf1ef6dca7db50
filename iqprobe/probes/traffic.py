"""Follow the conversations in recorded traffic, as the proxy does in live traffic."""

from pathlib import Path
from typing import TYPE_CHECKING

from iqprobe.checks.case import Rules
from iqprobe.core.finding import Finding
from iqprobe.core.result import Result
from iqprobe.inputs.find import Input
from iqprobe.store.runs import read_about

if TYPE_CHECKING:
    from iqprobe.checks.conversation.tracker import ConversationTracker


class TrafficFollower:
    """Each proxy run, and each file of several exchanges, has conversations of its own. Other inputs have none."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._container: Path | None = None
        self._tracker: ConversationTracker | None = None

    def follow(self, found: Input, result: Result) -> list[Finding]:
        """Call this for each input, in order. It does what `ConversationTracker.follow` does."""
        if found.path is None:
            return []
        is_in_file = found.number is not None
        if not (is_in_file or found.path.is_dir()):
            return []
        container = found.path if is_in_file else found.path.parent
        if container != self._container:
            is_traffic = is_in_file or read_about(container).get("command") == "proxy"
            self._container, self._tracker = container, _new_tracker(self._rules) if is_traffic else None
        return self._tracker.follow(result) if self._tracker else []


def _new_tracker(rules: Rules) -> "ConversationTracker":
    from iqprobe.checks.conversation.tracker import ConversationTracker  # a single reply does not need it

    return ConversationTracker(rules)
