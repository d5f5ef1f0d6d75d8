"""Who is selected, and the rows' weights in thresholds and logs."""

import numpy as np
import pytest
import tensorflow as tf

from tf_fair import Budget, metrics
from tf_fair.data import Schema, Task
from tf_fair.errors import InputError
from tf_fair.models import AdversarialClassifier, DirectRanker, load_model, save_model
from tf_fair.models._building import build_model


@pytest.mark.slow
def test_thresholds_select_their_shares_and_are_stored(schema, people, tmp_path):
    model = DirectRanker(schema, hidden_units=[], top_share=[0.1, 0.5])
    logs = model.fit(people, validation_data=people, verbose=0).history
    scores = model.predict(people)
    assert [(scores >= threshold).sum() for threshold in model.thresholds] == [60, 300]
    ratios = [metrics.impact_ratio(scores >= threshold, people["sex"]) for threshold in model.thresholds]
    assert logs["val_impact_ratio"] == pytest.approx([min(ratios)])
    assert logs["val_selected_label"] == pytest.approx([people["grade"][scores.argsort()[-60:]].mean()])
    assert {f"val_{name}" for name in model.metrics_names} == set(logs) - {"loss"}

    model.set_thresholds(people[:100].drop(columns=["grade", "sex"]))
    save_model(model, tmp_path / "model")
    columns = {name: tf.constant(values) for name, values in schema.inputs(people[:100]).items()}
    selected = load_model(tmp_path / "model").serve(columns)["selected"]
    assert set(np.flatnonzero(selected)) == set(scores[:100].argsort()[-10:])


def test_a_weight_counts_as_that_many_rows(people):
    frame = people.assign(count=np.where(people["skill"] > 0, 3, 1))
    model = DirectRanker(Schema.infer(frame, Task("grade", "sex", weight="count")), top_share=0.2)
    model.set_thresholds(frame)
    selected = model.predict(frame) >= model.thresholds[0]
    assert np.average(selected, weights=frame["count"]) == pytest.approx(0.2, abs=0.002)
    repeated = frame.loc[frame.index.repeat(frame["count"])].assign(count=1)
    weighted, plain = (model.evaluate(table, return_dict=True) for table in (frame, repeated))
    for name in ("auc", "gpa", "impact_ratio", "selected_label"):
        assert weighted[name] == pytest.approx(plain[name])


def test_any_method_logs_the_figures_of_the_budget_that_judges_it(people):
    frame = people.assign(vacancy=people.index // 20)
    schema, budget = (
        Schema.infer(frame, Task("grade", "sex", query="vacancy")),
        Budget(min_exposure_ratio=0.9),
    )
    model = build_model(schema, "direct-ranker", {}, budget=budget, k=5, seed=0, top_k=3)
    logs, scores = model.evaluate(frame, return_dict=True), model.predict(frame)
    expected = metrics.exposure_ratio(scores, frame["sex"], queries=frame["vacancy"], k=5)
    assert logs["exposure_ratio@5"] == pytest.approx(expected)
    top = frame.assign(score=scores).groupby("vacancy")["score"].rank(ascending=False) <= 3
    assert logs["impact_ratio"] == pytest.approx(metrics.impact_ratio(top, frame["sex"]))


def test_a_selection_without_meaning_is_refused(schema, people):
    with pytest.raises(InputError, match="its own decisions"):
        AdversarialClassifier(schema, top_share=0.1)
    with pytest.raises(InputError, match="has thresholds"):
        DirectRanker(schema).set_thresholds(people)
    with pytest.raises(InputError, match="Say who is selected"):
        build_model(schema, "adversarial", {}, budget=Budget(min_impact_ratio=0.8), k=5, seed=0)
