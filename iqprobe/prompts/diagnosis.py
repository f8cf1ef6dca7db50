"""Run every detector on a template. Doctor runs the same ones step by step, between its requests to the model."""

from iqprobe.core.finding import Finding
from iqprobe.dialects.rows import Dialect
from iqprobe.prompts import detectors, parts
from iqprobe.prompts.conversations import TOOL, PastTurn
from iqprobe.prompts.detectors import LONG_TEXT, Presence, find_parts
from iqprobe.prompts.faults import PromptFault
from iqprobe.prompts.parts import RequestPart
from iqprobe.prompts.renderer import PromptRenderer


async def diagnose(
    renderer: PromptRenderer, dialects: tuple[Dialect, ...] = (), long_text: str = LONG_TEXT
) -> list[PromptFault]:
    """The faults that the prompts show. A conversation that the template refuses shows none.

    A fault that follows from another is left out. `long_text` is the longest value that must arrive whole.
    """
    if ignored := await _missing(renderer, parts.USER):
        return ignored
    past = PastTurn()
    faults = [
        await detectors.check_opening(renderer),
        await detectors.check_turn_markers(renderer),
        *await _missing(renderer, parts.SYSTEM),
    ]
    if unsupported := await _check_tool_support(renderer, past):
        faults.append(unsupported)
    else:
        faults += await _tool_faults(renderer, past)
        faults += await _history_faults(renderer, past, dialects, long_text)
    distinct: dict[tuple[str, str], PromptFault] = {}
    for fault in filter(None, faults):
        distinct.setdefault((fault.finding.code, fault.kind), fault)
    return list(distinct.values())


async def _missing(renderer: PromptRenderer, *wanted: RequestPart) -> list[PromptFault]:
    found = await find_parts(renderer, wanted)
    return [_missing_part(part, presence) for part, presence in found.items() if not presence.is_present]


def _missing_part(part: RequestPart, presence: Presence) -> PromptFault:
    return PromptFault("part_missing", part.finding(), "", presence.request, presence.prompt, part)


async def _check_tool_support(renderer: PromptRenderer, past: PastTurn) -> PromptFault | None:
    """A template that neither declares tools nor writes calls has one fault, not many."""
    found = await find_parts(renderer, [parts.TOOL_LIST, parts.past_call(past)])
    tool_list = found.get(parts.TOOL_LIST)
    if tool_list is None or TOOL in tool_list.prompt.text or any(presence.is_present for presence in found.values()):
        return None
    finding = Finding("TOOLS_IGNORED", "the template has no tool support: neither tools nor calls reach the prompt")
    return PromptFault("no_tool_support", finding, "", tool_list.request, tool_list.prompt)


async def _tool_faults(renderer: PromptRenderer, past: PastTurn) -> list[PromptFault | None]:
    beside_system = await _missing(renderer, *parts.SYSTEM_BESIDE_TOOLS)
    listed = (await find_parts(renderer, [parts.TOOL_LIST])).get(parts.TOOL_LIST)
    if listed and not listed.is_present:
        part = parts.DESCRIPTION if TOOL in listed.prompt.text else parts.TOOL_LIST
        fault = _missing_part(part, listed)
        if not any(other.finding.code == part.code for other in beside_system):
            fault = fault._replace(evidence="the tools are written only when there is a system message")
        return [fault, *beside_system]
    details = await _missing(renderer, *parts.TOOL_DETAILS)
    return [*details, *beside_system, await detectors.check_tools_stay(renderer, past)]


async def _history_faults(
    renderer: PromptRenderer, past: PastTurn, dialects: tuple[Dialect, ...], long_text: str
) -> list[PromptFault | None]:
    call, result = parts.past_call(past), parts.past_result(past)
    dropped = {fault.part: fault for fault in await _missing(renderer, call, result)}
    call_fault = dropped.get(call) or await _check_call(renderer, past, dialects, long_text)
    result_fault = await detectors.check_written_result(renderer, past, long_text)
    # A result that is cut very short loses the text that was added to it, but it is not dropped.
    if result in dropped and not (result_fault and result_fault.kind == "result_cut"):
        result_fault = dropped[result]
    dropped_codes = {fault.finding.code for fault in dropped.values()}
    others = [*parts.earlier_parts(past), *parts.parallel_parts(past)]
    others = [part for part in others if not (part.plainer and part.plainer.code in dropped_codes)]
    return [call_fault, result_fault, *await _missing(renderer, *others)]


async def _check_call(
    renderer: PromptRenderer, past: PastTurn, dialects: tuple[Dialect, ...], long_text: str
) -> PromptFault | None:
    if fault := await detectors.check_written_call(renderer, past, dialects):
        return fault
    if missing := await _missing(renderer, parts.second_argument(past)):
        return missing[0]
    return await detectors.check_arguments(renderer, past, dialects, long_text)
