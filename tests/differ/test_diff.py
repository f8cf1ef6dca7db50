"""What counts as a change, in every protocol."""

import json

import pytest

from iqprobe import diff
from iqprobe.core.errors import BadInput
from iqprobe.core.exchange import Exchange
from iqprobe.differ.compare import compare
from tests.support.bodies import call, completion, encode
from tests.wire import replies as r
from tests.wire.replies import CALLS, MODES, NAMES, reply


def weather(protocol, stream=False, text="", **args):
    return reply(protocol, stream, text, [("get_weather", {"city": "Lund", "days": 1} | args)])


def structural(result):
    return [change.change for change in result.changes if change.structural]


@pytest.mark.parametrize(("protocol", "stream"), MODES)
def test_prose_ids_and_values_are_not_changes(protocol, stream):
    after = weather(protocol, stream, "Let me look.", city="Graz", days=1.5).replace(b"call_0", b"call_9")
    result = diff(weather(protocol, stream), after)
    assert (result.changes, result.same, result.same_parser) == ([], True, True)


@pytest.mark.parametrize("protocol", NAMES)
def test_a_stream_is_compared_in_its_assembled_form(protocol):
    turn = ("Looking now.", CALLS, "Two cities.")
    result = diff(reply(protocol, False, *turn), reply(protocol, True, *turn), values=True)
    assert (result.changes, "assembled" in result.note) == ([], True)


@pytest.mark.parametrize("protocol", NAMES)
def test_inside_arguments_a_new_key_is_shown_and_a_new_type_is_structural(protocol):
    added = diff(weather(protocol), weather(protocol, unit="C"))
    assert ([change.change for change in added.changes], added.same) == (["added"], True)
    (retyped,) = diff(weather(protocol), weather(protocol, days="1")).changes
    assert (retyped.path.endswith(".days"), retyped.before, retyped.after) == (True, "number", "string")
    assert retyped.structural


@pytest.mark.parametrize(("protocol", "stream"), MODES)
def test_more_calls_or_none_is_structural(protocol, stream):
    one = reply(protocol, stream, calls=CALLS[:1])
    assert structural(diff(one, reply(protocol, stream, calls=CALLS))) == ["length"]
    assert not diff(one, reply(protocol, stream, "No idea.")).same


@pytest.mark.parametrize("protocol", NAMES)
def test_a_wrapper_is_one_move(protocol):
    body = r.WHOLE[protocol](calls=CALLS)
    result = diff(encode(body), encode({"data": body}))
    assert (structural(result), len(result.changes), result.same_parser) == (["moved"], 1, False)


@pytest.mark.parametrize("protocol", NAMES)
def test_values_skip_what_differs_on_every_request(protocol):
    after = weather(protocol, city="Graz").replace(b"call_0", b"call_9").replace(b": 20", b": 21")
    (change,) = diff(weather(protocol), after, values=True).changes
    assert (change.change, change.before, change.after) == ("value", "Lund", "Graz")


@pytest.mark.parametrize("protocol", NAMES)
def test_a_stream_that_broke_off_is_not_the_same(protocol):
    body = reply(protocol, True, "A long enough answer to cut in two.")
    assert not diff(body, body[: len(body) // 2]).same_parser


def test_arguments_turning_into_an_object():
    (change,) = diff(*(encode(completion(calls=[call(args)])) for args in ('{"a": 1}', {"a": 1}))).changes
    assert (change.before, change.after, change.structural) == ("string", "object", True)


def test_a_fault_that_assembling_mends_still_shows():
    body = weather("openai-chat", True)
    (change,) = diff(body, body.replace(b'"index": 0, "function"', b'"function"')).changes
    assert (change.after, change.structural) == ("DELTA_INDEX_MISSING", True)


def test_settings_that_responses_repeats_are_shown_and_not_structural():
    result = diff(*(encode(r.responses(calls=CALLS, tool_choice=choice)) for choice in ("auto", {"name": "f"})))
    assert (len(result.changes), result.same) == (1, True)


def test_gemini_thoughts_and_their_counts_are_not_structural():
    usage = {"promptTokenCount": 20, "candidatesTokenCount": 5, "thoughtsTokenCount": 9}
    assert diff(encode(r.gemini("Hi.", CALLS)), encode(r.gemini("Hi.", CALLS, "Hm.", usageMetadata=usage))).same


def test_two_protocols_need_two_parsers():
    result = diff(weather("anthropic"), weather("ollama"))
    assert (result.same_parser, result.reasons) == (False, ["A is in the anthropic protocol, and B in ollama."])


def test_a_path_narrows_the_comparison():
    a, b = Exchange(weather("anthropic")), Exchange(weather("anthropic", days="1"))
    assert compare(a, b, path="usage").same
    assert [change.path for change in compare(a, b, path="content[0].input").changes] == ["content[0].input.days"]
    with pytest.raises(BadInput):
        compare(a, b, path="nothing")


def with_logprobs(changes=None, count=2000, **args):
    tokens = [{"token": f"w{n}", "logprob": -n / 8, "bytes": [1, n]} | (changes or {}).get(n, {}) for n in range(count)]
    document = completion(call(arguments=json.dumps({"city": "Lund"} | args)))
    document["choices"][0]["logprobs"] = {"content": tokens}
    return json.dumps(document).encode()


@pytest.mark.parametrize("values", [False, True])
@pytest.mark.parametrize(
    "after",
    [
        with_logprobs(),
        with_logprobs({7: {"logprob": -9}, 1999: {"token": "\ud83d"}}),
        with_logprobs({0: {"bytes": None}, 5: {"more": 1}}),
        with_logprobs({3: {"bytes": [True, 3]}}),
        with_logprobs({3: {"logprob": float("-inf")}}),
        with_logprobs(count=1900, city="Graz"),
        with_logprobs(count=2),
        with_logprobs().replace(b"w77", b"\xff"),
        with_logprobs()[:-5],
        with_logprobs().replace(b": ", b":"),
    ],
    ids=range(10),
)
def test_long_lists_are_compared_as_short_ones_are(after, values, monkeypatch):
    def changes():
        result = diff(with_logprobs(), after, values=values).to_dict()
        return result | {"changes": sorted(result["changes"], key=lambda change: change["path"])}

    unparsed = changes()
    monkeypatch.setattr("iqprobe.differ.compare._LARGE", 10**9)
    assert unparsed == changes()


def test_a_long_list_in_the_arguments_is_read():
    def body(last):
        return reply("anthropic", False, "", [("get_weather", {"logprobs": [*range(20_000), last]})])

    (change,) = diff(body(1), body(2), values=True).changes
    assert (change.path, change.before, change.after) == ("content[0].input.logprobs[20000]", 1, 2)
