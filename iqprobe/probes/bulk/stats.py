"""Rates with their intervals, and percentiles."""

import math
from collections import Counter
from typing import Any, NamedTuple

Z_95 = 1.959964  # a two-sided 95% interval reaches this many standard errors each way


class Rate(NamedTuple):
    hits: int
    of: int

    @property
    def value(self) -> float | None:
        return self.hits / self.of if self.of else None

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%."""
        hits, of = self
        if not of:
            return 0.0, 1.0
        centre = (hits + Z_95**2 / 2) / (of + Z_95**2)
        half_width = Z_95 * math.sqrt(hits * (of - hits) / of + Z_95**2 / 4) / (of + Z_95**2)
        return centre - half_width if hits else 0.0, centre + half_width if hits < of else 1.0

    def to_dict(self) -> dict[str, Any]:
        return {"count": self.hits, "of": self.of, "rate": self.value, "interval": [round(x, 6) for x in self.interval]}


class Times(Counter[float]):
    """How often each time was seen, to three digits, so that its size does not follow a run's length."""

    def add(self, seconds: float | None) -> None:
        if seconds is not None:
            self[float(f"{seconds:.3g}")] += 1

    def percentile(self, percent: int) -> float | None:
        """By nearest rank."""
        rank = math.ceil(self.total() * percent / 100)
        for seconds in sorted(self):
            if (rank := rank - self[seconds]) <= 0:
                return seconds
        return None

    def to_dict(self) -> dict[str, Any]:
        return {"p50": self.percentile(50), "p95": self.percentile(95), "count": self.total()}
