"""The cause's fix covers every proven fault, since the agent works only when all of them are mended."""

from dataclasses import replace

from iqprobe.agents.agent import Agent
from iqprobe.core.action import Action
from iqprobe.core.finding import Finding
from iqprobe.probes.doctor.agents.conversation import conversation
from iqprobe.probes.doctor.diagnosis import Check, amended, deciding_check
from iqprobe.probes.doctor.step_runner import StepRunner


async def complete_the_fix(runner: StepRunner, agent: Agent) -> None:
    deciding = deciding_check(runner.checks)
    if deciding is None or (cause := deciding.lead) is None or cause.untested:
        return
    whole = amended(cause, fix=cause.fix)
    proven = [each for check in runner.checks if not check.is_symptom for each in check.findings if each.is_error]
    for other in proven + _parser_faults(runner.checks, proven):
        if not other.untested and other.fix not in whole.fix:
            whole.own_fix += f" Also, {other.message}. {other.fix}"
            whole.action = ((whole.action or Action()) | (other.action or Action())) or None
    if any(each.code == "TEMPLATE_ERROR" for each in proven) and (instead := await _agents_own_way(runner, agent)):
        whole.own_fix += f" Or keep the template, and change {agent.title} instead. {instead}"
    findings = tuple(whole if each is cause else each for each in deciding.findings)
    runner.checks[runner.checks.index(deciding)] = replace(deciding, findings=findings)


def _parser_faults(checks: list[Check], proven: list[Finding]) -> list[Finding]:
    """A call that is left in the text needs its parser, whatever else is wrong."""
    changed = {flag for finding in proven if finding.action for flag in finding.action.set}
    unparsed = (check.lead for check in checks if check.lead and check.lead.has_tag("unparsed_call"))
    return [finding for finding in unparsed if finding.action and changed.isdisjoint(finding.action.set)]


async def _agents_own_way(runner: StepRunner, agent: Agent) -> str:
    """The settings with which the agent sends nothing that the template refuses. Empty if there are none."""
    held = await runner.result_of(conversation)
    refusals = held.refusals if held else []
    names = [feature.name for refusal in refusals for feature in refusal.features if feature.place != "options"]
    if not all(name in agent.settings for name in names):
        return ""
    return " ".join(agent.settings[name].text for name in names).strip()
