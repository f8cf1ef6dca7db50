import pytest

from tests.doctor.standin import StandIn


@pytest.fixture
def serve(fake):
    """Start a stand-in, or any function of a request, on every route."""

    def start(server=None, **faults):
        server = server or StandIn(**faults)
        return fake(server, get=server)

    return start


@pytest.fixture
def doctor(cli):
    def run(url, *words):
        done = cli("doctor", "--base-url", url, "--model", "m", "--json", *words)
        assert done.status == {"ready": 0, "broken": 1, "inconclusive": 2}[done.json["verdict"]]
        return done.json

    return run
