"""What a mend is given."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from iqprobe.prompts.conversations import Request
from iqprobe.templates.mend.draft import Change
from iqprobe.templates.mend.measurement import Fault, Measurement
from iqprobe.templates.mend.tags import Source, Tag


class Problem(NamedTuple):
    fault: Fault
    source: Source
    failing: Sequence[Tag]  # the tags on the line where the template raises an error, if it does
    measured: Measurement
    render: Callable[[Request], str]  # the prompt is empty if the template raises an error


# A mend proposes changes, the likeliest first. It need not be sure, since each one is measured.
Mend = Callable[[Problem], Iterator[Change]]
