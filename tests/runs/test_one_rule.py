"""Everything that turns scores into decisions selects the same people."""

import math
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.fixtures.make_kinds import people_of_all_kinds
from tf_fair import Budget, Task, load_run, monitor
from tf_fair.audit import ModelEvidence, audit_scores
from tf_fair.budgets import Sample
from tf_fair.budgets._logs import measure_limits
from tf_fair.budgets._proof import Candidates, Scored
from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.samples._reading import population_of, read_population
from tf_fair.budgets.solver._gauge import Gauge
from tf_fair.budgets.solver._problem import Problem
from tf_fair.data import Schema
from tf_fair.export import PublishedModel, _lists
from tf_fair.runs._scoring import Scoring

pytestmark = pytest.mark.filterwarnings("ignore::tf_fair.errors.DataWarning")
BUDGET = Budget(min_impact_ratio=0.8)
CUTS = [Selection.of(0.3), Selection.of([0.55, 0.1, 0.25]), Selection.of(top_k=3)]


@st.composite
def cases(draw):
    random, rows = np.random.default_rng(draw(st.integers(0, 999))), draw(st.integers(40, 90))
    levels, weights = (
        draw(st.sampled_from([4, 12, 10_000])),
        draw(st.sampled_from([[], [0.5, 1, 7], [0, 1, 1, 3]])),
    )
    lists = draw(st.sampled_from([0, 2, 6]))
    frame = pd.DataFrame(
        {
            "merit": (random.integers(0, levels, rows) / 7 - 0.4).astype(np.float32),
            "sex": random.choice(["f", "m"], rows),
            "hired": random.integers(0, 2, rows),
            **({"weight": random.choice(weights, rows)} if weights else {}),
            **({"query": random.integers(0, lists, rows)} if lists else {}),
        }
    )
    roles = {role: role for role in ("weight", "query") if role in frame}
    return frame, roles | {"high_is_bad": draw(st.booleans())}, draw(st.sampled_from(CUTS))


def by_hand(frame, selection):
    """Who is selected at each cut."""
    scores, found = frame["merit"], []
    for share in selection.shares or [None]:
        if "query" in frame:
            lists = scores.groupby(frame["query"])
            places = [
                selection.top_k or math.ceil(Fraction(str(share)) * size) for size in lists.transform("size")
            ]
            found.append(lists.rank(method="first", ascending=False) <= places)
            continue
        weights = frame["weight"] if share and "weight" in frame else np.ones(len(frame))
        tops = [scores >= level for level in np.unique(scores)[:0:-1]]
        misses = [
            abs(np.average(top, weights=weights) - (share or selection.top_k / len(frame))) for top in tops
        ]
        # Two thresholds may be equally near.
        assume(
            len(
                {
                    tuple(top * weights)
                    for top, miss in zip(tops, misses, strict=True)
                    if miss < min(misses) + 1e-9
                }
            )
            == 1
        )
        found.append(tops[np.argmin(misses)])
    return np.array(found)


def impact_ratio(frame, selected, high_is_bad):
    weights = frame.get("weight", pd.Series(1, frame.index))
    rates = np.array(
        [np.average(selected != high_is_bad, axis=1, weights=weights * (frame["sex"] == sex)) for sex in "fm"]
    )
    assume(rates.max(axis=0).all())
    return (rates.min(axis=0) / rates.max(axis=0)).min()


@pytest.mark.slow
@given(case=cases())
def test_all_who_decide_agree_with_a_count_by_hand(case):
    frame, roles, selection = case
    task, scores = Task("hired", "sex", **roles), frame["merit"].to_numpy()
    schema, expected = Schema.infer(frame, task), by_hand(frame, selection)
    ratio = pytest.approx(impact_ratio(frame, expected, task.high_is_bad))
    targets, people = schema.targets(frame), read_population(frame, task, schema=schema)
    thresholds = () if task.query else Rule.fit(selection, scores, targets.weights).thresholds
    model = SimpleNamespace(
        schema=schema,
        predict=lambda rows: rows["merit"].to_numpy(),
        is_classifier=False,
        selection=selection,
        thresholds=np.float32(thresholds),
        settings={},
    )

    pieces = Scoring(model, None).in_chunks([frame[:17], frame[17:]], [])
    assert pd.concat(pieces)["selected"].tolist() == expected[0].tolist()
    for _, rows in frame.groupby("query") if task.query else ():
        mask = tf.ones([1, len(rows)], tf.bool)
        exported = _lists.select(_lists.rank(tf.constant(scores[None, rows.index]), mask), mask, selection)
        assert exported.numpy()[0].tolist() == expected[0, rows.index].tolist()

    own = people.align(scores, "scores")
    seen = Scored(people, lambda _: own)
    problem = Problem.of(
        schema,
        targets,
        scores[:, None],
        np.eye(2)[targets.groups],
        budget=BUDGET,
        limits=BUDGET.rules,
        selection=selection,
    )
    trained_on = population_of(schema, targets)
    samples = {
        "rule": Rule.stored(selection, thresholds).cut(Sample.of(people, own, resamples=20)),
        "proof": Candidates(budget=BUDGET, length=1, seen=seen, selection=selection).sample(0, seen, 20),
        "gauge": Gauge(problem, problem.logits).sample(problem.logits),
    }
    report = audit_scores(
        frame,
        score="merit",
        sensitive="sex",
        label="hired",
        top_share=selection.shares or None,
        top_k=selection.top_k,
        budget=BUDGET,
        resamples=20,
        evidence=ModelEvidence(schema=schema, thresholds=thresholds or None, ties_by_row=True),
        **roles,
    )
    logs = measure_limits(
        trained_on, scores[trained_on.rows], k=5, selection=selection, thresholds=model.thresholds
    )
    watched = monitor(SimpleNamespace(model=model, report=report), frame).to_dict()
    found = {name: next(iter(BUDGET.rules)).measure(sample).value for name, sample in samples.items()}
    found |= {"audit": report.metrics["impact_ratio"], "epoch": logs["impact_ratio"]}
    found |= {"monitor": watched["limits"][0]["value"]}
    assert found == dict.fromkeys(found, ratio)
    for sample in samples.values():
        np.testing.assert_array_equal(
            [cut.chances for cut in sample.cuts], expected[:, sample.population.rows]
        )


def test_people_without_a_score_are_selected_alike_by_score_the_export_and_the_monitor():
    run = load_run(Path(__file__).parents[1] / "fixtures/format-2-keras3/kinds/blind")
    frame = people_of_all_kinds()
    frame["rating"] = frame["rating"].round().mask(frame.index % 4 == 0)
    selected = run.score(frame)["selected"]
    assert 0 < selected[frame["rating"].isna()].mean() < 1
    assert PublishedModel(run.path / "serving").rank(frame)["selected"].equals(selected)
    rates = selected.groupby(frame["group"]).mean()
    assert monitor(run, frame).to_dict()["limits"][0]["value"] == pytest.approx(rates.min() / rates.max())
