import itertools
import random
from pathlib import Path

import pytest

from iqprobe.probes.bulk.significance import disagreement_p_value, holm, largest_plausible_change, shift_p_value
from iqprobe.probes.bulk.stats import Rate, Times
from tests.support.bodies import BAD_CALL, GOOD_CALL, TEXT

YES, NO = Rate(1, 1), Rate(0, 1)


@pytest.mark.parametrize(
    ("rate", "interval"),
    [(Rate(81, 263), (0.2553, 0.3662)), (Rate(0, 20), (0, 0.1611)), (Rate(29, 29), (0.8830, 1)), (Rate(0, 0), (0, 1))],
)
def test_wilson_intervals(rate, interval):
    assert rate.interval == pytest.approx(interval, abs=1e-4)


def test_percentiles_are_by_nearest_rank_in_bounded_space():
    times = Times()
    for milliseconds in range(1, 100_001):
        times.add(milliseconds / 1000)
    assert (times.percentile(50), times.percentile(95)) == (50, 95) and len(times) < 3000


def test_one_try_a_side_is_mcnemars_test_and_one_request_is_fishers():
    agreeing = [(YES, YES), (NO, NO)] * 500
    assert shift_p_value([(NO, YES)] * 9 + [(YES, NO)] + agreeing) == pytest.approx(22 / 1024)
    assert shift_p_value([(Rate(1, 4), Rate(3, 4))]) == pytest.approx(34 / 70)
    assert shift_p_value(agreeing) == 1
    assert shift_p_value([(NO, YES)] * 5100 + [(YES, NO)] * 4900) == pytest.approx(0.0466, abs=2e-4)


@pytest.mark.parametrize(
    ("a", "b", "p_value"),  # as scipy.stats.fisher_exact gives them
    [
        ((0, 100), (3, 20), 0.00405925),
        ((1, 10), (11, 14), 0.00275946),
        ((2, 200), (5, 50), 0.00408416),
        ((0, 4), (4, 4), 0.0285714),
        ((700, 2000), (400, 1000), 0.00798751),
        ((0, 50), (0, 5), 1),
    ],
)
def test_fishers_test_is_two_sided_for_runs_of_unequal_size(a, b, p_value):
    assert shift_p_value([(Rate(*a), Rate(*b))]) == pytest.approx(p_value, rel=1e-4)
    assert shift_p_value([(Rate(*b), Rate(*a))]) == pytest.approx(p_value, rel=1e-4)


def test_the_largest_plausible_change_is_the_far_end_of_newcombes_interval():
    assert largest_plausible_change([(Rate(48, 80), Rate(56, 70))]) == pytest.approx(0.3339, abs=1e-4)
    assert largest_plausible_change([(Rate(0, 20), Rate(0, 10))]) == pytest.approx(0.2775, abs=1e-4)
    agreeing, independent = [(YES, YES), (NO, NO)] * 20, [(YES, YES), (NO, NO), (YES, NO), (NO, YES)] * 10
    assert largest_plausible_change(agreeing) < 0.1 < 0.2 < largest_plausible_change(independent)


def test_holm():
    assert holm({"a": 0.01, "b": 0.04, "c": 0.03}) == pytest.approx({"a": 0.03, "c": 0.06, "b": 0.06})


@pytest.mark.parametrize("test", [shift_p_value, disagreement_p_value])
def test_false_alarms_are_rare_when_requests_differ_and_are_tried_unequally(test):
    rng = random.Random(2)

    def tries(share, number):
        return Rate(sum(rng.random() < share for _ in range(number)), number)

    requests = [(0.9, 5, 1), (0.1, 1, 5), (0.5, 3, 3)] * 8
    alarms = sum(test([(tries(p, a), tries(p, b)) for p, a, b in requests]) < 0.05 for _ in range(400))
    assert 0 < alarms <= 28


@pytest.fixture
def run(cli, fake, asked):
    def make(name, answer, *words):
        url = fake(lambda seen: answer(asked(seen))).url
        cli("tool-probe", *words, "--base-url", url, "--name", name, "--model", name)

    return make


def test_runs_are_paired_by_request_whatever_their_order(cli, run, requests_file, save):
    run("a", lambda n: GOOD_CALL if n <= 30 else TEXT, requests_file(40))
    lines = Path(requests_file(42)).read_text().splitlines(keepends=True)
    run(
        "b",
        lambda n: TEXT if n <= 3 or n > 32 else BAD_CALL if n <= 15 else GOOD_CALL,
        save("b.jsonl", "".join(lines[::-1])),
    )
    done = cli("diff", "a", "b", "--json")
    found = done.json
    assert (done.status, found["paired"], found["unpaired"]) == (1, 40, {"a": 0, "b": 2})
    assert (found["trigger_f1"], found["reference_f1"]) == (pytest.approx(54 / 59), None)
    assert found["schema_accuracy"]["after"]["rate"] == 17 / 29
    assert [change["path"] for change in found["changes"]] == ["failure_rate", "schema_accuracy", "codes.BAD_ARGUMENTS"]
    assert "BAD_ARGUMENTS    0.0%   30.0%  higher, p = " in cli("diff", "a", "b").out


def test_a_small_difference_is_within_chance_and_same_says_what_it_could_miss(cli, run, requests_file):
    run("a", lambda n: BAD_CALL if n == 1 else GOOD_CALL, requests_file(60))
    run("b", lambda n: BAD_CALL if n > 56 else GOOD_CALL, "r.jsonl")
    done = cli("diff", "a", "b")
    assert done.status == 0 and done.out.startswith("SAME  no change beyond chance")
    assert "at most 14.4 percentage points" in " ".join(done.out.split())


@pytest.mark.parametrize(("tries", "failing"), [(1, 0), (4, 4), (15, 0), (30, 5)])
def test_too_little_evidence_is_not_the_same(cli, run, requests_file, tries, failing):
    answers = iter([BAD_CALL] * failing)
    run("a", lambda n: GOOD_CALL, requests_file(1), "--repeat", tries)
    run("b", lambda n: next(answers, GOOD_CALL), "r.jsonl", "--repeat", tries)
    done = cli("diff", "a", "b", "--json")
    assert (done.status, done.json["same"], done.json["verdict"]) == (2, False, "inconclusive")
    assert done.json["evidence"]["tries_needed"] > tries and "would be enough" in done.json["findings"][0]["fix"]


def test_a_reference_with_repeats_is_scored_against_itself(cli, run, requests_file):
    flips = itertools.cycle([GOOD_CALL, TEXT])
    run("a", lambda n: GOOD_CALL if n <= 3 else next(flips), requests_file(5), "--repeat", 2)
    run("b", lambda n: GOOD_CALL, "r.jsonl")
    found = cli("diff", "a", "b", "--json").json
    assert (found["reference_f1"], found["trigger_f1"]) == pytest.approx((3 / 4, 8 / 9))


def test_calling_as_often_but_on_other_requests_is_a_difference(cli, run, requests_file):
    run("a", lambda n: GOOD_CALL if n % 2 else TEXT, requests_file(20), "--repeat", 2)
    run("b", lambda n: TEXT if n % 2 else GOOD_CALL, "r.jsonl")
    assert [change["path"] for change in cli("diff", "a", "b", "--json").json["changes"]] == ["trigger_f1"]


def test_runs_with_nothing_in_common_are_not_called_the_same(cli, fake, run, requests_file):
    run("a", lambda n: GOOD_CALL, requests_file(2))
    cli("tool-probe", "--repeat", 2, "--base-url", fake(GOOD_CALL).url, "--name", "b")
    assert cli("diff", "a", "b").status == 2


def test_the_pages_chart_a_run_and_a_comparison_and_keep_text_as_text(cli, fake, run, requests_file):
    run("a", lambda n: GOOD_CALL, requests_file(20), "--repeat", 2)
    url = fake(*[BAD_CALL] * 10, GOOD_CALL).url
    cli("tool-probe", "r.jsonl", "--base-url", url, "--name", "b", "--model", "<script>", "--max-failure-rate", 0.5)
    assert cli("report", "b", "--html", "b.html").status == cli("report", "a", "b", "--html", "ab.html").status == 0
    single, both = Path("b.html").read_text("utf-8"), Path("ab.html").read_text("utf-8")
    assert "<title>pass: b" in single and "20 exchanges" in single and "B is higher, p &lt; 0.001" in both
    for page in (single, both):
        assert '<line x1="29.93%" x2="70.07%"' in page and '<circle cx="50.00%"' in page
        assert "<script>" not in page and "&lt;script&gt;" in page
    assert cli("report", "a", "b").status == 2
