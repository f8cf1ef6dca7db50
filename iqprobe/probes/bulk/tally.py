"""Count a run's tries into rates."""

from collections import Counter, OrderedDict
from typing import Any, NamedTuple

import msgspec

from iqprobe.core.finding import Finding
from iqprobe.probes.bulk.stats import Rate, Times
from iqprobe.store.journal import Entry, StoredFinding

_REPLIES_REMEMBERED = 4096


class Example(NamedTuple):
    """The first try that had a code."""

    stored: StoredFinding
    source: str
    run: str | None
    failure: str | None

    @property
    def finding(self) -> Finding:
        return Finding.from_dict(msgspec.structs.asdict(self.stored))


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
        self.loops_ended: Counter[int] = Counter()  # by their last turn
        self.loops_failed: Counter[int] = Counter()
        self.examples: dict[str, Example] = {}
        self.latency, self.first_token = Times(), Times()
        self._replies: OrderedDict[tuple[str | None, str | None], None] = OrderedDict()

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
    def turn_rates(self) -> dict[int, Rate]:
        """By turn: of the loops that reached it, how many failed in it. Empty unless the tries are loops."""
        ended = self.loops_ended
        turns = range(1, max(ended, default=0) + 1)
        return {turn: Rate(self.loops_failed[turn], sum(ended[last] for last in turns[turn - 1 :])) for turn in turns}

    @property
    def rates(self) -> dict[str, Rate]:
        """Errors before warnings, and the commonest first."""
        ranked = sorted(self.codes, key=lambda code: (code not in self.error_codes, -self.codes[code]))
        return {code: Rate(self.codes[code], self.tested) for code in ranked}

    def add(self, entry: Entry) -> None:
        self.done += 1
        self.retries += entry.retries
        self.prompt_tokens += entry.usage.prompt_tokens or 0
        self.completion_tokens += entry.usage.completion_tokens or 0
        if entry.tested:
            self._add_tested(entry)
        else:
            reason = entry.stored_findings[0]
            self._keep_example(entry, reason)
            self.untested_codes[reason.code] += 1
            self.unsent += not entry.sent and entry.request_id is not None

    def _add_tested(self, entry: Entry) -> None:
        self.ok += entry.ok
        self.failed += not entry.ok
        self.triggered += entry.triggered
        if entry.turns:
            self.loops_ended[entry.turns] += 1
            self.loops_failed[entry.turns] += not entry.ok
        self.with_usage += entry.usage.prompt_tokens is not None or entry.usage.completion_tokens is not None
        self.schema_checked += entry.schema_valid is not None
        self.schema_valid += entry.schema_valid is True
        self.cached += self._is_repeated_reply(entry) or entry.cache_hit
        self.latency.add(entry.seconds)
        self.first_token.add(entry.first_token)
        self.codes.update(entry.codes)
        for finding in entry.stored_findings:
            self._keep_example(entry, finding)
            if finding.level == "error":
                self.error_codes.add(finding.code)

    def _keep_example(self, entry: Entry, finding: StoredFinding) -> None:
        if finding.code not in self.examples:
            self.examples[finding.code] = Example(finding, entry.source, entry.run, entry.failure)

    def _is_repeated_reply(self, entry: Entry) -> bool:
        key = entry.request_id, entry.reply_id
        if entry.reply_id and key in self._replies:
            return True
        self._replies[key] = None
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
            "turn_failure_rates": {str(turn): rate.to_dict() for turn, rate in self.turn_rates.items()},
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
