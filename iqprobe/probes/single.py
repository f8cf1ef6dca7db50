"""The built-in requests of `ping` and `tool-probe`, and how a model that thinks is given room to answer them."""

from dataclasses import replace
from pathlib import Path

from iqprobe.checks.other_causes import UNCOUNTED_TOKENS
from iqprobe.client.session import Session
from iqprobe.core.errors import CannotTest
from iqprobe.core.finding import Finding
from iqprobe.core.result import Result
from iqprobe.inputs.payload import FIRST_LIMIT, THINKING_LIMIT, Overrides, Payload, built_in, load_payload
from iqprobe.probes.offered_tools import question_about
from iqprobe.prompts.conversations import WEATHER_PROMPT, WEATHER_TOOL
from iqprobe.store.runs import set_aside
from iqprobe.wire.protocols import PROTOCOLS

_CONTEXT_STEP = 256  # servers round their context length to a multiple of this
PING_PROMPT = "Say hello in one short sentence."


def ping_payload(prompt: str = PING_PROMPT, *, stream: bool = False, max_tokens: int | None = None) -> Payload:
    payload = built_in(prompt, stream=stream, max_tokens=max_tokens or FIRST_LIMIT)
    return replace(payload, expect="text", limit_is_fixed=max_tokens is not None)


def weather_payload(*, stream: bool = False, question: str = WEATHER_PROMPT) -> Payload:
    return replace(built_in(question, stream=stream, tools=[WEATHER_TOOL], temperature=0), expect="call")


def probe_payload(path: Path | None, overrides: Overrides) -> Payload:
    """The user's payload, or the built-in one. Either should give a call, unless it says otherwise."""
    if path is None:
        return weather_payload(stream=bool(overrides.stream), question=question_about(overrides.tools))
    try:
        payload = load_payload(path)
    except CannotTest as error:
        error.source = str(path)
        raise
    return replace(payload, expect=payload.expect or "call")


async def ask_with_room_to_think(session: Session, payload: Payload, folder: Path) -> Result:
    return await room_to_think(session, payload, await session.ask(payload, folder))


async def room_to_think(session: Session, payload: Payload, result: Result) -> Result:
    """Ask again if a thinking model used up a limit that iqprobe chose, since that must not be why it fails."""
    if not (_may_raise_limit(payload) and _ran_out_of_tokens(result)):
        return result
    roomier = replace(payload, request=payload.request | {"max_tokens": THINKING_LIMIT})
    # The same request would be sent again if the context, or the server's own maximum, leaves no more room.
    if session.adjusted(roomier) == session.adjusted(payload):
        cause = _why_it_ran_out(result, session)
    elif not session.has_budget:
        cause = session.budget_spent().finding()
    else:
        folder = Path(result.run or "")
        set_aside(folder)
        first, result = result, await session.ask(roomier, folder)
        if _was_refused(result):  # only the limit changed, so the refusal is not a fault of the server
            cause = _why_it_ran_out(first, session)
        elif _ran_out_of_tokens(result):
            cause = _why_it_ran_out(result, session)
        else:
            return result
    result.findings = session.finish([cause])
    return result


def _may_raise_limit(payload: Payload) -> bool:
    is_the_users = payload.limit_is_fixed or "max_tokens" in payload.user_fields
    return (
        payload.built_in and not is_the_users and FIRST_LIMIT <= payload.request.get("max_tokens", 0) < THINKING_LIMIT
    )


def _was_refused(result: Result) -> bool:
    status = result.exchange.status if result.exchange else None
    is_an_error = (status or 200) >= 400 or (result.reply.error and not result.reply.has_message)
    return result.tested and bool(is_an_error)


def _ran_out_of_tokens(result: Result) -> bool:
    """Whether the reply stopped for length before the model gave an answer or a whole call."""
    if result.reply.stop != "length" or result.calls:
        return False
    answer = (result.text or "").rpartition("</think>")[2]
    return not result.ok or "<think>" in answer or not answer.strip()


def _why_it_ran_out(result: Result, session: Session) -> Finding:
    """The server is at fault only if it stopped the model well before the limit that iqprobe sent."""
    reply, limit = result.reply, _limit_sent(result)
    written = len(reply.text or "") + len(reply.reasoning or "") + sum(len(str(call.arguments)) for call in reply.calls)
    # Without usage, characters are counted, since a token is at least one character.
    used, unit = (reply.completion_tokens, "tokens") if reply.completion_tokens else (written, "characters")
    if not 0 < used < min(limit, FIRST_LIMIT) - UNCOUNTED_TOKENS:
        return Finding("THINKING_UNFINISHED", "the model was still reasoning when its tokens ran out")
    if reply.prompt_tokens and _fills_the_context(total := reply.prompt_tokens + used, session.context_length):
        message = f"generation stopped for length when prompt and reply came to {total} tokens"
        return Finding("CONTEXT_TOO_SMALL", message)
    return Finding("OUTPUT_CAPPED", f"generation stopped for length after {used} {unit}, with {limit} allowed")


def _limit_sent(result: Result) -> int:
    assert result.exchange and result.exchange.protocol
    return PROTOCOLS[result.exchange.protocol].asked(result.exchange.request).limit or FIRST_LIMIT


def _fills_the_context(total_tokens: int, context_length: int | None) -> bool:
    """Whether a reply stopped because the context was full, and not because the server caps its output.

    If the server has not given its context length, the nearest round size stands in for it. A cap on output
    makes the reply's own length a round number, and makes the total one only by chance.
    """
    context_length = context_length or round(total_tokens / _CONTEXT_STEP) * _CONTEXT_STEP
    return abs(total_tokens - context_length) <= UNCOUNTED_TOKENS
