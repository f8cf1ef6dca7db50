"""The official SDKs as clients, the proxy, and the real llama.cpp behind it."""

import json
import subprocess
from pathlib import Path

import anthropic
import openai
import pytest

from iqprobe import check
from iqprobe.prompts.conversations import WEATHER_PROMPT, WEATHER_TOOL
from tests.support.proxying import RunningProxy

pytestmark = [pytest.mark.live, pytest.mark.sample]
QUESTION = {"role": "user", "content": WEATHER_PROMPT}


def test_both_sdks_work_through_it(spawn, healthy):
    proxy, function = RunningProxy(spawn, healthy, "--json"), WEATHER_TOOL["function"]
    client = openai.OpenAI(base_url=proxy.url, api_key="sk-planted-1234")
    assert [model.id for model in client.models.list()] == ["granite"]
    options = {"model": "granite", "tools": [WEATHER_TOOL], "temperature": 0, "max_tokens": 80}
    said = client.chat.completions.create(messages=[QUESTION], **options).choices[0].message
    result = {"role": "tool", "tool_call_id": said.tool_calls[0].id, "content": '{"celsius": 23}'}
    stream = client.chat.completions.create(messages=[QUESTION, said, result], stream=True, **options)
    assert "23" in "".join(chunk.choices[0].delta.content or "" for chunk in stream if chunk.choices)

    tool = {"name": function["name"], "description": function["description"], "input_schema": function["parameters"]}
    messages = anthropic.Anthropic(base_url=proxy.url.removesuffix("/v1"), api_key="sk-planted-5678").messages
    options = {"model": "granite", "tools": [tool], "max_tokens": 80, "extra_body": {"temperature": 0}}
    assert messages.create(messages=[QUESTION], **options).content[-1].input == {"city": "Hangzhou"}
    with messages.stream(messages=[QUESTION], **options) as events:
        assert events.get_final_message().content[-1].input == {"city": "Hangzhou"}

    assert (proxy.stop(), proxy.codes) == (0, [[]] * 4)
    assert [result["protocol"] for result in proxy.results] == ["openai-chat"] * 2 + ["anthropic"] * 2
    assert not any(b"planted" in path.read_bytes() for path in Path("runs").rglob("*.*"))


def test_from_an_agents_traffic_to_a_command_that_shows_the_fault(cli, spawn, lab):
    other = {"type": "function", "function": {"name": "get_time", "parameters": {"type": "object", "properties": {}}}}
    history = [{"role": "user", "content": "Hello!"}, {"role": "assistant", "content": "Hello. How can I help?"}]
    with lab("skip-parsing") as url:
        proxy = RunningProxy(spawn, url, "--json")
        openai.OpenAI(base_url=proxy.url, api_key="none").chat.completions.create(
            model="granite", messages=[*history, QUESTION], tools=[other, WEATHER_TOOL], temperature=0, max_tokens=40
        )
        assert (proxy.stop(), proxy.codes) == (1, [["CALL_IN_CONTENT"]])
        shrunk = cli("shrink", proxy.results[0]["failure"], "--base-url", url, "--max-requests", 12, "--json").json
        assert (shrunk["after"]["messages"], shrunk["after"]["tools"], shrunk["verified"]) == (1, 1, True)
        command = cli("report", shrunk["failure"]).out.split("```sh\n")[1].split("\n```")[0]
        reply = subprocess.run(["sh"], input=command.encode(), capture_output=True, check=True).stdout
    assert check(reply, json.loads(command.split("JSON")[1].lstrip("'"))).lead.code == "CALL_IN_CONTENT"


def test_a_one_line_result_that_the_template_drops(spawn, lab):
    with lab("drop-results") as url:
        proxy = RunningProxy(spawn, url, "--json")
        chat = openai.OpenAI(base_url=proxy.url, api_key="none").chat.completions
        options = {"model": "granite", "tools": [WEATHER_TOOL], "temperature": 0, "max_tokens": 80}
        said = chat.create(messages=[QUESTION], **options).choices[0].message
        result = {"role": "tool", "tool_call_id": said.tool_calls[0].id, "content": "Light rain, 17 C"}
        chat.create(messages=[QUESTION, said, result], **options)
        assert (proxy.stop(), proxy.codes) == (1, [[], ["TOOL_RESULT_DROPPED"]])
