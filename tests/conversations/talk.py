"""An agent's traffic in any protocol, judged and followed without a server."""

from iqprobe.checks.case import Rules
from iqprobe.checks.conversation.tracker import ConversationTracker
from iqprobe.checks.judge import judge
from iqprobe.core.exchange import Exchange
from iqprobe.wire.protocols import PROTOCOLS
from tests.support.bodies import WEATHER, call, encode
from tests.wire import replies

QUESTION = {"role": "user", "content": "What is the weather in Lund?"}
LUND = ("get_weather", {"city": "Lund"})
_COUNTS = {
    "openai-chat": lambda sent, got: {"usage": {"prompt_tokens": sent, "completion_tokens": got}},
    "openai-responses": lambda sent, got: {"usage": {"input_tokens": sent, "output_tokens": got}},
    "anthropic": lambda sent, got: {"usage": {"input_tokens": sent, "output_tokens": got}},
    "ollama": lambda sent, got: {"prompt_eval_count": sent, "eval_count": got},
    "gemini": lambda sent, got: {"usageMetadata": {"promptTokenCount": sent, "candidatesTokenCount": got}},
}


def user(text):
    return {"role": "user", "content": text}


def system(text):
    return {"role": "system", "content": text}


def said(text):
    return {"role": "assistant", "content": text}


def called(arguments='{"city": "Lund"}', name="get_weather", id="call_0", result="Light rain."):
    """A call as it is sent back, and its result."""
    turn = {"role": "assistant", "content": "", "tool_calls": [call(arguments, name, id)]}
    return [turn, {"role": "tool", "tool_call_id": id, "content": result}]


class Traffic:
    def __init__(self, protocol="openai-chat", server=None, levels=None):
        self.protocol, self.server, self.rules = protocol, server, Rules(levels or {})
        self.tracker = ConversationTracker(self.rules)

    def ask(self, messages, *calls, text="", thought="", tokens=(0, 0), body=None, status=200, more=None, **fields):
        """The result of a request whose reply has these calls or this text."""
        payload = {"model": "m", "messages": messages, "tools": [WEATHER], "stream": False} | fields
        reply = replies.WHOLE[self.protocol](text or ("" if calls else "Done."), calls, thought)
        reply |= _COUNTS[self.protocol](*tokens) | (more or {})
        request = PROTOCOLS[self.protocol].build(payload)
        exchange = Exchange(encode(body or reply), request, status, protocol=self.protocol, server=self.server)
        result = judge(exchange, self.rules)
        self.tracker.follow(result)
        return result


def place(result):
    return result.conversation, result.turn


def found(result):
    return [(finding.code, finding.level) for finding in result.findings]
