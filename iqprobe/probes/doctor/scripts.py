"""The conversations that the doctor sends. Most begin alike, so that a server's prompt cache does the work once."""

from collections.abc import Callable
from typing import Any, NamedTuple

from iqprobe.core.jsontext import dump_json
from iqprobe.prompts.unguessable import as_result

Message = dict[str, Any]
Request = dict[str, Any]


def function_tool(name: str, description: str, **properties: dict[str, Any]) -> dict[str, Any]:
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


WEATHER_PROMPT = "What is the weather in Hangzhou?"
WEATHER_TOOL = function_tool(
    "get_weather", "Get the current weather in a city.", city={"type": "string", "description": "The city's name."}
)
TOOL = WEATHER_TOOL["function"]["name"]
CITY, OTHER_CITY, RESULT, ANSWER, FOLLOW_UP = "Hangzhou", "Lisbon", "Light rain", "It is raining.", "And elsewhere?"
HELLO = "Say hello."
INSISTENT_PROMPT = f"Call the {TOOL} tool for the city {CITY}."
PARALLEL_PROMPT = f"What is the weather in {CITY} and in {OTHER_CITY}?"
# Ten words that are about a token each in any vocabulary.
FILLER = " red river north stone green field old road blue hill"
FILLER_WORDS = len(FILLER.split())
_STATION = "What is the weather station called?"
_DESCRIPTION = WEATHER_TOOL["function"]["description"]
_PARAMETERS = WEATHER_TOOL["function"]["parameters"]["properties"]


def said(role: str, text: str) -> Message:
    return {"role": role, "content": text}


def chat(*messages: Message) -> Request:
    return {"messages": list(messages)}


def with_tool(*messages: Message, tool: dict[str, Any] = WEATHER_TOOL) -> Request:
    return {"messages": list(messages), "tools": [tool]}


QUESTION = said("user", WEATHER_PROMPT)


class Past:
    """Histories made from the model's own turn, so that its reasoning and signatures go back with each."""

    def __init__(self, turn: Message | None = None) -> None:
        self.turn = turn or said("assistant", "") | {"tool_calls": [{"id": "call00000", "type": "function"}]}

    def round(self, *pairs: tuple[str, str], name: str = TOOL, call_id: str = "") -> list[Message]:
        """An assistant turn with a call for each city, and each call's result."""
        own = self.turn["tool_calls"][0]
        calls, results = [], []
        for number, (city, result) in enumerate(pairs):
            # Some templates take only ids of nine letters and digits.
            call = {"id": f"call{number:05}", "type": "function"} if number else own | {"id": call_id or own["id"]}
            calls.append(call | {"function": {"name": name, "arguments": dump_json({"city": city})}})
            results.append(said("tool", result) | {"tool_call_id": call["id"]})
        return [self.turn | {"tool_calls": calls}, *results]

    def after(self, *pairs: tuple[str, str], name: str = TOOL, call_id: str = "") -> Request:
        return with_tool(QUESTION, *self.round(*pairs, name=name, call_id=call_id))

    def two_rounds(self, city: str, result: str) -> Request:
        later = self.round((OTHER_CITY, RESULT), call_id="later0000")
        return with_tool(QUESTION, *self.round((city, result)), *later)

    def finished(self) -> Request:
        return with_tool(QUESTION, *self.round((CITY, RESULT)), said("assistant", ANSWER), said("user", FOLLOW_UP))

    def which_city(self, value: str) -> Request:
        return with_tool(
            said("user", "Look up the weather in any city."),
            *self.round((value, "Sunny")),
            said("assistant", "It is sunny."),
            said("user", "Which city did you look up? Give its exact name."),
        )


class Part(NamedTuple):
    """A place in a request, whose text must reach the model."""

    what: str
    code: str  # the fault, if it does not
    carry: Callable[[str], Request]  # a request with this text added in that place
    ask_back: Callable[[str], Request] | None = None  # one that has this value there, and asks the model for it
    need: str = ""  # what a corrected template does, where the code's own advice would not say


def _named_station(value: str) -> str:
    return f"The weather station is called {value}."


def _workplace(value: str) -> list[Message]:
    told = said("system", f'You work at the weather station named "{value}".')
    return [told, said("user", "Which weather station do you work at?")]


def _described(text: str) -> dict[str, Any]:
    return function_tool(TOOL, _DESCRIPTION + text, **_PARAMETERS)


def _with_parameter(text: str) -> Request:
    """The text is in a name, since many templates leave a parameter's description out."""
    extra = {"unit" + text.replace(" ", "_"): {"type": "string"}}
    return with_tool(QUESTION, tool=function_tool(TOOL, _DESCRIPTION, **_PARAMETERS, **extra))


USER = Part(
    "the user's message",
    "PROMPT_IGNORED",
    lambda text: chat(said("user", HELLO + text)),
    lambda value: chat(said("user", f"{_named_station(value)} {_STATION}")),
)
SYSTEM = Part(
    "the system message",
    "ROLE_DROPPED",
    lambda text: chat(said("system", "Be brief." + text), said("user", HELLO)),
    lambda value: chat(*_workplace(value)),
    "renders the system message",
)
SYSTEM_BESIDE_TOOLS = SYSTEM._replace(
    what="a system message beside tools",
    carry=lambda text: with_tool(said("system", "Be brief." + text), QUESTION),
    ask_back=lambda value: with_tool(*_workplace(value)),
)
DESCRIPTION = Part(
    "a tool's description",
    "TOOLS_IGNORED",
    lambda text: with_tool(QUESTION, tool=_described(text)),
    lambda value: with_tool(said("user", _STATION), tool=_described(" " + _named_station(value))),
)
TOOL_LIST = DESCRIPTION._replace(what="the tool list")
PARAMETERS = Part("a tool's parameter", "TOOLS_IGNORED", _with_parameter, need="renders each tool's parameters")
SECOND_TOOL = Part(
    "the second of two tools",
    "TOOLS_IGNORED",
    lambda text: (
        with_tool(QUESTION) | {"tools": [WEATHER_TOOL, function_tool("get_time", "Time." + text, **_PARAMETERS)]}
    ),
    need="renders every tool",
)
FIRST_TOOL = SECOND_TOOL._replace(
    what="the first of two tools",
    carry=lambda text: with_tool(QUESTION) | {"tools": SECOND_TOOL.carry(text)["tools"][::-1]},
)
TOOLS_BESIDE_SYSTEM = Part(
    "a tool beside a system message",
    "TOOLS_IGNORED",
    lambda text: with_tool(said("system", "Be brief."), QUESTION, tool=_described(text)),
    need="renders the tools after a system message too",
)


def past_call(past: Past) -> Part:
    what = "the call in the history"
    return Part(what, "TOOL_CALL_DROPPED", lambda text: past.after((CITY + text, RESULT)), past.which_city)


def past_name(past: Past) -> Part:
    def carry(text: str) -> Request:
        return past.after((CITY, RESULT), name="get" + text.replace(" ", "_"))

    return Part("the name of a call in the history", "TEMPLATE_CORRUPTS", carry, need="writes each call's name")


def past_result(past: Past) -> Part:
    def ask_back(value: str) -> Request:
        question = said("user", f"{WEATHER_PROMPT} Repeat the tool's result word for word.")
        return with_tool(question, *past.round((CITY, as_result(TOOL, value))))

    return Part("the tool's result", "TOOL_RESULT_DROPPED", lambda text: past.after((CITY, RESULT + text)), ask_back)


def earlier_parts(past: Past) -> list[Part]:
    def talk(position: int) -> Callable[[str], Request]:
        turns = (("user", WEATHER_PROMPT), ("assistant", ANSWER), ("user", FOLLOW_UP))
        return lambda text: with_tool(
            *(said(role, words + text * (n == position)) for n, (role, words) in enumerate(turns))
        )

    return [
        Part("a result from an earlier round", "TOOL_RESULT_DROPPED", lambda text: past.two_rounds(CITY, RESULT + text),
             need="renders every result"),
        Part("a call from an earlier round", "TOOL_CALL_DROPPED", lambda text: past.two_rounds(CITY + text, RESULT),
             need="renders every call"),
        Part("an earlier question", "ROLE_DROPPED", talk(0), need="renders every message"),
        Part("an earlier answer", "ROLE_DROPPED", talk(1), need="renders the assistant's past answers"),
        Part("a later question", "PROMPT_IGNORED", talk(2), need="renders every message"),
    ]  # fmt: skip


def parallel_parts(past: Past) -> list[Part]:
    def part(position: int, noun: str, code: str) -> Part:
        def carry(text: str) -> Request:
            pairs = [{"call": CITY, "result": RESULT}, {"call": OTHER_CITY, "result": RESULT}]
            pairs[position][noun] += text
            return past.after(*((pair["call"], pair["result"]) for pair in pairs))

        return Part(f"the {('first', 'second')[position]} of two {noun}s", code, carry, need=f"renders every {noun}")

    kinds = (("call", "TOOL_CALL_DROPPED"), ("result", "TOOL_RESULT_DROPPED"))
    return [part(position, noun, code) for noun, code in kinds for position in (0, 1)]
