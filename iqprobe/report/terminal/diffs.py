"""A comparison of two responses on the terminal."""

from iqprobe.core.jsontext import clip, dump_json
from iqprobe.differ.changes import Change, Diff
from iqprobe.report.terminal.screen import Screen, count
from iqprobe.store.masking import mask_text

_MOST_SHOWN = 100
_BADGES = {0: ("SAME", "bold green"), 1: ("DIFFERENT", "bold red"), 2: ("UNTESTED", "bold yellow")}


def show_diff(screen: Screen, diff: Diff) -> None:
    screen.line(_BADGES[diff.exit_status], "  ", _headline(diff))
    screen.field("A", diff.sources[0], wrap=False)
    screen.field("B", diff.sources[1], wrap=False)
    if diff.changes:
        screen.line()
        _show_changes(screen, diff.changes)
    screen.line()
    if diff.note:
        screen.line(diff.note)
    for reason in diff.reasons:
        screen.line(reason)
    if diff.evidence:
        screen.line(" ".join(diff.evidence), hang=0)
    _show_conclusion(screen, diff)


def _headline(diff: Diff) -> str:
    if not diff.tested:
        return "the two could not be compared"
    structural = sum(change.structural for change in diff.changes)
    parts = [count(structural, "structural change")]
    if others := len(diff.changes) - structural:
        parts.append(f"{others:,} other")
    if diff.reasons:
        parts.append("and the replies are read differently")
    return ", ".join(parts)


def _show_changes(screen: Screen, changes: list[Change]) -> None:
    for change in sorted(changes, key=lambda change: not change.structural)[:_MOST_SHOWN]:
        screen.line((f"{change.change:<10}", "red" if change.structural else "dim"), (change.path, "cyan"), hang=10)
        screen.field("", _detail(change), "" if change.structural else " (not structural)")
    if len(changes) > _MOST_SHOWN:
        screen.line(f"and {len(changes) - _MOST_SHOWN:,} more; --json lists them all")


def _show_conclusion(screen: Screen, diff: Diff) -> None:
    if not diff.tested:
        screen.line(("It is not known whether one parser will read both.", "bold"))
    elif not diff.same_parser:
        screen.line(("The same parser will not read both", "bold"), ", unless it allows for these differences.")
    elif diff.path:
        screen.line((f"The same parser will read {diff.path} in both.", "bold"), " No other field was compared.")
    elif any(change.structural for change in diff.changes):
        screen.line(("The same parser will read both", "bold"), ", unless it uses the metadata that changed.")
    else:
        screen.line(("The same parser will read both.", "bold"))


def _brief(value: object, length: int) -> str:
    """Masked first, since a key that is cut short is no longer recognised."""
    return clip(mask_text(dump_json(value)), length)


def _detail(change: Change) -> str:
    if change.change in ("added", "removed"):
        return _brief(change.after if change.change == "added" else change.before, 120)
    if change.change == "value":
        return f"{_brief(change.before, 60)} -> {_brief(change.after, 60)}"
    return " -> ".join("the top level" if side == "@" else str(side) for side in (change.before, change.after))
