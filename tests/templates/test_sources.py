import json
import struct

import pytest

from tests.support.server import Answer
from tests.templates.made import request, template

ECHO = "{{ bos_token }}{{ messages[0].content }}{{ eos_token }}"
PROMPT = "<s>You run a bookshop.</s>"
TOKENS = {"bos_token": "<s>", "eos_token": {"content": "</s>", "special": True}}
MISSING = Answer({"error": "not found"}, 404)
KEY = "sk-test-3f9a1c77b2e4"


@pytest.fixture
def render(cli, save):
    return lambda source, *flags, **fields: cli("template", "render", source, save("r.json", request(**fields)), *flags)


def gguf(text, order="<"):
    def number(kind, value):
        return struct.pack(order + kind, value)

    def string(value):
        return number("Q", len(value.encode())) + value.encode()

    words = ["词", "<s>", "</s>"]
    entries = {
        "general.scores": number("I", 9) + number("I", 6) + number("Q", 2) + bytes(8),
        "tokenizer.ggml.tokens": number("I", 9) + number("I", 8) + number("Q", 3) + b"".join(map(string, words)),
        "tokenizer.ggml.bos_token_id": number("I", 4) + number("I", 1),
        "tokenizer.ggml.eos_token_id": number("I", 4) + number("I", 2),
        "tokenizer.chat_template": number("I", 8) + string(text),
    }
    head = b"GGUF" + number("I", 3) + number("Q", 0) + number("Q", len(entries))
    return head + b"".join(string(key) + value for key, value in entries.items())


@pytest.mark.parametrize(
    ("files", "source"),
    [
        ({"c.json": TOKENS | {"chat_template": ECHO}}, "c.json"),
        ({"m/tokenizer_config.json": TOKENS | {"chat_template": "old"}, "m/chat_template.jinja": ECHO}, "m"),
        ({"m/tokenizer_config.json": TOKENS, "m/chat_template.jinja": ECHO}, "m/chat_template.jinja"),
        ({"m/tokenizer_config.json": TOKENS, "m/chat_template.jinja": ECHO}, "m/tokenizer_config.json"),
        ({"m/special_tokens_map.json": TOKENS, "m/chat_template.json": {"chat_template": ECHO}}, "m"),
        ({"m/tokenizer_config.json": TOKENS, "m/chat_template.jinja": ECHO.encode("utf-8-sig")}, "m"),
        ({"m/q4.gguf": gguf(ECHO)}, "m"),
        ({"q-00001-of-00002.gguf": gguf(ECHO), "q-00002-of-00002.gguf": b"GGUF"}, "q-00002-of-00002.gguf"),
        ({"blob": gguf(ECHO, ">")}, "blob"),
    ],
)
def test_each_kind_of_file_gives_its_template_and_tokens(render, save, files, source):
    for name, content in files.items():
        save(name, content)
    done = render(source)
    assert (done.out, done.err) == (PROMPT, "")


def test_named_templates_are_chosen_as_transformers_does(render, save):
    save("c.json", {"chat_template": [{"name": name, "template": name} for name in ("default", "tool_use", "rag")]})
    assert (render("c.json").out, render("c.json", tools=None).out) == ("tool_use", "default")
    assert render("c.json", "--template-name", "rag").out == "rag"
    assert "default, tool_use, rag" in render("c.json", "--template-name", "x").err


def test_the_sources_parser_type_is_shown(cli, save):
    save("c.json", {"chat_template": template(), "tool_parser_type": "json_tools"})
    assert "tool_parser_type is json_tools" in cli("template", "audit", "c.json").out


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("empty.jinja", "", "holds no chat template"),
        ("c.json", {"eos_token": "x"}, "holds no chat template"),
        ("c.json", '{"chat_template": ', "is not JSON"),
        ("cut.gguf", gguf(ECHO)[:90], "cut off or damaged"),
        ("q-00002-of-00003.gguf", b"GGUF", "later part of a split model"),
        ("lfs.gguf", "version 1", "not a GGUF file"),
        ("Modelfile.txt", "{{ if .System }}{{ .System }}{{ end }}", "Go template"),
    ],
)
def test_an_unreadable_source_has_its_own_line(cli, save, name, content, said):
    done = cli("template", "audit", "--json", save(name, content), save("good.jinja", template()))
    bad, good = done.lines
    assert (done.status, bad["source"], bad["ok"], good["ok"]) == (2, name, False, True)
    assert said in bad["findings"][0]["message"]


def routes(table):
    return lambda seen: table.get(seen.path, MISSING)


@pytest.fixture
def hub(fake, monkeypatch):
    moved = Answer(b"", 307, (("location", "/cache/chat_template.jinja"),))
    files = {"/acme/small/resolve/main/tokenizer_config.json": TOKENS, "/cache/chat_template.jinja": ECHO.encode()}
    server = fake(get=routes(files | {"/acme/small/resolve/main/chat_template.jinja": moved}))
    monkeypatch.setenv("HF_ENDPOINT", server.root)
    monkeypatch.setenv("HF_TOKEN", "hf_4b1d9e02aa77c3")
    monkeypatch.setenv("IQPROBE_API_KEY", KEY)
    return server


def test_a_model_id_is_announced_and_the_token_follows_a_redirect_on_the_same_origin(render, hub):
    done = render("acme/small", "-H", "X-Team: 1")
    assert done.out == PROMPT and "fetched as a Hugging Face model id" in done.err
    assert {seen.headers.get("authorization") for seen in hub.seen} == {"Bearer hf_4b1d9e02aa77c3"}
    assert not any("x-team" in seen.headers for seen in hub.seen)


@pytest.mark.parametrize(
    "source", ["acme/small.jinja", "acme/chat_template.jnja", "here/small", "./acme/small", "small"]
)
def test_a_mistyped_path_is_never_sent(render, hub, home, source):
    (home / "here").mkdir()
    done = render(source)
    assert (done.status, hub.seen) == (2, []) and "No such file" in done.err


@pytest.mark.parametrize("route", ["/llm/props", "/llm/tokenizer_info"])
def test_a_server_that_publishes_its_template(render, fake, route):
    server = fake(get=routes({route: TOKENS | {"chat_template": ECHO}}))
    assert render(server.root + "/llm/v1").out == PROMPT


def test_the_key_goes_only_to_the_server_that_it_was_set_for(render, fake, monkeypatch):
    own, other = (fake(get={"chat_template": ECHO}) for _ in range(2))
    monkeypatch.setenv("IQPROBE_API_KEY", KEY)
    monkeypatch.setenv("IQPROBE_BASE_URL", own.url)
    assert render(own.root).status == render(other.root).status == 0
    assert [server.seen[0].headers.get("authorization") for server in (own, other)] == [f"Bearer {KEY}", None]


@pytest.mark.parametrize(
    ("answer", "code", "said"),
    [
        (MISSING, "BAD_INPUT", "does not publish"),
        (Answer({}, 401), "AUTH_FAILED", "HTTP 401"),
        (routes({"/api/tags": {"models": [{"name": "small"}]}}), "BAD_INPUT", "Go template"),
        ({"chat_template": "{{ messages.append(1) }}"}, "BAD_INPUT", "Python's Jinja fails"),
    ],
)
def test_a_server_whose_template_cannot_be_audited_is_untested(cli, fake, answer, code, said):
    done = cli("template", "audit", "--json", fake({"template": "{{ .Prompt }}"}, get=answer).url)
    assert (done.status, done.codes) == (2, [code]) and said in done.json["findings"][0]["message"]


def test_the_token_does_not_follow_a_redirect_to_another_origin(render, fake, hub, monkeypatch):
    moved = Answer(b"", 302, (("location", f"{hub.root}/cache/chat_template.jinja"),))
    monkeypatch.setenv("HF_ENDPOINT", fake(get=routes({"/acme/small/resolve/main/chat_template.jinja": moved})).root)
    assert render("hf:acme/small").status == 0
    assert [seen.headers.get("authorization") for seen in hub.seen] == [None]


def test_the_saved_login_is_only_for_the_official_hub(monkeypatch):
    from iqprobe.templates.sources import hub

    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.setattr(hub, "get_token", lambda: "hf_saved")
    assert [hub.token_for(url) for url in (hub.OFFICIAL_HUB, "https://huggingface.co.example")] == ["hf_saved", None]


@pytest.mark.parametrize("has_listing", [True, False])
def test_a_hub_models_additional_templates(render, fake, monkeypatch, has_listing):
    named = "additional_chat_templates/tool_use.jinja"
    files = {"/a/b/resolve/main/chat_template.jinja": b"default", f"/a/b/resolve/main/{named}": b"tool_use"}
    if has_listing:
        files["/api/models/a/b/tree/main/additional_chat_templates"] = json.dumps([{"path": named}]).encode()
    monkeypatch.setenv("HF_ENDPOINT", fake(get=routes(files)).root)
    assert (render("hf:a/b").out, render("hf:a/b", tools=None).out) == ("tool_use", "default")
