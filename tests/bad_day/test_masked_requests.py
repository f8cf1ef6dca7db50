"""A credential in a request reaches the server and no file, and masking changes neither a verdict nor a replay."""

import json
from pathlib import Path

import pytest

from iqprobe.checks.case import Rules
from iqprobe.client.endpoint import choose_endpoint
from iqprobe.core.errors import BadInput
from iqprobe.core.exchange import MaskedValue
from iqprobe.store import masking
from iqprobe.store.failures import Seen, load_failure, record_seen
from iqprobe.store.recording import load_recording
from tests.bad_day.test_no_leaks import everything
from tests.support.bodies import BAD_CALL, GOOD_CALL, REQUEST, WEATHER, call, completion, encode, streamed
from tests.support.server import Answer

SECRET = "plum-orchard-77"
PROMPT = {"messages": [{"role": "user", "content": f"Log in with {SECRET} first."}]}
ECHO = completion(f"You said {SECRET}.", [call(f"oops {SECRET}")])


def only_failure():
    (path,) = Path("failures").glob("*.json")
    return load_failure(path)


def forget_secrets(monkeypatch):
    monkeypatch.delenv("DEPLOY_TOKEN", raising=False)
    monkeypatch.setattr(masking, "_protected", masking._Protected())


@pytest.mark.parametrize(
    ("fields", "masked"),
    [
        ({"api_key": SECRET}, MaskedValue(("api_key",))),
        ({"mcp_servers": [{"authorization_token": SECRET}]}, MaskedValue(("mcp_servers", 0, "authorization_token"))),
        (PROMPT, MaskedValue(("messages", 0, "content"), variable="DEPLOY_TOKEN")),
    ],
    ids=["field", "nested field", "prompt"],
)
@pytest.mark.parametrize("body", [encode(ECHO), streamed(ECHO, size=4)], ids=["whole", "streamed"])
def test_a_secret_in_the_request_is_sent_and_never_shown(cli, fake, monkeypatch, fields, masked, body):
    if masked.variable:
        monkeypatch.setenv(masked.variable, SECRET)
    server, payload = fake(body), json.dumps(REQUEST | fields)
    outputs = [cli("tool-probe", "-", "--base-url", server.url, *form, stdin=payload) for form in (["--json"], [])]
    assert SECRET.encode() in server.posts[0].body
    forget_secrets(monkeypatch)
    assert only_failure().masked == load_recording(Path(outputs[0].json["run"])).masked == [masked]
    outputs += [cli("show", "last"), cli("report", "last"), cli("report", "last", "--html", "page.html")]
    assert b"orchard" not in everything(outputs)


def test_a_secret_in_saved_files_is_not_archived_or_shown(cli, save):
    inputs = [save("reply.json", ECHO), "--request", save("request.json", REQUEST | {"api_key": SECRET})]
    outputs = [cli("parse-check", *inputs, *form) for form in (["--save"], ["--json"])]
    Path("reply.json").unlink()
    Path("request.json").unlink()
    assert only_failure().masked == [MaskedValue(("api_key",))] and b"orchard" not in everything(outputs)


def test_a_secret_that_an_older_version_stored_stays_out_of_a_report(cli, save):
    stored = {"raw_output": json.dumps(ECHO), "prompt": "Hi", "tool_schema": [WEATHER], "request": {"api_key": SECRET}}
    save("old.json", stored)
    outputs = [cli("report", "old.json"), cli("report", "old.json", "--html", "page.html"), cli("show", "old.json")]
    Path("old.json").unlink()
    assert "api_key" in outputs[0].out and b"orchard" not in everything(outputs)


def test_a_key_without_its_quotes_is_not_quoted_in_the_error(cli):
    done = cli("tools", "-", stdin='{"api_key": q8Zr2Lm7Vx4Tn9Kc5Wb1}')
    assert done.status == 2 and "line 1" in done.out + done.err and "Lm7V" not in done.out + done.err


@pytest.mark.parametrize("password", ["a/orchard", "1234/orchard", "a@b/orchard", "a#orchard"])
def test_a_password_that_breaks_the_url_is_refused_unseen(home, password):
    with pytest.raises(BadInput) as refusal:
        choose_endpoint({}, base_url=f"http://me:{password}@127.0.0.1:8000/v1")
    assert "orchard" not in str(refusal.value) and "%2F" in refusal.value.fix


def test_the_true_bytes_are_judged_live_and_the_stored_run_agrees(cli, fake, save, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", SECRET)
    schema = {"type": "object", "properties": {"city": {"type": "string", "pattern": "^[a-z0-9-]+$"}}}
    request = REQUEST | {"tools": [{"type": "function", "function": {"name": "get_weather", "parameters": schema}}]}
    server = fake(completion(calls=[call(json.dumps({"city": SECRET}))]))
    live = cli("tool-probe", save("request.json", request), "--base-url", server.url, "--json")
    assert (live.codes, live.json["calls"][0]["args"]) == ([], {"city": "*" * len(SECRET)})
    forget_secrets(monkeypatch)
    assert load_recording(Path(live.json["run"])).body_masked
    assert cli("parse-check", "last", "--json").codes == []


def test_ordinary_headers_leave_the_stored_request_as_it_was(cli, fake, save):
    session = "6b1f0c52-93de-4a77-8c10-5e2d7f4a9b38"
    request = REQUEST | {"model": "Qwen2.5-72B-Instruct", "user": session}
    headers = ["X-Model: Qwen2.5-72B-Instruct", f"X-Tenant: {session}", "Cookie: tab=get_weather", "X-Api: openai-chat"]
    options = [word for header in headers for word in ("--header", header)]
    cli("tool-probe", save("request.json", request), "--base-url", fake(BAD_CALL).url, *options)
    failure = only_failure()
    assert (failure.exchange.request, failure.masked, failure.edited) == (request, [], False)


def test_a_failure_names_the_gateway(cli, fake):
    headers = {"x-litellm-version": "1.80.5", "x-litellm-call-id": "c0ffee", "set-cookie": "a=b"}
    cli("tool-probe", "--base-url", fake(Answer(BAD_CALL, 200, headers)).url)
    stored = only_failure().exchange.headers
    assert [stored.get(name) for name in headers] == ["1.80.5", "***", None]


def test_a_failure_keeps_the_levels_and_the_count_that_archived_it(cli, fake):
    reply = GOOD_CALL | {"choices": [GOOD_CALL["choices"][0] | {"finish_reason": "stop"}]}
    (warning,) = cli("tool-probe", "--base-url", fake(reply).url, "--json").codes
    assert not Path("failures").exists()
    cli("tool-probe", "--base-url", fake(reply).url, "--fail-on", warning)
    failure = only_failure()
    assert (failure.code, failure.seen, failure.rules(Rules()).levels) == (warning, Seen(1, 1), {warning: "error"})
    assert failure.rules(Rules({warning: "warning"})).levels == {warning: "warning"}
    record_seen(failure.path, Seen(1, 20))
    assert (only_failure().seen, only_failure().edited) == (Seen(1, 20), False)


def test_a_value_that_was_filled_in_is_no_longer_masked(cli, fake, save):
    cli("tool-probe", save("request.json", REQUEST | {"api_key": SECRET}), "--base-url", fake(BAD_CALL).url)
    path = only_failure().path
    path.write_text(path.read_text().replace("*" * len(SECRET), SECRET))
    assert only_failure().masked == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"status": SECRET}, "status has the wrong type"),
        ({"expect": SECRET}, "expect is not one of the allowed values"),
        ({"seen": {"failed": 3, "tries": 2}}, "seen is not valid"),
    ],
)
def test_a_wrong_field_of_a_failure_is_named_and_not_quoted(cli, save, change, cause):
    done = cli("parse-check", save("f.json", {"raw_output": "{}", "checksum": ""} | change))
    assert done.status == 2 and cause in done.out + done.err and SECRET not in done.out + done.err
