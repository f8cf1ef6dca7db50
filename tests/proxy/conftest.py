from functools import partial

import pytest

from tests.support.proxying import RunningProxy


@pytest.fixture
def proxy(spawn):
    return partial(RunningProxy, spawn)
