import pytest

from tests.conversations.talk import Traffic
from tests.wire.replies import NAMES


@pytest.fixture(params=NAMES)
def traffic(request):
    return Traffic(request.param)
