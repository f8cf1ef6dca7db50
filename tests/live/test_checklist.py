import pytest

pytestmark = pytest.mark.live


@pytest.mark.sample
def test_the_checklist_passes_on_a_healthy_server(cli, healthy, monkeypatch):
    monkeypatch.setenv("IQPROBE_BASE_URL", healthy.removesuffix("/v1"))
    assert cli("ping").status == 0
    first = cli("tool-probe", "--name", "run1", "--json")
    second = cli("tool-probe", "--name", "run2", "--stream", "--json")
    for done in (first, second):
        assert (done.status, done.codes, done.json["server"]) == (0, [], "llama.cpp")
        assert done.json["calls"][0]["args"] == {"city": "Hangzhou"}
    assert cli("diff", "run1", "run2").status == 0


@pytest.mark.sample
def test_a_call_left_in_content_is_archived_and_fixed_by_a_healthy_server(cli, lab, healthy):
    with lab("skip-parsing") as broken:
        probe = cli("tool-probe", "--base-url", broken, "--json")
        assert (probe.status, probe.codes) == (1, ["CALL_IN_CONTENT"])
        assert probe.json["calls"][0]["args"] == {"city": "Hangzhou"}
        again = cli("rerun", probe.json["failure"], "--base-url", broken, "--json")
        assert (again.status, again.json["verdict"]) == (1, "reproduced")
    fixed = cli("rerun", probe.json["failure"], "--base-url", healthy, "--json")
    assert (fixed.status, fixed.json["verdict"]) == (0, "fixed")


@pytest.mark.parametrize(
    ("profile", "code", "status"),
    [("api-key", "AUTH_FAILED", 2), ("api-prefix", "WRONG_PATH", 2), ("no-jinja", "TOOLS_NOT_ENABLED", 1)],
)
def test_refusals_are_named(cli, lab, profile, code, status):
    with lab(profile) as url:
        done = cli("tool-probe", "--base-url", url, "--json")
    assert (done.status, done.codes) == (status, [code])
