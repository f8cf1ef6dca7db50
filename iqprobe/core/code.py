"""One row of the catalog."""

from typing import Literal, NamedTuple

Level = Literal["error", "warning"]
Layer = Literal["transport", "server", "template", "model", "client"]
Tag = Literal[
    "untested",  # the endpoint could not be tested: exit status 2, and no failure file
    "stops_testing",  # no further request can be tested either
    "broad",  # people search their logs for it, so it is reported beside any narrower code
    "whole_reply",  # a symptom of the reply as a whole, whose cause may be anywhere in it
    "leak",  # reasoning or a control token in the text
    "unparsed_call",  # the model made a call, and the server left it in the text or the reasoning
    "parsers",  # the server's parsers may be missing, or be those of another model
    "context",  # the server's context is too small
    "nothing_came",  # there is no call, and the reply does not show why
    "one_call",  # about the name or the arguments of a single call
    "arguments",  # about the arguments of a call
    "expectation",  # depends on the question: a request that no longer asks it would always give this
    "model_can_retry",  # the model can correct it if it is told
    "history_rule",  # the API checks something in the history that only the API itself can make
    "cause_unknown",  # the server's error does not show which layer caused it, so its layer only says who sent it
    "recoverable",  # a lenient client can go on, provided that every call was recovered whole
]


class Code(NamedTuple):
    name: str
    layer: Layer
    level: Level
    meaning: str
    fix: str
    # Codes that are a symptom of this one when both are found.
    explains: tuple[str, ...] = ()
    tags: tuple[Tag, ...] = ()
    # For a fault of the chat template: the words that complete "a template that ...".
    template_need: str = ""

    @property
    def untested(self) -> bool:
        return "untested" in self.tags
