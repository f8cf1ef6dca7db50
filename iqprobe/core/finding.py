"""The one kind of finding, and how several of them read as problems."""

import json
import re
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass
from typing import Any, get_args

from iqprobe.core.action import Action
from iqprobe.core.catalog import CATALOG
from iqprobe.core.code import Code, Layer, Level, Tag
from iqprobe.core.paths import FieldPath, Span, as_count, as_dict, as_list, as_text, format_path

_PRECEDENCE = {name: rank for rank, name in enumerate(CATALOG)}
# Stands for a stored code that this version does not have.
_UNKNOWN_CODE = Code("", "server", "error", "", "")
_PATH_STEP = re.compile(r"""\[(?P<index>\d{1,9})\]|(?P<quoted>"(?:[^"\\]|\\.)*")|(?P<key>\w+)""")


@dataclass(slots=True, init=False)
class Finding:
    """A fault. Its level, layer and fix are the catalog's unless the evidence says otherwise."""

    code: str
    message: str
    level: Level
    layer: Layer
    own_fix: str  # written from the evidence; no advice replaces it
    advice: str  # the fix for this server and model, which is added when the finding is finished
    action: Action | None  # the fix as data, where it is a change of flags or settings
    doubt: str  # why the layer is not certain, and what would tell; the fix ends with it
    template_need: str  # for a fault of the template: the words that complete "a template that ..."
    at: FieldPath | None  # in the body; for a stream, in its assembled form
    within: Span | None  # characters of the string at `at`; an empty range marks one position in it
    span: Span | None  # bytes of the raw body, worked out from `at` unless given
    caret: int | None  # the byte of `span` where reading failed
    request_at: FieldPath | None
    line: int | None  # of the chat template, if the fault can be traced to one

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
        action: Action | None = None,
        template_need: str = "",
        line: int | None = None,
    ) -> None:
        row = CATALOG[code]
        self.code, self.message = code, message
        self.level, self.layer = level or row.level, layer or row.layer
        self.action, self.doubt, self.line = action, "", line
        self.own_fix, self.advice, self.template_need = fix, "", template_need or row.template_need
        self.at, self.within, self.span, self.caret, self.request_at = at, within, span, None, request_at

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Finding":
        """The reverse of `to_dict`. Another version may have written it, so its code need not be in the catalog."""
        finding = cls.__new__(cls)  # __init__ refuses an unknown code
        finding.code, finding.message = as_text(stored.get("code")), as_text(stored.get("message"))
        finding.level = stored["level"] if stored.get("level") in get_args(Level) else finding._row.level
        finding.layer = stored["layer"] if stored.get("layer") in get_args(Layer) else finding._row.layer
        finding.doubt, finding.advice, finding.template_need = as_text(stored.get("doubt")), "", ""
        finding.own_fix = as_text(stored.get("fix"))
        finding.at, finding.request_at = _parse_path(stored.get("path")), _parse_path(stored.get("request_path"))
        span = as_list(stored.get("span"))
        finding.span = (span[0], span[1]) if [type(edge) for edge in span] == [int, int] else None
        finding.action = Action.from_dict(as_dict(stored.get("action"))) or None
        finding.line = as_count(stored.get("line"))
        finding.within = finding.caret = None
        return finding

    @property
    def _row(self) -> Code:
        return CATALOG.get(self.code, _UNKNOWN_CODE)

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"

    @property
    def fix(self) -> str:
        fix = self.own_fix or self.advice or self._row.fix
        return f"{fix} {self.doubt}" if self.is_in_doubt and self.doubt not in fix else fix

    @fix.setter
    def fix(self, text: str) -> None:
        self.own_fix = text

    @property
    def is_in_doubt(self) -> bool:
        """A doubt is about what lies behind the endpoint. It ends if the fault turns out to be nearer than that."""
        return bool(self.doubt) and self.layer not in ("client", "transport")

    @property
    def is_layer_unknown(self) -> bool:
        """If so, `layer` only says who reported the error."""
        return self.has_tag("cause_unknown") and self.layer == "server"

    @property
    def where(self) -> str:
        """The layer, as a headline gives it."""
        if self.is_layer_unknown:
            return "the server reported an error that does not show which layer is at fault"
        return f"the fault {'seems to be' if self.is_in_doubt else 'is'} in the {self.layer} layer"

    def blame(self, layer: Layer, fix: str) -> None:
        """Move the fault to another layer. What was advised for the old one no longer applies."""
        self.layer, self.own_fix, self.advice, self.action, self.doubt = layer, fix, "", None, ""

    def point_at(self, line: int, code: str) -> None:
        """Name the template's line that causes the fault, unless one is named already."""
        if self.line is None:
            self.line = line
            self.message += f"; see line {line} of the template: {code}"

    def without_advice(self) -> "Finding":
        """A copy that can be finished again, now that more is known about the endpoint."""
        fresh = copy(self)
        if self.advice:
            fresh.advice, fresh.action = "", None
        return fresh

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
        return self._row.untested

    def has_tag(self, tag: Tag) -> bool:
        return tag in self._row.tags

    def explains(self, other: "Finding") -> bool:
        same_place = self.at is None or other.at is None or self.at == other.at or other.has_tag("whole_reply")
        return same_place and other.code in self._row.explains

    def to_dict(self) -> dict[str, Any]:
        return {
            "code": self.code,
            "level": self.level,
            "layer": self.layer,
            "message": self.message,
            "path": self.path,
            "span": list(self.span) if self.span else None,
            "request_path": self.request_path,
            "line": self.line,
            "fix": self.fix,
            "action": self.action.to_dict() if self.action else None,
            "doubt": self.doubt if self.is_in_doubt else None,
        }


def _parse_path(text: Any) -> FieldPath | None:
    """The reverse of `format_path`. None if `text` is not a path."""
    if not isinstance(text, str):
        return None
    try:
        return tuple(step["key"] or json.loads(step["index"] or step["quoted"]) for step in _PATH_STEP.finditer(text))
    except ValueError:
        return None


def problems(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Findings grouped by cause, the cause first in each group, and the group to act on first at the top."""
    ranked = sorted(findings, key=lambda finding: _PRECEDENCE.get(finding.code, len(_PRECEDENCE)))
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
