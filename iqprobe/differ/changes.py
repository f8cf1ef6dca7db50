"""The values that a comparison gives."""

from dataclasses import dataclass, field
from typing import Any, Literal

Kind = Literal["added", "removed", "type", "length", "moved", "value"]


@dataclass(slots=True)
class Change:
    """`before` and `after` are values, or for `type`, `length` and `moved` the types, lengths and places."""

    path: str
    change: Kind
    before: Any
    after: Any
    structural: bool

    def to_dict(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "change": self.change,
            "before": self.before,
            "after": self.after,
            "structural": self.structural,
        }


@dataclass(slots=True)
class Diff:
    changes: list[Change] = field(default_factory=list)
    values: bool = False  # values were compared too
    same_parser: bool = True  # nothing that a parser reads has changed its shape
    note: str = ""  # what to know about the two inputs beyond their fields

    @property
    def same(self) -> bool:
        return not any(self.values or change.structural for change in self.changes)

    def to_dict(self) -> dict[str, Any]:
        changes = [change.to_dict() for change in self.changes]
        return {"same": self.same, "changes": changes, "same_parser": self.same_parser}
