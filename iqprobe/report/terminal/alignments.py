"""The changes that make a prompt equal the template's."""

import re
from itertools import islice

from iqprobe.core.jsontext import clip
from iqprobe.report.terminal.rendered_prompts import show_notes, show_render_error
from iqprobe.report.terminal.screen import Screen, count
from iqprobe.templates.align import Alignment

_SHOWN_CHANGES, _SHOWN_PLACES = 30, 4
# A single space between two words is easy to see. Any other space is shown as a dot.
_HIDDEN_SPACE = re.compile(r"(?<!\S) | (?!\S)")


def show_alignment(screen: Screen, alignment: Alignment) -> None:
    show_notes(alignment.rendered)
    if alignment.rendered.error:
        show_render_error(alignment.rendered, alignment.rendered.error)
        return
    if alignment.same:
        screen.line(("SAME", "bold green"), "  the prompt equals the template's, byte for byte")
        return
    screen.line(("DIFFERENT", "bold red"), f"  {count(len(alignment.changes), 'change')} to make")
    for number, (change, places) in enumerate(islice(alignment.changes.items(), _SHOWN_CHANGES), 1):
        listed = ", ".join(map(str, places[:_SHOWN_PLACES])) + (", …" if len(places) > _SHOWN_PLACES else "")
        where = f" (messages[{listed}])" if places else ""
        screen.line()
        screen.line((f"{number}. {change.part.capitalize()}: ", "bold"), change.advice, (where, "dim"), hang=3)
        for label, text, colour in (("yours", change.yours, "red"), ("template", change.template, "green")):
            shown = (
                (_spaces_shown(clip(text, 260), change.part == "whitespace"), colour) if text else ("(nothing)", "dim")
            )
            screen.line((f"{label:<10}", "dim"), shown, indent=3, hang=10)
    if len(alignment.changes) > _SHOWN_CHANGES:
        screen.line()
        screen.line(f"And {len(alignment.changes) - _SHOWN_CHANGES:,} more, which --json lists.")


def _spaces_shown(text: str, every: bool) -> str:
    return (text.replace(" ", "·") if every else _HIDDEN_SPACE.sub("·", text)).replace("\xa0", "\\xa0")
