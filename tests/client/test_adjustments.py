"""A server's refusal of iqprobe's own temperature or token limit is never that server's fault."""

import asyncio
from pathlib import Path

import pytest

from iqprobe.checks.case import Rules
from iqprobe.client.endpoint import Endpoint
from iqprobe.client.session import Session
from iqprobe.inputs.payload import built_in
from iqprobe.store.runs import RunStore
from tests.support.bodies import GOOD_CALL, REQUEST, TEXT, completion, encode
from tests.support.server import Answer

PROMPT = 300  # tokens
CONTEXT_REFUSALS = [
    "'max_tokens' or 'max_completion_tokens' is too large: {limit}. This model's maximum context length is {context} "
    "tokens and your request has 300 input tokens ({limit} > {context} - 300).",
    "This model's maximum context length is {context} tokens. However, you requested {total} tokens "
    "(300 in the messages, {limit} in the completion). Please reduce the length of the messages or completion.",
    "This model's maximum context length is {context} tokens. However, you requested {limit} output tokens and your "
    "prompt contains at least 1 input tokens.",
    "max_tokens={limit} cannot be greater than max_model_len={context}. Please request fewer output tokens.",
    "Requested token count exceeds the model's maximum context length of {context} tokens. You requested a total of "
    "{total} tokens: 300 tokens from the input messages and {limit} tokens for the completion.",
    "max_completion_tokens is too large: {limit}.This model supports at most {context} completion tokens.",
    "`inputs` tokens + `max_new_tokens` must be <= {context}. Given: 300 `inputs` tokens and {limit} `max_new_tokens`",
    "input length and `max_tokens` exceed context limit: 300 + {limit} > {context}",
]


def refusal(message, status=400):
    return Answer({"error": {"message": message}}, status)


def limit_of(seen):
    return seen.json.get("max_tokens") or seen.json["max_completion_tokens"]


def with_context(context, wording, thinks=0):
    def answer(seen):
        limit = limit_of(seen)
        if PROMPT + limit > context:
            return refusal(wording.format(limit=limit, context=context, total=PROMPT + limit))
        return TEXT if limit > thinks else completion(finish="length", usage=(PROMPT, limit), reasoning_content="Hmm")

    return answer


def ask_together(server, *rounds, context_length=None):
    """Each round is a list of limits that are sent at once."""

    async def work():
        async with Session(Endpoint(server.url, "m"), RunStore(Path("runs")).create("test"), Rules()) as session:
            session.context_length = context_length
            for limits in rounds:
                server.seen.clear()
                asking = [session.ask(built_in("Hi", max_tokens=n), session.run.next_folder()) for n in limits]
                assert all(result.ok for result in await asyncio.gather(*asking))

    asyncio.run(work())
    return sorted(map(limit_of, server.posts))


@pytest.mark.parametrize("wording", CONTEXT_REFUSALS)
@pytest.mark.parametrize(("context", "thinks"), [(1024, 0), (4096, 1500)])
def test_the_limit_is_fitted_to_the_context(cli, fake, wording, context, thinks):
    server = fake(with_context(context, wording, thinks))
    assert cli("ping", "--base-url", server.url).status == 0
    assert len(server.posts) <= 4


@pytest.mark.parametrize("wording", [CONTEXT_REFUSALS[0], "Bad request"])
def test_a_model_that_thinks_past_the_context_is_untested(cli, fake, wording):
    done = cli("ping", "--base-url", fake(with_context(4096, wording, thinks=5000)).url, "--json")
    assert (done.status, done.codes) == (2, ["THINKING_UNFINISHED"])


def test_a_prompt_that_does_not_fit_is_still_a_fault(cli, fake):
    server = fake(with_context(256, CONTEXT_REFUSALS[1]))
    done = cli("ping", "--base-url", server.url, "--json")
    assert (done.status, done.codes, len(server.posts)) == (1, ["CONTEXT_TOO_SMALL"], 1)


@pytest.mark.parametrize(
    ("lowest", "highest", "message", "later"),
    [
        (1025, 10**6, "`max_tokens` must be greater than `thinking.budget_tokens`.", [2048, 2048, 8192]),
        (4001, 10**6, "max_completion_tokens must be greater than thinking_budget [4000]", [5024, 5024, 8192]),
        (16, 10**6, "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16", [16, 96, 8192]),
        (16, 10**6, "max_tokens cannot be less than 16", [16, 96, 8192]),
        (10, 10**6, "max_tokens was reached. Please try again with higher max_tokens.", [16, 96, 8192]),
        (1, 2000, "Range of max_tokens should be [1, 2000]", [1, 96, 2000]),
        (1, 4096, "Error code: 400 - `max_tokens` must be less than or equal to `4096`", [1, 96, 4096]),
    ],
)
def test_a_learned_bound_moves_only_the_limits_beyond_it(home, fake, lowest, highest, message, later):
    server = fake(lambda seen: TEXT if lowest <= limit_of(seen) <= highest else refusal(message))
    assert ask_together(server, [1, 96, 8192], [1, 96, 8192]) == later


def test_a_known_context_needs_no_refusal(home, fake):
    small, large = ask_together(fake(TEXT), [96, 8192], context_length=2048)
    assert small == 96 and 1024 < large < 2048


@pytest.mark.parametrize("status", [200, 400, 422, 500, 503])
def test_a_refused_temperature_is_left_out(cli, fake, status):
    refused = refusal("Temperature must be strictly positive", status)
    server = fake(lambda seen: refused if "temperature" in seen.json else GOOD_CALL)
    assert cli("tool-probe", "--base-url", server.url, "--repeat", 3, "--concurrency", 1).status == 0
    assert ["temperature" in seen.json for seen in server.posts] == [True, False, False, False]


def test_a_request_that_is_quoted_in_an_error_changes_nothing(cli, fake):
    server = fake(refusal("[{'loc': ('body', 'tools'), 'input': {'temperature': 0, 'max_tokens': 1024}}]"))
    assert cli("tool-probe", "--base-url", server.url).status == 1
    assert len(server.posts) == 1


def test_what_the_user_chose_is_never_changed(cli, fake, save):
    cold = fake(refusal("temperature must be 1"))
    assert cli("tool-probe", "--base-url", cold.url, "--set", "temperature=0.2").status == 1
    assert cli("tool-probe", save("ask.json", REQUEST | {"temperature": 0}), "--base-url", cold.url).status == 1
    small = fake(with_context(1024, CONTEXT_REFUSALS[0]))
    assert cli("ping", "--base-url", small.url, "--max-tokens", 1024).status == 1
    assert (len(cold.posts), len(small.posts)) == (2, 1)


def test_setting_one_option_leaves_the_others_adjustable(cli, fake):
    refused = refusal("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    server = fake(lambda seen: refused if "max_tokens" in seen.json else GOOD_CALL)
    assert cli("tool-probe", "--base-url", server.url, "--set", "temperature=0.2").status == 0
    assert (server.posts[-1].json["temperature"], server.posts[-1].json["max_completion_tokens"]) == (0.2, 1024)


def test_no_budget_to_adjust_is_untested(cli, fake):
    server = fake(refusal("temperature must be 1"))
    done = cli("tool-probe", "--base-url", server.url, "--model", "m", "--max-requests", 1, "--json")
    assert (done.status, done.codes) == (2, ["OVER_LIMIT"])


@pytest.mark.parametrize(("usage", "code"), [((20, 8), "OUTPUT_CAPPED"), ((200, 56), "CONTEXT_TOO_SMALL")])
def test_a_reply_that_the_server_cut_short_can_be_ignored(cli, fake, usage, code):
    url = fake(completion(finish="length", usage=usage, reasoning_content="Hmm")).url
    assert cli("ping", "--base-url", url, "--json").codes == [code]
    assert cli("ping", "--base-url", url, "--ignore", code).status == 0


OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}


@pytest.mark.parametrize(
    ("body", "status", "sends"),
    [
        (b"event: error\ndata: %s\n\n" % encode(OVERLOADED), 200, 2),
        ({"error": {"message": "Provider returned error", "code": 429}}, 200, 2),
        ({"object": "error", "message": "Service unavailable."}, 500, 2),
        ({"error": {"message": "You exceeded your current quota", "code": "insufficient_quota"}}, 429, 1),
        ({"error": {"message": "Request too large on tokens per minute (TPM)", "code": "rate_limit_exceeded"}}, 413, 1),
    ],
)
def test_a_busy_server_is_retried_only_where_waiting_helps(cli, fake, body, status, sends):
    server = fake(Answer(body, status, {"retry-after": "0"}), TEXT)
    assert cli("ping", "--base-url", server.url).status == (0 if sends == 2 else 2)
    assert len(server.posts) == sends


def test_a_busy_reply_does_not_settle_the_root(cli, fake):
    def only_without_v1(seen):
        return TEXT if seen.path == "/chat/completions" else Answer({"error": "not found"}, 404)

    server = fake(Answer({"error": "busy"}, 503, {"retry-after": "0"}), only_without_v1)
    assert cli("ping", "--base-url", server.root, "--model", "m").status == 0


def test_a_limit_that_was_fitted_to_an_estimate_is_fitted_again_to_the_true_count(home, fake):
    server = fake(completion(finish="length", usage=(10, 1750), reasoning_content="Hmm"), TEXT)
    ask_together(server, [8192], context_length=2048)
    first, second = map(limit_of, server.posts)
    assert first < second == 2037
