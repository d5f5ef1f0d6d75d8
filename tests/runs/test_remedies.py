"""The remedies that use no estimate of the group, judged on fresh rows of a known population."""

import json

import numpy as np
import pandas as pd
import pytest

import tf_fair
from tf_fair import Budget
from tf_fair.data import Schema, Targets, Task
from tf_fair.errors import InputError
from tf_fair.models import AdditiveRanker
from tf_fair.models._screening import Trial, screen_curves

TASK, FOUR_FIFTHS = Task("hired", "sex"), Budget(min_impact_ratio=0.8)


def draw(rows, seed):
    """`network` predicts and leans male. `hobby` tells the group, and it and `office` predict nothing."""
    random = np.random.default_rng(seed)
    is_male = random.random(rows) < 0.6
    skill, network = random.normal(size=rows), 1.2 * is_male + random.normal(0, 0.6, rows)
    return pd.DataFrame(
        {
            "skill": skill,
            "network": network,
            "hobby": is_male + random.normal(0, 0.4, rows),
            "office": [f"no. {number}" for number in random.integers(0, 40, rows) + 20 * is_male],
            "sex": np.where(is_male, "m", "f"),
            "hired": (skill + 0.7 * network + random.logistic(0, 0.5, rows) > 1.2).astype(int),
        }
    )


FRESH = draw(60_000, 1)


def ratio(selected):
    rates = pd.Series(np.asarray(selected, float)).groupby(FRESH["sex"]).mean()
    return rates["f"] / rates["m"]


def train(tmp_path_factory, **options):
    out = tmp_path_factory.mktemp("remedy") / "run"
    return tf_fair.train(draw(10_000, 0), TASK, budget=FOUR_FIFTHS, top_share=0.3, out=out, **options)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return train(tmp_path_factory, remedy="inputs")


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    return train(tmp_path_factory, method="adversarial", settings={"steps": 300})


@pytest.mark.slow
@pytest.mark.parametrize("remedy", ["inputs", "training"])
def test_the_proven_limit_holds_on_fresh_rows_and_no_other_depth_is_harmed(remedy, request):
    run = request.getfixturevalue(remedy)
    report, scored = run.report.to_dict(), run.score(FRESH.drop(columns=["sex", "hired"]))
    assert (report["model_card"]["remedy"], report["budget"]["status"]) == (remedy, "proven")
    assert 0.8 <= ratio(scored["selected"]) <= 1
    best = FRESH["skill"] + 0.7 * FRESH["network"]
    assert FRESH["hired"][scored["selected"]].mean() > FRESH["hired"][best > best.quantile(0.7)].mean() - 0.1
    for depth in (0.01, 0.02, 0.05, 0.1, 0.2):
        before, after = (ratio(one > one.quantile(1 - depth)) for one in (best, scored["score"]))
        assert before < after < 1.25
    assert "constrained" not in json.dumps(report).replace("unconstrained", "")


@pytest.mark.slow
def test_inputs_that_predict_nothing_decide_nothing_and_no_input_is_turned(inputs):
    model, some = inputs.model, FRESH[:2000]
    weights = model.input_weights
    assert weights["skill"] == 1 > weights["network"] > weights["hobby"] == weights["office"] == 0
    scores = model.predict(some)
    np.testing.assert_array_equal(model.predict(some.assign(hobby=1 - some["hobby"], office="no. 3")), scores)
    lifts = [model.predict(some.assign(network=2.0)) - model.predict(some.assign(network=-1.0))]
    assert np.ptp(lifts) < 1e-5 < np.min(lifts)  # The same for everyone, since no two inputs interact.
    assert not any(one["is_reversed"] for one in inputs.report.to_dict()["remedy"]["inputs"])


@pytest.mark.slow
def test_training_is_shown_to_lean_on_the_proxies(training):
    assert training.report.to_dict()["remedy"]["follows_group"] > 0.5
    assert 0 < training.model.settings["fairness_weight"] < 1.5
    assert [term.name for term in training.model.terms] == ["adversary"]


@pytest.mark.slow
def test_a_limit_out_of_reach_says_how_near_it_came_and_names_no_other_remedy(tmp_path):
    frame = draw(3000, 2).drop(columns="skill")
    options = {"budget": FOUR_FIFTHS, "top_share": 0.3, "settings": {"steps": 200}}
    run = tf_fair.train(frame, TASK, remedy="inputs", out=tmp_path / "run", **options)
    budget = run.report.to_dict()["budget"]
    assert budget["status"] == "missed"
    assert "at best, for a limit of 0.8" in budget["advice"][0]
    said = json.dumps(run.report.summary)
    assert not any(other in said for other in ("--remedy", "--use-group", "--method", "adjust"))


@pytest.mark.filterwarnings("ignore:A proof is unlikely")
def test_what_a_remedy_cannot_do_is_refused(tmp_path):
    frame, options = draw(500, 3), {"out": tmp_path / "run", "budget": FOUR_FIFTHS}
    with pytest.raises(InputError, match="--top-share"):
        AdditiveRanker(Schema.infer(frame, TASK), budget=FOUR_FIFTHS)
    with pytest.raises(InputError, match="does not go with --remedy training"):
        tf_fair.train(frame, TASK, remedy="training", method="constrained", top_share=0.3, **options)
    classes = frame.assign(hired=np.resize(["red", "green", "blue"], 500))
    with pytest.raises(InputError, match="--positive"):
        tf_fair.train(classes, TASK, remedy="training", out=tmp_path / "run", budget=Budget(max_parity=0.1))


def screen(curves, outcomes, freedoms):
    trials = [[Trial(curve[:, None], freedom)] for curve, freedom in zip(curves.T, freedoms, strict=True)]
    return screen_curves(curves, trials, outcomes, Targets(outcomes, np.zeros(len(outcomes), int), None))


def test_a_curve_that_was_fitted_to_noise_is_dropped():
    kept = []
    for seed in range(100):
        random = np.random.default_rng(seed)
        skill, office = random.normal(size=1000), random.integers(0, 100, 1000)
        chances = 1 / (1 + np.exp(-skill))
        hired = (random.random(1000) < chances).astype(float)
        memorised = (np.bincount(office, hired - chances) / np.bincount(office).clip(1))[office] * 4
        kept.append(screen(np.column_stack([skill, memorised]), hired, [1, 99]) > 0)
    assert np.sum(kept, axis=0)[0] == 100 and np.sum(kept, axis=0)[1] <= 2


def test_a_copy_and_a_curve_that_only_offsets_another_are_dropped():
    random = np.random.default_rng(0)
    skill, coaching = random.normal(size=(2, 20_000))
    hired = (random.random(20_000) < 1 / (1 + np.exp(-skill - 0.2 * coaching))).astype(float)
    test = skill + coaching
    factors = screen(np.column_stack([0.6 * test, 0.4 * test, -0.8 * coaching]), hired, [1, 1, 1])
    assert factors[0] > 0 == factors[1] == factors[2]


@pytest.mark.slow
def test_a_trial_that_the_remedy_never_moved_is_not_exported_as_within_the_limit(people, tmp_path):
    options = {"remedy": "training", "methods": "direct-ranker", "settings": {"steps": 100}, "trials": 1}
    run = tf_fair.tune(people, TASK, budget=Budget(max_rnd=0.2), out=tmp_path / "run", **options)
    trial = tf_fair.Run(run.path, run.search.model(0), run.report, run.search, 0)
    assert run.search.trials.loc[0, "rnd"] > 0.2
    with pytest.raises(InputError, match="Trial 0 missed the budget"):
        trial.export(tmp_path / "models")
