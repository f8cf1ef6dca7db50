"""Checks and the disk may fail or stall, and the traffic goes on."""

import gzip
import os
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from iqprobe.checks.case import Rules
from iqprobe.checks.judge import judge
from iqprobe.client.endpoint import Endpoint
from iqprobe.core import limits
from iqprobe.serve import check_queue, disk_writer
from iqprobe.serve.listener import Listener
from iqprobe.serve.proxy import Proxy
from iqprobe.store.masking import current_masker
from iqprobe.store.runs import RunStore
from tests.support.bodies import REQUEST, TEXT, encode
from tests.support.proxying import RUN, post
from tests.support.server import Answer
from tests.support.unruly import unruly_judge

META = RUN / "003/meta.json"


@pytest.fixture
def serving(home):
    @contextmanager
    def serve(upstream, judge=judge, rules=None, levels=None):
        app, codes = Proxy(Endpoint(upstream)), []
        run = RunStore(RUN.parent).create("proxy", RUN.name)

        def report(exchange):
            codes.append([finding.code for finding in exchange.findings])
            if levels is not None:
                levels.extend(finding.level for finding in exchange.findings)

        with app.recording(run, rules or Rules(), report, judge), Listener(0).in_background(app) as url:
            yield url, codes

    return serve


def test_a_check_that_raises_or_dies_spoils_only_its_own_result(fake, serving):
    with serving(fake(TEXT).url, unruly_judge) as (url, codes):
        assert [post(url, REQUEST | {"user": mood}).status for mood in ("raise", "die", "calm")] == [200] * 3
    assert codes == [["CHECK_FAILED"], ["CHECK_FAILED"], []]


def test_traffic_passes_while_a_check_is_stuck(fake, serving):
    with serving(fake(TEXT).url, unruly_judge) as (url, codes):
        assert [post(url, REQUEST | {"user": mood}).status for mood in ("wait", "calm", "calm")] == [200] * 3
        assert not codes
        Path("go-on").touch()
    assert codes == [[]] * 3


def test_a_check_that_never_ends_is_given_up(fake, serving, monkeypatch):
    monkeypatch.setattr(check_queue, "CHECK_SECONDS", 0.5)
    with serving(fake(TEXT).url, unruly_judge) as (url, codes):
        post(url, REQUEST | {"user": "wait"})
    assert codes == [["CHECK_FAILED"]]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_loses_only_the_recording(fake, serving):
    with serving(fake(TEXT).url) as (url, codes):
        (RUN / "001").mkdir()
        (RUN / "001/response.raw").symlink_to("/dev/full")
        assert [post(url).body for _ in range(2)] == [encode(TEXT)] * 2
    assert codes == [["STORE_FAILED"], []]
    assert '"unfinished"' in (RUN / "001/meta.json").read_text()


def test_a_stalled_disk_holds_up_nothing_and_its_backlog_is_bounded(fake, serving, monkeypatch):
    moving, real = threading.Event(), disk_writer.Recording
    monkeypatch.setattr(disk_writer, "Recording", lambda *parts: moving.wait(60) and real(*parts))
    monkeypatch.setattr(disk_writer, "_BACKLOG_BYTES", 1)
    with serving(fake(TEXT).url) as (url, codes):
        for _ in range(2):
            assert post(url).status == 200
            time.sleep(0.2)
        moving.set()
    assert codes == [[], ["STORE_FAILED"]]


def test_bodies_past_the_limit_still_pass_whole(fake, serving, monkeypatch):
    monkeypatch.setattr(limits, "BODY_BYTES", 1000)
    large = os.urandom(3_000_000)
    with serving(fake(lambda seen: seen.body).url) as (url, codes):
        assert post(url, large).body == large
    assert codes == [["OVER_LIMIT"]] and (RUN / "001/response.raw").stat().st_size < 1_000_000


def test_stalled_checks_have_a_bounded_backlog_and_every_exchange_is_recorded(fake, serving, monkeypatch):
    monkeypatch.setattr(check_queue, "_BACKLOG_BYTES", 1)
    with serving(fake(TEXT).url, unruly_judge) as (url, codes):
        for mood in ("wait", "calm", "calm"):
            post(url, REQUEST | {"user": mood})
        while '"complete"' not in (META.read_text() if META.exists() else ""):
            time.sleep(0.01)
        Path("go-on").touch()
    assert codes[:2] == [[], ["CHECK_FAILED"]]
    assert (RUN / "002/response.raw").read_bytes() == encode(TEXT)


def test_a_request_that_inflates_past_the_limit_is_passed_on_and_is_no_pass(fake, serving, monkeypatch):
    monkeypatch.setattr(limits, "BODY_BYTES", 10_000)
    packed, server = gzip.compress(encode(REQUEST | {"user": "a" * 1_000_000})), fake(TEXT)
    with serving(server.url) as (url, codes):
        post(url, packed, headers={"content-encoding": "gzip"})
    assert (server.seen[0].body, codes) == (packed, [["OVER_LIMIT"]])


def test_the_users_levels_apply_to_the_proxys_own_findings(fake, serving):
    levels = []
    with serving(fake(TEXT).url, unruly_judge, Rules({"CHECK_FAILED": "warning"}), levels) as (url, _):
        post(url, REQUEST | {"user": "die"})
    assert levels == ["warning"]


def test_every_new_token_is_masked_and_only_the_latest_are_remembered(fake, serving):
    server = fake(lambda seen: Answer({"error": {"message": "bad " + seen.headers["cookie"]}}, 500))
    with serving(server.url) as (url, _):
        for number in range(120):
            post(url, headers={"cookie": f"session=planted-{number:09}"})
    assert not any(b"planted" in path.read_bytes() for path in RUN.rglob("*") if path.is_file())
    assert sum("planted" in secret.value for secret in current_masker().secrets) < 70
