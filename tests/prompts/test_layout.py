"""Sound prompts of other shapes must not be taken for faults."""

import pytest

from iqprobe.prompts import layout, turns
from iqprobe.prompts.conversations import ANSWER, FOLLOW_UP, QUESTION

ARGUMENTS = '{"city": "Hangzhou"}'


@pytest.mark.parametrize(
    ("ending", "to_answer", "to_user"),
    [
        ("[/INST]", "[/INST]", "</s>[INST]"),
        ("<|bot|><think>", "<|bot|><think></think>", "<|human|>"),
        ("/nothink<|assistant|>", "/nothink<|assistant|>", "<|user|>"),
        ("~~e\n~~b:ai\n<think>", "~~e\n~~b:ai\n", "~~e\n~~b:user\n"),
        ("\n\nAssistant:", "\n\nAssistant: ", "\n\nUser: "),
        ("<|end|><|start|>assistant", "<|end|><|start|>assistant<|channel|>final<|message|>", "<|end|><|start|>user"),
        ("<|END_TURN|><|BOT|>", "<|END_TURN|><|BOT|><|START_TEXT|>", "<|END_TEXT|><|END_TURN|><|USER|>"),
    ],
)
def test_sound_turns(ending, to_answer, to_user):
    conversation = QUESTION + to_answer + ANSWER + to_user + FOLLOW_UP + ending
    assert turns.unopened_turn(QUESTION + ending, conversation, QUESTION) is None
    assert turns.turn_fault(conversation) is None


@pytest.mark.parametrize(
    ("to_answer", "to_user", "told"),
    [
        ("<|end|><|go|>user", "<|end|><|go|>user", "both roles"),
        ("<|end|><|go|>assistant", "<|go|>user", "assistant's never ends"),
        ("<|go|>assistant", "<|end|><|go|>user", "user's never ends"),
        ("[/INST]", "[INST]", "assistant's never ends"),
        ("</user>\n<assistant>", "<user>", "assistant's never ends"),
        ("~~e\n~~b:ai\n", "~~b:user\n", "assistant's never ends"),
    ],
)
def test_wrong_turns(to_answer, to_user, told):
    assert told in turns.turn_fault(QUESTION + to_answer + ANSWER + to_user + FOLLOW_UP).message


def test_an_optional_marker_is_no_mismatch():
    output = f"<|channel|>commentary to=functions.get_weather <|constrain|>json<|message|>{ARGUMENTS}<|call|>"
    written = f"<|start|>assistant to=functions.get_weather<|channel|>commentary json<|message|>{ARGUMENTS}<|call|>"
    assert layout.mismatch(output, written, ()) is None
    hermes = f'<tool_call>{{"name": "get_weather", "arguments": {ARGUMENTS}}}</tool_call>'
    assert layout.mismatch(output, hermes, ()).code == "DIALECT_MISMATCH"
    assert layout.mismatch(hermes, hermes.replace("</tool_call>", "</call>"), ()).code == "DIALECT_MISMATCH"


@pytest.mark.parametrize(("header", "end"), [("<|end|><|go|>assistant\n", "<|end|>\n"), ("[/INST]", "</s>")])
def test_a_turn_that_is_opened_and_ended_at_once_is_not_open(header, end):
    conversation = QUESTION + header + ANSWER + end + FOLLOW_UP
    assert "the prompt ends" in turns.unopened_turn(QUESTION + header + end, conversation, QUESTION)
