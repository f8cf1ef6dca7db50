"""Which family the served model belongs to, and whether it thinks. Only a fix needs this, so it follows a failure."""

from collections.abc import Sequence
from typing import NamedTuple

from iqprobe.checks.thinking import shows_thinking
from iqprobe.core.result import Result
from iqprobe.dialects.families import family_in_text
from iqprobe.dialects.pieces import TextCall
from iqprobe.dialects.rows import Dialect
from iqprobe.dialects.scan import read_text
from iqprobe.probes.doctor.step import DoctorState, step
from iqprobe.probes.doctor.steps.connection import inspector
from iqprobe.probes.doctor.steps.control import model_output
from iqprobe.probes.doctor.steps.other_faults import known_faults, raw_sample
from iqprobe.prompts import conversations, layout
from iqprobe.prompts.conversations import QUESTION, PastTurn
from iqprobe.prompts.markers import after, ends_in_open_thought


class ServedModel(NamedTuple):
    dialect: Dialect | None = None
    family: str = ""
    thinks: bool | None = None


@step(inspector, raw_sample, known_faults)
async def served_model(state: DoctorState) -> ServedModel:
    """The model's raw output is the best evidence, then the way its template writes a call, then a call that leaked."""
    server, raw, dialects = state[inspector], state[raw_sample], state.client.session.rules.dialects
    is_foreign = state[known_faults].template_is_foreign
    replies = [sent.result for sent in state.client.history]
    leaked = [model_output(reply) for reply in replies if reply.lead and reply.lead.has_tag("unparsed_call")]
    output, first_turn, second_turn = raw.text if raw else "", "", ""
    if server.server.has_named_parsers:
        prompts = await server.render([conversations.control(), PastTurn().one_round()])
        first_turn, second_turn = (prompt.text if prompt else "" for prompt in prompts)
    if is_foreign:
        second_turn = ""
    calls = _calls_in([output, layout.written_call(second_turn), *leaked], dialects)
    # A call without markers comes last, since a server may have stripped them. A confused model also leaves them out.
    usable = [call for call in calls if not call.weak] or ([] if is_foreign else calls)
    dialect = usable[0].row if usable else None
    family = dialect and family_in_text("\n".join([second_turn, output, *leaked]), dialect)
    opening = after(first_turn, QUESTION)
    thinks = _thinks(opening, output, replies, dialects)
    # Under another model's template, only a thought that the model begins by itself says anything about it.
    if is_foreign and (not thinks or _holds_thought(opening, dialects)):
        thinks = None
    return ServedModel(dialect, family.name if family else "", thinks)


def _calls_in(texts: Sequence[str], dialects: tuple[Dialect, ...]) -> list[TextCall]:
    calls: list[TextCall] = []
    for text in texts:
        reading = read_text(text, layout.TOOLS, dialects)
        calls += reading.calls + reading.drafts
    return calls


def _thinks(opening: str, output: str, replies: Sequence[Result], dialects: tuple[Dialect, ...]) -> bool | None:
    """`opening` is the end of the prompt, which opens the assistant's turn."""
    if ends_in_open_thought(opening) or _holds_thought(output, dialects):
        return True
    shown = {shows_thinking(each.reply, each.findings, dialects) for each in replies}
    if True in shown:
        return True
    if _holds_thought(opening, dialects) and not any(map(_is_all_reasoning, replies)):
        return True  # the prompt closes the thought, but a request can switch thinking on
    return False if output or False in shown else None


def _holds_thought(text: str, dialects: tuple[Dialect, ...]) -> bool:
    return read_text(text, layout.TOOLS, dialects).thought_marker is not None


def _is_all_reasoning(result: Result) -> bool:
    reply = result.reply
    return bool(reply.reasoning) and reply.stop != "length" and not ((reply.text or "").strip() or reply.calls)
