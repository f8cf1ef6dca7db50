"""JUnit XML, for CI."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from iqprobe.core.finding import Finding, exit_status
from iqprobe.record.files import storing, write_whole
from iqprobe.report.screen import visible


class TestCase(NamedTuple):
    name: str
    findings: Sequence[Finding]
    summary: str = ""
    seconds: float | None = None
    skipped: bool = False


def _text(text: str) -> str:
    return visible(text).replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff")  # XML has no way to hold these


def write_junit(path: Path, suite_name: str, cases: Sequence[TestCase]) -> None:
    """A fault is a `failure`; a case that could not be tested is an `error`."""
    statuses = [exit_status(case.findings) for case in cases]
    totals = {"tests": len(cases), "failures": statuses.count(1), "errors": statuses.count(2)}
    attributes = {key: str(number) for key, number in (totals | {"skipped": sum(c.skipped for c in cases)}).items()}
    suites = ElementTree.Element("testsuites", attributes)
    suite = ElementTree.SubElement(suites, "testsuite", attributes, name=suite_name)
    for case, status in zip(cases, statuses, strict=True):
        element = ElementTree.SubElement(suite, "testcase", classname=suite_name, name=_text(case.name))
        element.set("time", f"{case.seconds or 0:.3f}")
        if status:
            lead = next(finding for finding in case.findings if finding.is_error)
            message = _text(f"{case.summary}: {lead}" if case.summary else str(lead))
            fault = ElementTree.SubElement(
                element, "failure" if status == 1 else "error", type=lead.code, message=message
            )
            fault.text = "\n".join(f"{_text(str(finding))}\n  Fix: {_text(finding.fix)}" for finding in case.findings)
        elif case.skipped:
            ElementTree.SubElement(element, "skipped", message=_text(case.summary))
    ElementTree.indent(suites)
    with storing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, ElementTree.tostring(suites, "utf-8", xml_declaration=True) + b"\n")
