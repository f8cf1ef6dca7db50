"""What was done for speed changes no result."""

import gc
import json

import pytest

import iqprobe
from tests.support.bodies import GOOD_CALL, encode


@pytest.mark.parametrize(("a", "b", "changes"), [(1, True, ["type"]), (0, False, ["type"]), (1, 1.0, []), ([], [], [])])
def test_values_that_python_calls_equal_are_still_told_apart(a, b, changes):
    left, right = (encode(GOOD_CALL | {"extra": {"deep": [{"value": value}]}}) for value in (a, b))
    assert [change.change for change in iqprobe.diff(left, right, values=True).changes] == changes


@pytest.mark.parametrize(("depth", "ok"), [(150, True), (250, False)])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"k":', "}")])
def test_nesting_is_measured_in_arrays_and_objects(depth, ok, opening, closing):
    nested = json.loads(opening * depth + "1" + closing * depth)
    assert iqprobe.check(encode(GOOD_CALL | {"wide": [[]] * 300, "deep": nested})).ok == ok


def test_the_collector_is_left_as_it_was_found():
    iqprobe.check(b"{")
    assert gc.isenabled()
    gc.disable()
    try:
        iqprobe.diff(b"{}", b"[]")
        assert not gc.isenabled()
    finally:
        gc.enable()
