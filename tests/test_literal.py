"""The lenient literal reader."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from iqprobe.core.errors import OverLimit
from iqprobe.core.literal import LiteralError, read_literal, read_pairs, read_whole

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.parametrize(
    ("text", "value", "repairs"),
    [
        ('{"a": [1, 2]}', {"a": [1, 2]}, []),
        ("[1, 2,]", [1, 2], [("trailing comma", 5)]),
        ("{'a': \"it's\"}", {"a": "it's"}, [("single quotes", 1)]),
        ("{a: None}", {"a": None}, [("unquoted key", 1), ("Python literals", 4)]),
        ('["\\d"]', ["\\d"], [("invalid escape", 2)]),
        ('["a\nb"]', ["a\nb"], [("raw control character", 3)]),
        ("[1 /* one */]", [1], [("comment", 3)]),
    ],
)
def test_each_repair_is_named_and_placed(text, value, repairs):
    parsed = read_whole(text)
    assert (parsed.value, list(parsed.repairs)) == (value, repairs)


@pytest.mark.parametrize("text", ["[007]", "[1 2]", "{} {}", "[NaN]", "[1e999]", '{"a" 1}'])
def test_a_guess_is_refused(text):
    with pytest.raises(LiteralError) as refusal:
        read_whole(text)
    assert not refusal.value.cut


@given(values)
def test_json_and_python_spellings_read_back(value):
    assert read_whole(json.dumps(value)) == (value, len(json.dumps(value)), ())
    assert read_literal(repr(value), python=True) == (value, len(repr(value)), ())


@given(values, st.sampled_from([json.dumps, repr]))
def test_a_cut_value_is_never_completed(value, spell):
    text = spell([value])
    for end in range(len(text)):
        with pytest.raises(LiteralError) as refusal:
            read_literal(text[:end])
        assert refusal.value.cut, text[:end]


@pytest.mark.parametrize("padding", range(2030, 2050))
def test_a_value_reads_the_same_wherever_the_window_ends(padding):
    value = ["x" * padding, 1.5e10, "\u00e9\U0001f642", True]
    assert read_literal("ab" + json.dumps(value) + " " * 50, 2) == (value, 2 + len(json.dumps(value)), ())


def test_strings_between_delimiters_are_raw():
    assert read_literal('{a b:|x",}\\n|,c:null}', delimiter="|").value == {"a b": 'x",}\\n', "c": None}


def test_python_strings():
    assert read_literal("[r'\\n', '''a\n'b''', \"\\x41\"]", python=True).value == ["\\n", "a\n'b", "A"]


def test_pairs_split_only_at_known_keys():
    assert read_pairs("q=a b=c, n=2", ("q", "n")) == {"q": "a b=c", "n": "2"}


def test_deep_nesting_is_refused():
    with pytest.raises(OverLimit):
        read_whole("(" * 5000)


def test_a_space_that_json_does_not_allow_is_a_listed_repair():
    parsed = read_whole('{"a":\u00a01}')
    assert (parsed.value, [repair.what for repair in parsed.repairs]) == ({"a": 1}, ["unusual space"])
