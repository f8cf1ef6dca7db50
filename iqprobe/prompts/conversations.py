"""The test conversations of doctor and the audit. Most begin alike, so that a server's prompt cache can be used.

Each builder takes extra text for the places in its conversation, to find out whether that text reaches the model.
"""

from dataclasses import dataclass, field
from typing import Any

from iqprobe.core.jsontext import dump_json

Message = dict[str, Any]
Request = dict[str, Any]


def function_tool(name: str, description: str, **properties: dict[str, Any]) -> dict[str, Any]:
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def message(role: str, text: str) -> Message:
    return {"role": role, "content": text}


TOOL, CITY, OTHER_CITY, UNIT = "get_weather", "Hangzhou", "Lisbon", "celsius"
HELLO, INSTRUCTION = "Say hello.", "Be brief."
RESULT, ANSWER, FOLLOW_UP = "Light rain", "It is raining.", "And elsewhere?"
TOOL_DESCRIPTION = "Get the current weather in a city."
# Some templates raise an error on a parameter that has no description.
_CITY = {"type": "string", "description": "The city's name."}
_UNIT = {"type": "string", "description": "The unit."}

# The simplest request that should give a call.
WEATHER_PROMPT = f"What is the weather in {CITY}?"
WEATHER_TOOL = function_tool(TOOL, TOOL_DESCRIPTION, city=_CITY)

# The control request asks for two arguments, since some parsers lose all but the first.
QUESTION = f"{WEATHER_PROMPT} Use {UNIT}."
INSISTENT_QUESTION = f"Call the {TOOL} tool for the city {CITY}."
PARALLEL_QUESTION = f"What is the weather in {CITY} and in {OTHER_CITY}?"

# Values of every type. The keys are in alphabetical order, which some templates impose.
NESTED_VALUE = "West Lake"
TYPED_ARGUMENTS = {"ahead": 3, "city": CITY, "hourly": False, "offset": 0, "radius": 1.5, "via": [{"at": NESTED_VALUE}]}

# Ten words that are about a token each in any vocabulary.
FILLER = " red river north stone green field old road blue hill"
FILLER_WORDS = len(FILLER.split())


def as_identifier(text: str) -> str:
    return text.replace(" ", "_")


def control_tool(description: str = "", parameter: str = "") -> dict[str, Any]:
    tool = function_tool(TOOL, TOOL_DESCRIPTION + description, city=_CITY)
    tool["function"]["parameters"]["properties"]["unit" + as_identifier(parameter)] = _UNIT
    return tool


def time_tool(description: str = "") -> dict[str, Any]:
    return function_tool("get_time", "Get the time." + description, city=_CITY)


def chat(*messages: Message) -> Request:
    return {"messages": list(messages)}


def with_tool(*messages: Message, tool: dict[str, Any] | None = None) -> Request:
    return {"messages": list(messages), "tools": [tool or control_tool()]}


def greeting(user: str = "") -> Request:
    return chat(message("user", HELLO + user))


def instructed_greeting(system: str = "") -> Request:
    return chat(message("system", INSTRUCTION + system), message("user", HELLO))


def control(description: str = "") -> Request:
    return with_tool(message("user", QUESTION), tool=control_tool(description))


def two_tools(first: str = "", second: str = "", parameter: str = "") -> Request:
    """The parameter's text is in its name, since many templates leave a parameter's description out."""
    return control() | {"tools": [control_tool(first, parameter), time_tool(second)]}


def system_and_tool(system: str = "", description: str = "") -> Request:
    return with_tool(message("system", INSTRUCTION + system), message("user", QUESTION), tool=control_tool(description))


@dataclass(frozen=True, eq=False)
class PastTurn:
    """Makes histories from an assistant turn with a call. The model's own brings its reasoning and signatures."""

    turn: Message = field(default_factory=lambda: message("assistant", "") | {"tool_calls": [{"id": "call00000"}]})

    def answer(self, text: str) -> Message:
        """An API that sends a reasoning field may demand it on every assistant turn."""
        return message("assistant", text) | {key: "" for key in ("reasoning_content",) if key in self.turn}

    def round(self, *pairs: tuple[dict[str, Any], str], name: str = TOOL, call_id: str = "") -> list[Message]:
        """An assistant turn with a call for each set of arguments, and then each call's result."""
        own = self.turn["tool_calls"][0]
        calls, results = [], []
        for number, (arguments, result) in enumerate(pairs):
            # Some templates take only ids of nine letters and digits.
            call = {"id": f"call{number:05}"} if number else own | {"id": call_id or own["id"]}
            calls.append(call | {"type": "function", "function": {"name": name, "arguments": dump_json(arguments)}})
            results.append(message("tool", result) | {"tool_call_id": call["id"]})
        return [self.turn | {"tool_calls": calls}, *results]

    def one_round(self, call: str = "", result: str = "", name: str = "", call_id: str = "") -> Request:
        pair = {"city": CITY + call}, RESULT + result
        return with_tool(message("user", QUESTION), *self.round(pair, name=TOOL + as_identifier(name), call_id=call_id))

    def two_arguments(self, second: str = "") -> Request:
        return with_tool(message("user", QUESTION), *self.round(({"city": CITY, "unit": UNIT + second}, RESULT)))

    def typed_arguments(self) -> Request:
        return with_tool(message("user", QUESTION), *self.round((TYPED_ARGUMENTS, RESULT)))

    def two_rounds(self, call: str = "", result: str = "") -> Request:
        later = self.round(({"city": OTHER_CITY}, RESULT), call_id="later0000")
        return with_tool(*self.one_round(call, result)["messages"], *later)

    def two_calls(self, call_1: str = "", call_2: str = "", result_1: str = "", result_2: str = "") -> Request:
        pairs = ({"city": CITY + call_1}, RESULT + result_1), ({"city": OTHER_CITY + call_2}, RESULT + result_2)
        return with_tool(message("user", QUESTION), *self.round(*pairs))

    def two_questions(self, question: str = "", answer: str = "", follow_up: str = "") -> Request:
        return with_tool(
            message("user", QUESTION + question), self.answer(ANSWER + answer), message("user", FOLLOW_UP + follow_up)
        )

    def answered(self) -> Request:
        """A round, its answer, and the next question."""
        return with_tool(*self.one_round()["messages"], self.answer(ANSWER), message("user", FOLLOW_UP))

    def whole_conversation(self) -> Request:
        """What any agent sends sooner or later: a system message, two tools, two rounds, and a second question."""
        rounds = self.two_rounds()["messages"]
        messages = [message("system", INSTRUCTION), *rounds, self.answer(ANSWER), message("user", FOLLOW_UP)]
        return two_tools() | {"messages": messages}
