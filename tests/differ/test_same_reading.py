"""Two replies of one shape are the same only if iqprobe reads them in the same way."""

import pytest

from iqprobe import diff
from tests.support.bodies import GOOD_CALL, REQUEST, call, completion, encode
from tests.support.server import Answer
from tests.wire.replies import MODES, reply

HERMES = '<tool_call>\n{"name": "get_weather", "arguments": {"city": "Lund"}}\n</tool_call>'
QWEN = "<tool_call>\n<function=get_weather>\n<parameter=city>\nLund\n</parameter>\n</function>\n</tool_call>"
LEAK = "<think>hm</think>Hi."


@pytest.mark.parametrize(("protocol", "stream"), MODES)
@pytest.mark.parametrize(
    "texts", [(HERMES, QWEN), ("Hi.", HERMES), ("Hi.", LEAK), ("Hi.", "Hi.<|im_end|>"), ("Hi", " ")]
)
def test_text_that_is_read_differently_needs_two_parsers(protocol, stream, texts):
    result = diff(*(reply(protocol, stream, text) for text in texts))
    assert (result.same, result.same_parser, result.exit_status) == (False, False, 1) and result.reasons


def test_same_says_what_it_rests_on():
    result = diff(encode(completion(HERMES)), encode(completion(HERMES.replace("Lund", "Graz"))))
    assert result.same and result.evidence == [
        "Both hold calls written as hermes text, in the openai-chat protocol.",
        "Both have the same errors: CALL_IN_CONTENT.",
    ]


@pytest.mark.parametrize("words", [[], ["--values"], ["--path", "model"]])
def test_an_error_in_one_is_named(cli, save, words):
    done = cli("diff", save("a", GOOD_CALL), save("b", completion(calls=[call(name="")])), *words)
    assert done.status == 1 and "Only B has the error CALL_NAME_MISSING" in done.out


def test_levels_decide_what_is_an_error(cli, save):
    save("plain", completion("Hi.")), save("leak", completion(LEAK))
    assert cli("diff", "plain", "leak", "--ignore", "THINK_IN_CONTENT").status == 0
    stopped = encode(GOOD_CALL).replace(b'"finish_reason": "tool_calls"', b'"finish_reason": "stop"')
    save("a", GOOD_CALL), save("b", stopped)
    assert cli("diff", "a", "b", "--ignore", "FINISH_NOT_TOOL_CALLS").status == 0
    assert cli("diff", "a", "b", "--fail-on", "FINISH_NOT_TOOL_CALLS").status == 1


def test_bodies_that_say_nothing_are_not_the_same(cli, fake, save):
    assert diff(b"<html>", b"<html>").exit_status == diff(b"oops", b"nope").exit_status == 2
    assert diff(b"oops", encode(GOOD_CALL)).exit_status == 1
    cli("ping", "--base-url", fake(Answer({"error": {"message": "bad key"}}, 401)).url, "--name", "refused")
    assert cli("diff", "refused", "refused").status == cli("diff", "refused", save("a", GOOD_CALL)).status == 2


def test_a_run_is_the_same_as_its_saved_body(cli, fake, save):
    wrong = completion(calls=[call(name="nope")])
    cli("tool-probe", save("p.json", REQUEST), "--base-url", fake(wrong).url, "--name", "run")
    assert cli("diff", "run", save("same", wrong)).status == 0
    assert cli("diff", "run", save("good", GOOD_CALL)).status == 1
