"""The agent's first request fits the context.

Some servers need the prompt and the output limit to fit together, and others only the prompt. Doctor tests which.
"""

from dataclasses import replace
from typing import NamedTuple

from iqprobe.agents import prompt_size
from iqprobe.agents.prompt_size import Scale, estimate_prompt
from iqprobe.checks.advice import USUAL_CONTEXT
from iqprobe.core.action import Action
from iqprobe.core.finding import Finding
from iqprobe.core.result import Result
from iqprobe.probes.doctor.agents.conversation import conversation
from iqprobe.probes.doctor.agents.losses import losses
from iqprobe.probes.doctor.agents.refusals import describe_settings, quoted_refusal
from iqprobe.probes.doctor.agents.turns import lacks_context
from iqprobe.probes.doctor.client import is_refused
from iqprobe.probes.doctor.diagnosis import SKIPPED, Check, failed
from iqprobe.probes.doctor.shared_tasks import together
from iqprobe.probes.doctor.step import DoctorState, check, step
from iqprobe.probes.doctor.steps.connection import counter, greeting, inspector
from iqprobe.probes.doctor.token_counts import Counts, prompt_tokens
from iqprobe.prompts import conversations
from iqprobe.prompts.conversations import FILLER, FILLER_WORDS, HELLO, chat, message

_SECOND_TURN = 200  # tokens that a call and a very short result add
_WORKING_ROOM = 8192  # tokens; enough to read a few files
_NEARLY_FULL = 0.7  # of the context
_LOWER_LIMITS = (8000, 4000, 2000, 1000)
_WHOLE_PROMPT = 0.8  # a server that counts less than this share of the estimate has dropped part of the prompt


class Need(NamedTuple):
    """The agent's first request, in tokens."""

    prompt: int
    limit: int | None
    limit_field: str

    @property
    def total(self) -> int:
        return self.prompt + (self.limit or 0)


@step(counter)
async def scale(state: DoctorState) -> Scale:
    """What this tokenizer makes of an agent's kind of text, and this template of a tool's parameters."""
    tokens = state[counter]
    if not await tokens.filler_tokens():
        return Scale()
    wide = conversations.control()  # a new object, so it is safe to change
    wide["tools"][0]["function"]["parameters"]["properties"] |= prompt_size.SCHEMA_SAMPLE
    text, schemas = await together(
        tokens.compare(conversations.greeting(), conversations.greeting(prompt_size.TEXT_SAMPLE)),
        tokens.compare(conversations.control(), wide),
    )
    return Scale(_ratio(text, prompt_size.TEXT_SAMPLE_TOKENS), _ratio(schemas, prompt_size.SCHEMA_SAMPLE_TOKENS))


def _ratio(counts: Counts | None, expected: int) -> float:
    return counts.added / expected if counts and counts.added > 0 else 1


@check("context", "Its first request fits", greeting, inspector, counter, scale, conversation, losses)
async def context(state: DoctorState) -> Check:
    held, found = state[conversation], state[losses]
    shape = held.turns.shape if held else state.agent.shape
    prompt = estimate_prompt(shape, state[scale], with_namespaces=found is None or found.arrives("namespace"))
    need = Need(prompt, shape.limit, shape.limit_field)
    reported = state[inspector].context
    if reported and need.prompt + _SECOND_TURN > reported.tokens:
        finding = _too_small(state, need, f"the context is {reported.tokens:,} tokens")
        return failed(finding, reported.run, "the server itself reports that length")
    if is_refused(state[greeting]) or state[greeting].reply.stop == "length":
        return SKIPPED  # a model that does not stop after a greeting would use up the agent's whole limit
    if reported:
        return await _with_reported_length(state, need, reported.tokens)
    return await _with_unknown_length(state, need)


async def _with_reported_length(state: DoctorState, need: Need, length: int) -> Check:
    used, run = need.prompt, None
    if need.limit:
        reply = await _greet(state, need)
        run = reply.run
        if not is_refused(reply) and need.total > length * _NEARLY_FULL:
            # This limit fits the context alone, and does not fit it together with any prompt.
            at_the_edge = await _greet(state, need._replace(limit=length - 1))
            if lacks_context(at_the_edge):
                used = need.total
                reply = at_the_edge if used + _SECOND_TURN > length else reply
        if is_refused(reply):
            return await _limit_refused(state, need, reply, length)
    detail = f"about {need.prompt:,} of {length:,} tokens"
    if used <= length * _NEARLY_FULL:
        return Check("pass", detail, run)
    what = "first request" if used == need.prompt else "first request, with its output limit,"
    text = f"{state.agent.title}'s {what} takes about {round(used, -2):,} of the {length:,} tokens of the context"
    action, fix = _larger_context(state, _round_context(used + _WORKING_ROOM, length * 2))
    return Check("pass", detail, run, (Finding("CONTEXT_NEARLY_FULL", text, fix=fix, action=action or None),))


async def _with_unknown_length(state: DoctorState, need: Need) -> Check:
    state.options.announce(
        f"The server does not report its context length, so doctor sends a prompt of about {need.prompt:,} tokens, "
        f"as {state.agent.title} would."
    )
    reply = await _greet(state, need, is_full_size=True)
    if is_refused(reply):
        brief = await _greet(state, need._replace(limit=state.client.limit), is_full_size=True)
        if not is_refused(brief):
            return await _limit_refused(state, need, reply, None)
        return failed(_too_small(state, need, "a prompt of that size is refused"), brief.run, quoted_refusal(brief))
    counted = prompt_tokens(reply)
    if counted and counted < need.prompt * _WHOLE_PROMPT and await state[counter].filler_tokens():
        finding = _too_small(state, need, "the server drops part of such a prompt without an error", "PROMPT_TRUNCATED")
        return failed(finding, reply.run, f"it counted only {counted:,} prompt tokens")
    return Check("pass", f"a prompt of about {need.prompt:,} tokens is taken", reply.run)


async def _greet(state: DoctorState, need: Need, *, is_full_size: bool = False) -> Result:
    """A greeting with that output limit. Its reply is known to be short."""
    client, text = state.client, HELLO
    if is_full_size:
        filler_tokens = await state[counter].filler_tokens() or FILLER_WORDS
        text = f"{FILLER * (need.prompt // filler_tokens)}\n\nIgnore the words above. {HELLO}"
    payload = client.payload(chat(message("user", text)), stream=True)
    if need.limit:
        request = {name: value for name, value in payload.request.items() if name != "max_tokens"}
        limit = {need.limit_field: need.limit}
        payload = replace(payload, request=request | limit, user_fields=frozenset(limit))
    key = ("greeting", len(text), need.limit, need.limit_field)
    return await client.tasks.once(key, lambda: client.measure(payload))


def _too_small(state: DoctorState, need: Need, reason: str, code: str = "CONTEXT_TOO_SMALL") -> Finding:
    """The larger context may be one that must also hold the output limit, so a high limit is lowered too."""
    length = _round_context(need.prompt + _LOWER_LIMITS[0] + _WORKING_ROOM, USUAL_CONTEXT)
    action, fix = _larger_context(state, length)
    if need.total + _WORKING_ROOM > length:
        lowering, sentence = _lower_limit(state, _LOWER_LIMITS[0])
        action, fix = action | lowering, f"{fix} {sentence}".strip()
    text = f"{state.agent.title}'s first request takes about {need.prompt:,} tokens, and {reason}"
    return Finding(code, text, fix=fix, action=action or None)


async def _limit_refused(state: DoctorState, need: Need, refusal: Result, length: int | None) -> Check:
    title, lower = state.agent.title, await _accepted_limit(state, need, length)
    action, fix = _lower_limit(state, lower) if lower else (Action(), "")
    if not lacks_context(refusal) and not (length and need.total > length):
        text = f"the server refuses the output limit of {need.limit:,} tokens that {title} asks for"
        finding = Finding("AGENT_REQUEST_REFUSED", text, fix=fix, action=action or None)
        return failed(finding, refusal.run, quoted_refusal(refusal))
    enlarging, sentence = _larger_context(state, _round_context(need.total + _WORKING_ROOM, USUAL_CONTEXT))
    if lower:
        sentence += f" {fix} If the model does not allow so long a context, the agent's setting alone is enough."
    finding = Finding(
        "CONTEXT_TOO_SMALL", _excess(title, need, length), fix=sentence, action=(enlarging | action) or None
    )
    return failed(finding, refusal.run, f"doctor tried a high output limit, and {quoted_refusal(refusal)}")


def _excess(title: str, need: Need, length: int | None) -> str:
    if length and need.limit and need.limit > length:
        return f"{title} asks for up to {need.limit:,} tokens of output, and the whole context is only {length:,}"
    context = f"its context of {length:,} tokens" if length else "its context"
    return (
        f"{title} sends about {need.prompt:,} tokens and asks for up to {need.limit:,} more, and this server needs "
        f"both to fit {context}"
    )


async def _accepted_limit(state: DoctorState, need: Need, length: int | None) -> int | None:
    """The highest limit that the server takes, and that leaves as much again for the conversation to grow."""
    for limit in _LOWER_LIMITS:
        if limit >= (need.limit or 0) or (length and need.prompt + 2 * limit > length):
            continue
        if not is_refused(await _greet(state, need._replace(limit=limit), is_full_size=length is None)):
            return limit
    return None


def _lower_limit(state: DoctorState, limit: int) -> tuple[Action, str]:
    setting = state.agent.limit_setting
    return describe_settings(state, [setting.with_value(limit)] if setting else [])


def _larger_context(state: DoctorState, tokens: int) -> tuple[Action, str]:
    server = state[inspector].server
    if action := server.context_action(tokens):
        return action, server.describe(action)
    return Action(), f"Give the model a context of at least {tokens:,} tokens."


def _round_context(tokens: int, least: int) -> int:
    """The next power of two."""
    return 1 << (max(tokens, least) - 1).bit_length()
