import pytest

from tests.lab import agents, litellm, servers
from tests.lab import ollama as ollama_lab
from tests.lab.installation import Unavailable


@pytest.hookimpl(wrapper=True)
def _skip_if_unavailable():
    try:
        return (yield)
    except Unavailable as missing:
        pytest.skip(str(missing))


pytest_runtest_setup = pytest_runtest_call = _skip_if_unavailable


@pytest.fixture(scope="session")
def lab():
    """`with lab(PROFILE) as url:` serves a Profile, or one with a name such as `skip-parsing` or `vllm/qwen3`."""
    return servers.serve


@pytest.fixture(scope="session")
def healthy(lab):
    with lab("healthy") as url:
        yield url


@pytest.fixture(scope="session")
def healthy_vllm(lab):
    """The scripted Qwen3, which thinks."""
    with lab("vllm/qwen3") as url:
        yield url


@pytest.fixture(scope="session")
def healthy_sglang(lab):
    """The scripted Qwen3, which thinks."""
    with lab("sglang/qwen3") as url:
        yield url


@pytest.fixture(scope="session")
def ollama():
    with ollama_lab.serve() as url:
        yield url


@pytest.fixture
def litellm_gateway(home, monkeypatch):
    """`with litellm_gateway({MODEL: LITELLM_PARAMS}) as url:` serves LiteLLM. iqprobe is given its key."""
    monkeypatch.setenv("IQPROBE_API_KEY", litellm.KEY)
    return litellm.serve


@pytest.fixture
def run_agent():
    """`run_agent(NAME, url).done` says whether the real agent read a file through that endpoint."""
    return agents.run
