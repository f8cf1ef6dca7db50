"""The one rule for whether a reply shows the same fault as an archived failure."""

import re
from dataclasses import dataclass, replace
from difflib import get_close_matches

from iqprobe.checks.case import Rules
from iqprobe.checks.judge import judge
from iqprobe.core.catalog import CATALOG
from iqprobe.core.code import Tag
from iqprobe.core.exchange import Exchange, Expect
from iqprobe.core.finding import Finding
from iqprobe.core.paths import as_text
from iqprobe.core.request_view import RequestView
from iqprobe.core.result import Result
from iqprobe.schemas.tools import read_tools
from iqprobe.store.failures import Failure
from iqprobe.store.masking import mask_text
from iqprobe.wire.protocols import CHAT, PROTOCOLS

_ATTEMPTED_CALL: tuple[Tag, ...] = ("unparsed_call", "one_call", "model_can_retry")
# The parts of a server's message that differ from one request to the next.
_VARIABLE = re.compile(
    r"""
    \b(?=[\w-]*\d)[\w-]{20,}            # a long id, such as a UUID
    | \b(?=[a-zA-Z]*\d)[a-zA-Z\d]{6,}\b  # a short id
    | \b(?:req|call|toolu)_\w+
    | \b\d+\w*                          # a position, a count or a time
    | \*{3,}                            # a masked secret
    | input(?:_value=|["']:).*          # a validator quotes its whole input
    """,
    re.DOTALL | re.VERBOSE,
)
_WORD = re.compile(r"[\w$-]+")
_MESSAGE_CHARACTERS = 2000


@dataclass(frozen=True, slots=True)
class Symptom:
    """An error that a single reply shows."""

    code: str
    server_message: str | None  # if the error is one that the server reported
    tools: frozenset[str]  # those called wrongly, if the error is in one call

    @classmethod
    def of(cls, result: Result, code: str | None) -> "Symptom | None":
        """The cause of the problem that has this code, or with no code, of the first problem."""
        if result.exit_status != 1:
            return None
        for problem in result.problems:
            if any(found.is_error and code in (None, found.code) for found in problem):
                return cls._caused_by(problem[0], result)
        return None

    @classmethod
    def _caused_by(cls, cause: Finding, result: Result) -> "Symptom":
        message = result.reply.error if cause.at == result.reply.error_at else None
        tools = _tools_at(cause, result) if cause.has_tag("one_call") else frozenset()
        return cls(cause.code, message and message[:_MESSAGE_CHARACTERS], tools)

    def shows_in(self, result: Result) -> bool:
        causes = (problem[0] for problem in result.problems if any(found.is_error for found in problem))
        return any(self._matches(self._caused_by(cause, result)) for cause in causes if cause.code == self.code)

    def _matches(self, other: "Symptom") -> bool:
        if self.server_message and _fixed_words(self.server_message) != _fixed_words(other.server_message or ""):
            return False
        return self.tools <= other.tools


@dataclass(frozen=True, slots=True)
class Fault:
    """What a failure file is about.

    Some codes are concluded from several requests, or with a template that the file does not hold. No single reply
    has such a code, so the fault is recognised by what the archived reply shows.
    """

    code: str | None  # None if any error counts
    symptom: Symptom | None = None  # None if the archived reply shows no error, or is not to be relied on
    concluded_from: Result | None = None  # the archived reply, if it does not have the code by itself
    expect: Expect | None = None  # what a reply to the request must be

    @classmethod
    def of(cls, failure: Failure) -> "Fault":
        code, rules = failure.code, failure.rules(Rules())
        archived = judge(failure.exchange, rules)
        expect = failure.exchange.expect or _implied_expectation(failure, archived)
        if failure.hand_typed:  # it may give only a part of the reply
            if code is None and archived.lead and archived.reply.has_message:
                code = archived.lead.code
            return cls(code, expect=expect)
        if symptom := Symptom.of(archived, code):
            return cls(symptom.code, symptom, expect=expect)
        if code not in CATALOG or failure.edited or not archived.tested:
            return cls(code, expect=expect)
        archived = judge(replace(failure.exchange, expect=expect), rules)
        return cls(code, Symptom.of(archived, None), archived, expect)

    def shows_in(self, result: Result) -> bool:
        if not result.tested:
            return False
        if self.concluded_from:
            return Symptom.of(result, self.code) is not None or self._resembles(self.concluded_from, result)
        if self.symptom:
            return self.symptom.shows_in(result)
        return Symptom.of(result, self.code) is not None

    def _resembles(self, archived: Result, result: Result) -> bool:
        if archived.reply.stop == "length":
            return result.reply.stop == "length"
        if self.symptom is None:
            return _content(result) == _content(archived)
        # A call in a syntax that iqprobe does not know looks like no call at all, except that it names the tool.
        if _has_tag(self.code, *_ATTEMPTED_CALL) and _mentions_a_tool(archived) and not _mentions_a_tool(result):
            return False
        return self.symptom.shows_in(result)

    @property
    def can_be_ruled_out(self) -> bool:
        """False if the archived reply looks sound by itself, since then a sound reply proves nothing."""
        archived = self.concluded_from
        return archived is None or self.symptom is not None or archived.reply.stop == "length"

    def conclusion(self, result: Result) -> Finding | None:
        """A finding with the archived code, for a reply that shows the fault and does not have that code."""
        if not (self.code and self.concluded_from) or any(found.code == self.code for found in result.findings):
            return None
        return Finding(self.code, "the reply has the same symptom as the one that was archived with this code")

    def narrowed_to(self, result: Result) -> "Fault":
        """If the file does not say exactly what went wrong, the first reply that shows the fault does."""
        if self.symptom or self.concluded_from:
            return self
        symptom = Symptom.of(result, self.code)
        return replace(self, code=symptom.code, symptom=symptom) if symptom else self

    @property
    def depends_on_the_question(self) -> bool:
        """A request that no longer asks the question would show such a fault whatever the server did."""
        return self.symptom is None or _has_tag(self.symptom.code, "expectation")

    @property
    def is_about_calls(self) -> bool:
        return self.expect == "call" or _has_tag(self.code, *_ATTEMPTED_CALL)

    @property
    def message_words(self) -> set[str]:
        """The words of the server's message, among which may be a tool or a keyword."""
        return words_in(self.symptom.server_message or "") if self.symptom else set()

    def needed_tools(self, result: Result, request_view: RequestView) -> set[str]:
        offered = {tool.name for tool in read_tools(request_view.tools)}
        called = (self.symptom and self.symptom.tools) or {call.name for call in result.calls}
        needed = offered & {*called, *request_view.forced_names}
        for name in called - offered:
            needed.update(get_close_matches(name, offered, 1, cutoff=0))  # the one that the model meant
        if self.depends_on_the_question and not needed:
            # Nothing says which tool should have been called, unless the question does.
            question = next((turn.text or "" for turn in reversed(request_view.turns) if turn.role == "user"), "")
            return offered & words_in(question) or offered
        return needed


def _has_tag(code: str | None, *tags: Tag) -> bool:
    return code in CATALOG and any(tag in CATALOG[code].tags for tag in tags)


def _implied_expectation(failure: Failure, archived: Result) -> Expect | None:
    """If the model tried to call a tool, a reply that makes no call does not fix the failure."""
    view = _request_view(failure.exchange)
    if not view.tools or view.choice == "none":
        return None
    if failure.exchange.expect_text:
        return None  # the right reply is an answer that holds this text
    codes = [failure.code, *(found.code for found in archived.findings)]
    tried_to_call = (
        archived.kind == "tool_calls"
        or archived.reply.stop == "calls"
        or any(_has_tag(code, *_ATTEMPTED_CALL) for code in codes)
    )
    ends_with_a_question = bool(view.turns) and view.turns[-1].role == "user"
    return "call" if tried_to_call or (failure.hand_typed and ends_with_a_question) else None


def _request_view(exchange: Exchange) -> RequestView:
    return PROTOCOLS.get(exchange.protocol or "", CHAT).asked(exchange.request)


def _mentions_a_tool(result: Result) -> bool:
    written = f"{result.text or ''} {result.reasoning or ''}"
    offered = read_tools(_request_view(result.exchange).tools) if result.exchange else ()
    return any(tool.name in written for tool in offered)


def _content(result: Result) -> object:
    return result.text, [(call.name, call.args) for call in result.calls]


def _fixed_words(message: str) -> str:
    return _VARIABLE.sub("#", mask_text(message))


def words_in(text: str) -> set[str]:
    return {*_WORD.findall(text), *re.findall(r"[\w$.-]*\w", text, re.ASCII)}


def _tools_at(cause: Finding, result: Result) -> frozenset[str]:
    at = cause.at or ()
    sent = (as_text(call.name) for call in result.reply.calls if at[: len(call.at)] == call.at)
    in_text = (call.name for call in result.calls if call.dialect and call.at == at)
    return frozenset(filter(None, (*sent, *in_text)))
