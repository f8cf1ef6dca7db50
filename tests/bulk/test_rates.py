import itertools
import json
import random
import threading
import time
from pathlib import Path

import pytest

from iqprobe.checks.judge import judge
from iqprobe.core.exchange import Exchange
from iqprobe.probes.bulk.entries import first_token_seconds
from iqprobe.probes.bulk.stored import open_stored
from tests.support.bodies import BAD_CALL, GOOD_CALL, REQUEST, TEXT, call, chunk, completion, sse
from tests.support.server import Answer, Raw

BUSY = Answer({"error": "busy"}, 503, (("retry-after-ms", "1"),))
DOWN = Answer({"error": "busy"}, 503, (("x-should-retry", "false"),))


def _anthropic(is_call):
    opening = [{"type": "message_start", "message": {"role": "assistant", "content": [], "usage": {}}}]
    block = {"type": "tool_use", "id": "t", "name": "f", "input": {}} if is_call else {"type": "text", "text": ""}
    start = {"type": "content_block_start", "index": 0, "content_block": block}
    delta = {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hi"}}
    closing = [{"type": "message_delta", "delta": {"stop_reason": "end_turn"}}, {"type": "message_stop"}]
    return (opening, [start], closing) if is_call else ([*opening, start], [delta], [delta, *closing])


def _responses(is_call):
    opening = [{"type": "response.created", "response": {"object": "response", "output": []}}]
    part, whole = {"type": "output_text", "text": "Hi"}, {"type": "function_call", "call_id": "c", "name": "f"}
    item = whole | {"arguments": "{}"} if is_call else {"type": "message", "role": "assistant", "content": [part]}
    added = {"type": "response.output_item.added", "output_index": 0, "item": item | {"content": [], "arguments": ""}}
    delta = {"type": "response.output_text.delta", "output_index": 0, "content_index": 0, "delta": "Hi"}
    closing = [
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {"object": "response", "status": "completed", "output": [item]}},
    ]
    return (opening, [added], closing) if is_call else ([*opening, added], [delta], closing)


def _gemini(is_call):
    def event(part, **more):
        return [{"candidates": [{"content": {"role": "model", "parts": [part]}, **more}]}]

    output = {"functionCall": {"name": "f", "args": {}}} if is_call else {"text": "Hi"}
    return event({"text": ""}), event(output), event({"text": "!"}, finishReason="STOP")


def _ollama(is_call):
    def event(done=False, **message):
        return [{"model": "m", "message": {"role": "assistant", "content": ""} | message, "done": done}]

    output = {"tool_calls": [{"function": {"name": "f", "arguments": {}}}]} if is_call else {"content": "Hi"}
    return event(), event(**output), event(True, content="!")


STREAMS = {"anthropic": _anthropic, "openai-responses": _responses, "gemini": _gemini, "ollama": _ollama}


@pytest.fixture
def probe(cli):
    def run(server, *words):
        done = cli("tool-probe", "--base-url", server.url, "--model", "m", "--json", *words)
        return done.status, done.lines[:-1], done.lines[-1]["summary"]

    return run


def test_a_server_that_breaks_a_tenth_gets_an_interval_that_holds_a_tenth(probe, fake):
    rng = random.Random(1)
    server = fake(lambda seen: BAD_CALL if rng.random() < 0.1 else GOOD_CALL)
    status, results, summary = probe(server, "--repeat", 400, "--concurrency", 8)
    low, high = summary["rates"]["BAD_ARGUMENTS"]["interval"]
    failed = sum(not result["ok"] for result in results)
    assert status == 1 and low < 0.1 < high and high - low < 0.07
    assert (summary["requests"], summary["ok"], summary["codes"]) == (400, 400 - failed, {"BAD_ARGUMENTS": failed})
    assert summary["usage"] == {"prompt_tokens": 8000, "completion_tokens": 2000, "replies": 400}
    assert len(server.posts) == 400 and len(list(Path("failures").iterdir())) == 1


def test_results_come_in_input_order_with_the_concurrency_asked_for(probe, fake, requests_file, asked):
    together = threading.Barrier(4, timeout=20)

    def answer(seen):
        together.wait()
        time.sleep(0.02 * (-asked(seen) % 4))
        return completion(f"a{asked(seen)}")

    status, results, _ = probe(fake(answer), requests_file(8), "--concurrency", 4)
    assert status == 0 and [(r["source"], r["text"]) for r in results] == [
        (f"r.jsonl:{n}", f"a{n}") for n in range(1, 9)
    ]


def test_in_a_jsonl_text_is_a_fault_only_if_a_call_is_expected(probe, fake, requests_file):
    assert probe(fake(TEXT), requests_file(2))[0] == 0
    status, results, summary = probe(fake(TEXT), "r.jsonl", "--expect", "call", "--repeat", 2)
    assert (status, summary["codes"]) == (1, {"NO_TOOL_CALL": 4}) and not Path("failures").exists()
    kept = sorted(path.as_posix() for path in Path(summary["run"], "failures").iterdir())
    assert len(kept) == 2 and kept == sorted({result["failure"] for result in results})


def test_a_vendor_verifier_line_and_a_batch_line_are_sent(probe, fake, save):
    line = REQUEST | {"model": "theirs", "messages": [{"role": "_input", "content": "Be brief."}], "user": "u"}
    server = fake(GOOD_CALL)
    probe(server, save("samples.txt", f"{json.dumps(line)}\n{json.dumps({'custom_id': '1', 'body': line})}"))
    sent = line | {"model": "m", "messages": [{"role": "system", "content": "Be brief."}]}
    assert [seen.json for seen in server.posts] == [sent, sent]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_files_as_people_save_them(probe, fake, save, encoding, end):
    line = REQUEST | {"messages": [{"role": "user", "content": "杭州\u2028天气\x85\u010a"}]}
    text, server = json.dumps(line, ensure_ascii=False), fake(GOOD_CALL)
    status, results, _ = probe(server, save("请 求.jsonl", end.join([text, "", " ", text, ""]).encode(encoding)))
    assert (status, [result["line"] for result in results]) == (0, [1, 4])
    assert [seen.json for seen in server.posts] == [line, line]


def test_a_bad_line_is_untested_and_names_its_line(probe, fake, save):
    good = json.dumps(REQUEST).encode()
    lines = [good, good[:30], b"[1]", good.replace(b"user", b"\xff"), b"[" * 9999, good]
    status, results, summary = probe(fake(GOOD_CALL), save("r.jsonl", b"\n".join(lines)))
    assert (status, summary["ok"], summary["untested"], summary["codes"]) == (2, 2, 4, {})
    for number, result in enumerate(results[1:5], 2):
        assert not result["tested"] and f"r.jsonl line {number}" in result["findings"][0]["message"]


@pytest.mark.parametrize(
    ("answers", "flags", "status"),
    [
        ([BAD_CALL], [], 1),
        ([BAD_CALL], ["--max-failure-rate", 0.1], 0),
        ([BAD_CALL], ["--max-failure-rate", 0.09], 1),
        ([DOWN], [], 2),
        ([DOWN], ["--max-untested", 1], 0),
        ([DOWN, DOWN], ["--max-untested", 1], 2),
        ([DOWN, DOWN], ["--max-untested", 0.2], 0),
        ([DOWN, DOWN], ["--max-untested", "19%"], 2),
        ([DOWN, BAD_CALL], ["--max-untested", 1, "--max-failure-rate", 0.1], 1),
        ([DOWN, BAD_CALL], ["--max-failure-rate", 0.5], 2),
        ([DOWN] * 10, ["--max-untested", 10, "--max-failure-rate", 1], 2),
    ],
)
def test_the_gate(probe, fake, answers, flags, status):
    found, _, summary = probe(fake(*answers, GOOD_CALL), "--repeat", 10, *flags)
    assert (found, summary["passed"], summary["untested"]) == (status, status == 0, answers.count(DOWN))


@pytest.mark.parametrize(
    "flags",
    [
        ("--max-failure-rate", 5),
        ("--max-failure-rate", "nan"),
        ("--max-untested", "x"),
        ("--max-untested", "-1"),
        ("--rate", 0),
        ("--concurrency", 10**6),
        ("--repeat", 10**12),
        ("--set", "nothing"),
    ],
)
def test_bad_options_are_refused_before_a_run_is_made(cli, fake, flags):
    assert cli("tool-probe", "--base-url", fake(GOOD_CALL).url, "--repeat", 2, *flags).status == 2
    assert not Path("runs").exists()


@pytest.mark.parametrize(("status", "code"), [(401, "AUTH_FAILED"), (404, "WRONG_PATH")])
def test_it_stops_early_when_nothing_can_be_tested(probe, fake, requests_file, status, code):
    server = fake(Answer({"error": "no"}, status))
    found, results, summary = probe(server, requests_file(200), "--concurrency", 4)
    assert (found, len(results), summary["untested_codes"]) == (2, 200, {code: 200}) and len(server.posts) < 12


def test_quick_refusals_among_slow_answers_do_not_stop_it(probe, fake, requests_file, asked):
    server = fake(lambda seen: Answer({}, 403) if asked(seen) % 2 else time.sleep(0.2) or GOOD_CALL)
    assert probe(server, requests_file(40), "--concurrency", 16)[2]["ok"] == 20


def test_retries_are_bounded_recorded_and_capped(probe, fake):
    _, results, summary = probe(fake(BUSY, GOOD_CALL, BUSY), "--repeat", 2)
    assert [(r["ok"], r["retries"]) for r in results] == [(True, 1), (False, 2)]
    assert (summary["sent"], summary["retries"]) == (5, 3)
    assert len(list(Path(summary["run"]).glob("*/side/*/response.raw"))) == 3
    turns = itertools.cycle([BUSY, GOOD_CALL])
    server = fake(lambda seen: next(turns))
    status, results, _ = probe(server, "--repeat", 50, "--concurrency", 8, "--max-requests", 13)
    assert (status, len(results), len(server.seen)) == (2, 50, 13)


def test_the_rate_holds_for_retries_too_and_retry_after_is_honoured(probe, fake):
    started = time.monotonic()
    summary = probe(fake(BUSY, BUSY, GOOD_CALL), "--repeat", 4, "--concurrency", 4, "--rate", 10)[2]
    assert summary["sent"] == 6 and time.monotonic() - started > 0.48
    started = time.monotonic()
    assert probe(fake(Answer({}, 429, (("retry-after", "1"),)), GOOD_CALL), "--repeat", 1)[0] == 0
    assert time.monotonic() - started > 1


def test_schema_accuracy_is_of_replies_that_finish_with_calls(probe, fake, requests_file):
    one_wrong = completion(calls=[call(), call('{"city": 5}', id="call_2")])
    server = fake(
        GOOD_CALL, BAD_CALL, one_wrong, completion(finish="tool_calls"), TEXT, completion(calls=[call(id="")])
    )
    accuracy = probe(server, requests_file(6), "--ignore", "BAD_ARGUMENTS")[2]["schema_accuracy"]
    assert (accuracy["count"], accuracy["of"]) == (2, 5)


@pytest.mark.parametrize(
    "output", [{"content": "Hi"}, {"reasoning_content": "Hm"}, {"tool_calls": [call() | {"index": 0}]}]
)
def test_the_first_token_is_the_first_output_not_the_first_byte(probe, fake, output):
    def write(connection):
        connection.sendall(
            b"HTTP/1.1 200 OK\r\n\r\n: wait\n\n" + sse(chunk({"role": "assistant", "content": ""}), done=False)
        )
        for event in (sse(chunk(output), done=False), sse(chunk({"content": "!"}, "stop"))):
            time.sleep(0.4)
            connection.sendall(event)

    _, (result,), summary = probe(fake(Raw(write)), "--repeat", 1, "--stream")
    assert 0.4 <= result["first_token"] < result["seconds"] and summary["first_token"]["count"] == 1


def test_a_cache_is_noticed_and_equal_answers_are_not_taken_for_one(cli, probe, fake, requests_file):
    ids = itertools.count()
    assert probe(fake(lambda seen: GOOD_CALL | {"id": f"r{next(ids)}"}), "--repeat", 5)[2]["cached"] == 0
    assert probe(fake(GOOD_CALL), requests_file(3))[2]["cached"] == 0
    assert probe(fake(Answer(GOOD_CALL, headers=(("x-cache", "HIT"),))), "r.jsonl")[2]["cached"] == 3
    assert (
        "4 of 5 replies look served from a cache"
        in cli("tool-probe", "--base-url", fake(GOOD_CALL).url, "--repeat", 5).out
    )


def test_plain_output(cli, fake):
    done = cli("tool-probe", "--base-url", fake(BAD_CALL, DOWN, GOOD_CALL).url, "--repeat", 11)
    assert done.err.startswith("Sending at most 11 requests")
    assert done.out.startswith("FAIL  11 requests: 9 passed, 1 failed, 1 untested\n")
    for expected in ("10.0%", "1.8% to 40.4%", "\nBAD_ARGUMENTS: name=", "\nUNAVAILABLE: ", "p95", "--resume runs/"):
        assert expected in done.out
    assert cli("show", "last").out.split("\n")[:8] == done.out.split("\n")[:8]


def test_rerun_keeps_a_verdict_for_each_file_and_ends_with_the_summary(cli, probe, fake, requests_file, asked):
    folder = Path(probe(fake(BAD_CALL), requests_file(3))[2]["run"], "failures")
    flips = itertools.cycle([BAD_CALL, GOOD_CALL])
    url = fake(lambda seen: [GOOD_CALL, BAD_CALL][asked(seen) - 1] if asked(seen) < 3 else next(flips)).url
    done = cli("rerun", folder, "--base-url", url, "--repeat", 6, "--concurrency", 5, "--json")
    *results, last = done.lines
    assert [result["source"] for result in results] == sorted(path.as_posix() for path in folder.iterdir())
    assert sorted(result["verdict"] for result in results) == ["fixed", "flaky", "reproduced"]
    assert (done.status, last["summary"]["requests"], last["summary"]["codes"]) == (1, 18, {"BAD_ARGUMENTS": 9})
    assert cli("rerun", folder, "--base-url", url, "--repeat", 6, "--max-failure-rate", 0.5).status == 0
    assert all(
        "verdict" in line for line in cli("rerun", folder, "--base-url", url, "--concurrency", 2, "--json").lines
    )


@pytest.mark.parametrize("reply", ["text", "call"])
@pytest.mark.parametrize("protocol", STREAMS)
def test_every_protocol_has_a_first_token(protocol, reply):
    opening, output, closing = (sse(*events, done=False) for events in STREAMS[protocol](reply == "call"))
    if protocol == "ollama":
        opening, output, closing = (part.replace(b"data: ", b"") for part in (opening, output, closing))
    arrivals = [(0.1, len(opening)), (0.2, len(output) - 5), (0.3, 5), (0.4, len(closing))]
    result = judge(Exchange(opening + output + closing, arrivals=arrivals))
    assert (result.protocol, first_token_seconds(result)) == (protocol, 0.3)


def test_a_failure_records_how_often_it_was_seen(probe, fake, requests_file, asked):
    def seen_in(results):
        return [
            json.loads(Path(path).read_bytes())["seen"] for path in dict.fromkeys(r["failure"] for r in results) if path
        ]

    assert seen_in(probe(fake(BAD_CALL, GOOD_CALL, BAD_CALL, GOOD_CALL), "--repeat", 9)[1]) == [
        {"failed": 2, "tries": 9}
    ]
    once = iter([BAD_CALL])
    server = fake(lambda seen: BAD_CALL if asked(seen) == 1 else next(once, GOOD_CALL))
    results = probe(server, requests_file(4), "--repeat", 3)[1]
    assert seen_in(results) == [{"failed": 3, "tries": 3}, {"failed": 4, "tries": 12}]


@pytest.mark.parametrize(("gate", "codes"), [(0, ["BAD_ARGUMENTS"]), (0.5, [])])
def test_the_summary_is_a_ci_case_that_agrees_with_the_gate(probe, fake, gate, codes):
    run = probe(fake(BAD_CALL, GOOD_CALL), "--repeat", 4, "--max-failure-rate", gate)[2]["run"]
    [case] = open_stored(Path(run)).summary().ci_cases()
    assert ([found.code for found in case.findings], case.summary) == (codes, "3 passed, 1 failed, 0 untested")
