"""One HTML page for a run or a failure."""

from collections import Counter
from typing import Any

from iqprobe.core.jsontext import clip, dump_json, encode_json
from iqprobe.report.curl import curl_command
from iqprobe.report.html.page import render_page
from iqprobe.report.html.timeline import timeline
from iqprobe.report.marks import marked
from iqprobe.store.stored_run import ExchangeDetail, StoredRun, failures_first

# These keep the page of a very large run quick to open.
_MOST_LISTED = 10_000
_BODY_BYTES = 128 << 10
_MOST_OPENED = 3


def run_page(run: StoredRun, template: str = "run.html", **more: Any) -> str:
    rows = sorted(failures_first(run.exchanges, run.examples)[:_MOST_LISTED])
    return render_page(
        template,
        run=run,
        statuses=Counter(exchange.status for exchange in run.exchanges),
        numbers={exchange.label: exchange.number for exchange in run.exchanges},
        examples={exchange.code: exchange for exchange in run.examples},
        rows=rows,
        conversations=_conversations(run, {row.number for row in rows}),
        details={
            number: _panel(detail, with_curl=run.exchanges[number - 1].status in ("fail", "untested"))
            for number, detail in run.details.items()
        },
        opened=run.examples[:_MOST_OPENED] if len(run.exchanges) == 1 or run.status == "fail" else [],
        **more,
    )


def _conversations(run: StoredRun, listed: set[int]) -> list[dict[str, Any]]:
    """Only the turns whose exchanges are listed. A few conversations are open, by preference those that failed."""
    if not any(exchange.turn and exchange.turn.number > 1 for exchange in run.exchanges):
        return []  # it would only repeat the list of exchanges
    panels: list[dict[str, Any]] = []
    for number, exchanges in run.conversations.items():
        if shown := [exchange for exchange in exchanges if exchange.number in listed]:
            statuses = {exchange.status for exchange in exchanges}
            status = next(status for status in ("fail", "untested", "pass", "other") if status in statuses)
            turns = len({exchange.turn.number for exchange in exchanges if exchange.turn})
            panels.append({"number": number, "status": status, "turns": turns, "exchanges": shown, "is_open": False})
    for panel in sorted(panels, key=lambda panel: panel["status"] != "fail")[:_MOST_OPENED]:
        panel["is_open"] = True
    return panels


def _panel(detail: ExchangeDetail, with_curl: bool) -> dict[str, Any]:
    exchange, result = detail.exchange, detail.result
    request = encode_json(exchange.request, indent=2) if exchange.request is not None else b""
    is_shown_whole = len(request) <= _BODY_BYTES  # a command with a gap in it would not run
    return {
        "findings": result.findings,
        "assembled": detail.assembled,
        "reasoning": clip((result.reasoning or "").strip(), 2000),
        "text": clip((result.text or "").strip(), 4000),
        "calls": [(call, clip(dump_json(call.args), 2000)) for call in result.calls[:50]],
        "timeline": timeline(detail.recorded),
        "size": len(exchange.body),
        "response": list(marked(exchange.body, result.findings, _BODY_BYTES)),
        "request": list(marked(request, (), _BODY_BYTES)),
        "curl": curl_command(exchange, detail.request_headers) if with_curl and is_shown_whole else None,
        "dropped": detail.has_dropped_signatures,
    }
