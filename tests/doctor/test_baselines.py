"""Two runs of doctor, or a run and a baseline, compared with diff."""

import json
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.doctor.reading import READY, outcome, statuses
from tests.doctor.standin import StandIn

VISIBLE = {"server": "vllm", "routes": True}


@dataclass
class WithPreamble(StandIn):
    preamble: str = ""

    def render(self, request):
        return f"<|start|>system\n{self.preamble}<|end|>" + super().render(request)


@pytest.fixture
def compare(doctor, serve, cli):
    def run(before, after, *words):
        doctor(serve(before).url, "--name", "before")
        doctor(serve(after).url, "--name", "after", *words)
        done = cli("diff", "before", "after", "--json")
        return done.status, {change["what"]: change for change in done.json["changes"]}

    return run


@pytest.mark.parametrize("settings", [{}, VISIBLE, {"drops": "tool"}])
def test_random_values_are_no_change(compare, settings):
    assert compare(StandIn(**settings), StandIn(**settings)) == (0, {})


def test_a_new_fault_is_named_and_the_checks_after_it_are_not(compare):
    status, changes = compare(StandIn(), StandIn(drops="tool"))
    assert (status, list(changes)) == (1, ["verdict", "check result"])
    assert changes["check result"]["after"] == "fail TOOL_RESULT_DROPPED"


def test_the_context_is_compared(compare):
    _, changes = compare(StandIn(**VISIBLE, context=32768), StandIn(**VISIBLE, context=8192))
    assert [(each["what"], each["before"], each["after"]) for each in changes.values()] == [("context", 32768, 8192)]


def test_a_changed_prompt_is_shown(compare, cli):
    status, changes = compare(
        WithPreamble(**VISIBLE, preamble="Be kind."), WithPreamble(**VISIBLE, preamble="Be curt.")
    )
    assert (status, list(changes)) == (1, ["rendered prompt"])
    assert "+Be curt." in cli("diff", "before", "after").out


def test_a_hidden_prompt_is_compared_by_its_length(compare):
    _, changes = compare(WithPreamble(preamble="Hi"), WithPreamble(preamble="Answer in as few words as you can."))
    assert list(changes) == ["prompt tokens"]


def test_the_date_in_a_prompt_is_no_change(compare):
    days = [WithPreamble(**VISIBLE, preamble=f"Today is {day}.") for day in ("31 Dec 2026", "1 Jan 2027")]
    assert compare(*days) == (0, {})


def test_a_quick_run_is_compared_in_what_it_ran(compare):
    assert compare(StandIn(), StandIn(), "--quick") == (0, {})


def test_an_inconclusive_run_is_never_the_same(doctor, serve, cli, fake):
    doctor(serve().url, "--name", "before")
    doctor(fake(lambda seen: StandIn(context=0)(seen)).url.replace("http:", "https:"), "--name", "after")
    assert [cli("diff", *pair).status for pair in (("before", "after"), ("after", "after"))] == [2, 2]


def test_a_baseline_is_small_and_holds_no_prompt(doctor, serve, cli):
    doctor(serve(WithPreamble(**VISIBLE, preamble="Private words.")).url, "--save-baseline", "ci/baseline.json")
    text = Path("ci/baseline.json").read_text()
    assert len(text) < 2000 and "Private" not in text and "127.0.0.1" not in text
    for preamble, status in (("Private words.", 0), ("Other words.", 1)):
        doctor(serve(WithPreamble(**VISIBLE, preamble=preamble)).url, "--name", "night", "--reuse-name")
        assert cli("diff", "ci/baseline.json", "night", "--junit", "diff.xml").status == status
        assert len(ElementTree.parse("diff.xml").findall(".//failure")) == status
    assert cli("diff", "night.previous", "night").status == 1


def test_endpoints_are_paired_by_name(serve, cli):
    def night(name, **faults):
        urls = {"east": serve().url, "west": serve(**faults).url}
        Path("iqprobe.toml").write_text(
            "".join(f'[endpoints.{key}]\nbase_url = "{url}"\nmodel = "m"\n' for key, url in urls.items())
        )
        cli("doctor", "--endpoint", "all", "--name", name, "--save-baseline", f"{name}.json")

    night("monday")
    night("tuesday", drops="tools")
    for first in ("monday", "monday.json"):
        assert {change["endpoint"] for change in cli("diff", first, "tuesday", "--json").json["changes"]} == {"west"}
    assert [each["endpoint"] for each in json.loads(Path("monday.json").read_text())["baseline"]] == ["east", "west"]


def test_agents_are_paired_by_name(serve, cli):
    for name, faults in (("before", {}), ("after", {"drops": "tool"})):
        cli("doctor", "--base-url", serve(**faults).url, "--model", "m", "--agent", "opencode", "--name", name)
    assert {change["agent"] for change in cli("diff", "before", "after", "--json").json["changes"]} == {"opencode"}


def test_a_run_of_doctor_is_not_compared_with_a_response(doctor, serve, cli):
    report = doctor(serve().url, "--name", "night")
    done = cli("diff", "night", report["checks"][-1]["run"])
    assert done.status == 2 and "is not a run of doctor" in done.out + done.err


def test_quick_says_what_it_left_out(doctor, serve, cli):
    whole, quick = doctor(serve().url), doctor(serve().url, "--quick")
    assert outcome(quick) == READY and quick["requests"] <= whole["requests"] * 0.7
    assert quick["left_out"] == ["conversation", "earlier", "parallel", "context", "abilities"]
    assert statuses(quick)["parallel"] == "skipped"
    assert "Left out" in cli("report", quick["run"]).out
    assert outcome(doctor(serve(drops="tool").url, "--quick"))[1] == "TOOL_RESULT_DROPPED"
