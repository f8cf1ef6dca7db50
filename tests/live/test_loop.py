import pytest

pytestmark = pytest.mark.live


@pytest.fixture
def loop(cli):
    return lambda url, *words: cli("loop", "--base-url", url, "--model", "granite", "--json", *words)


@pytest.mark.parametrize("mode", ["--stream", "--no-stream"])
@pytest.mark.parametrize("protocol", ["openai-chat", "openai-responses", "anthropic"])
def test_the_second_turn_uses_the_result(loop, healthy, protocol, mode):
    done = loop(healthy, "--protocol", protocol, mode)
    summary = done.lines[-1]["summary"]
    assert (done.status, summary["turns"], summary["requests"]) == (0, 2, 2)
    assert summary["result_used"]


@pytest.mark.sample
def test_ollamas_own_protocol(loop, ollama):
    assert loop(ollama, "--protocol", "ollama").lines[-1]["summary"]["result_used"]


@pytest.mark.sample
def test_calls_in_the_text_are_got_past(loop, lab):
    with lab("skip-parsing") as url:
        done = loop(url)
    summary = done.lines[-1]["summary"]
    assert (done.status, summary["recovered"]) == (0, ["CALL_IN_CONTENT"])
    assert summary["result_used"]


def test_a_dropped_result_fails_and_can_be_rerun(cli, lab):
    with lab("drop-results") as url:
        done = cli("loop", "--base-url", url, "--json")
        summary = done.lines[-1]["summary"]
        assert (done.status, summary["cause"]["code"]) == (1, "RESULT_NOT_USED")
        assert cli("rerun", summary["failure"], "--base-url", url, "--json").json["verdict"] == "reproduced"
