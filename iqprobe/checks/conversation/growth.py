"""Whether the prompt grew enough to hold the new results, going by the server's token counts.

iqprobe has no tokenizer, so it works with bounds that hold for any tokenizer.
"""

import re
from collections.abc import Iterator

from iqprobe.checks.conversation.records import ComparableCall, Continuation, ExchangeRecord, comparable, content_hash
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import dump_json
from iqprobe.core.paths import as_count, as_dict, dig, leaves
from iqprobe.core.request_view import RequestView
from iqprobe.core.result import Result
from iqprobe.schemas.tools import read_tools
from iqprobe.servers.known import exact_prompt_tokens, server_named

# What no tokenizer joins to its neighbour: a word, three digits, three characters of another script, or punctuation.
_PIECE = re.compile(r"[A-Za-z]+|\d{1,3}|[^\W\dA-Za-z_]{1,3}|[^\w\s]{2,}|[^\w\s](?![^\W\d])")
# A gateway that estimates its counts allows about four characters for a token. They must pass too.
_CHARACTERS_PER_TOKEN = 5
_MOST_CALL_MARKUP_TOKENS = 30
_MOST_TURN_MARKUP_TOKENS = 12
_MOST_OPENING_TOKENS = 6  # that end the model's turn and open its next one, with nothing between them
_FEWEST_RESULT_MARKUP_TOKENS = 2  # one that opens the results, and one that closes them
# A number, two long words, or two Chinese or Japanese characters. The lookahead lets matches overlap.
_QUOTABLE = re.compile(r"(?=((?<![\d.])\d[\d.]*\d|\b[^\W\d]{4,} [^\W\d]{4,}|[\u3040-\u9fff]{2}))")
_UNCERTAIN_FIX = "The counts alone do not prove this. `iqprobe doctor` shows whether results reach the model."
_TRIMMED_FIX = (
    "Earlier results did arrive, so the server or a gateway may be shortening the prompt to make it fit. "
    "Raise the server's context length."
)
_MEDIA_FIELDS = frozenset(
    {"image_url", "images", "source", "file", "file_id", "file_data", "fileData", "inline_data", "inlineData"}
    | {"input_audio", "video_url"}
)


def lasting_prompt_tokens(result: Result, request_view: RequestView) -> int | None:
    """None if the next prompt may rightly be without some of them: past reasoning, or what a hosted tool fetched."""
    has_reasoning = any(turn.has_reasoning for turn in request_view.turns)
    if has_reasoning or request_view.server_state or request_view.choice == "none" or result.reply.other_output:
        return None
    return result.reply.prompt_tokens


def writes_only_calls(result: Result, calls: list[ComparableCall]) -> bool:
    """Whether the completion's tokens are all the calls'. Reasoning, or text beside a call, may not be sent back."""
    reply, text = result.reply, _written("", calls)
    if result.reasoning or (reply.text or "").strip() or reply.others or _usage(result, "reasoning_tokens"):
        return False
    return _pieces(text) <= (reply.completion_tokens or 0) <= _most_tokens(text, len(calls))


def _usage(result: Result, *names: str) -> int | None:
    """A count at any depth of the reply's usage, since each protocol nests it differently."""
    counts = leaves(as_dict(dig(result.reply.document, "usage")))
    return next((as_count(count) for path, count in counts if path[-1] in names), None)


def _cached_tokens(result: Result) -> int | None:
    return _usage(result, "cached_tokens", "cache_read_input_tokens")


def check_growth(continuation: Continuation, record: ExchangeRecord, result: Result) -> Iterator[Finding]:
    """Notes on `record` whether results have been seen to arrive."""
    earlier, results = continuation.earlier, continuation.results
    before, after = earlier.prompt_tokens, result.reply.prompt_tokens
    record.has_held_results = earlier.has_held_results
    if not (before and after and results and record.model == earlier.model and _only_adds(continuation)):
        return
    growth, text = after - before, "\n".join(turn.text or "" for turn in results)
    # A count that stays or falls is made up, or leaves out what was cached.
    if growth <= 0 or not (earlier.calls and text.strip()):
        return
    is_exact = exact_prompt_tokens(result.reply.document) == after
    # The first test is the quick one, which a sound prompt usually fails.
    if growth < len(text) // _CHARACTERS_PER_TOKEN and growth < (needed := _fewest_tokens(text)):
        is_certain = _is_size_of_the_rest(continuation, growth)
        evidence = f"the new results alone take at least {needed:,}"
    elif _leaves_no_room(continuation, result, growth, text):
        # This rests on a few tokens, so it needs a server that is known to count what a template renders.
        is_certain = is_exact or bool(server_named(result.server).template_fix and not result.gateway)
        evidence = f"the model's own call took {earlier.completion_tokens:,} of them, which leaves no room for a result"
    else:
        record.has_held_results |= growth > (earlier.completion_tokens or 0) + _MOST_OPENING_TOKENS
        return
    if before < _pieces(_earlier_text(continuation)):
        return  # the count is not of the whole prompt
    if not is_exact and _may_leave_out_the_cache(continuation, result, after, text):
        return
    # A model that invents a result can hit on a phrase of the real one, so the cache is the better evidence.
    if _has_media(result) or (not _is_reply_cached(earlier, result) and _quotes(continuation, result, text)):
        return
    message = f"the prompt grew by only {growth:,} tokens since turn {earlier.turn}, and {evidence}"
    finding = Finding("TOOL_RESULT_DROPPED", message, request_at=results[0].at)
    if earlier.has_held_results:
        finding.level, finding.layer, finding.fix = "warning", "server", _TRIMMED_FIX
    elif not is_certain:
        finding.level, finding.fix = "warning", _UNCERTAIN_FIX
    yield finding


def _only_adds(continuation: Continuation) -> bool:
    request_view, before, now = continuation.request_view, continuation.earlier.request, continuation.hashes
    if now.tools != before.tools or request_view.choice == "none":
        return False
    if request_view.may_trim and any(turn.role == "tool" for turn in request_view.turns[: continuation.start]):
        return False  # the server was allowed to clear old results
    if request_view.continues:
        return now.system_without_digits == before.system_without_digits
    return continuation.keeps_history and not request_view.server_state


def _written(text: str, calls: list[ComparableCall]) -> str:
    return " ".join([text, *(f"{call.name} {call.arguments}" for call in calls)])


def _pieces(text: str) -> int:
    return len(_PIECE.findall(text))


def _fewest_tokens(text: str) -> int:
    return min(_pieces(text), len(text) // _CHARACTERS_PER_TOKEN)


def _most_tokens(text: str, calls: int, turns: int = 0) -> int:
    """Two bytes for a token is about twice what ordinary text takes."""
    markup = _MOST_CALL_MARKUP_TOKENS * calls + _MOST_TURN_MARKUP_TOKENS * turns
    return len(text.encode("utf-8", "replace")) // 2 + markup


def _is_size_of_the_rest(continuation: Continuation, growth: int) -> bool:
    """Whether the prompt grew by just as much as all that is new besides the results."""
    calls, turns = continuation.earlier.calls, continuation.new_turns
    others = [turn for turn in turns if turn.role != "tool"]
    text = _written(" ".join(f"{turn.text or ''} {turn.reasoning}" for turn in others), calls)
    return _fewest_tokens(_written("", calls)) <= growth <= _most_tokens(text, len(calls), len(turns))


def _leaves_no_room(continuation: Continuation, result: Result, growth: int, results: str) -> bool:
    """For a short result: whether the prompt grew by the model's own turn and the next turn's opening, and no more."""
    earlier = continuation.earlier
    room = growth - (earlier.completion_tokens or 0)
    if not (earlier.completion_tokens and 0 <= room <= _MOST_OPENING_TOKENS):
        return False
    needed = _pieces(results) + _FEWEST_RESULT_MARKUP_TOKENS
    if _is_reply_cached(earlier, result):
        return room < needed
    if not (earlier.writes_only_calls and _keeps_the_calls(continuation)):
        return False
    # A template may write the arguments without the spaces that the model put after each colon and comma.
    spaces = sum(call.arguments.count(": ") + call.arguments.count(", ") for call in earlier.calls)
    return room + spaces < needed


def _is_reply_cached(earlier: ExchangeRecord, result: Result) -> bool:
    """Whether the server reused all of its earlier reply, which shows that the prompt has it token for token."""
    whole = (earlier.prompt_tokens or 0) + (earlier.completion_tokens or 0)
    # The last token of a reply is never read back, so it may not be in the cache.
    return _cached_tokens(result) in (whole - 1, whole)


def _keeps_the_calls(continuation: Continuation) -> bool:
    returned = comparable(call for turn in continuation.new_turns for call in turn.calls)
    return content_hash(None, returned) == continuation.earlier.content


def _earlier_text(continuation: Continuation) -> str:
    turns = continuation.request_view.turns[: continuation.start]
    tools = [tool for tool in read_tools(continuation.request_view.tools) if not tool.declaration.get("defer_loading")]
    return " ".join([*(turn.text or "" for turn in turns), *(f"{tool.name} {tool.description}" for tool in tools)])


def _may_leave_out_the_cache(continuation: Continuation, result: Result, count: int, results: str) -> bool:
    """Some gateways count only what was not cached. Then the count could be that of the new turns alone."""
    calls = continuation.earlier.calls
    most = _most_tokens(_written(results, calls), len(calls), len(continuation.new_turns))
    return bool(_cached_tokens(result)) and _fewest_tokens(results) <= count <= most


def _has_media(result: Result) -> bool:
    """An agent that drops an old screenshot makes room for a new result, with no change in the history's text."""
    request = result.exchange.request if result.exchange else None
    history = {key: value for key, value in as_dict(request).items() if key != "tools"}
    return any(not _MEDIA_FIELDS.isdisjoint(path) for path, _ in leaves(history))


def _quotes(continuation: Continuation, result: Result, results: str) -> bool:
    """Whether the reply repeats a number or a phrase that only the results hold, which shows that they arrived."""
    said = " ".join([result.text or "", result.reasoning or "", *(dump_json(call.args) for call in result.calls)])
    known = _written(_earlier_text(continuation), continuation.earlier.calls)
    return bool((_quotable(said) & _quotable(results)) - _quotable(known))


def _quotable(text: str) -> set[str]:
    return set(_QUOTABLE.findall(text.lower()))
