"""A comparison on the terminal."""

from iqprobe.core.jsontext import clip, dump_json
from iqprobe.differ.changes import Change, Diff
from iqprobe.report.terminal.screen import Screen, count

_MOST_SHOWN = 100


def show_diff(screen: Screen, diff: Diff, a: str, b: str) -> None:
    structural = sum(change.structural for change in diff.changes)
    others = len(diff.changes) - structural
    summary = count(structural, "structural change") + (f", {others:,} other" if others else "")
    screen.line(("SAME", "bold green") if diff.same else ("DIFFERENT", "bold red"), f"  {summary}")
    screen.field("A", a, wrap=False)
    screen.field("B", b, wrap=False)
    if diff.changes:
        screen.line()
    for change in sorted(diff.changes, key=lambda change: not change.structural)[:_MOST_SHOWN]:
        screen.line((f"{change.change:<10}", "red" if change.structural else "dim"), (change.path, "cyan"), hang=10)
        screen.field("", _detail(change) + ("" if change.structural else " (not structural)"))
    if len(diff.changes) > _MOST_SHOWN:
        screen.line(f"and {len(diff.changes) - _MOST_SHOWN:,} more; --json lists them all")
    screen.line()
    if diff.note:
        screen.line(diff.note)
    if not diff.same_parser:
        screen.line(("The same parser will not read both", "bold"), ", unless it allows for these changes.")
    elif structural:
        screen.line(("The same parser will read both", "bold"), ", unless it uses the metadata that changed.")
    else:
        screen.line(("The same parser will read both.", "bold"))


def _detail(change: Change) -> str:
    if change.change in ("added", "removed"):
        return clip(dump_json(change.after if change.change == "added" else change.before), 120)
    if change.change == "value":
        return f"{clip(dump_json(change.before), 60)} -> {clip(dump_json(change.after), 60)}"
    return " -> ".join("the top level" if side == "@" else str(side) for side in (change.before, change.after))
