"""A server may turn each message's text into a list of parts, which a template that takes strings can't read."""

import re
from collections.abc import Iterable

from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.probes.doctor.diagnosis import Check, failed
from iqprobe.probes.doctor.step import DoctorState, check
from iqprobe.prompts.renderer import Prompt

_PRINTED_LIST = re.compile(r"""\[\{'(type': 'text', 'text|text': .{0,200}'type)': .{0,200}?\}\]""")
# Python's errors when a template treats a list as a string.
_LIST_ERROR = re.compile(r"""concatenate (str \(not .?.list|list)|'list( object)?' (object )?has no attribute|'list'""")


@check("content", "Messages arrive as text")
async def content_lists(state: DoctorState) -> Check | None:
    """This reads the prompts that other steps had rendered, so it costs no request. It is reported only as a fault."""
    return printed_list(state.client.plain_prompts)


def printed_list(prompts: Iterable[Prompt]) -> Check | None:
    for prompt in prompts:
        if printed := _PRINTED_LIST.search(prompt.text):
            message = "a message's text reaches the model inside a printed Python list"
            finding = Finding("TEMPLATE_CORRUPTS", message, template_need="writes the text of each content part")
            return failed(finding, prompt.run, f"{prompt.title} has {clip(printed[0], 120)}").as_symptom()
    return None


def is_list_error(finding: Finding) -> bool:
    return finding.layer == "template" and bool(_LIST_ERROR.search(finding.message))
