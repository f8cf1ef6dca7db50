"""A gateway is recognised apart from the server behind it, and no reply through one blames the model for certain."""

import pytest

from iqprobe.checks.judge import judge
from iqprobe.core.exchange import Exchange
from tests.support.bodies import BAD_CALL, GOOD_CALL, REQUEST, encode

LITELLM = {"x-litellm-call-id": "***"}


def judged(body, **facts):
    return judge(Exchange(encode(body), REQUEST, **facts))


@pytest.mark.parametrize(
    ("name", "fields", "facts"),
    [
        ("litellm", {}, {"headers": LITELLM | {"x-portkey-trace-id": "1"}}),
        ("portkey", {}, {"headers": {"x-portkey-trace-id": "1"}}),
        ("helicone", {}, {"headers": {"helicone-id": "1"}}),
        ("cloudflare", {}, {"headers": {"cf-aig-log-id": "1"}}),
        ("kong", {}, {"headers": {"x-kong-llm-model": "openai/m"}}),
        ("new-api", {}, {"headers": {"x-oneapi-request-id": "1"}}),
        ("bifrost", {"extra_fields": {"provider": "vllm"}}, {}),
        ("vercel", {}, {"url": "https://ai-gateway.vercel.sh/v1/chat/completions"}),
        ("openrouter", {}, {"url": "https://openrouter.ai/api/v1/chat/completions"}),
        (None, {}, {"headers": {"x-kong-request-id": "1", "cf-ray": "1", "server": "envoy"}}),
        (None, {}, {"url": "https://nothelicone.ai/v1/chat/completions"}),
    ],
)
def test_signs(name, fields, facts):
    assert judged(GOOD_CALL | fields, **facts).to_dict()["gateway"] == name
    assert judged(BAD_CALL | fields, **facts).lead.is_in_doubt == (name is not None)


def test_the_server_behind_is_still_recognised():
    result = judged(GOOD_CALL | {"system_fingerprint": "vllm-0.33.0"}, headers=LITELLM)
    assert (result.server, result.gateway.name) == ("vllm", "litellm")


def test_a_gateway_that_picks_providers_has_no_upstream_to_test():
    fix = judged(BAD_CALL, url="https://openrouter.ai/api/v1/chat/completions").lead.fix
    assert "another provider" in fix
    assert "--upstream" not in fix


@pytest.mark.parametrize(("name", "words"), [("tools", "Don't set `drop_params`"), ("seed", "`drop_params: true`")])
def test_parameters_that_litellm_refuses(name, words):
    message = f"litellm.UnsupportedParamsError: openai does not support parameters: ['{name}'], for model=m."
    lead = judged({"error": {"message": message}}, status=400).lead
    assert lead.layer == "transport"
    assert f"allowed_openai_params: ['{name}']" in lead.fix
    assert words in lead.fix
