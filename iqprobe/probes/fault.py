"""What counts as the same fault, and which tools it can't do without."""

import re
from dataclasses import dataclass, replace
from difflib import get_close_matches

from iqprobe.checks.case import Rules
from iqprobe.core.catalog import CATALOG
from iqprobe.core.finding import Finding
from iqprobe.core.paths import as_text
from iqprobe.core.request_view import RequestView
from iqprobe.core.result import Result
from iqprobe.schemas.tools import read_tools
from iqprobe.store.failures import Failure

# A request that no longer asks the question would give these whatever the server did.
_EXPECTATIONS = (
    "NO_TOOL_CALL",
    "UNEXPECTED_TOOL_CALL",
    "RESULT_NOT_USED",
    "TOOL_CHOICE_IGNORED",
    "ARG_MISSING_REQUIRED",
)
_ABOUT_ONE_TOOL = ("ARG_", "ARGS_", "BAD_ARGUMENTS", "UNKNOWN_TOOL")
# Positions, counts and ids differ from one request to the next, and a validator quotes its whole input.
_VARIABLE = re.compile(r"""\b(?=[\w-]*\d)[\w-]{20,}|\b(?:req|call|toolu)_\w+|\b\d+\w*|input(?:_value=|["']:).*""", re.S)
_WORD = re.compile(r"[\w$-]+")
_MESSAGE_CHARACTERS = 2000


@dataclass(frozen=True, slots=True)
class Fault:
    code: str
    said: str | None  # the server's own message, where the fault is one
    tools: frozenset[str]  # those called wrongly, where the fault is in one call

    @classmethod
    def of(cls, result: Result, code: str | None) -> "Fault | None":
        """The cause of the problem that has this code, or else of the first."""
        if result.exit_status != 1:
            return None
        for problem in result.problems:
            if any(found.is_error and code in (None, found.code) for found in problem):
                return cls._caused_by(problem[0], result)
        return None

    @classmethod
    def _caused_by(cls, cause: Finding, result: Result) -> "Fault":
        said = result.reply.error if cause.at == result.reply.error_at else None
        tools = _tools_at(cause, result) if cause.code.startswith(_ABOUT_ONE_TOOL) else frozenset()
        return cls(cause.code, said and said[:_MESSAGE_CHARACTERS], tools)

    def shows_in(self, result: Result) -> bool:
        causes = (problem[0] for problem in result.problems if problem[0].code == self.code)
        return result.exit_status == 1 and any(self._matches(self._caused_by(cause, result)) for cause in causes)

    def _matches(self, other: "Fault") -> bool:
        same_words = not self.said or _VARIABLE.sub("#", self.said) == _VARIABLE.sub("#", other.said or "")
        return same_words and self.tools <= other.tools

    @property
    def rests_on_the_question(self) -> bool:
        return self.code in _EXPECTATIONS

    @property
    def named(self) -> set[str]:
        """The words of the server's message, among which may be a tool or a keyword."""
        return words_in(self.said or "")

    def needed_tools(self, result: Result, asked: RequestView) -> set[str]:
        offered = {tool.name for tool in read_tools(asked.tools)}
        called = self.tools or {call.name for call in result.calls}
        needed = offered & {*called, *asked.forced_names}
        for name in called - offered:
            needed.update(get_close_matches(name, offered, 1, cutoff=0))  # the one that the model was after
        if self.rests_on_the_question and not needed:
            # Nothing says which tool should have been called, unless the question does.
            question = next((turn.text or "" for turn in reversed(asked.turns) if turn.role == "user"), "")
            return offered & words_in(question) or offered
        return needed


def rules_for(failure: Failure, rules: Rules) -> Rules:
    """A stored code is an error, even if only a --fail-on made it one at the time."""
    if failure.code not in CATALOG or CATALOG[failure.code].level == "error":
        return rules
    return replace(rules, levels={failure.code: "error", **rules.levels})


def words_in(text: str) -> set[str]:
    return {*_WORD.findall(text), *re.findall(r"[\w$.-]*\w", text, re.ASCII)}


def _tools_at(cause: Finding, result: Result) -> frozenset[str]:
    at = cause.at or ()
    sent = (as_text(call.name) for call in result.reply.calls if at[: len(call.at)] == call.at)
    in_text = (call.name for call in result.calls if call.dialect and call.at == at)
    return frozenset(filter(None, (*sent, *in_text)))
