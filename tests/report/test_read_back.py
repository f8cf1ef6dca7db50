"""`show` and `report` say what the command said when it ran."""

import json
from pathlib import Path

import pytest

from iqprobe.core.finding import Finding
from tests.support.bodies import BAD_CALL, GOOD_CALL, call, completion
from tests.support.runs import make_run

LEAK = completion("<think>hm</think>", [call()])


def everywhere(cli, run="last"):
    cli("report", run, "--html", "page.html")
    return cli("show", run).out, cli("report", run).out, Path("page.html").read_text()


def as_first_released(run):
    about = json.loads(Path(run, "run.json").read_text())
    Path(run, "run.json").write_text(json.dumps({k: v for k, v in about.items() if k not in ("levels", "results")}))


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (LEAK, ["--fail-on", "THINK_IN_CONTENT"]),
        (BAD_CALL, ["--ignore", "BAD_ARGUMENTS"]),
        (completion(calls=[call('{"city": "Ha')]), []),
    ],
)
def test_a_probes_findings_and_levels_stand(cli, fake, reply, words, old):
    said = cli("tool-probe", "--base-url", fake(reply).url, "--json", *words).json
    if old:
        as_first_released(said["run"])
    shown = cli("show", "last", "--json").json
    assert shown["ok"] == said["ok"] and shown["findings"][0]["code"] == said["findings"][0]["code"]
    assert cli("report", "last").out.startswith("# No fault found") == said["ok"]


def test_doctors_whole_diagnosis_is_in_every_format(cli):
    run = make_run([completion("No idea.")])
    cause = Finding("TOOL_RESULT_DROPPED", "it is gone", fix="Serve another.").to_dict()
    report = {
        "verdict": "broken",
        "cause": cause,
        "findings": [cause],
        "evidence": ["The count did not grow."],
        "alternative": "A gateway drops it.",
        "checks": [{"name": "result", "title": "Uses the result", "status": "fail", "run": None, "detail": ""}],
        "abilities": [{"name": "parallel calls", "works": True, "detail": "", "run": None}],
    }
    (run / "run.json").write_text(json.dumps({"command": "doctor", "finished": True, "report": report}))
    for text in everywhere(cli):
        for part in ("it is gone", "did not grow", "Or else", "gateway drops", "Serve another", "Uses the", "parallel"):
            assert part in text
    assert cli("show", "last", "--json").json.items() >= report.items()
    assert cli("show", "last", "--json", "--ignore", "TOOL_RESULT_DROPPED").json["verdict"] == "inconclusive"


def test_a_loops_own_finding_stands(cli, fake):
    assert cli("loop", "--base-url", fake(GOOD_CALL).url, "--max-turns", 2).status == 1
    assert all("TOO_MANY_TURNS" in text and "UNEXPECTED_TOOL_CALL" not in text for text in everywhere(cli))


def test_the_verdicts_of_rerun_and_shrink_stand(cli, fake):
    where = ["--base-url", fake(LEAK).url]
    failure = cli("tool-probe", *where, "--fail-on", "THINK_IN_CONTENT", "--json").json["failure"]
    assert cli("show", failure).out.startswith("FAIL")
    for command, word in (("rerun", "REPRODUCED"), ("shrink", "SHRUNK")):
        said = cli(command, failure, *where, "--json").json
        assert cli("show", "last", "--json").json == said
        assert all(word in text and "THINK_IN_CONTENT" in text for text in everywhere(cli))


def test_the_proxys_levels_stand(cli):
    run = make_run([LEAK])
    (run / "run.json").write_text(json.dumps({"command": "proxy", "levels": {"THINK_IN_CONTENT": "error"}}))
    assert cli("show", run).out.startswith("FAIL") and cli("show", run / "001").out.startswith("FAIL")
    assert cli("show", run, "--ignore", "THINK_IN_CONTENT").out.startswith("PASS")


def test_levels_apply_to_stored_rates(cli, fake):
    for name, reply in (("a", GOOD_CALL), ("b", LEAK)):
        cli("tool-probe", "--base-url", fake(reply).url, "--repeat", 10, "--name", name)
    assert cli("show", "b").out.startswith("PASS")
    assert cli("show", "b", "--fail-on", "THINK_IN_CONTENT").out.startswith("FAIL")
    assert cli("diff", "a", "b", "--json", "--fail-on", "THINK_IN_CONTENT").json["b"]["failed"] == 10
