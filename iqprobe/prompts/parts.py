"""The places in a request whose text must reach the model."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from iqprobe.core.finding import Finding
from iqprobe.prompts import conversations
from iqprobe.prompts.conversations import CITY, TOOL, WEATHER_PROMPT, Message, PastTurn, Request, message, with_tool
from iqprobe.prompts.unguessable import as_result

_STATION_QUESTION = "What is the weather station called?"


class RequestPart(NamedTuple):
    what: str
    code: str  # the fault, if its text does not reach the model
    conversation: Callable[..., Request]
    place: str  # the conversation's parameter that adds text to this part
    need: str = ""  # what a corrected template does, where the code's own advice would not say
    # A request that has a value in this part, and asks the model to repeat it.
    echo_request: Callable[[str], Request] | None = None
    # A plainer part of the same kind. A token count that misses that one says nothing about this one.
    plainer: "RequestPart | None" = None
    is_identifier: bool = False  # its words are joined by underscores, and so cost other tokens than prose

    def with_text(self, text: str) -> Request:
        return self.conversation(**{self.place: text})

    def finding(self) -> Finding:
        text = f"{self.what} never reaches the model"
        return Finding(self.code, text, level="error", layer="template", template_need=self.need)


def by_conversation(parts: Iterable[RequestPart]) -> list[list[RequestPart]]:
    """Parts of one conversation can be tested in one request."""
    groups: dict[object, list[RequestPart]] = {}
    for part in parts:
        groups.setdefault(part.conversation, []).append(part)
    return list(groups.values())


def with_texts(texts: Mapping[RequestPart, str]) -> Request:
    """The conversation of these parts, with text added to each."""
    return next(iter(texts)).conversation(**{part.place: text for part, text in texts.items()})


def _station_name(value: str) -> str:
    return f"The weather station is called {value}."


def _workplace(value: str) -> list[Message]:
    told = message("system", f'You work at the weather station named "{value}".')
    return [told, message("user", "Which weather station do you work at?")]


def _echo_user(value: str) -> Request:
    return conversations.chat(message("user", f"{_station_name(value)} {_STATION_QUESTION}"))


def _echo_description(value: str) -> Request:
    return with_tool(message("user", _STATION_QUESTION), tool=conversations.control_tool(" " + _station_name(value)))


USER = RequestPart("the user's message", "PROMPT_IGNORED", conversations.greeting, "user", echo_request=_echo_user)
SYSTEM = RequestPart(
    "the system message", "ROLE_DROPPED", conversations.instructed_greeting, "system", "renders the system message",
    echo_request=lambda value: conversations.chat(*_workplace(value)),
)  # fmt: skip
TOOL_LIST = RequestPart(
    "the tool list", "TOOLS_IGNORED", conversations.control, "description", echo_request=_echo_description
)
DESCRIPTION = TOOL_LIST._replace(what="a tool's description", need="renders each tool's description")
PARAMETER = RequestPart(
    "a tool's parameter", "TOOLS_IGNORED", conversations.two_tools, "parameter", "renders each tool's parameters",
    is_identifier=True,
)  # fmt: skip
TOOL_DETAILS = (
    PARAMETER,
    RequestPart("the first tool's description", "TOOLS_IGNORED", conversations.two_tools, "first",
        "renders every tool with its description", echo_request=_echo_description),
    RequestPart("the second of two tools", "TOOLS_IGNORED", conversations.two_tools, "second", "renders every tool",
        plainer=DESCRIPTION),
)  # fmt: skip
SYSTEM_BESIDE_TOOLS = (
    RequestPart("a system message beside tools", "ROLE_DROPPED", conversations.system_and_tool, "system",
        "renders the system message beside tools too", echo_request=lambda value: with_tool(*_workplace(value))),
    RequestPart("a tool beside a system message", "TOOLS_IGNORED", conversations.system_and_tool, "description",
        "renders the tools after a system message too", plainer=DESCRIPTION),
)  # fmt: skip


def past_call(past: PastTurn) -> RequestPart:
    def echo_request(value: str) -> Request:
        return with_tool(
            message("user", "Look up the weather in any city."),
            *past.round(({"city": value}, "Sunny")),
            past.answer("It is sunny."),
            message("user", "Which city did you look up? Give its exact name."),
        )

    return RequestPart("the call in the history", "TOOL_CALL_DROPPED", past.one_round, "call", "", echo_request)


def past_result(past: PastTurn) -> RequestPart:
    def echo_request(value: str) -> Request:
        question = message("user", f"{WEATHER_PROMPT} Repeat the tool's result word for word.")
        return with_tool(question, *past.round(({"city": CITY}, as_result(TOOL, value))))

    return RequestPart("the tool's result", "TOOL_RESULT_DROPPED", past.one_round, "result", "", echo_request)


def past_name(past: PastTurn) -> RequestPart:
    what, need = "the name of a call in the history", "writes each call's name"
    return RequestPart(what, "TEMPLATE_CORRUPTS", past.one_round, "name", need, plainer=past_call(past))


def second_argument(past: PastTurn) -> RequestPart:
    what, need = "the second argument of a call in the history", "writes every argument"
    return RequestPart(what, "TEMPLATE_CORRUPTS", past.two_arguments, "second", need, plainer=past_call(past))


def earlier_parts(past: PastTurn) -> list[RequestPart]:
    return [
        RequestPart("a result from an earlier round", "TOOL_RESULT_DROPPED", past.two_rounds, "result",
            "renders every result", plainer=past_result(past)),
        RequestPart("a call from an earlier round", "TOOL_CALL_DROPPED", past.two_rounds, "call",
            "renders every call", plainer=past_call(past)),
        RequestPart("an earlier question", "ROLE_DROPPED", past.two_questions, "question", "renders every message"),
        RequestPart("an earlier answer", "ROLE_DROPPED", past.two_questions, "answer",
            "renders the assistant's past answers"),
        RequestPart("a later question", "PROMPT_IGNORED", past.two_questions, "follow_up", "renders every message"),
    ]  # fmt: skip


def parallel_parts(past: PastTurn) -> list[RequestPart]:
    kinds = (("call", "PARALLEL_CALL_DROPPED", past_call(past)), ("result", "TOOL_RESULT_DROPPED", past_result(past)))
    return [
        RequestPart(
            f"the {ordinal} of two {noun}s",
            code,
            past.two_calls,
            f"{noun}_{number}",
            f"renders every {noun}",
            plainer=plainer,
        )
        for noun, code, plainer in kinds
        for number, ordinal in enumerate(("first", "second"), 1)
    ]
