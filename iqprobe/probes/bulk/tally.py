"""Count a run's tries into rates, and hold them against the gate."""

from collections import Counter, OrderedDict
from dataclasses import dataclass
from typing import Any, NamedTuple

from iqprobe.core.errors import BadInput
from iqprobe.core.paths import as_text
from iqprobe.probes.bulk.entries import Sample
from iqprobe.probes.bulk.stats import Rate, Times
from iqprobe.store.journal import Entry

_REPLIES_REMEMBERED = 4096


class Example(NamedTuple):
    message: str
    layer: str
    fix: str
    source: str
    run: str
    failure: str


class Tally:
    """Its size does not depend on how many tries it has counted."""

    def __init__(self, requests: int) -> None:
        self.requests = requests
        self.done = self.ok = self.failed = self.triggered = self.retries = self.cached = self.unsent = 0
        self.schema_checked = self.schema_valid = 0
        self.prompt_tokens = self.completion_tokens = self.with_usage = 0
        self.codes: Counter[str] = Counter()
        self.error_codes: set[str] = set()
        self.untested_codes: Counter[str] = Counter()
        self.examples: dict[str, Example] = {}
        self.latency, self.first_token = Times(), Times()
        self._replies: OrderedDict[tuple[str, str], None] = OrderedDict()

    @property
    def tested(self) -> int:
        return self.ok + self.failed

    @property
    def untested(self) -> int:
        """Those that were never reached too."""
        return self.requests - self.tested

    @property
    def failure_rate(self) -> Rate:
        return Rate(self.failed, self.tested)

    @property
    def trigger_rate(self) -> Rate:
        return Rate(self.triggered, self.tested)

    @property
    def schema_accuracy(self) -> Rate:
        return Rate(self.schema_valid, self.schema_checked)

    @property
    def rates(self) -> dict[str, Rate]:
        """Errors before warnings, and the commonest first."""
        ranked = sorted(self.codes, key=lambda code: (code not in self.error_codes, -self.codes[code]))
        return {code: Rate(self.codes[code], self.tested) for code in ranked}

    def add(self, entry: Entry) -> None:
        sample = Sample.of(entry)
        self.done += 1
        self.retries += sample.retries
        self.prompt_tokens += sample.tokens[0] or 0
        self.completion_tokens += sample.tokens[1] or 0
        if not sample.tested:
            self.unsent += entry.get("sent") is False and sample.request != ""
            self.untested_codes[self._note_example(entry, entry["findings"][0])] += 1
            return
        self.ok, self.failed = self.ok + sample.ok, self.failed + (not sample.ok)
        self.triggered += sample.triggered
        self.with_usage += sample.tokens != (None, None)
        self.schema_checked += sample.schema_valid is not None
        self.schema_valid += sample.schema_valid is True
        self.cached += self._was_seen(sample.request, as_text(entry.get("reply_id"))) or entry.get("cache_hit") is True
        self.latency.add(sample.seconds)
        self.first_token.add(sample.first_token)
        for finding in entry["findings"]:
            self._note_example(entry, finding)
        for code, level in sample.levels.items():
            self.codes[code] += 1
            if level == "error":
                self.error_codes.add(code)

    def _note_example(self, entry: Entry, finding: dict[str, Any]) -> str:
        if (code := str(finding["code"])) not in self.examples:
            self.examples[code] = Example(*(as_text((entry | finding).get(key)) for key in Example._fields))
        return code

    def _was_seen(self, request: str, reply: str) -> bool:
        if reply and (request, reply) in self._replies:
            return True
        self._replies[request, reply] = None
        if len(self._replies) > _REPLIES_REMEMBERED:
            self._replies.popitem(last=False)
        return False

    def to_dict(self) -> dict[str, Any]:
        unreached = {"INTERRUPTED": self.untested - self.untested_codes.total()}
        return {
            "requests": self.requests,
            "ok": self.ok,
            "failed": self.failed,
            "untested": self.untested,
            "codes": {code: rate.hits for code, rate in self.rates.items()},
            "untested_codes": dict(self.untested_codes + Counter(unreached)),
            "failure_rate": self.failure_rate.to_dict(),
            "rates": {
                code: rate.to_dict() | {"level": "error" if code in self.error_codes else "warning"}
                for code, rate in self.rates.items()
            },
            "trigger_rate": self.trigger_rate.to_dict(),
            "schema_accuracy": self.schema_accuracy.to_dict(),
            "latency": self.latency.to_dict(),
            "first_token": self.first_token.to_dict(),
            "usage": {
                "prompt_tokens": self.prompt_tokens,
                "completion_tokens": self.completion_tokens,
                "replies": self.with_usage,
            },
            "retries": self.retries,
            "cached": self.cached,
        }


@dataclass(frozen=True, slots=True)
class Gate:
    max_failure_rate: float = 0.0
    max_untested: str = "0"  # a count, or a share written as 0.05 or 5%

    def __post_init__(self) -> None:
        if not 0 <= self.max_failure_rate <= 1:
            raise BadInput("--max-failure-rate must be from 0 to 1", "For 5%, write 0.05.")
        self._allows_untested(0, 1)

    def status(self, tally: Tally) -> int:
        if not tally.tested:
            return 2
        if tally.failed / tally.tested > self.max_failure_rate:
            return 1
        return 0 if self._allows_untested(tally.untested, tally.requests) else 2

    def _allows_untested(self, untested: int, requests: int) -> bool:
        text = self.max_untested
        try:
            if text.isdecimal():
                return untested <= int(text)
            scale = 100 if text.endswith("%") else 1
            if 0 <= (share := float(text.removesuffix("%"))) <= scale:
                return untested * scale / requests <= share
        except ValueError:
            pass
        raise BadInput(f"--max-untested {text!r} is not a count or a share", "Write it like 3, 0.05 or 5%.")
