"""The one kind of finding, and how several of them read as problems."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from iqprobe.core.catalog import CATALOG
from iqprobe.core.code import Layer, Level, Tag
from iqprobe.core.paths import FieldPath, Span, format_path

_PRECEDENCE = {name: rank for rank, name in enumerate(CATALOG)}


@dataclass(slots=True, init=False)
class Finding:
    """A fault. Its level, layer and fix are the catalog's unless the evidence says otherwise."""

    code: str
    message: str
    level: Level
    layer: Layer
    own_fix: str  # written from the evidence; no advice replaces it
    advice: str  # the fix for this server and model, which is added when the finding is finished
    template_need: str  # for a fault of the template: the words that complete "a template that ..."
    at: FieldPath | None  # in the body; for a stream, in its assembled form
    within: Span | None  # characters of the string at `at`; an empty range marks one position in it
    span: Span | None  # bytes of the raw body, worked out from `at` unless given
    caret: int | None  # the byte of `span` where reading failed
    request_at: FieldPath | None

    def __init__(
        self,
        code: str,
        message: str,
        at: FieldPath | None = None,
        *,
        within: Span | None = None,
        span: Span | None = None,
        request_at: FieldPath | None = None,
        level: Level | None = None,
        layer: Layer | None = None,
        fix: str = "",
        template_need: str = "",
    ) -> None:
        row = CATALOG[code]
        self.code, self.message = code, message
        self.level, self.layer = level or row.level, layer or row.layer
        self.own_fix, self.advice, self.template_need = fix, "", template_need or row.template_need
        self.at, self.within, self.span, self.caret, self.request_at = at, within, span, None, request_at

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"

    @property
    def fix(self) -> str:
        return self.own_fix or self.advice or CATALOG[self.code].fix

    @fix.setter
    def fix(self, text: str) -> None:
        self.own_fix = text

    @property
    def path(self) -> str | None:
        return None if self.at is None else format_path(self.at)

    @property
    def request_path(self) -> str | None:
        return None if self.request_at is None else format_path(self.request_at)

    @property
    def is_error(self) -> bool:
        return self.level == "error"

    @property
    def untested(self) -> bool:
        return CATALOG[self.code].untested

    def has_tag(self, tag: Tag) -> bool:
        return tag in CATALOG[self.code].tags

    def explains(self, other: "Finding") -> bool:
        same_place = self.at is None or other.at is None or self.at == other.at or other.has_tag("whole_reply")
        return same_place and other.code in CATALOG[self.code].explains

    def to_dict(self) -> dict[str, Any]:
        return {
            "code": self.code,
            "level": self.level,
            "layer": self.layer,
            "message": self.message,
            "path": self.path,
            "span": list(self.span) if self.span else None,
            "request_path": self.request_path,
            "fix": self.fix,
        }


def problems(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Findings grouped by cause, the cause first in each group, and the group to act on first at the top."""
    ranked = sorted(findings, key=lambda finding: _PRECEDENCE[finding.code])
    groups = [[finding] for finding in ranked]
    for group in groups:
        cause = next((other for other in groups if any(member.explains(group[0]) for member in other)), None)
        if cause is not None and cause is not group:
            cause += group
            group.clear()
    return sorted(filter(None, groups), key=lambda group: not any(finding.is_error for finding in group))


def exit_status(findings: Iterable[Finding]) -> int:
    errors = [finding for finding in findings if finding.is_error]
    return 2 if any(finding.untested for finding in errors) else 1 if errors else 0


def worst_status(statuses: Iterable[int]) -> int:
    """Over several inputs a fault outranks "could not test", which outranks a pass."""
    seen = set(statuses)
    return 1 if 1 in seen else 2 if 2 in seen else 0
