"""Which conversation and turn each request belongs to."""

import pytest

from iqprobe.core import limits
from tests.conversations.talk import LUND, QUESTION, Traffic, called, found, place, said, system, user
from tests.support.bodies import call

OSLO = ("get_weather", {"city": "Oslo"})


def test_a_conversation_counts_its_turns(traffic):
    history = [QUESTION, *called(), said("It rains."), user("Thanks.")]
    results = [traffic.ask(history[:1], LUND), traffic.ask(history[:3], text="It rains."), traffic.ask(history)]
    assert [place(result) for result in results] == [(1, 1), (1, 2), (1, 3)]
    assert [found(result) for result in results] == [[], [], []]


def test_a_title_request_and_a_sub_agent_are_conversations_of_their_own(traffic):
    traffic.ask([QUESTION], LUND)
    assert place(traffic.ask([system("Write a title."), QUESTION], text="Weather")) == (2, 1)
    assert place(traffic.ask([user("Look up Oslo.")], OSLO)) == (3, 1)
    assert place(traffic.ask([QUESTION, *called()])) == (1, 2)
    assert place(traffic.ask([user("Look up Oslo."), *called('{"city": "Oslo"}')])) == (3, 2)


def test_the_same_question_with_different_replies_is_told_apart(traffic):
    traffic.ask([QUESTION], LUND)
    traffic.ask([QUESTION], OSLO)
    first, second = traffic.ask([QUESTION, *called()]), traffic.ask([QUESTION, *called('{"city": "Oslo"}')])
    assert (place(first), place(second), found(first), found(second)) == ((1, 2), (2, 2), [], [])


def test_identical_conversations_are_each_continued_once(traffic):
    assert [traffic.ask([QUESTION], LUND).conversation for _ in range(3)] == [1, 2, 3]
    assert sorted(place(traffic.ask([QUESTION, *called()])) for _ in range(3)) == [(1, 2), (2, 2), (3, 2)]


def test_a_retry_keeps_its_turn(traffic):
    busy = {"body": {"error": {"message": "overloaded"}}, "status": 503}
    results = [traffic.ask([QUESTION], **busy), traffic.ask([QUESTION], **busy), traffic.ask([QUESTION], LUND)]
    results += [traffic.ask([QUESTION, *called()], **busy), traffic.ask([QUESTION, *called()])]
    assert [place(result) for result in results] == [(1, 1)] * 3 + [(1, 2)] * 2


def test_a_compacted_history_goes_on(traffic):
    history = [QUESTION, *called('{"city": "Oslo"}', result="Snow.")]
    traffic.ask(history[:1], OSLO, tokens=(900, 20))
    traffic.ask(history, LUND, tokens=(950, 20))
    result = traffic.ask([user("Summary: Oslo has snow."), *history[1:], *called()], tokens=(100, 5))
    assert (place(result), found(result)) == ((1, 3), [])


def test_a_history_that_the_proxy_did_not_see_starts_a_conversation(traffic):
    traffic.ask([QUESTION], LUND)
    result = traffic.ask([user("And Bergen?"), *called("{}")])
    assert (place(result), found(result)) == ((2, 1), [])


def test_parallel_calls_may_come_back_in_a_turn_each(traffic):
    traffic.ask([QUESTION], LUND, OSLO)
    result = traffic.ask([QUESTION, *called(), *called('{"city": "Oslo"}', id="call_1")])
    assert (place(result), found(result)) == ((1, 2), [])


def test_parallel_calls_may_come_back_in_another_order_with_new_ids(traffic):
    traffic.ask([QUESTION], LUND, OSLO)
    turn = {"role": "assistant", "tool_calls": [call('{"city":"Oslo"}', id="a"), call('{"city":"Lund"}', id="b")]}
    result = traffic.ask([QUESTION, turn, called(id="a")[1], called(id="b")[1]])
    assert (place(result), found(result)) == ((1, 2), [])


@pytest.mark.parametrize("state", [{"previous_response_id": "resp_1"}, {"conversation": {"id": "conv_1"}}])
def test_history_on_the_server_is_followed_by_its_id(state):
    traffic = Traffic("openai-responses")
    traffic.ask([QUESTION], LUND, more={"id": "resp_1"}, conversation="conv_1")
    result = traffic.ask(called(id="fc_0")[1:], **state)
    assert place(result) == (1, 2)
    assert "it gives 'fc_0', and the call to get_weather has the id 'call_0'" in result.lead.message


def test_the_oldest_exchanges_are_forgotten(monkeypatch):
    monkeypatch.setattr(limits, "CONVERSATION_MEMORY_BYTES", 20_000)
    traffic = Traffic()
    for number in range(50):
        traffic.ask([user(f"Question {number}")], text=f"Answer {number}")
    assert place(traffic.ask([user("Question 49"), said("Answer 49"), user("More")])) == (50, 2)
    assert place(traffic.ask([user("Question 0"), said("Answer 0"), user("More")])) == (51, 1)


@pytest.mark.parametrize(
    "messages", [[], None, [None, 3], [{"role": "tool"}], [{"role": "assistant", "tool_calls": [{}]}]]
)
def test_a_malformed_history_is_survived(messages):
    traffic = Traffic()
    traffic.ask([QUESTION], LUND)
    assert traffic.ask(messages).tested
    assert traffic.ask([QUESTION, *(messages or [])]).tested
