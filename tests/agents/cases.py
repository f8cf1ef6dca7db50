"""Odd endpoints, and the agents that each one stops. The live tests hold this table to the real agents."""

from typing import NamedTuple

from tests.agents.endpoint import Endpoint, refusal

CHAT_AGENTS = ("opencode", "qwen-code", "pi")


class Case(NamedTuple):
    endpoint: Endpoint
    tried: tuple
    stopped: tuple = ()


def objects(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            yield from objects(inner)


def changing(key, change):
    """An endpoint that applies `change` to each object of a stream in which `key` has a value."""

    def damage(events):
        for found in [each for each in objects(events) if each.get(key)]:
            change(found)

    return Endpoint(damage=damage)


def without_event(name):
    def damage(events):
        events[:] = [
            event for event in events if event != name and not (type(event) is dict and event.get("type") == name)
        ]

    return Endpoint(damage=damage)


def each_call(change):
    return changing("tool_calls", lambda delta: change(delta["tool_calls"][0]))


def repeating_name():
    def damage(events):
        functions = [each["function"] for each in objects(events) if "function" in each]
        for function in functions:
            function["name"] = functions[0]["name"]

    return Endpoint(damage=damage)


def naming_late():
    def damage(events):
        functions = [each["function"] for each in objects(events) if "function" in each]
        if functions:
            functions[-1]["name"] = functions[0].pop("name")

    return Endpoint(damage=damage)


def refusing_late_system(status):
    def refuses(request):
        is_late = any(message["role"] == "system" for message in request.get("messages", [])[1:])
        return is_late and refusal("Jinja Exception: System message must be at the beginning.", status)

    return Endpoint(refuses=refuses)


def refusing(field):
    return Endpoint(refuses=lambda request: field in request and refusal(f"{field} is not supported"))


def _leak(found):
    key = "content" if isinstance(found.get("content"), str) else "text"
    found[key] = "Let me think.</think>" + found[key]


def _leaking(events):
    for found in [each for each in objects(events) if isinstance(each.get("content") or each.get("text"), str)]:
        _leak(found)


def _thinking_in_block(events):
    events.insert(
        2, {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "Hm."}}
    )


CASES = {
    "no end marker": Case(without_event("[DONE]"), CHAT_AGENTS),
    "no finish reason": Case(
        changing("finish_reason", lambda choice: choice.update(finish_reason=None)),
        CHAT_AGENTS,
        ("opencode", "qwen-code"),
    ),
    "unknown finish reason": Case(
        changing("finish_reason", lambda choice: choice.update(finish_reason="eos")), CHAT_AGENTS, ("opencode", "pi")
    ),
    "plain stop after a call": Case(
        changing("finish_reason", lambda choice: choice.update(finish_reason="stop")), CHAT_AGENTS
    ),
    "no call id": Case(each_call(lambda call: call.pop("id", None)), CHAT_AGENTS, ("opencode",)),
    "no index": Case(each_call(lambda call: call.pop("index")), CHAT_AGENTS, ("opencode", "pi")),
    "index from 1": Case(each_call(lambda call: call.update(index=1)), CHAT_AGENTS),
    "name repeated": Case(repeating_name(), CHAT_AGENTS),
    "name late": Case(naming_late(), CHAT_AGENTS, ("opencode",)),
    "block never started": Case(
        Endpoint(damage=lambda events: events.insert(-2, {"type": "content_block_stop", "index": 7})),
        ("claude-code",),
        ("claude-code",),
    ),
    "thinking in a text block": Case(Endpoint(damage=_thinking_in_block), ("claude-code",)),
    "message_start twice": Case(Endpoint(damage=lambda events: events.insert(0, events[0])), ("claude-code",)),
    "no response.created": Case(without_event("response.created"), ("codex",)),
    "unreadable event": Case(
        Endpoint(damage=lambda events: events.insert(1, "{oops")), (*CHAT_AGENTS, "claude-code", "codex"), CHAT_AGENTS
    ),
    "leaked reasoning": Case(Endpoint(damage=_leaking), (*CHAT_AGENTS, "claude-code", "codex")),
    "no message_stop": Case(without_event("message_stop"), ("claude-code",)),
    "no content_block_stop": Case(without_event("content_block_stop"), ("claude-code",), ("claude-code",)),
    "no output_item.done": Case(without_event("response.output_item.done"), ("codex",), ("codex",)),
    "no total_tokens": Case(changing("total_tokens", lambda usage: usage.pop("total_tokens")), ("codex",), ("codex",)),
    "late system, 400": Case(refusing_late_system(400), ("claude-code",)),
    "late system, 500": Case(refusing_late_system(500), ("claude-code",), ("claude-code",)),
    "context_management refused": Case(refusing("context_management"), ("claude-code",)),
    "thinking refused": Case(refusing("thinking"), ("claude-code",), ("claude-code",)),
    "output_config refused": Case(refusing("output_config"), ("claude-code",), ("claude-code",)),
    "chat only": Case(Endpoint(protocols=("openai-chat",)), ("claude-code", "codex", "pi"), ("claude-code", "codex")),
}
