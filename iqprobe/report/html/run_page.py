"""One HTML page for a run or a failure."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from iqprobe.core.jsontext import clip, dump_json, encode_json
from iqprobe.core.paths import as_text
from iqprobe.report.evidence import Dossier, Evidence, Note, Row
from iqprobe.report.html.page import render_page
from iqprobe.report.html.timeline import timeline
from iqprobe.report.marks import marked

# What keeps the page of a very large run quick to open. Failures get their share first.
_ROWS = 10_000
_DETAILED_ROWS = 500
_PAGE_BYTES = 4 << 20
_BODY_BYTES = 128 << 10
_OPEN_ROWS = 3
_PRIORITY = {"fail": 1, "untested": 2}


def run_page(dossier: Dossier, template: str = "run.html", **more: Any) -> str:
    examples = dossier.examples()
    ranked = sorted(dossier.rows, key=lambda row: 0 if row in examples else _PRIORITY.get(row.tone, 3))[:_ROWS]
    details, listed = dict(_details(dossier, ranked)), {row.found.source for row in ranked}
    first = details[examples[0].found.source] if examples else None
    numbers = {row.label: number for number, row in enumerate(dossier.rows, 1)}
    opened = examples[:_OPEN_ROWS] if len(dossier.rows) == 1 or dossier.verdict[1] == "fail" else []
    return render_page(
        template,
        dossier=dossier,
        checks=dossier.checks,
        facts=dossier.facts,
        about={key: as_text(dossier.about.get(key)) for key in ("command", "time")},
        lead=next(iter(dossier.conclusions + (first["notes"] if first else [])), None),
        tones=Counter(row.tone for row in dossier.rows),
        numbers=numbers,
        examples={row.lead: row for row in examples},
        rows=[(number, row) for number, row in enumerate(dossier.rows, 1) if row.found.source in listed],
        details=details,
        opened=opened,
        **more,
    )


def _details(dossier: Dossier, ranked: list[Row]) -> Iterator[tuple[str, dict[str, Any]]]:
    room = _PAGE_BYTES
    for row in (row for row in ranked[:_DETAILED_ROWS] if row.size):
        if room <= 0:
            return
        room -= min(row.size, 2 * _BODY_BYTES)
        yield row.found.source, _detail(dossier.evidence(row.found), row.tone)


def _detail(evidence: Evidence, tone: str) -> dict[str, Any]:
    exchange, result = evidence.exchange, evidence.result
    request = encode_json(exchange.request, indent=2) if exchange.request is not None else b""
    # A command with a gap in it would not run.
    curl = evidence.curl if tone in _PRIORITY and len(request) <= _BODY_BYTES else None
    return {
        "notes": [Note.of(finding) for finding in result.findings],
        "assembled": evidence.assembled,
        "reasoning": clip((result.reasoning or "").strip(), 2000),
        "text": clip((result.text or "").strip(), 4000),
        "calls": [(call, clip(dump_json(call.args), 2000)) for call in result.calls[:50]],
        "timeline": timeline(evidence.recorded),
        "size": len(exchange.body),
        "response": list(marked(exchange.body, result.findings, _BODY_BYTES)),
        "request": list(marked(request, (), _BODY_BYTES)),
        "curl": curl,
        "dropped": evidence.dropped,
    }
