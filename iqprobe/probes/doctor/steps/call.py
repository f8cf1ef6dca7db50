"""The control request gives a parsed call. If it does not, experiments show which layer is at fault."""

from dataclasses import replace
from typing import NamedTuple

from iqprobe.checks.judge import judge_text
from iqprobe.core.finding import Finding
from iqprobe.core.result import Result
from iqprobe.probes.doctor.client import stop_if_down
from iqprobe.probes.doctor.diagnosis import SKIPPED, Check, amended, failed, failed_request, not_proven
from iqprobe.probes.doctor.step import DoctorState, check, step
from iqprobe.probes.doctor.steps.connection import counter, inspector
from iqprobe.probes.doctor.steps.control import first_reply, model_output
from iqprobe.probes.doctor.steps.tools import tool_trace, unusable_reply
from iqprobe.probes.doctor.wording import listed_calls, quoted_text
from iqprobe.prompts import conversations, layout, parts
from iqprobe.prompts.conversations import INSISTENT_QUESTION, PastTurn, chat, message, with_tool
from iqprobe.prompts.detectors import check_written_call, find_parts

_LEAST_TURN = 4  # tokens: a word, and the markers around it
_UNSEEN_TEMPLATE = "a template that lays out the turns wrongly, which this endpoint does not show; --template would"


class Attempt(NamedTuple):
    """How the control request ended, and the reply that later steps build on."""

    check: Check
    reply: Result

    @property
    def has_call(self) -> bool:
        return self.check.status != "skipped" and self.reply.ok and bool(self.reply.reply.calls)


@step(first_reply, unusable_reply, tool_trace, inspector, counter)
async def attempt(state: DoctorState) -> Attempt:
    trace = state[tool_trace]
    if state[unusable_reply] or (trace and trace.status == "dropped"):
        return Attempt(SKIPPED, state[first_reply])
    reply = await state.client.complete(state[first_reply])
    if reply.lead is None:
        verdict, usable = Check("pass", listed_calls(reply), reply.run), reply
    elif not reply.tested:
        verdict, usable = failed_request(reply), reply
    else:
        verdict, usable = await _explain(state, reply, reply.lead)
    return Attempt(verdict.with_replies(reply), usable)


@check("call", "A call comes back parsed", attempt)
async def call(state: DoctorState) -> Check:
    return state[attempt].check


async def _explain(state: DoctorState, reply: Result, lead: Finding) -> Attempt:
    client = state.client
    if lead.has_tag("unparsed_call"):
        return Attempt(await _unparsed(state, reply, lead), reply)
    if plain := _plain_failure(reply, lead):
        return Attempt(plain, reply)
    streamed = await client.experiment(client.payload(conversations.control(), "call", stream=True))
    if streamed.ok:
        return await _compare_with_stream(state, reply, lead, streamed)
    if lost := await _lost_after_the_model(state, reply, lead):
        return Attempt(lost, reply)
    if lead.layer != "model":
        return Attempt(failed_request(reply).as_symptom(), reply)
    insisted = stop_if_down(await client.ask(client.payload(with_tool(message("user", INSISTENT_QUESTION)), "call")))
    if insisted.lead is None:
        return _second_try(insisted, lead)
    if insisted.lead.has_tag("unparsed_call"):
        return Attempt(await _unparsed(state, insisted, insisted.lead), insisted)
    if not insisted.tested:
        return Attempt(failed_request(insisted), insisted)
    return Attempt(await _counted_opening(state) or await _blame_the_model(state, reply, lead), reply)


def _plain_failure(reply: Result, lead: Finding) -> Check | None:
    """A failure that needs no experiment."""
    if lead.has_tag("cause_unknown"):
        return failed_request(reply, "the error comes only once the model writes its reply").as_symptom()
    if lead.code == "CALL_TRUNCATED" and reply.reply.stop == "stop":
        fix = "Remove any stop string that occurs in a call from the server and any gateway."
        return failed_request(reply).amended(layer="server", fix=fix)
    if lead.layer != "model" and not lead.has_tag("nothing_came"):
        return failed_request(reply)
    return None


async def _unparsed(state: DoctorState, reply: Result, lead: Finding) -> Check:
    """A parser that is derived from the template fails when the template does, so the template is checked too."""
    server, output, past = state[inspector], model_output(reply), PastTurn()
    unparsed = failed_request(reply, f"the model writes {layout.shown_call(output)}")
    if server.server.has_named_parsers:
        return unparsed
    unparsed = unparsed.as_symptom()
    if not await server.can_render():
        other = "the template writes calls in another syntax than the model; --template would tell"
        return replace(unparsed, alternative=other)
    found = await find_parts(server, [parts.past_call(past)])
    is_written = any(presence.is_present for presence in found.values())
    if not is_written or await check_written_call(server, past, state.client.session.rules.dialects, output):
        return unparsed  # the history step names the template's fault
    return unparsed.noting("the template writes calls in the same syntax, so it is not at fault")


async def _compare_with_stream(state: DoctorState, reply: Result, lead: Finding, streamed: Result) -> Attempt:
    again = await state.client.experiment(state.client.payload(conversations.control(), "call"))
    if again.ok:
        return _second_try(again, lead)
    if lead.code == "NO_TOOL_CALL":
        return Attempt(streams_diverge(reply, streamed), reply)
    only_whole = failed_request(reply, f"streamed, the same request gives {listed_calls(streamed)}")
    fix = "Stream the request, and bypass any gateway or upgrade the server."
    return Attempt(only_whole.amended(layer="server", fix=fix), reply)


def _second_try(reply: Result, first_fault: Finding) -> Attempt:
    """The consistency step then samples the first request, to see whether the server was at fault."""
    warning = amended(first_fault, level="warning", message=f"at the first try, {first_fault.message}")
    return Attempt(Check("pass", listed_calls(reply), reply.run, (warning,), replies=(reply,)), reply)


def streams_diverge(whole: Result, streamed: Result) -> Check:
    finding = Finding("STREAM_DIVERGES", "the same request gives different calls streamed and unstreamed")
    shown = [listed_calls(reply) + (f" ({reply.lead})" if reply.lead else "") for reply in (whole, streamed)]
    return failed(finding, streamed.run, f"unstreamed: {shown[0]}", f"streamed: {shown[1]}")


async def _lost_after_the_model(state: DoctorState, reply: Result, lead: Finding) -> Check | None:
    """Give the rendered prompt to the model directly, and see whether the model was the one that failed."""
    server = state[inspector]
    if (raw := await server.raw_output(conversations.control())) is None:
        return None
    output = judge_text(raw.text, [conversations.control_tool()], state.client.session.rules)
    if not (output.ok and output.calls):
        return None
    evidence = f"on the raw completions route, the same prompt gives {layout.shown_call(raw.text)}"
    lost = Finding("CALL_LOST", "the model makes a call, and the chat route does not deliver it")
    if not lead.has_tag("nothing_came"):
        # Where parsers have names, the final advice gives them first.
        fix = "Bypass any gateway, or upgrade the server." if server.server.has_named_parsers else lost.fix
        return failed_request(reply, evidence).amended(layer="server", fix=fix)
    verdict = failed(lost, raw.run, evidence, f"the chat route gives {quoted_text(reply)}")
    return verdict.as_symptom(not server.server.has_named_parsers)


async def _counted_opening(state: DoctorState) -> Check | None:
    """Where no prompt is shown, token counts can show that nothing follows the last turn."""
    tokens = state[counter]
    if await state[inspector].can_render() or not await tokens.is_trusted():
        return None
    system, user, assistant = (message(role, "red") for role in ("system", "user", "assistant"))
    with_system = await tokens.compare(chat(user), chat(system, user))
    if with_system is None or 0 < with_system.added < _LEAST_TURN:
        return None  # the system text has no turn of its own
    turns = await tokens.compare(chat(system, user), chat(system, user, assistant, user))
    if turns is None or turns.added < 2 * _LEAST_TURN or not _holds_only_turns(turns.before, two_turns=turns.added):
        return None
    finding = Finding("GENERATION_PROMPT_MISSING", "the prompt does not open the assistant's turn")
    evidence = f"two turns count {turns.before} prompt tokens and four count {turns.after}, so none open a reply"
    alternative = "the template needs no opening, and the model is too weak to call"
    return failed(finding, turns.run, evidence, alternative=alternative)


def _holds_only_turns(prompt_tokens: int, *, two_turns: int) -> bool:
    """Whether a prompt of two turns has nothing else in it, except perhaps one start-of-text token."""
    return 0 <= prompt_tokens - two_turns <= 1


async def _blame_the_model(state: DoctorState, reply: Result, lead: Finding) -> Check:
    trace = state[tool_trace]
    evidence = trace.evidence if trace else ()
    if trace and not trace.arrives:
        text = "no call comes back, and nothing shows whether the tools reach the model"
        doubt = not_proven(text, reply.run, *evidence)
        return replace(doubt, findings=(*doubt.findings, amended(lead, level="warning")))
    weak = failed_request(reply, *evidence, "told outright to call it, it fails again")
    if lead.code == "NO_TOOL_CALL":
        weak = weak.amended(fix="Use a model that is trained to call tools, or a larger one.")
    return weak if await state[inspector].can_render() else replace(weak, alternative=_UNSEEN_TEMPLATE)
