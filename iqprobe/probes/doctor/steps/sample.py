"""The prompt for one fixed conversation, so that `diff` can tell when the template has changed."""

from typing import NamedTuple

from iqprobe.probes.doctor.step import DoctorState, step
from iqprobe.probes.doctor.steps.connection import counter, inspector
from iqprobe.probes.doctor.token_counts import prompt_tokens
from iqprobe.prompts import conversations


class PromptSample(NamedTuple):
    text: str | None = None
    tokens: int | None = None  # of the control request, where the text can't be seen


@step(inspector, counter)
async def prompt_sample(state: DoctorState) -> PromptSample:
    (rendered,) = await state[inspector].render([conversations.PastTurn().whole_conversation()])
    if rendered:
        return PromptSample(rendered.text)
    if any(check.lead for check in state.reported) or not await state[counter].is_trusted():
        return PromptSample()
    return PromptSample(tokens=prompt_tokens(await state[counter].send(conversations.control())))
