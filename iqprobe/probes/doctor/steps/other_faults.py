"""Doctor stops at the first cause. So that one restart is enough, this looks for the faults behind it."""

from typing import NamedTuple

from iqprobe.core.finding import Finding
from iqprobe.core.result import Result
from iqprobe.probes.doctor.inspector import RawOutput
from iqprobe.probes.doctor.step import DoctorState, step
from iqprobe.probes.doctor.steps.connection import inspector
from iqprobe.probes.doctor.steps.content_lists import printed_list
from iqprobe.prompts import conversations
from iqprobe.prompts.conversations import TOOL, PastTurn
from iqprobe.prompts.detectors import check_turn_markers, check_written_call

# With these faults the template is probably another model's, so it says nothing about this one.
_FOREIGN_TEMPLATE = ("TURN_MARKERS_WRONG", "DIALECT_MISMATCH", "TOOLS_IGNORED", "PROMPT_IGNORED")


class Faults(NamedTuple):
    findings: list[Finding]  # those that were reported, and those that were found here
    call_is_parsed: bool = False

    @property
    def template_is_foreign(self) -> bool:
        return any(finding.code in _FOREIGN_TEMPLATE and finding.layer == "template" for finding in self.findings)


@step(inspector)
async def raw_sample(state: DoctorState) -> RawOutput | None:
    """What the model writes before any parser sees it. A small context may have room only for the greeting."""
    server = state[inspector]
    if not server.server.has_named_parsers:
        return None
    return await server.raw_output(conversations.control()) or await server.raw_output(conversations.greeting())


@step(inspector, raw_sample)
async def known_faults(state: DoctorState) -> Faults:
    server, raw = state[inspector].server, state[raw_sample]
    findings = [finding for check in state.reported for finding in check.findings if finding.is_error]
    if not server.actions:
        return Faults(findings)
    control = await _control_reply(state)
    if control.reply.stop != "length":  # the faults of a reply that was cut say nothing about the server
        levels = state.client.session.rules.levels
        leaks = [each for each in control.findings if each.has_tag("leak") and levels.get(each.code) != "warning"]
        findings += [*control.errors, *leaks]
    if raw and raw.is_capped:
        findings.append(Finding("OUTPUT_CAPPED", "a raw completion stops before its limit"))
    if server.has_named_parsers:
        findings += await _template_faults(state)
    return Faults(findings, control.ok and bool(control.reply.calls))


async def _control_reply(state: DoctorState) -> Result:
    client = state.client
    sent = next((each.result for each in client.history if each.payload.expect == "call"), None)
    return sent or await client.experiment(client.payload(conversations.control(), "call"))


async def _template_faults(state: DoctorState) -> list[Finding]:
    """The signs that the server was given another model's template, or the wrong form of content for its own."""
    server, raw = state[inspector], state[raw_sample]
    if not await server.server_renders():
        return []
    (prompt,) = await server.render([conversations.control()])
    if lists := printed_list(state.client.plain_prompts):
        return list(lists.findings)
    if prompt and TOOL not in prompt.text:
        return [Finding("TOOLS_IGNORED", "the tools are missing from the rendered prompt")]
    dialects, output = state.client.session.rules.dialects, raw.text if raw else ""
    fault = await check_turn_markers(server) or await check_written_call(server, PastTurn(), dialects, output)
    return [fault.finding] if fault and fault.finding.code in _FOREIGN_TEMPLATE else []
