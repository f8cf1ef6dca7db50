import json

import pytest

from tests.support.bodies import REQUEST


@pytest.fixture
def requests_file(save):
    """Write a JSONL whose line N asks "qN"."""

    def write(count, name="r.jsonl"):
        lines = [REQUEST | {"messages": [{"role": "user", "content": f"q{n}"}]} for n in range(1, count + 1)]
        return save(name, "".join(json.dumps(line) + "\n" for line in lines))

    return write


@pytest.fixture
def asked():
    """The line number that a request to the server came from."""
    return lambda seen: int(seen.json["messages"][0]["content"][1:])
