import pytest

from tests.lab import servers


def _require(program):
    if not (program.exists() and servers.WEIGHTS.exists()):
        pytest.skip(f"{program.name} or the model is not installed; run tests/lab/setup.sh")


@pytest.fixture(scope="session")
def lab():
    """`with lab(PROFILE) as url:` serves a profile on the real llama.cpp."""
    _require(servers.LLAMA)
    return servers.serve


@pytest.fixture(scope="session")
def healthy(lab):
    with lab("healthy") as url:
        yield url


@pytest.fixture(scope="session")
def ollama():
    _require(servers.OLLAMA)
    with servers.serve_ollama() as url:
        yield url
