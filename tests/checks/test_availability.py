"""Busy is not broken: overload, rate limits and an empty account, and errors that only look like them."""

import pytest

from iqprobe import check, retry_message
from iqprobe.checks.availability import waiting_can_help
from tests.support.bodies import REQUEST, chunk, completion, encode, sse
from tests.wire import replies
from tests.wire.replies import codes, named, ndjson, request


def error(message, **fields):
    return {"error": {"message": message, **fields}}


CURRENT_QUOTA = "You exceeded your current quota, please check your plan and billing details."
PASSING = [
    error("Overloaded"),
    error("Try later", type="overloaded_error"),
    error("Provider returned error", code=429),
    error("Provider returned error", code="503"),
    error("Try later", status="RESOURCE_EXHAUSTED"),
    error("Try later", code="Throttling.RateQuota"),
    error("Flex tier capacity exceeded", code="capacity_exceeded"),
    error("The engine is currently overloaded, please try again later"),
    error("The server cluster is currently under high load"),
    error("Rate limit reached for model `m` on requests per min (RPM)"),
    error("You've hit the rate limit, and we can't serve you"),
    error("litellm.RateLimitError: slow down"),
    error("""Upstream said {'error': {'message': 'Too many requests'}}"""),
    error("Loading model"),
    error("当前分组上游负载已饱和，请稍后再试"),
    error("您当前使用该API的并发数过高，请降低并发", code="1302"),
    error("该模型当前访问量过大，请您稍后再试", code="1305"),
    error(CURRENT_QUOTA, code=429, details=[{"quotaId": "RequestsPerMinute"}, {"retryDelay": "7s"}]),
    {"error": "server busy, please try again.  maximum pending requests exceeded"},
    {"error": "Model org/m is currently loading"},
    {"object": "error", "message": "Service unavailable."},
    {"detail": "The request queue is full."},
    {"error_code": 18, "error_msg": "Open api qps request limit reached"},
    {"base_resp": {"status_code": 1002, "status_msg": "rate limit exceeded(RPM)"}},
    [error("The model is overloaded.", status="UNAVAILABLE")],
]
LASTING = [
    error("Your credit balance is too low to access the API.", type="invalid_request_error"),
    error(CURRENT_QUOTA, code="insufficient_quota"),
    error(CURRENT_QUOTA, code=429, details=[{"quotaId": "RequestsPerDay"}, {"retryDelay": "7s"}]),
    error("Request too large on tokens per minute (TPM)", code="rate_limit_exceeded"),
    error("Rate limit reached on tokens per day (TPD)"),
    error("user quota is not enough", code="insufficient_user_quota"),
    error("The request failed.", code="AccountOverdueError"),
    error("您的账户已欠费，请充值后重试。", code="1113"),
    error("用户额度不足, 剩余额度: 0"),
    {"code": "Arrearage", "message": "Access denied, please make sure your account is in good standing."},
    {"code": 30011, "message": "Your paid balance is insufficient. Please top up and try again.", "data": None},
]


@pytest.mark.parametrize("status", [200, 400, 403, 429, 500])
def test_unavailable_in_any_status(status):
    for body in PASSING + LASTING:
        result = check(encode(body), REQUEST, status=status)
        assert (codes(result), result.exit_status, retry_message(result)) == (["UNAVAILABLE"], 2, ""), body
        assert waiting_can_help(result) == (body in PASSING), body


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("TEMPLATE_ERROR", "Jinja: raise_exception(Service unavailable for system messages)"),
        ("CONTEXT_TOO_SMALL", "Resource exhausted: the prompt exceeds the context length"),
        ("PARSER_FAILED", "Failed to parse input at pos 0: The server is busy, rate limit exceeded"),
        ("PARSER_FAILED", """error parsing tool call: raw='{"message": "insufficient balance"'"""),
        ("ERROR_IN_BODY", 'Unexpected text "Service unavailable" after the call'),
        ("ERROR_IN_BODY", """Bad call {"note": "too many requests"}"""),
        ("PARAMETER_REJECTED", "Unknown parameter: rate_limit"),
        ("ERROR_IN_BODY", "Streaming is unavailable with n > 1"),
        ("ERROR_IN_BODY", "No overloaded function matches"),
        ("ERROR_IN_BODY", "error loading model: tensor is missing"),
        ("PARAMETER_REJECTED", "max_tokens must be at most 429"),
        ("ERROR_IN_BODY", "The server had an error. Please try again later."),
    ],
)
@pytest.mark.parametrize("status", [200, 400, 500])
def test_a_fault_that_only_sounds_busy(code, message, status):
    result = check(encode(error(message)), REQUEST, status=status)
    assert (codes(result), result.exit_status, waiting_can_help(result)) == ([code], 1, False)


def test_a_template_error_behind_a_gateways_502_is_still_a_fault():
    assert codes(check(encode(error("Jinja failed", code=502)), REQUEST, status=502)) == ["TEMPLATE_ERROR"]


def test_a_provider_that_fails_in_a_gateways_stream_is_not_busy():
    body = sse(chunk({"content": "It is"}), error("The provider closed the connection", code=502))
    assert codes(check(body, REQUEST)) == ["ERROR_IN_BODY"]


@pytest.mark.parametrize(
    "message",
    [
        "litellm.InternalServerError: InternalServerError: OpenAIException - Connection error.. Received Model Group=m",
        "litellm.InternalServerError: Hosted_vllmException - Cannot connect to host 127.0.0.1:9 ssl:default",
        "litellm.APIConnectionError: OllamaException - [Errno 111] Connection refused",
        "upstream error: do request failed",
        "dial tcp: lookup vllm on 127.0.0.11:53: no such host",
    ],
)
def test_a_gateway_whose_upstream_is_down_was_not_tested(message):
    result = check(encode(error(message)), REQUEST, status=500)
    assert (codes(result), result.exit_status, waiting_can_help(result)) == (["UNAVAILABLE"], 2, False)
    assert "server behind it" in result.lead.fix


def test_an_answer_about_rate_limits_is_an_answer():
    assert check(encode(completion("Service unavailable: rate limit exceeded.")), REQUEST).findings == []


def streams_that_fail_after_text():
    busy = {"code": "rate_limit_exceeded", "message": "Later."}
    yield "openai-chat", sse(chunk({"content": "It is"}), {"error": busy})
    yield "openai-chat", sse(chunk({"content": "It is"}), chunk({}, "insufficient_system_resource"))
    events = list(replies.anthropic_events(replies.anthropic("It is sunny.")))[:3]
    yield "anthropic", named(*events, {"type": "error", "error": {"type": "overloaded_error", "message": "Later."}})
    events = list(replies.responses_events(replies.responses("It is sunny.")))[:3]
    yield "openai-responses", named(*events, {"type": "error", **busy})
    failed = replies.responses(status="failed", error=busy)
    yield "openai-responses", named(*events, {"type": "response.failed", "response": failed})
    yield "ollama", ndjson(next(replies.ollama_events(replies.ollama("It is"))), {"error": "server busy"})
    yield "gemini", sse(replies.gemini_chunk({"text": "It is"}), error("Later.", code=503), done=False)


@pytest.mark.parametrize(("protocol", "body"), list(streams_that_fail_after_text()))
def test_overload_in_the_middle_of_a_stream(protocol, body):
    result = check(body, request(protocol, True))
    assert (result.lead.code, result.exit_status, waiting_can_help(result)) == ("UNAVAILABLE", 2, True)


@pytest.mark.parametrize(("status", "body"), [(200, b"Too Many Requests"), (500, b"no healthy upstream"), (503, b"")])
def test_a_body_of_plain_text(status, body):
    assert codes(check(body, REQUEST, status=status)) == ["UNAVAILABLE"]
