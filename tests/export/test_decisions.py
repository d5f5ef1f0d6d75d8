"""`selected`, and the re-ranker."""

import json

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tf_fair.budgets import rerank
from tf_fair.budgets._selection import Selection
from tf_fair.data import Schema, Task
from tf_fair.errors import InputError
from tf_fair.export import PublishedModel, _lists, publish
from tf_fair.models import DirectRanker
from tf_fair.serving.runtime._session import SignatureSession

SHARES = {"f & red": 1 / 3, "m & blue": 0.5}
ITEM = st.tuples(
    st.integers(0, 5), st.sampled_from([("f", "red"), (" M", "Blue"), ("m", "red"), ("f", ""), ("x", "red")])
)


@pytest.fixture(scope="module")
def offers(people):
    return people[["Hours-Per-Week", "sex", "grade", "hired"]].assign(query=np.arange(len(people)) % 7)


@pytest.fixture(scope="module")
def marketplace(offers, tmp_path_factory):
    model = DirectRanker(Schema.infer(offers, Task("hired", ["sex", "grade"], query="query")), top_share=0.3)
    return publish(model, tmp_path_factory.mktemp("rerank"), min_shares=SHARES)


@pytest.fixture(scope="module")
def session(marketplace):
    return SignatureSession(marketplace)


@pytest.mark.slow
@given(lists=st.lists(st.lists(ITEM, max_size=12), min_size=1, max_size=3), spare=st.integers(0, 2))
def test_the_graph_reranks_and_selects_as_python_does(session, lists, spare):
    width = max(map(len, lists)) + spare
    padded = [
        [(hours, *group) for hours, group in items] + [(9, "m", "blue")] * (width - len(items))
        for items in lists
    ]
    hours, sex, grade = np.moveaxis(np.array(padded, object).reshape(len(lists), width, 3), 2, 0)
    inputs = {
        "Hours-Per-Week": 30 + 3 * hours.astype(np.float32),
        "list_length": np.int32([*map(len, lists)]),
    }
    result, plain = session.run("rerank", inputs | {"sex": sex, "grade": grade}), session.run("rank", inputs)
    assert result["score_rank"].tolist() == plain["rank"].tolist()
    for row, items in enumerate(lists):
        groups = [" & ".join(group).strip().lower() for _, group in items]
        shares = {group: share for group, share in SHARES.items() if group in groups} or {None: 0}
        expected = rerank(result["score"][row, : len(items)], groups, shares).tolist()
        assert result["rank"][row].tolist() == expected + [0] * (width - len(items))
        for outputs in (result, plain):
            top = -(-3 * len(items) // 10)
            assert outputs["selected"][row].tolist() == [0 < rank <= top for rank in outputs["rank"][row]]


@pytest.mark.slow
def test_only_the_reranker_reads_the_group_and_the_manifest_says_so(marketplace, session, version):
    reading = [name for name, signature in session.signatures.items() if "sex" in signature.inputs]
    assert reading == ["rerank"]
    said, blind = (
        json.loads((one / "assets.extra/schema.json").read_text()) for one in (marketplace, version)
    )
    assert (said["reads_group"], blind["reads_group"]) == (True, False)
    assert "`rerank` reads the group" in said["notice"]


@pytest.mark.slow
def test_frames_are_reranked_and_selected_by_list(marketplace, offers, version, people):
    ranking = PublishedModel(marketplace).rerank(offers)
    groups = offers["sex"] + " & " + offers["grade"]
    assert ranking["rank"].tolist() == rerank(ranking["score"], groups, SHARES, offers["query"]).tolist()
    assert not ranking["rank"].equals(ranking["score_rank"])
    assert ranking["selected"].equals(ranking["rank"] <= 6)  # Of 17 or 18.
    with pytest.raises(InputError, match="no minimum shares"):
        PublishedModel(version).rerank(people)


@pytest.mark.parametrize("selection", [Selection.of(0.07), Selection.of([1 / 3, 0.5]), Selection.of(top_k=4)])
def test_the_graph_selects_as_many_as_the_audit(selection):
    sizes = np.arange(201)
    ranks = np.tile(np.arange(1, 201, dtype=np.int32), (201, 1))
    mask = ranks <= sizes[:, None]
    selected = _lists.select(tf.constant(ranks), tf.constant(mask), selection).numpy() & mask
    assert selected.sum(axis=1).tolist() == selection.places(sizes)[0].tolist()


@pytest.mark.slow
def test_without_queries_the_stored_threshold_selects(small_schema, people, tmp_path):
    model = DirectRanker(small_schema, top_share=0.25)
    model.set_thresholds(people)
    version = publish(model, tmp_path)
    expected = pd.Series(model.predict(people), name="selected").rank(ascending=False) <= 30
    pd.testing.assert_series_equal(PublishedModel(version).rank(people)["selected"], expected)
    hours = people["Hours-Per-Week"].to_numpy(np.float32)[None]
    ranked = SignatureSession(version).run("rank", {"Hours-Per-Week": hours, "list_length": np.int32([100])})
    assert ranked["selected"][0].tolist() == [*expected[:100], *[False] * 20]
