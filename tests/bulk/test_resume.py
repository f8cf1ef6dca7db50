import json
import signal
import threading
from collections import Counter
from pathlib import Path

import pytest

from tests.support.bodies import BAD_CALL, GOOD_CALL, REQUEST, TEXT
from tests.support.server import Answer

JOURNAL = Path("runs/big/results.jsonl")


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_goes_on_and_repeats_nothing_finished(cli, spawn, fake, requests_file, asked, ending):
    stuck, release = threading.Barrier(4, timeout=60), threading.Event()

    def answer(seen):
        if asked(seen) in (5, 12, 20) and not release.is_set():
            stuck.wait()
            release.wait(60)
        return BAD_CALL if asked(seen) % 10 == 0 else GOOD_CALL

    server = fake(answer)
    process = spawn("tool-probe", requests_file(30), "--base-url", server.url, "--name", "big", "--concurrency", 3)
    stuck.wait()
    busy = cli("tool-probe", "--resume", "big", "--base-url", server.url)
    assert busy.status == 2 and "another process" in busy.err
    process.send_signal(ending)
    out, err = process.communicate(timeout=60)
    assert b"Traceback" not in err and (ending == signal.SIGKILL or b"--resume runs/big" in out)
    release.set()
    done = cli("tool-probe", "--resume", "big", "--base-url", server.url, "--json")
    *results, last = done.lines
    assert done.status == 1 and [result["line"] for result in results] == list(range(1, 31))
    assert (last["summary"]["ok"], last["summary"]["codes"]) == (27, {"BAD_ARGUMENTS": 3})
    assert Counter(map(asked, server.posts)) == Counter([*range(1, 31), 5, 12, 20])


@pytest.mark.parametrize("lost", [1, 2, 40, 10**6])
def test_a_torn_journal_loses_no_reply(cli, fake, requests_file, lost):
    server = fake(GOOD_CALL, BAD_CALL)
    first = cli("tool-probe", requests_file(3), "--base-url", server.url, "--name", "big", "--json")
    JOURNAL.write_bytes(JOURNAL.read_bytes()[:-lost])
    for _ in range(2):
        again = cli("tool-probe", "--resume", "big", "--base-url", server.url, "--json")
        assert again.lines[:-1] == first.lines[:-1] and len(server.posts) == 3


def test_what_was_untested_is_sent_with_the_options_that_the_run_began_with(cli, fake, requests_file):
    flags = ["--repeat", 2, "--set", "seed=7", "--expect", "call", "--model", "x", "--max-failure-rate", 0.9]
    first = fake(GOOD_CALL, Answer({}, 401))
    assert cli("tool-probe", requests_file(3), "--base-url", first.url, "--name", "big", *flags).status == 2
    assert cli("tool-probe", "--resume", "big").status == 2 and len(first.posts) == 6
    second = fake(TEXT)
    done = cli("tool-probe", "--resume", "big", "--base-url", second.url, "--json")
    assert (done.status, done.lines[-1]["summary"]["codes"]) == (0, {"NO_TOOL_CALL": 5}) and "another URL" in done.err
    assert [(seen.json["seed"], seen.json["model"]) for seen in second.posts] == [(7, "x")] * 5
    assert (
        cli("tool-probe", "r.jsonl", "--base-url", second.url, "--name", "big", *flags, "--resume", "big").status == 0
    )


@pytest.mark.parametrize(
    "words", [["other.jsonl"], ["--set", "seed=1"], ["--repeat", 2], ["--model", "y"], ["--ignore", "ARG_INVALID"]]
)
def test_other_requests_or_another_model_are_refused(cli, fake, requests_file, words):
    server = fake(GOOD_CALL)
    requests_file(4, "other.jsonl")
    cli("tool-probe", requests_file(3), "--base-url", server.url, "--name", "big", "--model", "x", "--max-requests", 1)
    assert cli("tool-probe", "--resume", "big", "--base-url", server.url, *words).status == 2
    assert len(server.posts) == 1


@pytest.mark.parametrize("name", ["p.jsonl", "p.json"])
def test_a_changed_file_is_refused(cli, fake, save, name):
    url = fake(GOOD_CALL).url
    cli("tool-probe", save(name, REQUEST), "--repeat", 3, "--base-url", url, "--name", "big", "--max-requests", 1)
    save(name, REQUEST | {"seed": 1})
    done = cli("tool-probe", "--resume", "big", "--base-url", url)
    assert done.status == 2 and "have changed" in done.err


def test_a_damaged_or_other_kind_of_run_is_refused(cli, fake):
    url = fake(GOOD_CALL).url
    cli("tool-probe", "--base-url", url, "--name", "one")
    assert "not a bulk run" in cli("tool-probe", "--resume", "one", "--base-url", url).err
    cli("tool-probe", "--base-url", url, "--name", "big", "--repeat", 2)
    assert "`iqprobe tool-probe` resumes it" in cli("rerun", "--resume", "big", "--base-url", url).err
    JOURNAL.write_text('{"number": 1}\n')
    assert "is not a result" in cli("tool-probe", "--resume", "big", "--base-url", url).err
    about = json.loads(Path("runs/big/run.json").read_text())
    about["bulk"]["options"]["settings"] = [1]
    Path("runs/big/run.json").write_text(json.dumps(about))
    assert "settings[0] has the wrong type" in cli("tool-probe", "--resume", "big", "--base-url", url).err


def test_rerun_is_resumed_too(cli, fake):
    cli("tool-probe", "--base-url", fake(BAD_CALL).url)
    server = fake(BAD_CALL, GOOD_CALL)
    cli("rerun", "failures", "--base-url", server.url, "--repeat", 5, "--max-requests", 2, "--name", "big")
    result, last = cli("rerun", "--resume", "big", "--base-url", server.url, "--json").lines
    assert (result["verdict"], last["summary"]["ok"], len(server.posts)) == ("flaky", 4, 5)
