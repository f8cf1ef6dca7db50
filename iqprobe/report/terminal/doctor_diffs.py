"""What changed between two runs of doctor."""

from iqprobe.probes.doctor.compare import DoctorComparison, Subject
from iqprobe.report.terminal.results import BADGES
from iqprobe.report.terminal.screen import Screen, count

_VERDICTS = {0: "SAME", 1: "DIFFERENT", 2: "INCONCLUSIVE"}


def show_doctor_comparison(screen: Screen, comparison: DoctorComparison) -> None:
    subjects, status = comparison.subjects, comparison.exit_status
    changes = count(sum(len(subject.differences) for subject in subjects), "change")
    checks = count(sum(subject.checks_compared for subject in subjects), "check")
    screen.line((_VERDICTS[status], BADGES[status][1]), f"  {changes}, over {checks} and the facts that both runs know")
    for label, source in zip("AB", comparison.sources, strict=True):
        screen.field(label, source, wrap=False)
    for subject in subjects:
        if subject.findings:
            screen.line()
            _show_subject(screen, subject)


def _show_subject(screen: Screen, subject: Subject) -> None:
    if subject.name:
        screen.line((subject.name, "bold"))
    for difference in subject.differences:
        screen.line(str(difference), indent=2)
        for line in difference.lines:
            screen.line((line, "red" if line.startswith("-") else "green"), indent=4)
    for finding in subject.findings:
        if finding.untested:
            screen.line((f"{finding.code}:", "bold yellow"), f" {finding.message}", indent=2)
