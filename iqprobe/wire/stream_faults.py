"""How a protocol reports the events of a stream that clients can't follow."""

from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.core.paths import FieldPath
from iqprobe.core.reply import Event, Reply
from iqprobe.wire.events import Frames
from iqprobe.wire.protocol import event_type

SDK_RAISES = "on which the OpenAI SDK's stream helper raises"
_BROKEN_RULE_FIX = (
    "The server, or a gateway that translates its stream, writes these events. Upgrade it, connect without the "
    "gateway, or turn streaming off."
)
_LONGEST_MESSAGE = 400


class StreamFaults:
    """Reports each rule once, at the first event that breaks it. `rule` is any text that tells the rules apart."""

    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._reported: set[str] = set()

    def malformed(self, rule: str, message: str, event: Event, at: FieldPath | None = None) -> None:
        """The stream breaks the protocol's own rules. `at` is the block that lacks its start or stop, if any."""
        self._report(rule, Finding("SSE_MALFORMED", message, at, layer="server", fix=_BROKEN_RULE_FIX), event)

    def disagrees(self, rule: str, message: str, event: Event) -> None:
        """Clients get different output, depending on which events they read."""
        self._report(rule, Finding("STREAM_EVENTS_DISAGREE", message), event)

    def refused(self, rule: str, message: str, event: Event) -> None:
        """Only some clients fail. The message names one."""
        self._report(rule, Finding("STREAM_BREAKS_CLIENT", message), event)

    def _report(self, rule: str, finding: Finding, event: Event) -> None:
        if rule not in self._reported:
            self._reported.add(rule)
            finding.message, finding.span = clip(finding.message, _LONGEST_MESSAGE), (event.start, event.end)
            self._reply.findings.append(finding)


def has_all_its_events(frames: Frames, opening: str) -> bool:
    """An unreadable event would seem to be missing. So would those that a script left out when it saved the stream."""
    return not frames.lost and (frames.sse or any(event_type(event) == opening for event in frames.events))
