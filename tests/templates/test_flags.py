"""`template flags` without a server's package. tests/live/test_flags.py runs the real parsers."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from iqprobe.servers.known import SERVERS
from iqprobe.servers.server import Parsers
from iqprobe.templates.behaviour import measure
from iqprobe.templates.flags import choice
from iqprobe.templates.flags.installed import CannotRunParsers, Reading, default_python
from iqprobe.templates.flags.replies import ReplyWriter
from iqprobe.templates.render import PLACEHOLDER_TOKENS, rendering
from iqprobe.templates.samples import Samples
from iqprobe.templates.source import ChatTemplate
from tests.templates.made import JSON_CALL, template

SHOWS_THOUGHT = "{{- '<think>' ~ m.reasoning_content ~ '</think>' }}"
SWITCH = "('<think>' if enable_thinking | default(true) else '<think></think>')"
LINES_CALL = JSON_CALL.replace("<tool_call>", "<tool_call>\n").replace("</tool_call>", "\n</tool_call>")
THINKING = template(call=LINES_CALL)
PLAIN = template(SHOWS_THOUGHT, "", SWITCH, "''", call=LINES_CALL)
UNKNOWN = PLAIN.replace("tool_call>", "order_form>")
CALL = '<tool_call>\n{"name": "get_weather", "arguments": {"city": "Hangzhou 杭州", "days": 3}}\n</tool_call>'


def replies(text):
    with rendering(ChatTemplate.of_text(text), None, PLACEHOLDER_TOKENS) as renderer:
        samples = Samples(renderer)
        return {reply.label: reply.text for reply in ReplyWriter(samples, measure(samples), False).replies()}


def test_a_reply_is_what_lies_between_the_prompt_and_the_end_of_the_turn():
    written = replies(THINKING)
    assert len(written) == 9
    assert written["a call after reasoning"] == f"Zqthought</think>{CALL}"
    assert written["text after reasoning, with enable_thinking=true"] == "Zqthought</think>Zqanswer"
    assert written["a call, with enable_thinking=false"] == CALL
    assert written["parallel calls, with enable_thinking=false"].count("<tool_call>") == 2


def test_a_thought_that_the_history_leaves_out_is_written_all_the_same():
    written = replies(template(SHOWS_THOUGHT, "", SWITCH, "'<think>'", call=LINES_CALL))
    assert list(written) == ["a call after reasoning", "text after reasoning", "parallel calls after reasoning"]
    assert written["a call after reasoning"] == f"Zqthought\n</think>\n\n{CALL}"


def test_a_model_that_may_think_is_tried_both_ways():
    written = replies(template(SWITCH, "''"))
    assert (written["text after reasoning"], written["text"]) == ("<think>Zqthought</think>Zqanswer", "Zqanswer")


def test_a_token_that_ends_only_turns_with_calls_is_not_part_of_the_reply():
    ending = "{{- '<|end|>\\n' }}\n    {%- elif"
    text = PLAIN.replace(ending, "{{- '<|wait|>' if m.tool_calls else '<|end|>\\n' }}\n    {%- elif")
    assert text != PLAIN and replies(text)["a call"] == CALL


@pytest.fixture
def flags(cli, save, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)

    def run(text, *words, server="vllm", name="chat.jinja"):
        return cli("template", "flags", save(name, text), "--server", server, "--python", sys.executable, *words)

    return run


@pytest.mark.parametrize(
    ("server", "text", "command"),
    [
        (
            "vllm",
            THINKING,
            "vllm serve MODEL --enable-auto-tool-choice --tool-call-parser hermes --reasoning-parser qwen3",
        ),
        ("vllm", PLAIN, "vllm serve MODEL --enable-auto-tool-choice --tool-call-parser hermes"),
        ("sglang", PLAIN, "python -m sglang.launch_server --model-path MODEL --tool-call-parser qwen"),
    ],
    ids=["thinking", "plain", "sglang"],
)
def test_without_the_server_the_table_answers(flags, server, text, command):
    done = flags(text, "--json", server=server)
    assert (done.status, done.json["proven"], done.codes) == (0, False, ["PARSERS_NOT_RUN"])
    assert done.json["command"] == f"{command} --chat-template chat.jinja"
    assert ("--reasoning-parser" in done.json["action"].get("remove", [])) == (text == PLAIN)
    shown = flags(text, server=server).out
    assert shown.startswith("NOT PROVEN") and done.json["command"] in shown and "Replace MODEL" in shown


def test_with_neither_the_server_nor_a_row_nothing_is_known(flags):
    done = flags(UNKNOWN, "--json")
    assert (done.status, done.json["action"], done.json["command"]) == (2, None, None)


def test_a_template_without_calls_leaves_only_the_name(flags):
    no_calls = template(SHOWS_THOUGHT, "", SWITCH, "''", call="")
    assert flags(no_calls, "--json").status == 2
    done = flags(no_calls, "--json", name="Qwen3-Coder-30B/chat_template.jinja")
    assert (done.json["proven"], done.json["action"]["set"]["--tool-call-parser"]) == (False, "qwen3_coder")
    assert "guess from the model's name" in done.json["findings"][0]["message"]


def test_the_command_names_the_models_folder(cli, flags, save):
    save("my model/config.json", {"auto_map": {"AutoModel": "modeling.Model"}})
    own = flags(PLAIN, "--json", name="my model/chat_template.jinja").json
    assert shlex.split(own["command"])[2] == "my model" and "--chat-template" not in own["command"]
    assert "--trust-remote-code" in own["notes"][0] and "--trust-remote-code" not in own["command"]
    other = flags(PLAIN, "--json", name="my model/fixed.jinja").json
    assert other["command"].endswith("--chat-template 'my model/fixed.jinja'")


@pytest.mark.parametrize(
    ("words", "message"), [(["--server", "ollama"], "vllm, sglang"), (["--python", "absent/python"], "absent/python")]
)
def test_bad_options_are_named(flags, words, message):
    done = flags(PLAIN, "--json", *words)
    assert (done.status, done.codes) == (2, ["BAD_INPUT"]) and message in done.json["findings"][0]["message"]


@pytest.mark.skipif(os.name == "nt", reason="it makes POSIX executables")
def test_the_default_python_is_beside_the_servers_command(save, monkeypatch):
    package = SERVERS["vllm"].package
    monkeypatch.setenv("PATH", str(Path("bin").absolute()))
    assert default_python(package) == sys.executable
    for name in ("vllm", "python"):
        Path(save(f"venv/bin/{name}", "")).chmod(0o755)
    Path("bin").mkdir()
    Path("bin/vllm").symlink_to(Path("venv/bin/vllm").absolute())
    assert default_python(package) == str(Path("venv/bin/python").resolve())


@pytest.fixture
def broken_package(save):
    """Writes a `vllm` that records its environment in seen.json, and then fails to import."""

    def write(folder):
        save(f"{folder}/vllm-9.9.dist-info/METADATA", "Name: vllm\nVersion: 9.9\n")
        code = "import json, os, pathlib\npathlib.Path('seen.json').write_text(json.dumps(dict(os.environ)))\n"
        save(f"{folder}/vllm/__init__.py", code + "raise ImportError('no kernels')")

    return write


def test_the_child_is_offline_and_has_no_keys(flags, broken_package, monkeypatch):
    broken_package("packages")
    monkeypatch.setenv("PYTHONPATH", "packages")
    monkeypatch.setenv("HF_TOKEN", "planted")
    done = flags(PLAIN, "--json", name="model/chat.jinja")
    assert (done.status, done.json["proven"], done.json["version"]) == (0, False, "9.9")
    assert "ImportError: no kernels" in done.json["findings"][0]["message"]
    seen = json.loads(Path("seen.json").read_text())
    assert "planted" not in seen.values() and seen["HF_HUB_OFFLINE"] == seen["VLLM_NO_USAGE_STATS"] == "1"


def test_nothing_is_imported_from_the_models_folder(flags, broken_package, monkeypatch):
    broken_package(".")
    monkeypatch.setenv("PYTHONPATH", f".{os.pathsep}")
    assert flags(PLAIN, "--json").json["version"] is None and not Path("seen.json").exists()


def json_between(tag):
    def parse(text, streamed):
        pattern = re.compile(f"<{tag}>(.*?)</{tag}>", re.S)
        calls = [json.loads(body) for body in pattern.findall(text)]
        return pattern.sub("", text), [(call["name"], json.dumps(call["arguments"])) for call in calls]

    return parse


def loses_streamed_calls(text, streamed):
    content, calls = json_between("tool_call")(text, streamed)
    return content, [] if streamed else calls


def raises(text, streamed):
    raise RuntimeError("it needs another package")


def splits_thought(text):
    return text.rpartition("</think>")[::2]


def swallows_answer(text):
    return text.partition("</think>")[::2]


@pytest.fixture
def install(monkeypatch):
    """Puts these functions in the place of a server's parsers."""

    def patch(tools, reasoning=None):
        class Installed:
            tool_parsers, reasoning_parsers, tokenizer_error = list(tools), list(reasoning or {}), ""

            def __init__(self, *arguments):
                pass

            __exit__ = load = __init__

            def __enter__(self):
                return self

            def version(self):
                return "9.9"

            def read(self, parsers, reply, streamed):
                thought, text = reasoning[parsers.reasoning](reply.text) if parsers.reasoning else ("", reply.text)
                try:
                    return Reading(thought, *tools[parsers.tool](text, streamed))
                except RuntimeError as error:
                    return Reading(error=str(error))

        monkeypatch.setattr(choice, "InstalledParsers", Installed)

    return patch


def chosen(done):
    flags = done.json["action"]["set"] if done.json["action"] else {}
    return done.status, done.json["proven"], flags.get("--tool-call-parser"), flags.get("--reasoning-parser")


READS = json_between("tool_call")


def test_the_familys_own_pair_is_preferred(flags, install):
    install({"another": READS, "hermes": READS}, {"another": splits_thought, "qwen3": splits_thought})
    assert chosen(flags(THINKING, "--json")) == (0, True, "hermes", "qwen3")
    assert chosen(flags(PLAIN, "--json")) == (0, True, "hermes", None)
    shown = flags(THINKING).out
    assert shown.startswith("PASS") and all(part in shown for part in ("vLLM 9.9", "18 of 18", "stand-in tokenizer"))


def test_a_pair_that_misreads_is_replaced(flags, install):
    install({"hermes": loses_streamed_calls, "other": READS}, {"qwen3": swallows_answer, "better": splits_thought})
    done = flags(THINKING, "--json")
    assert chosen(done) == (0, True, "other", "better")
    assert "(hermes and qwen3) misreads a call after reasoning, a token at a time" in done.json["notes"][1]


def test_the_best_pair_is_given_with_its_mistakes(flags, install):
    install({"hermes": loses_streamed_calls})
    done = flags(PLAIN, "--json")
    assert (chosen(done), done.codes) == ((0, False, "hermes", None), ["PARSER_MISREADS"])
    assert [trial["stream"] for trial in done.json["trials"] if trial["problem"]] == [True, True]


def test_a_family_that_the_table_lacks(flags, install):
    install({"hermes": READS, "forms": json_between("order_form")})
    assert chosen(flags(UNKNOWN, "--json")) == (0, True, "forms", None)
    install({"hermes": READS})
    done = flags(UNKNOWN, "--json")
    assert (chosen(done), done.codes) == ((1, False, None, None), ["PARSER_MISSING"])


def test_a_parser_that_is_missing_differs_from_one_that_cannot_run(flags, install):
    install({"forms": json_between("order_form")})
    done = flags(PLAIN, "--json")
    assert (chosen(done), done.codes) == ((1, False, "hermes", None), ["PARSER_MISSING"])
    install({"hermes": raises})
    done = flags(PLAIN, "--json")
    assert (chosen(done), done.codes) == ((0, False, "hermes", None), ["PARSERS_NOT_RUN"])


def test_a_family_with_flags_of_its_own_keeps_its_parsers(flags, install, monkeypatch):
    own = Parsers("hermes", other_flags=(("--tokenizer-mode", "special"),))
    monkeypatch.setattr(SERVERS["vllm"], "parsers_for", lambda dialect, family: own)
    install({"hermes": loses_streamed_calls, "other": READS})
    assert chosen(flags(PLAIN, "--json")) == (0, False, "hermes", None)


def test_a_child_that_dies_proves_nothing(flags, install):
    def dies(text, streamed):
        if streamed:
            raise CannotRunParsers("the process ended without an answer")
        return READS(text, streamed)

    install({"hermes": dies})
    done = flags(PLAIN, "--json")
    assert (chosen(done), done.codes) == ((0, False, "hermes", None), ["PARSERS_NOT_RUN"])
