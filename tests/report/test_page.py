import html
import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from iqprobe.core.finding import Finding
from iqprobe.probes.readback import sharing
from iqprobe.report.marks import marked
from tests.support.bodies import BAD_CALL, GOOD_CALL, REQUEST, call, completion, streamed
from tests.support.runs import make_run

ATTACK = '</pre></title><script>alert(1)</script>"><img src=x onerror=alert(1)>'


@pytest.fixture
def page(cli):
    def write(source):
        assert cli("report", source, "--html", "page.html").status == 0
        return Path("page.html").read_text()

    return write


def marks(page):
    return [html.unescape(text) for text in re.findall(r"<mark[^>]*>(.*?)</mark>", page, re.DOTALL)]


def test_the_verdict_the_exchanges_in_order_and_the_marked_bytes(page):
    text = page(make_run([GOOD_CALL, BAD_CALL, GOOD_CALL]))
    assert "<h1>BAD_ARGUMENTS: the fault is in the model layer</h1>" in text
    assert re.findall(r'class="row (\w+)" id="e(\d)"', text) == [("pass", "1"), ("fail", "2"), ("pass", "3")]
    assert marks(text) == ['"city=杭州"'] and "default-src 'none'" in text


def test_nothing_that_others_wrote_becomes_markup(page):
    reply = completion(ATTACK, [call(ATTACK, ATTACK)], reasoning_content=ATTACK) | {"system_fingerprint": ATTACK}
    text = page(make_run([reply, ATTACK.encode()], REQUEST | {"model": ATTACK}))
    assert not re.search("<script|<img", text) and "&lt;script&gt;" in text


def test_a_long_stream_has_a_small_chart_and_keeps_its_mark(page):
    text = page(make_run([streamed(completion("word" * 10_000, [call("city=杭州")]))], REQUEST | {"stream": True}))
    assert "<svg" in text and "bytes left out" in text and len(text) < 400_000
    assert "city" in marks(text)[0] and "adds up to:</p><pre>city=杭州</pre>" in text


def test_a_large_run_opens_its_failures_first(page, monkeypatch):
    monkeypatch.setattr(sharing, "_MOST_DETAILS", 3)
    text = page(make_run([GOOD_CALL] * 20 + [BAD_CALL]))
    assert len(re.findall('class="row ', text)) == 21
    assert re.findall(r'<details class="row \w+" id="e(\d+)"', text) == ["1", "2", "21"]


def test_a_damaged_exchange_or_an_unfinished_run_is_no_pass(page):
    run = make_run([GOOD_CALL, GOOD_CALL])
    assert "No fault was found" in page(run)
    (run / "002/meta.json").write_text("{")
    assert "Not everything could be tested" in page(run)
    empty = make_run([], name="killed")
    (empty / "run.json").write_text(json.dumps({"command": "proxy", "finished": False}))
    assert "did not finish" in page(empty)


def test_a_doctors_verdict_stands_and_its_experiments_are_listed(cli, page):
    run = make_run([BAD_CALL, GOOD_CALL])
    (run / "experiments").mkdir()
    (run / "002").rename(run / "experiments/001")
    cause = Finding("TOOL_RESULT_DROPPED", ATTACK).to_dict()
    checks = [{"title": "Uses the result", "status": "fail", "run": "runs/old-name/experiments/001"}]
    report = {"verdict": "broken", "cause": cause, "findings": [cause], "checks": checks, "evidence": [ATTACK]}
    (run / "run.json").write_text(json.dumps({"command": "doctor", "finished": True, "report": report}))
    text = page(run)
    assert "<h1>TOOL_RESULT_DROPPED: the fault is in the template layer</h1>" in text and "<script" not in text
    assert re.findall(r'class="row (\w+)"', text) == ["other", "fail"] and "BAD_ARGUMENTS" not in text
    assert "## Exchange `experiments/001`" in cli("report", run).out


@given(st.text("a杭😀\n", min_size=1), st.integers(0, 60), st.integers(0, 60), st.integers(4, 200))
def test_pieces_split_no_character_and_lose_no_byte(text, start, length, limit):
    body = text.encode()
    finding = Finding("RAW_NOT_JSON", "", span=(min(start, len(body)), min(start + length, len(body))))
    pieces = list(marked(body, [finding], limit))
    assert not any("\\x" in piece.text for piece in pieces)
    if len(body) <= limit:
        assert "".join(piece.text for piece in pieces) == text and any(piece.findings for piece in pieces)
