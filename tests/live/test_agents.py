"""The real agents: what they send, what stops them, and whether doctor's verdicts and fixes hold for them."""

import json

import pytest

from iqprobe.agents.known import AGENTS
from iqprobe.agents.prompt_size import estimate_prompt
from iqprobe.agents.requests import first_request, second_request
from iqprobe.wire.protocols import PROTOCOLS
from tests.agents.cases import CASES, objects, refusing
from tests.agents.endpoint import Endpoint
from tests.lab.agents import run_configured
from tests.lab.profiles import Profile
from tests.lab.sample import sampled
from tests.support.proxying import RUN, RunningProxy

pytestmark = pytest.mark.live

CHARACTERS_PER_TOKEN = 4.4  # of these requests as JSON, in Granite's vocabulary
XML_PARSER = "--tool-call-parser qwen3_coder"
STACKS = {
    "sglang, 32k": Profile(
        server="sglang", model="qwen3.5", flags=f"{XML_PARSER} --reasoning-parser qwen3 --context-length 32768"
    ),
    "sglang, no reasoning": Profile(server="sglang", model="qwen3-coder", flags=XML_PARSER),
    "vllm, 12k": Profile(
        server="vllm", model="qwen3", flags="--enable-auto-tool-choice --tool-call-parser hermes --max-model-len 12000"
    ),
}


def verdicts(cli, url, agent="all"):
    done = cli("doctor", "--agent", agent, "--json", "--base-url", url)
    return {row["agent"]: row for row in map(json.loads, done.out.splitlines())}


def schema_keywords(tools):
    """Those of parameters, and "untyped" if one has no type."""
    parameters = [each for found in objects(tools) for each in found.get("properties", {}).values()]
    return {key for each in parameters for key in each} | {"untyped" for each in parameters if "type" not in each}


def outline(request, protocol):
    """A request without its text."""
    view, tools = PROTOCOLS[protocol].asked(request), request["tools"]
    messages = request[PROTOCOLS[protocol].prompt_key]
    return {
        "fields": sorted(request.keys() - {"model"}),
        "limit": view.limit,
        "messages": [(each.get("role") or each["type"], type(each.get("content")).__name__) for each in messages],
        "tool types": {tool.get("type") for tool in tools},
        "tool fields": {key for tool in tools for key in tool.get("function", tool)},
    }


@pytest.mark.sample
@pytest.mark.parametrize("name", AGENTS)
def test_the_profile_matches_what_the_agent_sends(fake, run_agent, name):
    server, shape = fake(Endpoint()), AGENTS[name].shape
    assert run_agent(name, server.url).done
    first, second = [seen.json for seen in server.posts if seen.json.get("tools")]
    assert outline(first, shape.protocol) == outline(first_request(shape), shape.protocol)
    assert outline(second, shape.protocol) == outline(second_request(shape), shape.protocol)
    assert schema_keywords(first["tools"]) - {"additionalProperties"} <= schema_keywords(first_request(shape)["tools"])
    ids = ("metadata", "client_metadata", "prompt_cache_key")
    assert {key: first[key] for key in shape.options if key not in ids}.items() <= shape.options.items()
    tokens = len(json.dumps(first)) / CHARACTERS_PER_TOKEN
    assert estimate_prompt(shape, with_namespaces=True) == pytest.approx(tokens, rel=0.15)


@pytest.mark.parametrize(("case", "name"), [(case, name) for case in CASES for name in CASES[case].tried])
def test_an_odd_endpoint_stops_the_agents_that_it_is_said_to(fake, run_agent, case, name):
    job = run_agent(name, fake(CASES[case].endpoint).url, seconds=20)
    assert job.done is (name not in CASES[case].stopped), job.output[-300:]


@pytest.mark.parametrize("key", ["", "a-long-private-value"])
@pytest.mark.parametrize("name", AGENTS)
def test_the_agent_works_with_the_printed_configuration(cli, fake, monkeypatch, name, key):
    monkeypatch.setenv("IQPROBE_API_KEY", key)
    endpoint = Endpoint(key=key, context=65536)
    configuration = verdicts(cli, fake(endpoint, get=endpoint).url, name)[name]["configuration"]
    job = run_configured(name, configuration, key)
    assert job.done, job.output[-300:]


@pytest.mark.parametrize(
    ("name", "endpoint"),
    [
        ("claude-code", refusing("thinking")),
        ("claude-code", refusing("output_config")),
        ("claude-code", Endpoint(context=32768, counts_limit=True)),
        ("opencode", Endpoint(context=32768, counts_limit=True)),
        ("qwen-code", Endpoint(context=21000, counts_limit=True)),
    ],
)
def test_the_agents_setting_alone_gets_it_working(cli, fake, run_agent, name, endpoint):
    url = fake(endpoint, get=endpoint).url
    job = run_agent(name, url, settings=verdicts(cli, url, name)[name]["cause"]["action"]["agent_env"])
    assert job.done, job.output[-300:]


@pytest.mark.parametrize("stack", sampled(STACKS, "sglang, no reasoning"))
def test_the_verdicts_are_what_the_agents_do(cli, lab, run_agent, stack):
    with lab(STACKS[stack]) as url:
        truth = {name: "ready" if run_agent(name, url, seconds=30).done else "broken" for name in AGENTS}
        assert {name: row["verdict"] for name, row in verdicts(cli, url).items()} == truth


def test_the_whole_action_gets_claude_code_working(cli, lab, run_agent):
    profile = Profile(server="sglang", model="qwen3-coder", flags="--context-length 8192")
    with lab(profile) as url:
        action = verdicts(cli, url, "claude-code")["claude-code"]["cause"]["action"]
    with lab(profile.after(action)) as url:
        job = run_agent("claude-code", url, settings=action["agent_env"])
    assert job.done, job.output[-300:]


@pytest.mark.parametrize("name", AGENTS)
def test_doctor_takes_an_agents_exchanges_from_a_proxy_run(cli, fake, spawn, run_agent, name):
    endpoint = Endpoint()
    server = fake(endpoint, get=endpoint)
    proxy = RunningProxy(spawn, server.url, "--json")
    assert run_agent(name, proxy.url).done
    proxy.stop()
    sent = [seen.json for seen in server.posts]
    for result in proxy.results[-2:]:
        assert result["run"].startswith(RUN.as_posix())
        row = cli("doctor", result["run"], "--json", "--base-url", server.url).json
        assert (row["verdict"], row["protocol"]) == ("ready", AGENTS[name].shape.protocol)
    resent = [seen.json for seen in server.posts[len(sent) :]]
    assert sent[-2] in resent and sent[-1] in resent
