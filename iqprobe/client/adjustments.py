"""Change iqprobe's own temperature and token limit when a server refuses them. A user's request is never changed."""

import re
from dataclasses import dataclass, replace
from typing import Any

from iqprobe.checks.server_error import read_server_error
from iqprobe.core.jsontext import encode_json
from iqprobe.core.result import Result
from iqprobe.inputs.payload import FIRST_LIMIT, Payload

_LIMIT, _NEWER_LIMIT = "max_tokens", "max_completion_tokens"
_OPTIONAL_FIELDS = ("temperature", "stream_options")

# If a context leaves less than this for the reply, the context is at fault and the limit is not.
_SMALLEST_USEFUL_LIMIT = 128
# The limits to try in turn when a server asks for a higher one, and does not say how high.
_HIGHER_LIMITS = (16, 256, 2048, 8192, 32768, 65536)
# A prompt's length is estimated on the high side, since a limit that does not fit costs another request.
_BYTES_PER_TOKEN = 3
_TEMPLATE_TOKENS = 256
# Some servers need the total to stay below the context length.
_SPARE_TOKENS = 1


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


# A validator may quote the request back, and the fields in that quotation are not what it refuses.
_QUOTED_REQUEST = _pattern(r"""['"]input['"]: ?[{\[].*|input_value=[{\[].*""")
_RATE_LIMIT = _pattern(r"rate.?limit|per (min|day)")
_NAMES_LIMIT = _pattern(r"max[ _-]?((completion|output|new)[ _-]?)?tokens|num_predict")
_NAMES_REPLY_LENGTH = _pattern(r"(in|for) the (completion|output)|(output|completion) tokens")
_THINKING_BUDGET = _pattern(r"budget_?tokens|thinking.?budget")
_CONTEXT_LENGTH = _pattern(
    r"(?:context[ _](?:length|size|window)|max_model_len|max_total_tokens)\D{0,25}(\d+)"
    r"|context limit: \d+ \+ \d+ > (\d+)|tokens \+ \S+ must be <= (\d+)"
)
# "At least N input tokens" is only the smallest number that would not fit, and is not the prompt's length.
_PROMPT_LENGTH = _pattern(
    r"(?<!at least )(?<!upper bound for )\b(\d+) (?:tokens )?"
    r"(?:`?inputs?`? tokens|in (?:the messages|your prompt)|from the input)|context limit: (\d+) \+"
)
_RANGE = _pattern(r"[\[(](\d+), ?(\d+)[\])]|between (\d+) and (\d+)")
_TOO_HIGH = _pattern(
    r"too (large|high|big)|(not|n't) (be )?(greater|more|larger)|(?<!not )(?<!not be )less than|at most|exceed|<="
    r"|maximum|fewer|不能(大于|超过)"
)
_TOO_LOW = _pattern(r"too (small|low)|greater than|less than|at least|minimum|>=?|higher|不能小于|必须大于")
_NUMBER = re.compile(r"(?<![\w.-])(?<!code: )(?<!status )\d{1,7}(?![\w-])")


@dataclass(frozen=True, slots=True)
class Adjustments:
    """What a server is known to need from a built-in request."""

    dropped: frozenset[str] = frozenset()
    renames_limit: bool = False
    min_limit: int = 1
    max_limit: int | None = None
    context_length: int | None = None
    room: int | None = None  # what the context leaves after one particular prompt; `merged` does not take it over

    def apply(self, payload: Payload) -> dict[str, Any]:
        """The request to send."""
        if not payload.built_in:
            return payload.request
        dropped = self.dropped - payload.user_fields
        request = {name: value for name, value in payload.request.items() if name not in dropped}
        if _has_own_limit(payload):
            limit = request.pop(_LIMIT)
            request[_NEWER_LIMIT if self.renames_limit else _LIMIT] = (
                limit if payload.limit_is_fixed else self._fit(limit, request)
            )
        return request

    def merged(self, other: "Adjustments") -> "Adjustments":
        return replace(
            self,
            dropped=self.dropped | other.dropped,
            renames_limit=self.renames_limit or other.renames_limit,
            min_limit=max(self.min_limit, other.min_limit),
            max_limit=_smallest(self.max_limit, other.max_limit),
            context_length=_smallest(self.context_length, other.context_length),
        )

    def after(self, result: Result, payload: Payload) -> "Adjustments | None":
        """What to try next, or None if nothing that iqprobe chose was refused, or ended the reply."""
        if not payload.built_in:
            return None
        if not (complaint := _complaint(result)):
            return self._after_cut(result, payload) if result.reply.stop == "length" else None
        if _RATE_LIMIT.search(complaint):
            return None  # such a message may suggest a lower max_tokens, but it states no bound on it
        sent = self.apply(payload)
        for name in _OPTIONAL_FIELDS:
            if name in sent and name not in payload.user_fields and name in complaint.lower():
                return replace(self, dropped=self.dropped | {name})
        if not _has_own_limit(payload):
            return None
        limit = sent[_NEWER_LIMIT if self.renames_limit else _LIMIT]
        adjusted = self._after_limit_refused(complaint, limit)
        return adjusted if adjusted and adjusted.apply(payload) != sent else None

    def _after_cut(self, result: Result, payload: Payload) -> "Adjustments | None":
        """The limit was fitted to an estimate of the prompt. The reply gives the true count, which may leave more."""
        prompt_tokens = result.reply.prompt_tokens
        if not (self.context_length and prompt_tokens and _has_own_limit(payload)) or self.room:
            return None
        exact = replace(self, room=self.context_length - prompt_tokens - _SPARE_TOKENS)
        name = _NEWER_LIMIT if self.renames_limit else _LIMIT
        return exact if exact.apply(payload)[name] > self.apply(payload)[name] else None

    def _fit(self, limit: int, request: dict[str, Any]) -> int:
        room = self.room
        if room is None and self.context_length:
            prompt_tokens = len(encode_json(request)) // _BYTES_PER_TOKEN + _TEMPLATE_TOKENS
            room = max(self.context_length - prompt_tokens, _SMALLEST_USEFUL_LIMIT)
        return max(_smallest(limit, self.max_limit, room) or limit, self.min_limit)

    def _after_limit_refused(self, complaint: str, limit: int) -> "Adjustments | None":
        names_limit = _NAMES_LIMIT.search(complaint)
        context_length = _first_number(_CONTEXT_LENGTH, complaint)
        if context_length and (names_limit or _NAMES_REPLY_LENGTH.search(complaint)):
            return self._within_context(context_length, _first_number(_PROMPT_LENGTH, complaint), limit)
        if not names_limit:
            return None
        numbers = {int(number) for number in _NUMBER.findall(complaint)}
        above = min((number for number in numbers if number > limit), default=None)
        below = max((number for number in numbers if 1 < number < limit), default=None)
        if _THINKING_BUDGET.search(complaint):
            # The limit covers the thinking and the answer, and no API has a budget under 1,024 tokens.
            return replace(self, min_limit=above + FIRST_LIMIT if above else _higher_limit(max(limit, 1024)))
        if stated_range := _RANGE.search(complaint):
            lowest, highest = (int(number) for number in stated_range.groups() if number)
            return replace(self, min_limit=max(lowest, 1), max_limit=highest)
        if _TOO_HIGH.search(complaint):
            return replace(self, max_limit=below or max(limit // 2, _SMALLEST_USEFUL_LIMIT))
        if _TOO_LOW.search(complaint):
            return replace(self, min_limit=above or _higher_limit(limit))
        return replace(self, renames_limit=True)

    def _within_context(self, context_length: int, prompt_tokens: int | None, limit: int) -> "Adjustments | None":
        room = context_length - (prompt_tokens or _TEMPLATE_TOKENS) - _SPARE_TOKENS
        if not prompt_tokens and (room >= limit or room < _SMALLEST_USEFUL_LIMIT):
            room = min(limit, context_length) // 2
        if room < _SMALLEST_USEFUL_LIMIT:
            return None
        return replace(self, context_length=context_length, room=room)


def _has_own_limit(payload: Payload) -> bool:
    return _LIMIT in payload.request and payload.user_fields.isdisjoint((_LIMIT, _NEWER_LIMIT))


def _complaint(result: Result) -> str:
    """The server's error message, whether it came with an error status or inside a 200."""
    exchange = result.exchange
    if exchange is None or not (result.reply.error or (exchange.status or 200) >= 400):
        return ""
    return _QUOTED_REQUEST.sub("", read_server_error(exchange, result.reply).message)


def _first_number(pattern: re.Pattern[str], text: str) -> int | None:
    match = pattern.search(text)
    return int(next(filter(None, match.groups()))) if match else None


def _higher_limit(limit: int) -> int:
    return next((higher for higher in _HIGHER_LIMITS if higher > limit), limit)


def _smallest(*limits: int | None) -> int | None:
    return min(filter(None, limits), default=None)
