"""JUnit XML, for CI. A fault is a `failure`, and a case that could not be tested is an `error`."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from iqprobe.core.ci_case import CiCase, ci_cases_of
from iqprobe.core.finding import exit_status
from iqprobe.core.outcome import Outcome
from iqprobe.report.reporter import Reporter
from iqprobe.report.terminal.screen import visible
from iqprobe.store.files import storing, write_whole


class JunitReporter(Reporter):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._cases: list[CiCase] = []

    def add(self, outcome: Outcome) -> None:
        self._cases += ci_cases_of(outcome)

    def close(self) -> None:
        write_junit(self._path, self._cases)


def write_junit(path: Path, cases: Sequence[CiCase]) -> None:
    root = ElementTree.Element("testsuites", _totals(cases))
    for name in dict.fromkeys(case.suite for case in cases):
        members = [case for case in cases if case.suite == name]
        skipped = sum(case.skipped and not exit_status(case.findings) for case in members)
        suite = ElementTree.SubElement(root, "testsuite", _totals(members), skipped=str(skipped), name=_text(name))
        suite.extend([_element(case) for case in members])
    ElementTree.indent(root)
    with storing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n")


def _totals(cases: Sequence[CiCase]) -> dict[str, str]:
    statuses = [exit_status(case.findings) for case in cases]
    return {"tests": str(len(cases)), "failures": str(statuses.count(1)), "errors": str(statuses.count(2))}


def _element(case: CiCase) -> ElementTree.Element:
    element = ElementTree.Element("testcase", classname=_text(case.suite), name=_text(case.name))
    element.set("time", f"{case.seconds or 0:.3f}")
    if status := exit_status(case.findings):
        lead = next(finding for finding in case.findings if finding.is_error)
        message = _text(f"{case.summary}: {lead}" if case.summary else str(lead))
        fault = ElementTree.SubElement(element, "failure" if status == 1 else "error", type=lead.code, message=message)
        lines = [line for finding in case.findings for line in (str(finding), f"  Fix: {finding.fix}")]
        fault.text = "\n".join(map(_text, [*lines, *case.notes]))
    elif case.skipped:
        ElementTree.SubElement(element, "skipped", message=_text(case.summary))
    return element


def _text(text: str) -> str:
    return visible(text).replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff")  # XML has no way to hold these
