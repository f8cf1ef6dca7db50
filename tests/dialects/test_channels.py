"""Reasoning, answers and calls in syntaxes that frame each as a message, or that add a suffix to their tags."""

import pytest

from iqprobe import parse_text
from tests.dialects.samples import SAMPLES
from tests.dialects.test_samples import SCHEMA

TOOLS = [{"name": "book", "parameters": SCHEMA}]
CALL = ("book", {"room": "Attic", "nights": 2})


def read(text):
    result = parse_text(text, TOOLS)
    assert result.findings == []
    return result.reasoning, result.text, [(call.name, call.args) for call in result.calls]


@pytest.mark.parametrize("suffix", [":opensource", ":0a1b2c3d"])
@pytest.mark.parametrize("name", ["hunyuan-v3", "hunyuan-v4"])
@pytest.mark.parametrize("opening", ["<think>", ""])
def test_hunyuans_tags_take_any_suffix(name, suffix, opening):
    text = f"{opening}Hm.</think>Yes.{SAMPLES[name]}".replace(">", f"{suffix}>")
    assert read(text) == ("Hm.", "Yes.", [CALL])
    dialect = parse_text(text).dialect
    assert (dialect.name, f"<tool_call{suffix}>" in dialect.example) == (name, True)


def test_beam_ends_a_call_with_either_marker():
    first = SAMPLES["beam"].replace("<|call|>", "<|end|><|start|>assistant")
    text = f"<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant{first}{SAMPLES['beam']}"
    assert read(text) == ("Hm.", None, [CALL, CALL])


def test_solar_open_with_reasoning_and_text():
    text = "<|think|>Hm.<|end|><|begin|>assistant<|content|>Yes.<|end|><|begin|>assistant" + SAMPLES["solar-open"]
    assert read(text + "<|calls|>") == ("Hm.", "Yes.", [CALL])


@pytest.mark.parametrize(
    "text",
    [
        "<|plamo:begin_think:plamo|>Hm.<|plamo:end_think:plamo|>Yes.",
        "<thought>Hm.</thought>Yes.",
        "<|begin_of_thought|>Hm.<|end_of_thought|>Yes.",
        "Here is my thought process: Hm.\nHere is my response: Yes.",
    ],
)
def test_markers_of_reasoning(text):
    assert read(text) == ("Hm.", "Yes.", [])


@pytest.mark.parametrize("text", ["Here is my thought process: none.", "Well. Here is my response: no."])
def test_granites_sentences_count_only_as_a_pair(text):
    assert read(text) == (None, text, [])


@pytest.mark.parametrize("name", ["llama-3", "xlam", "hermes", "pythonic"])
@pytest.mark.parametrize("header", ["<|channel|>final", "<|channel|>final <|constrain|>json", " to=user"])
def test_the_answers_channel_is_never_a_call(header, name):
    assert read(f"<|start|>assistant{header}<|message|>{SAMPLES[name]}") == (None, SAMPLES[name], [])


def test_a_call_may_follow_the_final_channel():
    assert read(f"<|channel|>final<|message|>Yes.<|end|><|start|>assistant{SAMPLES['gpt-oss']}") == (
        None,
        "Yes.",
        [CALL],
    )


@pytest.mark.parametrize("end", ["commentary", "commentary <|constr", "commentary <|constrain|>json", "comm"])
def test_a_text_that_stops_inside_a_header_is_truncated(end):
    assert parse_text(f"<|start|>assistant to=functions.book<|channel|>{end}", TOOLS).lead.code == "CALL_TRUNCATED"


def test_an_envelope_that_never_closes_is_not_prose():
    assert not parse_text('{"type": "function", "function": {"name": "book", "parameters": {"room": "Attic"}}').ok
