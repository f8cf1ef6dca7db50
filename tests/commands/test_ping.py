from pathlib import Path

import pytest

from tests.support.bodies import TEXT, completion, streamed
from tests.support.server import Answer


def only_at(path):
    return lambda seen: TEXT if seen.path == path else Answer({"error": "not found"}, 404)


def test_sends_one_user_message_with_a_limit_and_records_it(cli, fake):
    server = fake(TEXT)
    done = cli("ping", "--base-url", server.url, "--prompt", "在吗", "--json")
    (sent,) = server.posts
    assert sent.json["messages"] == [{"role": "user", "content": "在吗"}]
    assert sent.json["model"] == "m" and sent.json["max_tokens"] > 0 and "tools" not in sent.json
    assert (done.status, done.json["kind"], done.json["text"]) == (0, "text", "你好！")
    assert done.json["usage"] == {"prompt_tokens": 20, "completion_tokens": 5}
    assert (Path(done.json["run"]) / "request.json").read_bytes() == sent.body
    assert "*" in Path("runs/.gitignore").read_text() and not Path("failures").exists()


@pytest.mark.parametrize("tail", ["", "/", "/v1", "/v1/", "/v1/chat/completions", "/v1/chat/completions/"])
def test_every_way_to_write_the_base_url(cli, fake, tail):
    server = fake(only_at("/v1/chat/completions"))
    assert cli("ping", "--base-url", server.root + tail).status == 0
    assert len(server.posts) == 1


def test_a_server_without_v1_is_found_and_its_reply_is_the_run(cli, fake):
    server = fake(only_at("/api/chat/completions"))
    done = cli("ping", "--base-url", server.root + "/api", "--model", "m", "--json")
    assert done.status == 0
    assert "你好" in (Path(done.json["run"]) / "response.raw").read_text(encoding="utf-8")


def test_a_wrong_path_is_untested_and_not_archived(cli, fake):
    done = cli("ping", "--base-url", fake(only_at("/elsewhere")).root, "--json")
    assert (done.status, done.codes, done.json["tested"], done.json["failure"]) == (2, ["WRONG_PATH"], False, None)


def test_several_models_need_a_choice(cli, fake):
    server = fake(TEXT, models=("alpha", "beta"))
    done = cli("ping", "--base-url", server.url)
    assert done.status == 2 and "UNKNOWN_MODEL: " in done.out and "alpha, beta" in done.out
    assert not server.posts


def test_an_unknown_model_lists_the_real_ones(cli, fake):
    server = fake(Answer({"error": {"message": "The model `q1` does not exist."}}, 404), models=("IQuest-Q1",))
    done = cli("ping", "--base-url", server.url, "--model", "q1", "--json")
    assert done.codes == ["UNKNOWN_MODEL"] and "IQuest-Q1" in done.json["findings"][0]["message"]


def test_stream(cli, fake):
    done = cli("ping", "--base-url", fake(streamed(TEXT)).url, "--stream", "--json")
    assert (done.status, done.json["stream"], done.json["text"]) == (0, True, "你好！")
    assert "你好！" in (Path(done.json["run"]) / "response.json").read_text(encoding="utf-8")


def thinker(needs):
    def answer(seen):
        limit = seen.json["max_tokens"]
        return TEXT if limit >= needs else completion(finish="length", usage=(9, limit), reasoning_content="Hmm")

    return answer


def test_a_thinking_model_gets_more_room(cli, fake):
    assert cli("ping", "--base-url", fake(thinker(3000)).url).status == 0


def test_a_model_that_never_stops_thinking_is_untested(cli, fake):
    done = cli("ping", "--base-url", fake(thinker(10**9)).url, "--json")
    assert (done.status, done.codes) == (2, ["THINKING_UNFINISHED"])


@pytest.mark.parametrize(("text", "code"), [(" \n", "EMPTY_MESSAGE"), ("\ufffd" * 9, "TEXT_UNREADABLE")])
def test_no_readable_text_fails(cli, fake, text, code):
    done = cli("ping", "--base-url", fake(completion(text)).url, "--json")
    assert (done.status, done.codes) == (1, [code]) and Path(done.json["failure"]).exists()


def test_a_server_that_refuses_max_tokens_gets_the_newer_name(cli, fake):
    refusal = Answer({"error": {"message": "Unsupported parameter: 'max_tokens'."}}, 400)
    server = fake(lambda seen: refusal if "max_tokens" in seen.json else TEXT)
    assert cli("ping", "--base-url", server.url).status == 0
    assert server.posts[-1].json["max_completion_tokens"] > 0


def test_a_busy_server_is_retried_and_each_try_recorded(cli, fake):
    server = fake(Answer({"error": "busy"}, 503, {"retry-after": "0"}), TEXT)
    done = cli("ping", "--base-url", server.url, "--model", "m", "--json")
    assert done.status == 0
    assert len(list(Path(done.json["run"]).rglob("response.raw"))) == 2


def test_a_taken_name_is_refused_before_sending(cli, fake):
    server = fake(TEXT)
    assert cli("ping", "--base-url", server.url, "--name", "one").status == 0
    server.seen.clear()
    again = cli("ping", "--base-url", server.url, "--name", "one")
    assert again.status == 2 and "exists" in again.err and not server.seen


def test_without_an_endpoint_nothing_is_made(cli):
    done = cli("ping", "--json")
    assert (done.status, done.codes, done.json["ok"]) == (2, ["BAD_INPUT"], False)
    assert not Path("runs").exists()
