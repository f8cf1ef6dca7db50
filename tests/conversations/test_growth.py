"""Results that the prompt's growth can't hold, and counts that only look like that."""

import pytest

from tests.conversations.talk import LUND, QUESTION, Traffic, called, found, said, user

LONG = "Showers in the morning, and a dry evening with a light wind. " * 10
SHORT = "Light rain, 17 C"
DROPPED = [("TOOL_RESULT_DROPPED", "error")]


def second_turn(traffic, result, counts, first=None, **options):
    traffic.ask([QUESTION], LUND, tokens=(counts[0], 21), **(first or {}))
    return traffic.ask([QUESTION, *called(result=result)], tokens=(counts[1], 9), **options)


@pytest.mark.parametrize("result", [LONG, "今天上午有小雨，下午转晴，傍晚有微风。" * 20])
def test_a_long_result_that_the_prompt_lacks(traffic, result):
    result = second_turn(traffic, result, (200, 225))
    assert (found(result), result.lead.layer) == (DROPPED, "template")


def test_a_short_result_is_only_a_warning_on_an_unknown_server():
    assert found(second_turn(Traffic(), SHORT, (200, 225))) == [("TOOL_RESULT_DROPPED", "warning")]


def test_a_short_result_that_the_prompt_lacks(traffic):
    assert found(second_turn(Traffic(traffic.protocol, "vllm"), SHORT, (200, 225))) == DROPPED


@pytest.mark.parametrize(("result", "after"), [(LONG, 380), (SHORT, 241), (SHORT, 229), ("Rain", 224), ("", 225)])
def test_a_prompt_that_holds_the_result(traffic, result, after):
    assert found(second_turn(Traffic(traffic.protocol, "vllm"), result, (200, after))) == []


@pytest.mark.parametrize("counts", [(200, 200), (0, 0), (200, 170), (1, 2), (10, 30)])
def test_counts_that_are_made_up_are_ignored(traffic, counts):
    assert found(second_turn(traffic, LONG, counts)) == []


def test_a_count_without_the_cached_part_is_no_error(traffic):
    assert second_turn(traffic, LONG, (100, 200)).ok


def test_a_count_may_be_given_beside_the_cached_part():
    usage = {"prompt_tokens": 225, "completion_tokens": 9, "prompt_tokens_details": {"cached_tokens": 200}}
    assert found(second_turn(Traffic(), LONG, (200, 0), more={"usage": usage})) == []


def test_cached_tokens_count():
    usage = {"input_tokens": 225, "cache_read_input_tokens": 200, "output_tokens": 9}
    assert found(second_turn(Traffic("anthropic"), LONG, (200, 0), more={"usage": usage})) == []


def test_an_answer_that_quotes_the_result_shows_that_it_arrived():
    assert found(second_turn(Traffic(server="vllm"), SHORT, (200, 225), text="It is 17 degrees.")) == []
    assert found(second_turn(Traffic(server="vllm"), SHORT, (200, 225), text="It is 22 degrees in Lund.")) == DROPPED


def test_the_replys_reasoning_may_be_dropped_unless_the_cache_shows_that_it_was_kept():
    thinking = {"thought": "Look it up."}
    assert found(second_turn(Traffic(server="vllm"), SHORT, (200, 225), thinking)) == []
    usage = {"prompt_tokens": 225, "completion_tokens": 9, "prompt_tokens_details": {"cached_tokens": 220}}
    assert found(second_turn(Traffic(server="vllm"), SHORT, (200, 0), thinking, more={"usage": usage})) == DROPPED


def test_a_template_may_drop_past_reasoning():
    traffic, history = Traffic(), [user("Hello."), said("Hello.") | {"reasoning_content": "Hmm. " * 70}, QUESTION]
    traffic.ask(history, LUND, tokens=(400, 21))
    assert found(traffic.ask([*history, *called(result=LONG)], tokens=(425, 9))) == []


def test_an_agent_may_drop_an_old_image():
    def question(images):
        image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
        return user([{"type": "text", "text": "And here?"}, *[image] * images])

    traffic = Traffic()
    traffic.ask([question(2)], LUND, tokens=(400, 21))
    assert found(traffic.ask([question(1), *called(result=LONG)], tokens=(425, 9))) == []


@pytest.mark.parametrize("change", [{"tools": []}, {"tool_choice": "none"}, {"model": "other"}])
def test_another_change_can_explain_the_count(change):
    assert found(second_turn(Traffic(), LONG, (200, 225), **change)) == []


def test_a_full_context_is_not_blamed_on_the_template():
    traffic = Traffic()
    history = [QUESTION, *called(id="first", result=LONG)]
    traffic.ask(history[:1], LUND, tokens=(200, 21))
    traffic.ask(history, LUND, tokens=(380, 21))
    (finding,) = traffic.ask([*history, *called(result=LONG.upper())], tokens=(405, 9)).findings
    assert (finding.code, finding.level, finding.layer) == ("TOOL_RESULT_DROPPED", "warning", "server")


def test_leave_to_clear_old_results_does_not_excuse_the_first():
    edits = {"context_management": {"edits": []}}
    assert found(second_turn(Traffic("anthropic"), LONG, (200, 225), edits, **edits)) == DROPPED


def test_a_lucky_guess_does_not_outweigh_the_cache():
    usage = {"prompt_tokens": 225, "completion_tokens": 9, "prompt_tokens_details": {"cached_tokens": 220}}
    guess = {"text": "It is 28 degrees, with light rain.", "more": {"usage": usage}}
    assert found(second_turn(Traffic(server="vllm"), SHORT, (200, 0), **guess)) == DROPPED
