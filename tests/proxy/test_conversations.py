"""The proxy's conversations, live and read back."""

import json
from pathlib import Path

import pytest

from iqprobe.store.verdicts import VERDICTS
from tests.conversations.talk import QUESTION, called, user
from tests.support.bodies import REQUEST, call, completion
from tests.support.proxying import RUN

KEY = "sk-proj-A1b2C3d4E5f6G7h8J9k0"
EXPECTED = [(1, 1, []), (2, 1, []), (1, 2, ["HISTORY_CALL_CHANGED"])]


@pytest.fixture
def talk(proxy, fake):
    def run(*words):
        arguments = json.dumps({"city": f"Lund {KEY}"})
        running = proxy(fake(completion(calls=[call(arguments, id="call_0")]), completion("<b>Rain</b>")).url, *words)
        for messages in ([QUESTION], [user("Write a title.")], [QUESTION, *called("{}")]):
            running.post(REQUEST | {"messages": messages})
        assert running.stop() == 1
        return running

    return run


def verdicts(lines):
    rows = map(json.loads, lines.splitlines())
    return [(row["conversation"], row["turn"], [finding["code"] for finding in row["findings"]]) for row in rows]


def test_the_log_gives_each_exchanges_place(talk):
    log = talk().out
    assert "conversation 2, turn 1" in log
    assert "conversation 1, turn 2" in log
    assert KEY not in log + (RUN / VERDICTS).read_text()


def test_show_says_what_the_proxy_said(talk, cli):
    assert verdicts(talk("--json").out) == EXPECTED
    assert verdicts(cli("show", RUN, "--json").out) == EXPECTED
    assert verdicts(cli("show", RUN / "003", "--json").out) == EXPECTED[2:]
    with (RUN / VERDICTS).open("a") as file:
        file.write('{"exchange": "00')
    assert verdicts(cli("show", RUN, "--json").out) == EXPECTED
    (RUN / VERDICTS).unlink()  # as in a run of an older version
    assert verdicts(cli("show", RUN, "--json").out) == EXPECTED


@pytest.mark.parametrize("has_verdicts", [True, False])
def test_the_page_shows_each_conversation_turn_by_turn(talk, cli, has_verdicts):
    talk()
    if not has_verdicts:
        (RUN / VERDICTS).unlink()
    cli("report", RUN, "--html", "page.html")
    page = Path("page.html").read_text()
    first = page.partition('id="c1"')[2].partition("</details>")[0]
    assert "2 conversations" in page
    assert first.index("User: What is the weather") < first.index("Result: Light rain.") < first.index("HISTORY_CALL")
    assert page.count("came back empty") == 2  # in the exchange's line, and in its card
    assert "<b>Rain" not in page
    assert KEY not in page
