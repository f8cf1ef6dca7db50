"""What counts as a credential, and what does not."""

import json

import pytest

from iqprobe.core.jsontext import clip
from iqprobe.store import masking
from iqprobe.store.credentials import Secret, find_secrets, in_environment
from iqprobe.store.masking import Masker, mask_headers, mask_url

PLAIN = "plum-orchard-77"  # nothing but its place says that it is a secret
RANDOM = "q8Zr2Lm7Vx4Tn9Kc5Wb1"
UUID = "6b1f0c52-93de-4a77-8c10-5e2d7f4a9b38"


def found_in(request=None, **others):
    return {secret.value for secret in find_secrets(request=request, body=json.dumps(request).encode(), **others)}


@pytest.mark.parametrize(
    "fields",
    [
        {"api_key": PLAIN},
        {"apiKey": PLAIN},
        {"extra_body": {"litellm_params": {"aws_secret_access_key": PLAIN}}},
        {"extra_headers": {"X-Auth": PLAIN, "X-Team": "agents-of-2027"}},
        {"extra_headers": [["Authorization", f"Bearer {PLAIN}"]]},
        {"tools": [{"type": "mcp", "headers": [{"name": "Cookie", "value": f"a=b; sid={PLAIN}"}]}]},
        {"tools": [{"type": "mcp", "authorization": PLAIN}]},
        {"tools": [{"type": "mcp", "server_url": f"https://mcp.example/sse?token={PLAIN}"}]},
        {"mcp_servers": [{"type": "url", "name": "files", "authorization_token": PLAIN}]},
        {"mcp_servers": [{"env": {"SEARCH_KEY": PLAIN}}]},
        {"messages": [{"content": [{"type": "tool_use", "input": {"password": PLAIN}}]}]},
    ],
    ids=json.dumps,
)
def test_a_credential_in_a_field_of_the_body(fields):
    assert found_in(fields) == {PLAIN}


@pytest.mark.parametrize(
    "fields",
    [
        {"max_tokens": 1024, "eos_token": "<|im_end|>", "prompt_cache_key": UUID, "user": RANDOM},
        {"metadata": {"author": "someone-else", "group_key": "experiment-12", "api_key_alias": "production"}},
        {"tools": [{"parameters": {"properties": {"api_key": {"type": "string", "description": "The API key."}}}}]},
        {"tools": [{"input_schema": {"api_key": "your key for the service"}}]},
        {"messages": [{"content": [{"type": "thinking", "signature": RANDOM}, {"input": {"key": RANDOM}}]}]},
        {"contents": [{"parts": [{"thoughtSignature": RANDOM, "args": {"page_token": RANDOM}}]}]},
        {"messages": [{"content": "The risk-assessment-framework-2027 needs api_key = os.environ.get('KEY')."}]},
    ],
    ids=json.dumps,
)
def test_ordinary_fields_are_no_credentials(fields):
    assert found_in(fields) == set()


@pytest.mark.parametrize(
    "name", ["ANTHROPIC_AUTH_TOKEN", "HF_TOKEN", "PGPASSWORD", "MYSQL_PWD", "OPENAI_API_KEY_2", "API_KEY_PROD", "X_KEY"]
)
def test_a_credential_variable(name):
    assert in_environment({name: PLAIN}) == [Secret(PLAIN, name)]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", f"postgres://app:{PLAIN}@db/main"),
        ("ANTHROPIC_CUSTOM_HEADERS", f"X-Team: agents\nX-Api-Key: {PLAIN}"),
    ],
)
def test_a_credential_inside_a_variable(name, value):
    assert Secret(PLAIN, name) in in_environment({name: value})


def test_ordinary_variables_are_no_credentials():
    environ = {
        "TOKENIZERS_PARALLELISM": "disabled-here",
        "TOKEN_ENCODING": "cl100k_base",
        "MAX_THINKING_TOKENS": "32000000",
        "PWD": "/home/me/project",
        "SSH_AUTH_SOCK": "agent.12345",
        "GOOGLE_APPLICATION_CREDENTIALS": "/etc/google/account.json",
        "API_KEY_FILE": "keys/first.txt",
        "COMMIT_URL": f"https://git.example/commit/{RANDOM}",
        "GIT_AUTHOR_NAME": "Some Body",
        "OPENAI_MODEL": "Qwen2.5-72B-Instruct",
        "POSTGRES_PASSWORD": "postgres",
    }
    assert in_environment(environ) == []


@pytest.mark.parametrize(
    ("name", "value", "in_the_body", "is_secret"),
    [
        ("X-Model", "Qwen2.5-72B-Instruct", False, False),
        ("X-Route", "Meta-Llama-3.1-405B-Instruct-FP8", True, False),
        ("x-portkey-provider", "azure-openai", True, False),
        ("X-Session-Id", UUID, False, False),
        ("X-Session-Id", RANDOM, True, False),
        ("X-Session-Id", RANDOM, False, True),
        ("X-Model", f"sk-{RANDOM}", True, True),
        ("X-Tenant", UUID, True, False),
        ("X-Tenant", UUID, False, True),
        ("X-Tenant", "plum-orchard-4711", False, True),
        ("X-Gateway", RANDOM, True, True),
        ("Ocp-Apim-Subscription-Key", PLAIN, True, True),
    ],
)
def test_a_header(name, value, in_the_body, is_secret):
    request = {"user": value} if in_the_body else {}
    assert (value in found_in(request, headers=[(name, value)])) is is_secret


def test_every_cookie_is_a_secret_but_a_plain_word_that_the_request_holds():
    values = {f"crumb{number:04}" for number in range(300)} | {"onlyletters"}
    header = "; ".join(f"c{index}={value}" for index, value in enumerate([*values, "get_weather"]))
    assert found_in({"tools": [{"name": "get_weather"}]}, headers=[("Cookie", header)]) == values


@pytest.mark.parametrize(
    ("url", "masked"),
    [
        ("http://me:a/b@host/v1", "http://***@host/v1"),
        ("http://me:a@b/c:d@host:8000/v1", "http://***@host:8000/v1"),
        ("http://me:1234/abcd@host.example/v1", "http://***@host.example/v1"),
        ("http://me:a?b#c@host/v1?alt=sse", "http://***@host/v1?alt=sse"),
        ("me:a/b@host", "***@host"),
        ("http://me:pw@host/run/@cf/model?to=a@b.example", "http://***@host/run/@cf/model?to=***"),
        ("http://host:8000/run/@cf/model", "http://host:8000/run/@cf/model"),
        (f"http://host/{RANDOM}/v1?{RANDOM}", "http://host/***/v1?***"),
        (f"http://host/token/{PLAIN}/v1", "http://host/token/***/v1"),
        ("http://host/deployments/gpt4o2024a1b2c3d4e5/chat", "http://host/deployments/gpt4o2024a1b2c3d4e5/chat"),
        ("http://host/Qwen2.5-72B-Instruct/v1", "http://host/Qwen2.5-72B-Instruct/v1"),
    ],
)
def test_a_url(home, url, masked):
    assert mask_url(url) == masked == mask_url(masked)


@pytest.mark.parametrize(
    ("before", "key", "after"),
    [
        ("line\n", f"sk-ant-api03-{RANDOM}", "."),
        ("(", f"ghp_{RANDOM}{RANDOM}", ")"),
        ("", f"AIza{RANDOM}{RANDOM}", ""),
        ("", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}", " "),
        ("curl -H 'Authorization: Bearer ", RANDOM, "'"),
        ("SEARCH_API_KEY=", RANDOM, "\n"),
        ('{"access_token": "', RANDOM, '"}'),
        ("redis://:", PLAIN, "@cache"),
        ("-----BEGIN PRIVATE KEY-----\n", RANDOM, "-----END PRIVATE KEY-----"),
    ],
)
def test_a_key_is_known_by_its_format_or_its_surroundings(before, key, after):
    masked = Masker().mask(json.dumps(before + key + after).encode())
    assert json.loads(masked) == before + "*" * len(key) + after


def test_a_text_with_very_many_keys_loses_them_all():
    text = " ".join(f"sk-{RANDOM}{number:04}" for number in range(500))
    assert set(Masker().mask_text(text)) == {"*", " "}


@pytest.mark.parametrize("before", [120, 280])
def test_a_key_that_an_ellipsis_cuts(before):
    quoted = clip(("." * before + RANDOM).ljust(353, "."))
    assert set(quoted) > {".", "…"} and set(Masker([Secret(RANDOM)]).mask_text(quoted)) == {".", "…", "*"}


def test_a_secret_of_digits_leaves_numbers_alone():
    value = {"seed": 123456789012, "pin": "123456789012"}
    assert Masker([Secret("123456789012")]).mask_json(value) == {"seed": 123456789012, "pin": "*" * 12}


def test_a_doubtful_value_of_an_earlier_request_does_not_change_a_later_one():
    masker = Masker(find_secrets(headers=[("X-Tenant", UUID)], body=b"{}"))
    later = json.dumps({"user": UUID}).encode()
    assert masker.mask_text(UUID) == "*" * 36 and masker.for_request(later).mask(later) == later


def test_only_harmless_header_values_are_kept(home):
    headers = {"X-LiteLLM-Version": "1.80.5", "x-litellm-key-spend": "0.25", "x-odd-version": RANDOM}
    assert list(mask_headers(headers.items()).values()) == ["1.80.5", "***", "***"]


def test_protection_does_not_grow_with_the_traffic(home):
    masking.protect(PLAIN)
    for number in range(300):
        masking.protect_recent([Secret(f"recent{number:04}")])
        with masking.protecting([Secret(f"scoped{number:04}")]):
            assert masking.mask_text(f"scoped{number:04}") == "*" * 10
    assert len(masking.current_masker().secrets) < 100
    assert masking.mask_text(f"{PLAIN} recent0299 scoped0299") == f"{'*' * 15} {'*' * 10} scoped0299"
