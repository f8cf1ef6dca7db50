"""vLLM and SGLang want a bearer token on /v1/messages, where Anthropic wants x-api-key."""

import pytest

from tests.support.server import Answer

MESSAGE = {
    "type": "message",
    "role": "assistant",
    "content": [{"type": "text", "text": "Hi."}],
    "stop_reason": "end_turn",
}


@pytest.fixture
def ping(cli, fake, monkeypatch):
    def run(header, value, *words):
        def answer(seen):
            if seen.headers.get(header) != value:
                return Answer({"error": f"refused {len(server.seen)}"}, 401)
            return MESSAGE if seen.path.endswith("/messages") else {"data": [{"id": "m"}]}

        monkeypatch.setenv("IQPROBE_API_KEY", "the-key")
        server = fake(answer, get=answer)
        done = cli("ping", "--base-url", server.url, "--protocol", "anthropic", *words)
        return done, ["x-api-key" if "x-api-key" in seen.headers else "bearer" for seen in server.seen]

    return run


def test_a_server_that_takes_the_usual_header_gets_no_other(ping):
    done, sent = ping("x-api-key", "the-key", "--model", "m")
    assert (done.status, sent) == (0, ["x-api-key"])


def test_a_refused_key_is_sent_as_a_bearer_token(ping):
    done, sent = ping("authorization", "Bearer the-key", "--model", "m")
    assert (done.status, sent) == (0, ["x-api-key", "bearer"])


def test_what_the_model_list_shows_is_remembered(ping):
    done, sent = ping("authorization", "Bearer the-key")
    assert (done.status, sent) == (0, ["x-api-key", "bearer", "bearer"])


def test_a_wrong_key_keeps_its_first_refusal(ping):
    done, sent = ping("x-api-key", "another-key", "--model", "m")
    assert (done.status, sent) == (2, ["x-api-key", "bearer"]) and "refused 1" in done.out
