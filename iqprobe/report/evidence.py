"""What `report` knows of a run or a failure, with keys and signatures taken out."""

from collections import Counter
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from iqprobe.checks.case import Rules
from iqprobe.checks.judge import judge
from iqprobe.core.errors import CannotTest
from iqprobe.core.exchange import Exchange
from iqprobe.core.finding import Finding, worst_status
from iqprobe.core.jsontext import clip, encode_json, parse_json
from iqprobe.core.paths import as_dict, as_list, as_text, dig
from iqprobe.core.result import Result
from iqprobe.inputs.find import Input, find_inputs, is_chat, load_exchange, path_of
from iqprobe.report.curl import curl_command
from iqprobe.report.signatures import drop_from_text, drop_signatures
from iqprobe.report.terminal.traffic import gist
from iqprobe.servers.known import SERVERS
from iqprobe.store.failures import is_failure, read_failure
from iqprobe.store.files import read_json
from iqprobe.store.masking import mask, mask_url
from iqprobe.store.recording import META
from iqprobe.store.runs import RUN_FILE, RunStore, read_about

TONES = {0: "pass", 1: "fail", 2: "untested"}
_EXPERIMENTS = "experiments"  # the folder in a doctor's run
_CHECK_TONES = {"pass": "pass", "fail": "fail", "inconclusive": "untested"}


class Note(NamedTuple):
    """A finding as text, which may come from a stored report and so from another version."""

    code: str
    message: str
    level: str
    layer: str
    path: str
    request_path: str
    fix: str

    @classmethod
    def of(cls, finding: Finding | dict[str, Any]) -> "Note":
        fields = finding.to_dict() if isinstance(finding, Finding) else finding
        note = cls(*(drop_from_text(as_text(fields.get(name))) for name in cls._fields))
        return note._replace(level="error" if note.level == "error" else "warning")


@dataclass(slots=True)
class Evidence:
    """One exchange in full."""

    result: Result  # its spans are in `exchange.body`
    exchange: Exchange
    dropped: bool  # a signature was taken out of the request or the reply
    recorded: Result  # of the bytes as they came, to place findings in time; never shown
    path: Path

    @property
    def assembled(self) -> dict[str, str]:
        """By path, the faulty texts of a stream, which its raw bytes show only in fragments."""
        reply = self.result.reply
        texts = ((f.path or "", as_text(dig(reply.document, *f.at))) for f in self.result.errors if f.at)
        return {path: clip(text, 2000) for path, text in texts if text and reply.stream}

    @property
    def curl(self) -> str | None:
        meta = read_json(self.path / META) if (self.path / META).is_file() else None
        return curl_command(self.exchange, as_dict(dig(meta, "request_headers")))

    @property
    def facts(self) -> dict[str, str]:
        exchange, reply, server = self.exchange, self.result.reply, SERVERS.get(self.result.server or "")
        build = as_text(dig(reply.document, "system_fingerprint"))
        name = server.title if server else exchange.headers.get("server")
        model = exchange.model or as_text(dig(exchange.request, "model") or dig(reply.document, "model"))
        facts = {
            "Server": f"{name} ({build})" if name and build else name or build,
            "Model": model,
            "Protocol": reply.protocol and reply.protocol + ", streamed" * reply.stream,
            "URL": exchange.url and mask_url(exchange.url),
        }
        return {label: clip(value) for label, value in facts.items() if value}


class Row(NamedTuple):
    """One exchange in brief. A run may hold too many to keep their bytes in memory."""

    found: Input
    label: str
    tone: str
    gist: str
    lead: str | None = None  # the code of its leading error
    status: int | None = None
    seconds: float | None = None
    size: int = 0


@dataclass(slots=True)
class Dossier:
    name: str
    rules: Rules
    about: dict[str, Any]
    rows: list[Row] = field(default_factory=list)

    @property
    def doctor(self) -> dict[str, Any]:
        report = as_dict(self.about.get("report"))
        return report if self.about.get("command") == "doctor" and as_text(report.get("verdict")) else {}

    @property
    def checks(self) -> list[dict[str, str]]:
        """Each `run` is the label of a row."""
        checks = as_list(self.doctor.get("checks"))
        texts = [{key: as_text(dig(check, key)) for key in ("title", "status", "run", "detail")} for check in checks]
        return [check | {"run": _label(check["run"])} for check in texts]

    @property
    def grounds(self) -> list[str]:
        """The doctor's evidence for its cause, in words."""
        return [drop_from_text(as_text(line)) for line in as_list(self.doctor.get("evidence"))]

    @property
    def facts(self) -> dict[str, str]:
        """Of the exchange that matters most, or the first that names a model."""
        rows = [*self.examples()[:1], *(row for row in self.rows[:5] if row.size)]
        known = [self.evidence(row.found).facts for row in rows]
        return next((facts for facts in known if {"Model", "Protocol"} <= facts.keys()), known[0] if known else {})

    @property
    def conclusions(self) -> list[Note]:
        """What the doctor or the loop found by comparing exchanges, the cause first."""
        report = as_dict(self.about.get("report"))
        report = as_dict(report.get("summary")) or report
        found = [report.get("cause"), *as_list(report.get("findings"))]
        return list(dict.fromkeys(Note.of(finding) for finding in found if isinstance(finding, dict)))

    @property
    def verdict(self) -> tuple[str, str]:
        """Its word and its tone."""
        if word := self.doctor.get("verdict"):
            return word, {"ready": "pass", "broken": "fail"}.get(word, "untested")
        statuses = {status for status, tone in TONES.items() if any(row.tone == tone for row in self.rows)}
        if self.about.get("command") == "loop" and self.about.get("outcome") == "ok":
            statuses = {0}  # it recovered from any turn that failed
        statuses |= {1 for note in self.conclusions if note.level == "error" and 2 not in statuses}
        statuses |= {2} if self.about.get("finished") is False else set()
        tone = TONES[worst_status(statuses or {2})]
        return tone, tone

    @property
    def codes(self) -> Counter[str]:
        return Counter(row.lead for row in self.rows if row.lead)

    def examples(self) -> list[Row]:
        """The smallest exchange of each kind of failure, the commonest first; failing that, any that says something."""
        for tones in (("fail",), ("untested",), ("pass", "other")):
            rows = [row for row in self.rows if row.tone in tones and row.size]
            if kinds := Counter(row.lead for row in rows).most_common():
                return [min((r for r in rows if r.lead == code), key=lambda r: r.size) for code, _ in kinds]
        return []

    def evidence(self, found: Input) -> Evidence:
        exchange, path = load_exchange(found), path_of(found)
        sent = mask(encode_json(exchange.request))
        request, body = drop_signatures(sent, mask(exchange.body))
        shown = replace(exchange, request=parse_json(request.decode()), body=body)
        result = recorded = self._judged(exchange)
        if body != exchange.body:
            result = self._judged(replace(exchange, body=body))
            if [f.code for f in result.findings] != [f.code for f in recorded.findings]:
                # Dropping changed the verdict, and the verdict on the real bytes stands, without its places.
                result = replace(result, findings=[_unplaced(finding) for finding in recorded.findings])
        return Evidence(result, shown, request != sent or len(body) != len(exchange.body), recorded, path)

    def add(self, found: Input, check: dict[str, str] | None) -> None:
        label = _label(found.source)
        try:
            evidence = self.evidence(found)
        except CannotTest as error:
            self.rows.append(Row(found, label, "untested", str(error), error.code))
            return
        exchange, result = evidence.exchange, evidence.result
        lead, tone = result.lead, TONES[result.exit_status] if is_chat(exchange) else "other"
        if lead and lead.code == "INTERRUPTED" and self.about.get("command") == "proxy":
            lead, tone = None, "other"  # the agent hung up
        first = Note.of(result.findings[0]) if result.findings else None
        words = f"{first.code}: {first.message}" if first else gist(result) or mask_url(exchange.url or "")
        if self.doctor:
            tone = _CHECK_TONES.get(check["status"], "other") if check else "other"
            words = f"{check['title']}: {words}" if check else words
        size = len(encode_json(exchange.request)) + len(exchange.body)
        row = Row(found, label, tone, clip(words), lead.code if lead else None, exchange.status, exchange.seconds, size)
        self.rows.append(row)

    def _judged(self, exchange: Exchange) -> Result:
        result = judge(exchange, self.rules) if is_chat(exchange) else Result()
        if self.doctor:
            # An experiment's reply, cut to one token or provoked on purpose, is no finding unless the doctor says so.
            kept = {as_text(dig(finding, "code")) for finding in as_list(self.doctor.get("findings"))}
            result.findings = [finding for finding in result.findings if finding.code in kept]
        return result


def open_dossier(name: str, runs: RunStore, rules: Rules) -> Dossier:
    path = runs.resolve(name)
    dossier = Dossier(path.resolve().name, rules, read_about(path) if path.is_dir() else {})
    if path.is_file() and path.suffix == ".json":
        dossier.rules = _rules_of_file(path, rules)
    checks = {check["run"]: check for check in sorted(dossier.checks, key=_failed_last)}
    experiments = [(path / _EXPERIMENTS).as_posix()] if (path / _EXPERIMENTS).is_dir() else []
    for found in _exchanges([name, *experiments], runs, is_run=(path / RUN_FILE).is_file()):
        if not path.is_dir():
            load_exchange(found)  # with nothing else to report, its error ends the command
        dossier.add(found, checks.get(_label(found.source)))
    return dossier


def _label(source: str) -> str:
    path = PurePosixPath(source)
    return f"{_EXPERIMENTS}/{path.name}" if path.parent.name == _EXPERIMENTS else clip(path.name, 60)


def _exchanges(names: list[str], runs: RunStore, is_run: bool) -> Iterable[Input]:
    inputs = list(find_inputs(names, runs))
    if inputs[0].error and not is_run:
        raise inputs[0].error
    return [found for found in inputs if found.path]


def _rules_of_file(path: Path, rules: Rules) -> Rules:
    try:
        value = read_json(path)
    except CannotTest:
        return rules  # a saved body, which need not be JSON
    return read_failure(value, path).rules(rules) if is_failure(value) else rules


def _failed_last(check: dict[str, str]) -> bool:
    return check["status"] == "fail"


def _unplaced(finding: Finding) -> Finding:
    finding = copy(finding)
    finding.span = finding.caret = None
    return finding
