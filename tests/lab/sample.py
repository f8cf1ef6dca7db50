"""CI runs the live tests that are marked `sample`."""

import pytest


def sampled(cases, *chosen):
    """Parameters for `parametrize`: all the cases, with the chosen ones in CI's sample."""
    cases = list(cases)
    if unknown := [case for case in chosen if case not in cases]:
        raise ValueError(f"these are not among the cases: {unknown}")
    return [
        pytest.param(*(case if type(case) is tuple else [case]), marks=[pytest.mark.sample] if case in chosen else [])
        for case in cases
    ]
