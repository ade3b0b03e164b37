import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latticework._base.errors import FormatError
from latticework._query import Shape, parse
from latticework._text.content import extract
from latticework._text.document import Document

# A query is drawn as its text together with a predicate on a list of words.
WORDS = st.sampled_from("abcd")


def phrase(words):
    def occurs(text):
        return any(text[start : start + len(words)] == words for start in range(len(text)))

    return f'"{" ".join(words)}"', occurs


def compounds(queries):
    def joined(operator, decide):
        return st.lists(queries, min_size=2, max_size=3).map(
            lambda parts: (
                f"({operator.join(text for text, _ in parts)})",
                lambda words: decide(holds(words) for _, holds in parts),
            )
        )

    negated = queries.map(lambda part: (f"-{part[0]}", lambda words: not part[1](words)))
    return joined(" ", all) | joined(" OR ", any) | negated


QUERIES = st.recursive(
    st.lists(WORDS, min_size=1, max_size=3).map(phrase) | st.just(("*", lambda words: True)),
    compounds,
    max_leaves=8,
)


@settings(max_examples=400, deadline=None)
@given(QUERIES, st.lists(st.lists(WORDS, max_size=5), max_size=8))
def test_the_answer_lies_between_certain_and_possible(drawn, texts):
    text, holds = drawn
    query = parse(text)
    contents = [extract(Document(" ".join(words))) for words in texts]
    expected = {n for n, words in enumerate(texts) if holds(words)}
    assert {n for n, content in enumerate(contents) if query.matches(content)} == expected

    hits = [{n for n, words in enumerate(texts) if each in words} for each in query.keywords]
    everything = set(range(len(texts)))
    inputs = copy.deepcopy((hits, everything))
    shape = Shape.from_bytes(query.shape.to_bytes(), len(query.keywords))
    certain, possible = shape.evaluate(hits, lambda: everything)
    assert certain <= expected <= possible <= everything
    assert not shape.exact or certain == possible
    certain.clear()
    assert expected <= possible
    possible.clear()
    assert (hits, everything) == inputs


@pytest.mark.parametrize(
    ("text", "certain", "possible", "calls"),
    [
        ("a -b", {1}, {1}, 0),
        ("-a b", {2}, {2}, 0),
        ("* a OR b", {1, 2, 3}, {1, 2, 3}, 0),
        ("-(-a OR b)", {1}, {1}, 0),
        ('"a b"', set(), {3}, 0),
        ('a -"a b"', {1}, {1, 3}, 0),
        ('-"a b"', {0, 1, 2}, {0, 1, 2, 3}, 1),
        ("a OR -b", {0, 1, 3}, {0, 1, 3}, 1),
    ],
)
def test_all_ids_are_listed_only_if_needed(text, certain, possible, calls):
    listings = []

    def everything():
        listings.append({0, 1, 2, 3})
        return listings[-1]

    assert parse(text).shape.evaluate([{1, 3}, {2, 3}], everything) == (certain, possible)
    assert len(listings) == calls


def test_the_encoding_is_fixed_and_holds_no_words():
    expected = bytes.fromhex("040200 030200 000000 020100 050200 000100 000000 010000")
    assert parse('a -"b a" OR *').shape.to_bytes() == expected
    assert parse('gas -"power gas" OR *').shape.to_bytes() == expected


@pytest.mark.parametrize(
    ("data", "count", "reason"),
    [
        ("", 0, "ends early"),
        ("0000", 1, "2 bytes long"),
        ("030200 000000", 1, "ends early"),
        ("000000 000000", 1, "bytes follow"),
        ("060000", 0, "6 is not an operator"),
        ("010100 000000", 1, "EVERYTHING cannot have 1"),
        ("040100 000000", 1, "OR cannot have 1"),
        ("050000", 0, "PHRASE cannot have 0"),
        ("000100", 1, "exactly the 1 keywords"),
        ("000000", 2, "exactly the 2 keywords"),
        ("000000", 1025, "limit is 1,024"),
        pytest.param("020100" * 5000 + "000000", 1, "depth", id="deep"),
        pytest.param("010000" * 9000, 0, "27,000 bytes", id="long"),
    ],
)
def test_a_damaged_shape_is_refused(data, count, reason):
    with pytest.raises(FormatError, match=reason):
        Shape.from_bytes(bytes.fromhex(data), count)


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 2)), max_size=6), st.integers(0, 2))
def test_a_shape_has_one_encoding(nodes, count):
    data = b"".join(bytes([operator, argument, 0]) for operator, argument in nodes)
    try:
        shape = Shape.from_bytes(data, count)
    except FormatError:
        return
    assert shape.to_bytes() == data
