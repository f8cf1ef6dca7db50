"""What doctor, loop, rerun and shrink concluded, from the JSON objects that they keep in run.json."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.core.paths import as_count, as_dict, as_list, as_text, dig
from iqprobe.store.stored_run import STATUS_OF_EXIT, Conclusion, StoredCheck

EXPERIMENTS = "experiments"  # a folder in a doctor's run
_DOCTOR_STATUS = {"ready": 0, "broken": 1}
_RERUN_STATUS = {"fixed": 0, "reproduced": 1, "flaky": 1, "changed": 1}
_ABILITY_LABELS = (("Works", True), ("Doesn't work", False), ("Unclear", None))

Document = dict[str, Any]


def conclusions_of(about: Document) -> list[Conclusion]:
    """`about` is run.json. A command that only judges each exchange has none, nor has a run that was killed."""
    reader = _READERS.get(as_text(about.get("command")))
    return reader(about) if reader else []


def label_of(source: str) -> str:
    """An exchange's name within its run, which stays the same if the run is moved."""
    path = PurePosixPath(source)
    return f"{EXPERIMENTS}/{path.name}" if path.parent.name == EXPERIMENTS else clip(path.name, 60)


def read_findings(stored: Iterable[Any]) -> list[Finding]:
    return [Finding.from_dict(finding) for finding in stored if isinstance(finding, dict)]


def _cause_first(report: Document) -> list[Finding]:
    others = [finding for finding in as_list(report.get("findings")) if finding != report.get("cause")]
    return read_findings([report.get("cause"), *others])


def _doctor(about: Document) -> list[Conclusion]:
    """With --agent there is a report for each agent."""
    reports = map(as_dict, as_list(about.get("reports")) or [about.get("report")])
    return [_diagnosis(report) for report in reports if as_text(report.get("verdict"))]


def _diagnosis(report: Document) -> Conclusion:
    verdict, agent = as_text(report.get("verdict")), as_text(report.get("agent"))
    checks = []
    for check in as_list(report.get("checks")):
        title, status, detail, run = (as_text(dig(check, key)) for key in ("title", "status", "detail", "run"))
        checks.append(StoredCheck(f"{agent}: {title}" if agent else title, status, detail, label_of(run)))
    facts = {}
    for label, works in _ABILITY_LABELS:
        names = [as_text(dig(one, "name")) for one in as_list(report.get("abilities")) if dig(one, "works") is works]
        if names:
            facts[label] = ", ".join(names)
    if left_out := as_list(report.get("left_out")):
        facts["Left out by --quick"] = ", ".join(map(as_text, left_out))
    return Conclusion(
        verdict,
        _DOCTOR_STATUS.get(verdict, 2),
        f"for {agent}" if agent else "",
        findings=_cause_first(report),
        evidence=[as_text(line) for line in as_list(report.get("evidence"))],
        alternative=as_text(report.get("alternative")),
        checks=checks,
        facts=facts,
        document=report,
    )


def _loop(about: Document) -> list[Conclusion]:
    if not (summary := as_dict(dig(about, "report", "summary"))):
        return []
    turns, cause = as_count(summary.get("turns")), read_findings([summary.get("cause")])
    if summary.get("ok") is True:
        status, words = 0, f"the model answered in turn {turns}"
        if recovered := as_list(summary.get("recovered")):
            words += f", after recovering from {', '.join(map(as_text, recovered))}"
    else:
        status, words = 1 if summary.get("tested") else 2, f"the loop ended in turn {turns}"
    return [Conclusion(STATUS_OF_EXIT[status], status, words, cause, document={"summary": summary})]


def _rerun(about: Document) -> list[Conclusion]:
    if "results" in about:
        return [_rerun_of_one_file(as_dict(result)) for result in as_list(about["results"])]
    # iqprobe 0.1 kept only the verdicts, such as "fixed, reproduced".
    verdicts = [word for word in as_text(about.get("outcome")).split(", ") if word in (*_RERUN_STATUS, "untested")]
    return [Conclusion(word, _RERUN_STATUS.get(word, 2), document={"verdict": word}) for word in verdicts]


def _rerun_of_one_file(result: Document) -> Conclusion:
    verdict, tries = as_text(result.get("verdict")), as_list(result.get("tries"))
    passed = sum(dig(attempt, "ok") is True for attempt in tries)
    words = f"{as_text(result.get('source'))}: {passed:,} of {len(tries):,} tries passed"
    conclusion = Conclusion(verdict, _RERUN_STATUS.get(verdict, 2), words, _cause_first(result), document=result)
    return replace(conclusion, facts={"Was": was}) if (was := as_text(result.get("was"))) else conclusion


def _shrink(about: Document) -> list[Conclusion]:
    if not (report := as_dict(about.get("report"))):
        return []
    verdict = "unchanged" if report.get("before") == report.get("after") else "shrunk"
    facts = {
        "Before": _size(report.get("before")),
        "After": _size(report.get("after")),
        "Stopped": as_text(report.get("stopped")),
        "Checked": "it showed the fault again" if report.get("verified") else "no second try confirmed the fault",
        "Written": as_text(report.get("failure")),
    }
    words = f"{as_text(report.get('code'))}, after {as_count(report.get('requests'))} requests"
    # The command succeeded, but what its run shows is a fault.
    return [Conclusion(verdict, 1, words, facts=facts, document=report)]


def _size(size: Any) -> str:
    return ", ".join(f"{unit}: {number}" for unit, number in as_dict(size).items())


_READERS: dict[str, Callable[[Document], list[Conclusion]]] = {
    "doctor": _doctor,
    "loop": _loop,
    "rerun": _rerun,
    "shrink": _shrink,
}
