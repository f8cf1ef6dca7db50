"""Call ids in the history that a model can't work with, though the server takes them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from iqprobe.checks.case import Case
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.core.paths import as_text, dig


class IdForm(NamedTuple):
    model: str  # a pattern for the model's name, in any case
    pattern: str
    description: str


# Kimi's template writes a past call as its id and arguments only, so the id must hold the tool's name.
FORMS = (IdForm(r"kimi.?k2", r"(functions\.)?[\w.-]+:\d+", "functions.NAME:N, where N counts the calls from 0"),)


def check_foreign_ids(case: Case) -> Iterator[Finding]:
    """Some servers rewrite the ids themselves, so this is reported only when the reply is empty."""
    reply, view = case.reply, case.request_view
    if view is None or case.attempted_call or reply.other_output or reply.stop != "stop" or (reply.text or "").strip():
        return
    model = as_text(dig(case.exchange.request, "model")) + " " + as_text(dig(reply.document, "model"))
    form = next((form for form in FORMS if re.search(form.model, model, re.IGNORECASE)), None)
    if form is None:
        return
    calls = (call for turn in view.turns for call in turn.calls)
    if foreign := next((call for call in calls if not re.fullmatch(form.pattern, call.id or "")), None):
        message = f"the reply is empty, and the history has the call id {clip(foreign.id or '', 80)!r}"
        fix = f"Rewrite each id as {form.description}, in both the call and its result."
        yield Finding("CALL_ID_FOREIGN", message, request_at=foreign.at, fix=fix)
