"""Read a run for a report that others will see: keys are masked, and reasoning signatures are dropped."""

from collections import Counter
from dataclasses import replace
from typing import Any

from iqprobe.checks.case import Rules
from iqprobe.core.errors import CannotTest
from iqprobe.core.exchange import Exchange
from iqprobe.core.finding import Finding, worst_status
from iqprobe.core.jsontext import clip, encode_json, parse_json
from iqprobe.core.paths import as_dict, as_text, dig
from iqprobe.core.result import Result
from iqprobe.inputs.find import Input, is_chat, load_exchange, path_of
from iqprobe.probes.readback.conclusions import label_of
from iqprobe.probes.readback.reader import RunReader, find_match, placed_like
from iqprobe.probes.readback.turns import summarise_turn
from iqprobe.servers.known import SERVERS
from iqprobe.store.files import read_json
from iqprobe.store.masking import MASK, mask, mask_headers, mask_stream, mask_url
from iqprobe.store.recording import META
from iqprobe.store.runs import RunStore
from iqprobe.store.signatures import SignatureDropper
from iqprobe.store.stored_run import (
    STATUS_OF_EXIT,
    Conclusion,
    ExchangeDetail,
    ExchangeSummary,
    Status,
    StoredCheck,
    StoredRun,
    failures_first,
)

# These keep the report of a very large run quick to open.
_MOST_DETAILS = 500
_DETAIL_BYTES = 4 << 20
_BYTES_SHOWN_OF_ONE = 256 << 10
_STATUS_OF_CHECK: dict[str, Status] = {"pass": "pass", "fail": "fail", "inconclusive": "untested"}


def open_for_sharing(name: str, runs: RunStore, rules: Rules) -> StoredRun:
    return _Loader(RunReader(name, runs, rules)).load()


class _Loader:
    def __init__(self, reader: RunReader) -> None:
        self._reader, self._signatures = reader, SignatureDropper()
        self._inputs, self._conclusions = list(reader.inputs()), reader.conclusions()
        checks = [check for conclusion in self._conclusions for check in conclusion.checks]
        # Where one exchange decided several checks, a failed check is the one to show.
        self._checks = {check.exchange: check for check in sorted(checks, key=lambda check: check.status == "fail")}

    def load(self) -> StoredRun:
        about = self._reader.about
        exchanges = [self._summary(number, found) for number, found in enumerate(self._inputs, 1)]
        examples = _examples(exchanges)
        details = self._details(exchanges, examples)
        finished = about.get("finished") is not False or not self._reader.is_run
        status = _exit_status(self._conclusions, exchanges, finished)
        return StoredRun(
            name=self._reader.path.resolve().name,
            command=self._reader.command,
            time=as_text(about.get("time")),
            finished=finished,
            verdict=next((c.verdict for c in self._conclusions if c.exit_status == status), STATUS_OF_EXIT[status]),
            exit_status=status,
            conclusions=[self._without_signatures(conclusion) for conclusion in self._conclusions],
            facts=_best_facts(list(details.values())) | _reported_server(about),
            exchanges=exchanges,
            examples=examples,
            details=details,
        )

    def _summary(self, number: int, found: Input) -> ExchangeSummary:
        label = label_of(found.source)
        try:
            detail = self._detail(found)
        except CannotTest as error:
            if not (found.path and (self._reader.path.is_dir() or found.number)):
                raise  # there is nothing else to report
            return ExchangeSummary(number, label, "untested", str(error), error.code)
        exchange, result = detail.exchange, detail.result
        status = self._status(detail, self._checks.get(label))
        words = _describe(result) or mask_url(exchange.url or "")
        if label in self._checks:
            words = f"{self._checks[label].title}: {words}"
        code = result.lead.code if result.lead and status != "other" else None
        size = len(encode_json(exchange.request)) + len(exchange.body)
        turn = summarise_turn(exchange, result)
        return ExchangeSummary(number, label, status, clip(words), code, exchange.status, exchange.seconds, size, turn)

    def _status(self, detail: ExchangeDetail, check: StoredCheck | None) -> Status:
        if self._checks:
            return _STATUS_OF_CHECK.get(check.status, "other") if check else "other"
        agent_hung_up = self._reader.command == "proxy" and detail.exchange.ending == "interrupted"
        if agent_hung_up or not is_chat(detail.exchange):
            return "other"
        return STATUS_OF_EXIT[detail.result.exit_status]

    def _details(self, exchanges: list[ExchangeSummary], examples: list[ExchangeSummary]) -> dict[int, ExchangeDetail]:
        details: dict[int, ExchangeDetail] = {}
        room = _DETAIL_BYTES
        for summary in failures_first(exchanges, examples):
            if (room <= 0 or len(details) >= _MOST_DETAILS) and summary not in examples:
                break
            if summary.size:
                room -= min(summary.size, _BYTES_SHOWN_OF_ONE)
                details[summary.number] = self._detail(self._inputs[summary.number - 1])
        return details

    def _detail(self, found: Input) -> ExchangeDetail:
        exchange = load_exchange(found)
        result = recorded = self._reader.result_of(found, exchange)
        sent, received = mask(encode_json(exchange.request)), mask_stream(exchange.body)
        request, body = self._signatures.drop(sent, received)
        if body != exchange.body:
            # The verdict on the true bytes stands. Its places and quotations come from the bytes that are shown.
            result = self._reader.result_of(found, replace(exchange, body=body))
            findings = placed_like(recorded.findings, result.findings)
            for finding in findings:
                finding.message = (find_match(finding, result.findings) or finding).message
            result.findings = findings
        result.findings = [self._finding_without_signatures(finding) for finding in result.findings]
        shown = replace(exchange, request=parse_json(request.decode()), body=body)
        meta = path_of(found) / META
        headers = as_dict(dig(read_json(meta), "request_headers")) if meta.is_file() else {}
        dropped = (request, body) != (sent, received)
        return ExchangeDetail(shown, result, headers, _facts(shown, result), _assembled(result), dropped, recorded)

    def _finding_without_signatures(self, finding: Finding) -> Finding:
        finding.message = self._signatures.drop_from_text(finding.message)
        return finding

    def _without_signatures(self, conclusion: Conclusion) -> Conclusion:
        findings = [self._finding_without_signatures(finding) for finding in conclusion.findings]
        evidence = [self._signatures.drop_from_text(line) for line in conclusion.evidence]
        return replace(conclusion, findings=findings, evidence=evidence)


def _exit_status(conclusions: list[Conclusion], exchanges: list[ExchangeSummary], finished: bool) -> int:
    if conclusions:
        statuses = {conclusion.exit_status for conclusion in conclusions}
    else:
        seen = {exchange.status for exchange in exchanges}
        statuses = {number for number, status in STATUS_OF_EXIT.items() if status in seen}
    if not (finished and statuses):
        statuses.add(2)
    return worst_status(statuses)


def _examples(exchanges: list[ExchangeSummary]) -> list[ExchangeSummary]:
    """If none failed, then of those that were not tested; and if there are none of those, of the rest."""
    for status in ("fail", "untested", "pass", "other"):
        chosen = [exchange for exchange in exchanges if exchange.status == status and exchange.size]
        if codes := Counter(exchange.code for exchange in chosen).most_common():
            return [min((e for e in chosen if e.code == code), key=lambda e: e.size) for code, _ in codes]
    return []


def _describe(result: Result) -> str:
    if result.findings:
        return str(result.findings[0])
    if result.calls:
        return ", ".join(f"{call.name}()" for call in result.calls)
    return "text" if result.kind == "text" else ""


def _assembled(result: Result) -> dict[str, str]:
    if not result.stream:
        return {}
    texts = {f.path or "": as_text(dig(result.reply.document, *f.at)) for f in result.errors if f.at}
    return {path: clip(text, 2000) for path, text in texts.items() if text}


def _facts(exchange: Exchange, result: Result) -> dict[str, str]:
    document, server = result.reply.document, SERVERS.get(result.server or "")
    build = as_text(dig(document, "system_fingerprint"))
    name = server.title if server else exchange.headers.get("server")
    headers = mask_headers(exchange.headers.items())
    facts = {
        "Server": f"{name} ({build})" if name and build else name or build,
        "Versions": ", ".join(f"{k}: {v}" for k, v in headers.items() if k.endswith("version") and v != MASK),
        "Model": exchange.model or as_text(dig(exchange.request, "model") or dig(document, "model")),
        "Protocol": f"{result.protocol}, streamed" if result.protocol and result.stream else result.protocol,
        "URL": exchange.url and mask_url(exchange.url),
    }
    return {label: clip(value) for label, value in facts.items() if value}


def _best_facts(details: list[ExchangeDetail]) -> dict[str, str]:
    """Those of the first exchange that names a model and a protocol."""
    known = [detail.facts for detail in details]
    return min(known, key=lambda facts: not {"Model", "Protocol"} <= facts.keys(), default={})


def _reported_server(about: dict[str, Any]) -> dict[str, str]:
    """Doctor asks the server for its version, which says more than a reply does."""
    server, version = (as_text(dig(about, "report", key)) for key in ("server", "server_version"))
    return {"Server": clip(f"{SERVERS[server].title} {version}")} if version and server in SERVERS else {}
