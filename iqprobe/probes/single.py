"""The two one-request probes: a baseline without tools, and a request that should give a call."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from iqprobe.client.session import Session
from iqprobe.core.errors import CannotTest
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import type_name
from iqprobe.core.paths import format_path
from iqprobe.core.result import Result
from iqprobe.inputs.payload import FIRST_LIMIT, THINKING_LIMIT, Payload, built_in, load_payload
from iqprobe.prompts.conversations import WEATHER_PROMPT, WEATHER_TOOL
from iqprobe.store.runs import set_aside

_CONTEXT_STEP = 256  # contexts come in multiples of this
PING_PROMPT = "Say hello in one short sentence."


def ping_payload(prompt: str = PING_PROMPT, *, stream: bool = False) -> Payload:
    return replace(built_in(prompt, stream=stream), expect="text")


def weather_payload(*, stream: bool = False) -> Payload:
    return replace(built_in(WEATHER_PROMPT, stream=stream, tools=[WEATHER_TOOL], temperature=0), expect="call")


def probe_payload(path: Path | None, stream: bool) -> Payload:
    """The user's payload, or the built-in one. Either should give a call, unless it says otherwise."""
    try:
        payload = load_payload(path) if path else weather_payload(stream=stream)
    except CannotTest as error:
        error.source = str(path)
        raise
    return replace(payload, expect=payload.expect or "call")


async def ask_with_room_to_think(session: Session, payload: Payload, folder: Path) -> Result:
    """A limit that iqprobe chose must not be the reason why a thinking model fails."""
    result = await session.ask(payload, folder)
    if not (payload.built_in and payload.request.get("max_tokens") == FIRST_LIMIT and _ran_out(result)):
        return result
    if not session.has_budget:
        result.findings = [session.budget_spent().finding()]
        return result
    set_aside(folder)
    result = await session.ask(replace(payload, request=payload.request | {"max_tokens": THINKING_LIMIT}), folder)
    if not (_ran_out(result) or (result.lead and result.lead.code == "CONTEXT_TOO_SMALL")):
        return result
    result.findings = session.finish([_why_it_ran_out(result)])
    return result


def _why_it_ran_out(result: Result) -> Finding:
    reply = result.reply
    written = len(reply.text or "") + len(reply.reasoning or "") + sum(len(str(call.arguments)) for call in reply.calls)
    # Without usage, a token is at least a character.
    used, unit = (reply.completion_tokens, "tokens") if reply.completion_tokens else (written, "characters")
    if not 0 < used < FIRST_LIMIT:
        return Finding("THINKING_UNFINISHED", "the model was still reasoning when its tokens ran out")
    total = (reply.prompt_tokens or 0) + used
    if reply.prompt_tokens and (total + 1) % _CONTEXT_STEP <= 2:
        return Finding(
            "CONTEXT_TOO_SMALL", f"generation stopped for length when prompt and reply came to {total} tokens"
        )
    return Finding("OUTPUT_CAPPED", f"generation stopped for length after {used} {unit}, with {THINKING_LIMIT} allowed")


def _ran_out(result: Result) -> bool:
    answer = (result.text or "").rpartition("</think>")[2]
    thinking_aloud = "<think>" in answer
    return (
        result.reply.stop == "length" and not result.calls and (not result.ok or thinking_aloud or not answer.strip())
    )


def landing(result: Result) -> list[dict[str, Any]]:
    """Where each part of each call is in the body, and its type."""
    rows = [
        {"call": number, "field": field, "path": format_path(at), "type": type_name(value), "value": value}
        for number, call in enumerate(result.reply.calls, 1)
        for field, at, value in (
            ("id", call.id_at, call.id),
            ("name", call.name_at, call.name),
            ("arguments", call.arguments_at, call.arguments),
        )
        if at is not None
    ]
    return rows or [
        {"call": number, "field": "name and arguments", "path": call.path, "type": "string", "value": call.name}
        for number, call in enumerate(result.calls, 1)
    ]
