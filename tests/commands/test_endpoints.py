"""Which endpoint is chosen, and where each key may go."""

import pytest

from iqprobe.client.endpoint import choose_endpoint
from tests.support.bodies import TEXT

KEYS = {"IQPROBE_API_KEY": "iq-key-123456", "OPENAI_API_KEY": "oa-key-123456", "MINE": "my-key-123456"}
CONFIG = '[endpoints.lab]\nbase_url = "http://lab/v1"\n[endpoints.paid]\nbase_url = "http://paid"\napi_key_env = "MINE"'


@pytest.mark.parametrize(
    ("environ", "options", "url", "key"),
    [
        ({"IQPROBE_BASE_URL": "http://env"}, {"base_url": "http://a", "name": "lab"}, "http://a", "IQPROBE_API_KEY"),
        ({"IQPROBE_BASE_URL": "http://env"}, {"name": "lab"}, "http://lab/v1", None),
        ({"OPENAI_BASE_URL": "http://lab/v1"}, {"name": "lab"}, "http://lab/v1", None),
        ({}, {"name": "paid"}, "http://paid", "MINE"),
        ({"IQPROBE_BASE_URL": "http://env", "OPENAI_BASE_URL": "http://o"}, {}, "http://env", "IQPROBE_API_KEY"),
        ({"OPENAI_BASE_URL": "http://o"}, {}, "http://o", "OPENAI_API_KEY"),
    ],
)
def test_one_endpoint_is_chosen_whole(save, environ, options, url, key):
    save("iqprobe.toml", CONFIG)
    endpoint = choose_endpoint(KEYS | environ, **options)
    assert (endpoint.base_url, endpoint.key) == (url, KEYS.get(key))


@pytest.mark.parametrize(
    ("url", "gets_it"),
    [
        ("https://api.openai.com/v1", True),
        ("http://gateway:80/other", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example/v1", False),
        ("https://api.openai.com@example/v1", False),
        ("http://gateway:81/v1", False),
    ],
)
def test_the_openai_key_goes_only_to_its_own_origin(home, url, gets_it):
    environ = {"OPENAI_API_KEY": "oa-key-123456", "OPENAI_BASE_URL": "http://gateway/v1"}
    assert bool(choose_endpoint(environ, base_url=url).key) is gets_it


def test_the_files_endpoint_is_used_only_when_named(cli, fake, save, monkeypatch):
    server = fake(TEXT)
    monkeypatch.setenv("MINE", KEYS["MINE"] + "\n")
    settings = 'api_key_env = "MINE"\nkey_header = "api-key"\nheaders = { X-Team = "a" }\nmodel = "big"'
    save("iqprobe.toml", f'[endpoints.only]\nbase_url = "{server.url}?api-version=1"\n{settings}')
    assert cli("ping").status == 2 and not server.seen
    assert cli("ping", "--endpoint", "only", "--header", "X-More: b").status == 0
    (sent,) = server.seen
    assert (sent.path, sent.json["model"]) == ("/v1/chat/completions?api-version=1", "big")
    assert [sent.headers.get(name) for name in ("api-key", "x-team", "x-more", "authorization")] == [
        KEYS["MINE"],
        "a",
        "b",
        None,
    ]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("[endpoints.a", "not TOML"),
        ("[endpoint.a]\nbase_url = 'http://a'", "'endpoint'"),
        ("[endpoints.a]\nmodel = 'm'", "no base_url"),
        ("[endpoints.a]\nbase_url = 'http://a'\napi_key = 'x'", "no setting 'api_key'"),
        ("[endpoints.a]\nbase_url = 7", "wrong type"),
        ("[endpoints.a]\nbase_url = 'localhost:8000'", "not an http"),
        ("[endpoints.a]\nbase_url = 'http://a'\napi_key_env = 'UNSET_KEY'", "UNSET_KEY is not set"),
        ("[endpoints.b]\nbase_url = 'http://a'", "it has: b"),
    ],
)
def test_a_bad_config_names_the_cause(cli, save, config, cause):
    save("iqprobe.toml", config)
    done = cli("ping", "--endpoint", "a")
    assert done.status == 2 and cause in done.err
