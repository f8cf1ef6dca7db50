"""Several endpoints in one run, levels from iqprobe.toml, a name that is reused, and the job summary."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.bodies import call, completion

LEAKED = completion('<tool_call>{"name": "get_weather", "arguments": {"city": "Oslo"}}</tool_call>')
THINKS = completion("<think>hm</think>", [call()])


@pytest.fixture
def endpoints(fake, save):
    def configure(top="", **tables):
        servers = {name: fake(answer) for name, (answer, _) in tables.items()}
        text = "".join(
            f'[endpoints."{name}"]\nbase_url = "{servers[name].url}"\n{more}\n' for name, (_, more) in tables.items()
        )
        save("iqprobe.toml", f"{top}\n{text}")
        return servers

    return configure


def test_each_endpoint_gets_a_result_a_suite_and_a_row(cli, endpoints):
    endpoints(good=(completion(calls=[call()]), ""), bad=(LEAKED, ""))
    done = cli("tool-probe", "--endpoint", "all", "--json", "--junit", "j.xml", "--summary", "s.md", "--name", "night")
    assert (done.status, [(row["endpoint"], row["ok"]) for row in done.lines]) == (1, [("good", True), ("bad", False)])
    suites = ElementTree.parse("j.xml").findall("testsuite")
    assert [(suite.get("name"), suite.get("failures")) for suite in suites] == [("good", "0"), ("bad", "1")]
    summary = Path("s.md").read_text()
    assert "| `good` | passed | 1 | 0 |" in summary and "| `bad` | **failed** | 0 | 1 |" in summary
    assert "CALL_IN_CONTENT: " in summary and "\nFix: " in summary
    shown = cli("show", "night").out
    assert [line.split() for line in shown.splitlines()[-2:]] == [["good", "PASS"], ["bad", "FAIL", "CALL_IN_CONTENT"]]
    assert [row["endpoint"] for row in cli("show", "night", "--json").lines] == ["good", "bad"]
    assert cli("parse-check", "night").status == 1


def test_the_page_has_the_grid_and_keeps_a_name_as_text(cli, endpoints):
    endpoints(**{"a/<b>": (LEAKED, ""), "a/<i>": (completion(calls=[call()]), "")})
    assert cli("tool-probe", "--endpoint", "all").status == 1
    assert cli("report", "last", "--html", "page.html").status == 0
    page = Path("page.html").read_text()
    assert "a/&lt;b&gt;" in page and "a/&lt;i&gt;" in page and "a/<b>" not in page and "CALL_IN_CONTENT" in page
    assert "Endpoint `a/<i>`" in cli("report", "last").out


def test_one_endpoint_that_cannot_start_does_not_stop_the_others(cli, endpoints):
    endpoints(locked=(LEAKED, 'api_key_env = "UNSET_KEY"'), good=(completion("Hi."), ""))
    done = cli("ping", "--endpoint", "locked", "--endpoint", "good", "--json", "--junit", "j.xml")
    assert (done.status, [(row["endpoint"], row["tested"]) for row in done.lines]) == (
        2,
        [("locked", False), ("good", True)],
    )
    assert ElementTree.parse("j.xml").getroot().get("errors") == "1"


def test_each_endpoint_keeps_its_own_model_and_key(cli, endpoints, monkeypatch):
    monkeypatch.setenv("IQPROBE_MODEL", "from-the-shell")
    monkeypatch.setenv("A_KEY", "made-up-key-0123456789")
    servers = endpoints(
        a=(completion("Hi."), 'model = "one"\napi_key_env = "A_KEY"'), b=(completion("Hi."), 'model = "two"')
    )
    assert cli("ping", "--endpoint", "all").status == 0
    sent = [(server.posts[0].json["model"], "authorization" in server.posts[0].headers) for server in servers.values()]
    assert sent == [("one", True), ("two", False)]


@pytest.mark.parametrize(
    "words", [("ping", "--endpoint", "typo"), ("proxy",), ("ping", "--base-url", "http://127.0.0.1:1")]
)
def test_what_is_refused_sends_nothing(cli, endpoints, words):
    servers = endpoints(a=(LEAKED, ""), b=(LEAKED, ""))
    assert cli(*words, "--endpoint", "a", "--endpoint", "b").status == 2
    assert not any(server.seen for server in servers.values())


@pytest.mark.parametrize(
    ("top", "own", "words", "status"),
    [
        ("", "", (), 0),
        ('fail_on = ["THINK_IN_CONTENT"]', "", (), 1),
        ('fail_on = ["THINK_IN_CONTENT"]', "", ("--repeat", 2), 1),
        ('fail_on = ["THINK_IN_CONTENT"]', 'ignore = ["THINK_IN_CONTENT"]', (), 0),
        ("", 'fail_on = ["THINK_IN_CONTENT"]', ("--repeat", 2), 1),
        ("", 'fail_on = ["THINK_IN_CONTENT"]', ("--ignore", "THINK_IN_CONTENT"), 0),
        ('ignore = ["NO_SUCH_CODE"]', "", (), 2),
    ],
)
def test_levels_from_the_file(cli, endpoints, top, own, words, status):
    endpoints(top, a=(THINKS, own))
    assert cli("tool-probe", "--endpoint", "a", *words).status == status


def test_a_reused_name_keeps_every_earlier_run(cli, fake):
    for text in ("one", "two", "three", "four"):
        assert cli("ping", "--base-url", fake(completion(text)).url, "--name", "night", "--reuse-name").status == 0
    texts = {run.name: cli("show", run, "--json").json["text"] for run in Path("runs").glob("night*")}
    assert (texts.pop("night"), texts.pop("night.previous"), sorted(texts.values())) == (
        "four",
        "three",
        ["one", "two"],
    )
    assert cli("ping", "--base-url", fake(completion("five")).url, "--name", "night").status == 2


def test_the_summary_is_appended_to(cli, fake, save):
    save("s.md", "Earlier step\n")
    cli("ping", "--base-url", fake(completion("Hi.")).url, "--summary", "s.md")
    assert Path("s.md").read_text().startswith("Earlier step\n\n| iqprobe ")
