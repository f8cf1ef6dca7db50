"""Checks and the disk may fail or stall, and the traffic goes on."""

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
from iqprobe.serve import check_queue as checker
from iqprobe.serve import disk_writer as scribe
from iqprobe.serve.listener import Listener
from iqprobe.serve.proxy import Proxy
from iqprobe.store import masking
from iqprobe.store.runs import RunStore
from tests.support.bodies import REQUEST, TEXT, encode
from tests.support.proxying import RUN, post
from tests.support.unruly import unruly_judge


@pytest.fixture
def serving(home):
    @contextmanager
    def serve(upstream, judge=judge):
        app, codes = Proxy(Endpoint(upstream)), []
        run = RunStore(RUN.parent).create("proxy", RUN.name)

        def report(job, result):
            codes.append([finding.code for finding in result.findings] if result else None)

        with app.recording(run, Rules(), report, judge), Listener(0).in_background(app) as url:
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
    monkeypatch.setattr(checker, "CHECK_SECONDS", 0.5)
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
    moving, real = threading.Event(), scribe.Recording
    monkeypatch.setattr(scribe, "Recording", lambda *parts: moving.wait(60) and real(*parts))
    monkeypatch.setattr(scribe, "_BACKLOG_BYTES", 1)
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


def test_request_ids_are_not_remembered_as_keys_for_ever(fake, serving):
    with serving(fake(TEXT).url) as (url, _):
        for number in range(40):
            post(url, headers={"idempotency-key": f"retry-{number:020}", "authorization": f"Bearer key-{number:09}"})
    assert sum(secret.startswith(b"key-") for secret in masking._secrets) == 40
    assert sum(secret.startswith(b"retry-") for secret in masking._secrets) == 16
