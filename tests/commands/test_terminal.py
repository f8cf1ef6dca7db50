import os
import re

from rich.cells import cell_len

from tests.support.bodies import call, completion

CHINESE = "好的，我来帮你查询一下杭州今天的天气情况。" * 5


def on_a_terminal(cli, save, monkeypatch):
    for name, value in {"FORCE_COLOR": "1", "COLUMNS": "80", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    return cli("parse-check", save("r.json", completion(CHINESE, [call("city=" + CHINESE)]))).out


def test_chinese_text_is_wrapped_to_the_width_and_kept_whole(cli, save, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    shown = on_a_terminal(cli, save, monkeypatch)
    lines = re.sub(r"\x1b\[[\d;]*m", "", shown).splitlines()
    assert "31m" in shown and max(map(cell_len, lines)) <= 80
    assert any(line.startswith("Prose     好的") for line in lines)
    assert "Prose" + CHINESE in "".join("".join(lines).split())


def test_no_color(cli, save, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    assert not re.search(r"\x1b\[(\d+;)?3\dm", on_a_terminal(cli, save, monkeypatch))


def test_a_console_that_is_not_utf8(spawn, save):
    save("天气 reply.json", completion(CHINESE))
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    plain, as_json = (spawn("parse-check", "天气 reply.json", *flags, env=environment) for flags in ([], ["--json"]))
    assert plain.communicate()[0].startswith(b"PASS  \\u5929\\u6c14 reply.json") and plain.returncode == 0
    assert b'"text": "\\u597d\\u7684' in as_json.communicate()[0]
