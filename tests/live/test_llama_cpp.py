import pytest

from tests.lab.profiles import Profile
from tests.lab.sample import sampled
from tests.live.mending import check_mended

pytestmark = pytest.mark.live

FLAGS = (
    "--no-jinja",
    "--skip-chat-parsing",
    "--special",
    "-c 256",
    "-c 2048 -np 4",
    "-n 8",
    "--ignore-eos",
    "--chat-template chatml",
    "--no-jinja -c 1024",
)


@pytest.mark.parametrize("flags", sampled(FLAGS, "--no-jinja -c 1024"))
def test_one_restart_mends_it(cli, lab, flags):
    check_mended(cli, lab, Profile(flags=flags))
