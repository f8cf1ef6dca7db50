"""The fuzz targets, on the same mutations every time."""

import random
import re

import pytest

from tests.fuzz.targets import SEEDS

ODD = [b"null", b"[]", b"{}", b"-1", b'""', b"1e999", b"true", b'"\\ud800"', b"\xff", b"\n", b"\\", b"'", b"[[1]]"]
TOKEN = re.compile(rb'"(?:\\.|[^"\\])*"|\w+|.', re.DOTALL)


def mutate(chance, seeds):
    tokens = TOKEN.findall(chance.choice(seeds))
    for _ in range(chance.randint(1, 3)):
        at, other = chance.randrange(len(tokens) + 1), TOKEN.findall(chance.choice(seeds))
        start = chance.randrange(len(other))
        replacement = chance.choice([[chance.choice(ODD)], other[start : start + chance.randint(0, 12)]])
        tokens[at : at + chance.choice([0, 1, 1, 1, 5, 10_000])] = replacement
    return b"".join(tokens)


@pytest.mark.parametrize("target", SEEDS, ids=lambda target: target.__name__)
def test_mutations(target):
    chance = random.Random(1)
    for _ in range(2000):
        target(mutate(chance, SEEDS[target]))
