"""What a client does to calls, results and the history between two turns."""

import json

import pytest

from tests.conversations.talk import LUND, QUESTION, Traffic, called, found, place, said, system, user
from tests.support.bodies import WEATHER, call, completion

ARGUMENTS = '{"city": "Lund"}'
CHANGED = "HISTORY_CALL_CHANGED"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"arguments": json.dumps(ARGUMENTS)}, "encoded twice"),
        ({"arguments": json.dumps({"input": ARGUMENTS})}, "encoded twice"),
        ({"arguments": "{}"}, "came back empty"),
        ({"arguments": ""}, "came back empty"),
        ({"arguments": ARGUMENTS * 2}, "came back broken"),
        ({"arguments": '{"city": "Lu'}, "came back broken"),
        ({"name": "get_weatherget_weather"}, "with the name 'get_weatherget_weather'"),
    ],
)
def test_a_damaged_call_is_the_clients_error(traffic, change, words):
    traffic.ask([QUESTION], LUND)
    result = traffic.ask([QUESTION, *called(**change)])
    assert (place(result), result.lead.code, result.lead.layer) == ((1, 2), CHANGED, "client")
    assert words in result.lead.message


@pytest.mark.parametrize(
    "arguments",
    ['{"days":3,"city":"\\u004cund"}', '{"city": "Lund", "days": 3, "units": "c"}', '{"city": "Lund ", "days": "3"}'],
)
def test_arguments_may_be_written_again_or_gain_defaults(traffic, arguments):
    traffic.ask([QUESTION], ("get_weather", {"city": "Lund", "days": 3, "note": None}))
    assert found(traffic.ask([QUESTION, *called(arguments, id="rewritten")])) == []
    assert found(traffic.ask([QUESTION, *called(arguments)])) == []


@pytest.mark.parametrize(("written", "returned"), [("cd /work && ls", "ls"), ("notes.txt", "/work/notes.txt")])
def test_an_agent_may_add_or_drop_a_folder(traffic, written, returned):
    traffic.ask([QUESTION], ("get_weather", {"city": written}))
    assert found(traffic.ask([QUESTION, *called(json.dumps({"city": returned}))])) == []


def test_an_edited_value_or_a_missing_call_is_a_warning():
    traffic = Traffic()
    traffic.ask([QUESTION], LUND)
    assert found(traffic.ask([QUESTION, *called('{"city": "Oslo"}')])) == [(CHANGED, "warning")]
    traffic.ask([user("Both?")], LUND, ("get_weather", {"city": "Oslo"}))
    assert found(traffic.ask([user("Both?"), *called()])) == [(CHANGED, "warning")]


def test_a_history_that_the_client_wrote_itself_is_no_change():
    traffic = Traffic()
    traffic.ask([QUESTION], LUND)
    assert found(traffic.ask([QUESTION, *called('{"city": "Oslo"}', id="example")])) == []


def test_a_client_may_repair_a_broken_call():
    traffic = Traffic()
    traffic.ask([QUESTION], body=completion(calls=[call("{'city': 'Lund'", id="call_0")]))
    assert found(traffic.ask([QUESTION, *called("{}")])) == []


def test_levels_apply_to_findings_between_turns():
    traffic = Traffic(levels={CHANGED: "warning"})
    traffic.ask([QUESTION], LUND)
    assert found(traffic.ask([QUESTION, *called("{}")])) == [(CHANGED, "warning")]


@pytest.mark.parametrize(
    "text",
    [
        "<coroutine object get_weather at 0x7f3a2c1b9e40>",
        '"<coroutine object Tools.get at 0x7f3a>"',
        "[object Object]",
        "[object Object],[object Object]",
        '{"result": "[object Promise]"}',
        "<app.Forecast object at 0x000001F3>",
    ],
)
def test_a_result_that_is_only_an_objects_name_is_reported_once(traffic, text):
    history = [QUESTION, *called(result=text)]
    assert found(traffic.ask(history)) == [("RESULT_NOT_SERIALISED", "error")]
    assert found(traffic.ask([*history, said("Sorry."), user("Never mind.")])) == []


def test_a_result_may_mention_such_a_name(traffic):
    assert found(traffic.ask([QUESTION, *called(result='app.js:3: // prints "[object Object]" [sic]')])) == []
    assert traffic.ask([QUESTION, *called('{"city": "print(fetch())"}', result="[object Promise]")]).ok


@pytest.mark.parametrize("protocol", ["openai-chat", "openai-responses", "anthropic"])
@pytest.mark.parametrize("ids", [("x", "b"), ("b", "x"), ("b", "b")])
def test_a_wrong_result_id_is_reported_as_that(protocol, ids):
    turn = {"role": "assistant", "tool_calls": [call(id="a"), call(id="b")]}
    (finding,) = Traffic(protocol).ask([QUESTION, turn, *(called(id=one)[1] for one in ids)]).findings
    assert finding.code == "HISTORY_UNPAIRED"
    assert finding.message.startswith("a result has the wrong id")
    assert finding.message.endswith("the call to get_weather has the id 'a'")


def test_a_result_without_its_turn_is_still_a_missing_turn():
    traffic = Traffic()
    traffic.ask([QUESTION], LUND)
    result = traffic.ask([QUESTION, called()[1]])
    assert place(result) == (1, 2)
    assert "the assistant's turn is missing" in result.lead.message


def poll(traffic, cities, answers):
    history, findings = [QUESTION], []
    for city, answer in zip(cities, answers, strict=True):
        findings.append(found(traffic.ask(history, ("get_weather", {"city": city}))))
        history = [*history, *called(json.dumps({"city": city}), id=f"own_{len(history)}", result=answer)]
    return findings


def test_the_same_call_with_the_same_result_is_a_warning(traffic):
    assert poll(traffic, "AAAAAA", "xxxxxx") == [[]] * 4 + [[("CALL_REPEATED", "warning")]] * 2


def test_a_cycle_of_calls_is_a_warning(traffic):
    assert poll(traffic, "ABABABABA", "xyxyxyxyx") == [[]] * 8 + [[("CALL_REPEATED", "warning")]]


def test_polling_with_changing_results_is_progress(traffic):
    assert poll(traffic, "AAAAAAAA", "12345678") == [[]] * 8


def chat(traffic, turns, change):
    """The findings of each turn, where `change` makes the request's fields from the history and the turn's number."""
    history, findings = [user("Hello.")], []
    for number in range(turns):
        findings.append([finding.code for finding in traffic.ask(**change(history, number), text=f"{number}").findings])
        history = [*history, said(f"{number}"), user(f"Go on from {number}.")]
    return findings


OTHER_TOOL = {"type": "function", "function": {"name": "now", "parameters": {"type": "object", "properties": {}}}}


@pytest.mark.parametrize(
    ("change", "turn"),
    [
        (lambda history, n: {"messages": [system(f"It is 10:0{n}."), *history]}, 2),
        (lambda history, n: {"messages": history, "tools": [WEATHER, OTHER_TOOL][:: (-1) ** n]}, 2),
        (lambda history, n: {"messages": [system("Mood: " + "abcdef"[n]), *history]}, 3),
        (lambda history, n: {"messages": history[-3:]}, 4),
    ],
)
def test_a_changing_beginning_is_reported_once(traffic, change, turn):
    findings = chat(traffic, 6, change)
    assert findings.pop(turn - 1) == ["PREFIX_CACHE_DEFEATED"]
    assert findings == [[]] * 5


@pytest.mark.parametrize(
    "change",
    [
        lambda history, n: {"messages": [system("Plan." if n < 2 else "Act."), *history]},
        lambda history, n: {"messages": [*history, user(f"Reminder {n}")]},
        lambda history, n: {"messages": history, "tools": [WEATHER] if n < 3 else [WEATHER, OTHER_TOOL]},
    ],
)
def test_one_change_or_a_reminder_at_the_end_is_normal(traffic, change):
    assert chat(traffic, 5, change) == [[]] * 5


def test_a_name_is_doubled_even_if_the_call_had_a_fault_of_its_own(traffic):
    traffic.ask([QUESTION], ("get_weather", {"city": 7}))
    assert found(traffic.ask([QUESTION, *called('{"city": 7}', name="get_weather" * 2)])) == [(CHANGED, "error")]
    assert found(traffic.ask([QUESTION, *called("{}")])) == []


def test_a_client_may_drop_arguments_that_the_tool_does_not_declare(traffic):
    traffic.ask([QUESTION], ("now", {"zone": "UTC"}), tools=[OTHER_TOOL])
    assert traffic.ask([QUESTION, *called("{}", name="now")], tools=[OTHER_TOOL]).ok
