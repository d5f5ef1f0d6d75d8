import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tf_fair.audit.reasons._adverse import adverse_reasons, shortfalls
from tf_fair.audit.reasons._peers import PEER_COUNT, Peers, peers_at_cut, peers_in_lists
from tf_fair.data import Schema, Task
from tf_fair.errors import InputError


@pytest.fixture(scope="module")
def applicants():
    random, rows = np.random.default_rng(0), 2000
    words = ["managed", "a", "large", "team", "of", "nurses", "and", "drivers", "for", "years"]
    return pd.DataFrame(
        {
            **{name: random.normal(size=rows) for name in ("skill", "tenure", "noise")},
            "embedding": list(random.normal(size=(rows, 3))),
            "job": random.choice(["clerk", "nurse"], rows),
            "since": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, rows), "D"),
            "letter": [" ".join(random.choice(words, 8)) for _ in range(rows)],
            "sex": random.choice(["f", "m"], rows),
            "hired": random.integers(0, 2, rows),
        }
    )


@pytest.fixture(scope="module")
def schema(applicants):
    return Schema.infer(applicants, Task("hired", "sex", text="letter"))


def merit(inputs):
    return inputs["skill"] + inputs["tenure"] + inputs["embedding"][:, 0] + (inputs["job"] == "nurse")


def reasons_at(cut, person, schema, by_correction=0.0):
    by_input = shortfalls(merit, schema.inputs(person), peers_at_cut(schema, merit, cut, 1))
    return adverse_reasons(person, schema, by_input, np.array([by_correction]), "the correction")[0]


def test_someone_better_than_typical_in_everything_is_still_told_why(applicants, schema):
    """Those at a cut of 4 have about 1.1 in each number."""
    person = applicants[:1].assign(
        skill=0.25, tenure=2.0, embedding=[np.r_[0.7, 0, 0]], job="nurse", noise=-3
    )
    assert reasons_at(4, person, schema) == "skill is 0.25; embedding"


def test_a_correction_that_did_harm_is_named_however_small(applicants, schema):
    person = applicants[:1].assign(skill=-3, tenure=-2, embedding=[np.r_[-1, 0, 0]], job="clerk")
    three = "skill is -3; tenure is -2; embedding; "
    assert reasons_at(3, person, schema, 0.001) == three + "the correction"
    assert reasons_at(3, person, schema, -1) == three + 'job is "clerk"'
    assert reasons_at(3, person, schema, 9).startswith("the correction; skill")


@pytest.mark.parametrize("cut", [-1, 3, 7])
def test_made_up_peers_are_just_past_the_cut_even_if_few_people_reach_it(schema, cut):
    peers = peers_at_cut(schema, merit, cut, 1)
    merits = merit(peers.inputs)[peers.rows]
    assert cut <= merits.min() <= merits.mean() < cut + 0.4


def test_shortfalls_are_each_terms_gap_and_halve_a_product(monkeypatch):
    monkeypatch.setattr("tf_fair.audit.reasons._explain._MOST_ROWS_PER_CALL", 50)
    people = {"a": np.array([1.0, 0.0]), "b": np.array([0.0, 1.0]), "c": np.array([0.0, 2.0])}
    peer = Peers({name: np.array([2.0]) for name in people}, np.zeros((2, PEER_COUNT), int))
    found = shortfalls(lambda x: 3 * x["a"] + x["b"] * x["c"], people, peer)
    np.testing.assert_allclose(found, [[3, 2, 2], [6, 2, 0]])


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 5), st.booleans()), min_size=1, max_size=20))
def test_peers_in_a_list_are_its_own_favoured_or_else_the_person(rows):
    lists, merits, is_adverse = map(np.array, zip(*rows, strict=True))
    peers = peers_in_lists({}, merits, is_adverse, lists)
    for person, found in zip(np.flatnonzero(is_adverse), peers.rows, strict=True):
        assert set(found) == (set(np.flatnonzero((lists == lists[person]) & ~is_adverse)) or {person})


def test_real_peers_are_the_lowest_past_the_cut_and_must_be_enough(applicants, schema):
    merits = merit(schema.inputs(applicants))
    peers = peers_at_cut(schema, merit, 3, 1, applicants)
    assert sorted(merits[peers.rows[0]]) == sorted(merits[merits >= 3])[:PEER_COUNT]
    with pytest.raises(InputError, match="need 32 peers"):
        peers_at_cut(schema, merit, 3, 1, applicants[:100])
