"""The parts of the lab that need no server."""

import pytest

from tests.lab.profiles import Profile
from tests.lab.sample import sampled


def test_a_profile_follows_an_action():
    profile = Profile(flags="--keep '{\"a\": 1}' --tool-call-parser old --reasoning-parser x", edits=(("a", "b"),))
    action = {
        "set": {"--tool-call-parser": "new", "--switch": None},
        "remove": ["--reasoning-parser"],
        "env": {"A": "1"},
    }
    changed = profile.after(action)
    assert changed.flags == "--keep '{\"a\": 1}' --tool-call-parser new --switch"
    assert (changed.env, changed.edits) == ({"A": "1"}, profile.edits)


def test_a_new_template_replaces_the_edited_one():
    assert Profile(edits=(("a", "b"),)).after({"set": {"--chat-template": "fixed.jinja"}}).edits == ()


def test_only_the_chosen_cases_are_in_the_sample():
    assert [(case.values, len(case.marks)) for case in sampled(["a", ("b", 1)], ("b", 1))] == [
        (("a",), 0),
        (("b", 1), 1),
    ]
    with pytest.raises(ValueError, match="typo"):
        sampled(["a"], "typo")
