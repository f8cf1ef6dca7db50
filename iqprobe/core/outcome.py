"""What every command produces, and every reporter takes."""

from collections.abc import Sequence
from typing import Any, Protocol

from iqprobe.core.finding import Finding


class Outcome(Protocol):
    @property
    def findings(self) -> Sequence[Finding]:
        """Finished findings, with the one to act on first at the top."""

    @property
    def exit_status(self) -> int:
        """0 if nothing is wrong, 1 for a fault, and 2 if it could not be tested."""

    def to_dict(self) -> dict[str, Any]:
        """The object that --json prints."""
