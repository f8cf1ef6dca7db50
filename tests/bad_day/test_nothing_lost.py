import json
import shutil
import signal
import threading
import time
from pathlib import Path

import pytest

from tests.support.bodies import BAD_CALL, GOOD_CALL, REQUEST, call, chunk, completion, sse
from tests.support.server import Raw

resource = pytest.importorskip("resource")
FIRST_EVENT = sse(chunk({"content": "Let me"}), done=False)
STORED = Path(__file__).parent / "stored"


def snapshot(*folders):
    return {path: path.read_bytes() for folder in folders for path in Path(folder).rglob("*") if path.is_file()}


def stall(connection):
    connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n" + FIRST_EVENT)
    connection.recv(1)


def wait_for_bytes(run):
    deadline = time.monotonic() + 60
    while FIRST_EVENT not in snapshot(run).values():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "kill -9"])
def test_a_stopped_run_is_marked_and_earlier_ones_are_whole(cli, fake, spawn, sending, stop):
    cli("tool-probe", "--base-url", fake(BAD_CALL).url, "--name", "earlier")
    before = snapshot("runs/earlier", "failures")
    process = spawn(*sending, "--base-url", fake(Raw(stall)).url, "--model", "m", "--name", "stopped")
    wait_for_bytes("runs/stopped")
    process.send_signal(stop)
    assert b"Traceback" not in process.communicate(timeout=60)[1] and process.returncode not in (0, 1)
    assert snapshot("runs/earlier", "failures") == before
    assert cli("show", "--json").lines[0]["outcome"] in ("unfinished", "interrupted")
    checked = cli("parse-check", "stopped", "--json")
    assert checked.status == 2 and "INTERRUPTED" in checked.out


@pytest.mark.parametrize("room", [0, 3_000, 30_000], ids=["at once", "inside the reply", "inside the failure file"])
def test_a_full_disk_is_said_and_leaves_no_half_written_failure(cli, fake, spawn, save, room):
    cli("tool-probe", "--base-url", fake(BAD_CALL).url, "--name", "earlier")
    before = snapshot("runs/earlier", "failures")
    # A quote takes two bytes in the reply and four in the failure file.
    server = fake(completion(calls=[call('"' * 10_000)]))

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    process = spawn("tool-probe", save("p.json", REQUEST), "--base-url", server.url, preexec_fn=limit_files)
    output = b"".join(process.communicate(timeout=60))
    assert b"STORE_FAILED: " in output and b"Traceback" not in output
    assert snapshot("runs/earlier", "failures") == before
    if room == 30_000:
        assert process.returncode == 1 and b"BAD_ARGUMENTS: " in output
    else:
        assert process.returncode == 2


def test_twenty_processes_share_one_folder(fake, spawn):
    together = threading.Barrier(20)

    def answer_all_at_once(seen):
        together.wait(120)
        return BAD_CALL

    url = fake(answer_all_at_once).url
    processes = [
        spawn("tool-probe", "--base-url", url, "--set", f"seed={number % 10}", "--json") for number in range(20)
    ]
    results = [json.loads(process.communicate(timeout=180)[0]) for process in processes]
    assert len({result["run"] for result in results}) == 20
    assert len(list(Path("failures").iterdir())) == 10
    for number, result in enumerate(results):
        assert json.loads(Path(result["run"], "request.json").read_bytes())["seed"] == number % 10
        assert json.loads(Path(result["failure"]).read_bytes())["request"]["seed"] == number % 10


def test_files_of_format_1_open_whole(cli, fake):
    shutil.copytree(STORED / "format-1", "old")
    for stored in ("old/run", "old/failure.json"):
        done = cli("parse-check", stored, "--json")
        assert (done.codes, done.json["stream"]) == (["BAD_ARGUMENTS"], True)
        assert done.json["calls"][0]["args"] == {"city": "杭州"}
    server = fake(GOOD_CALL)
    assert cli("rerun", "old/failure.json", "--base-url", server.url, "--json").json["edited"] is False
    assert server.posts[0].json == json.loads(Path("old/run/request.json").read_bytes())


@pytest.mark.parametrize("file", ["failure.json", "run/meta.json", "run/run.json"])
def test_a_newer_format_is_refused(cli, save, file):
    shutil.copytree(STORED / "format-1", "new")
    save(f"new/{file}", json.loads(Path("new", file).read_bytes()) | {"format": 2})
    done = cli("parse-check", f"new/{file.partition('/')[0]}")
    assert done.status == 2 and "format 2" in done.out and "upgrade" in done.out
