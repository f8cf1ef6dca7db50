import pytest

from examples.agent import run
from tests.support.bodies import GOOD_CALL, call, completion
from tests.support.server import Answer

ANSWER = completion("It rains.")


def test_a_broken_call_is_sent_back_and_the_next_one_is_run(home, fake):
    server = fake(completion(calls=[call('{"city": "杭')]), GOOD_CALL, ANSWER)
    assert run(server.url, "m", "Weather?") == "It rains."
    retry, result = (seen.json["messages"][-1] for seen in server.posts[1:])
    assert retry["role"] == "user" and '{"city": "杭' in retry["content"]
    assert result == {"role": "tool", "tool_call_id": "call_1", "content": "Light rain in 杭州, 17 °C."}


def test_a_call_left_in_the_text_is_run(home, fake):
    server = fake(completion('<tool_call>{"name": "get_weather", "arguments": {"city": "Oslo"}}</tool_call>'), ANSWER)
    assert run(server.url, "m", "Weather?") == "It rains."
    assert "Oslo" in server.posts[-1].json["messages"][-1]["content"]


def test_a_refusal_is_not_blamed_on_the_model(home, fake):
    with pytest.raises(RuntimeError, match="AUTH_FAILED"):
        run(fake(Answer({"error": "no"}, 401)).url, "m", "Weather?")
