"""Reasoning and control tokens in the text. One reply shows them as a warning; an endpoint that does it is broken."""

from iqprobe.probes.doctor.diagnosis import Check
from iqprobe.probes.doctor.exam import Exam, quoted

LEAKS = ("SPECIAL_TOKEN_LEAK", "THINK_IN_CONTENT")


async def kept_apart(exam: Exam) -> Check:
    replies = exam.visit.replies
    for result in replies:
        if leaks := [finding for finding in result.findings if finding.code in LEAKS]:
            for finding in leaks:
                finding.level, finding.layer = "error", "server"
            return Check("fail", "", result.run, leaks, [f"the reply is {quoted(result)}"], symptom=True, result=result)
    thinks = any(result.reasoning for result in replies)
    return Check("pass", "reasoning has its own field" if thinks else "", exam.ping.run)
