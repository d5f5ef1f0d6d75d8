import keras
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tf_fair import metrics
from tf_fair.data import Schema, Task
from tf_fair.errors import InputError
from tf_fair.metrics import Budget
from tf_fair.models import AdversarialClassifier, ConstrainedRanker, QuantizedRanker
from tf_fair.training import CosineDecay


def applicants(rows, seed, shares=(0.7, 0.3)):
    """Skill is the same in all groups, so ranking by it alone is fair and has an AUC of about 0.8."""
    random = np.random.default_rng(seed)
    group = random.choice(len(shares), rows, p=shares)
    skill, network = random.normal(size=rows), 1.5 * (group == 0) + random.normal(0, 0.5, rows)
    return pd.DataFrame(
        {
            "skill": skill,
            "network": network,
            "accent": 2.0 * (group == 2) + random.normal(0, 0.5, rows),
            "group": np.array(list("abc"))[group],
            "opening": np.arange(rows) // 200,
            "hired": (skill + network + random.normal(0, 0.5, rows) > 1.5).astype(int),
        }
    )


def fitted(kind, frame, task=None, **options):
    model = kind(Schema.infer(frame, task or Task("hired", "group", drop="opening")), **options)
    history = model.fit(frame, epochs=2, steps_per_epoch=100, callbacks=[CosineDecay(0.01)], verbose=0)
    return model, {name: values[-1] for name, values in history.history.items()}


TRAINING, NEW = applicants(4000, 0), applicants(20_000, 1)


def test_the_rows_are_unfair_without_a_budget():
    ideal = NEW["skill"] + NEW["network"]
    assert metrics.rnd(ideal, NEW["group"]) > 0.4
    assert metrics.gpa(ideal, NEW["hired"], NEW["group"]) > 0.1


@pytest.mark.slow
@pytest.mark.parametrize("limits", [{"max_rnd": 0.08}, {"max_gpa": 0.05}, {"max_rnd": 0.3, "max_gpa": 0.08}])
def test_a_budget_holds_on_new_rows_and_keeps_relevance(limits):
    budget = Budget(**limits)
    model, logs = fitted(ConstrainedRanker, TRAINING, budget=budget)
    found = model.evaluate(NEW, return_dict=True)
    for metric, limit in budget.limits.items():
        assert found[metric] <= limit
        assert logs[metric] == pytest.approx(model.evaluate(TRAINING, return_dict=True)[metric], abs=1e-3)
    assert found["auc"] > roc_auc_score(NEW["hired"], NEW["skill"]) - 0.02


@pytest.mark.slow
def test_a_loose_budget_changes_no_order_and_the_group_is_never_read():
    model, _ = fitted(ConstrainedRanker, TRAINING, budget=Budget(max_rnd=0.95))
    assert not model.terms[0].shifts.numpy().any()
    scores = model.predict(NEW[["skill", "network", "accent"]])
    assert (
        roc_auc_score(NEW["hired"], scores)
        > roc_auc_score(NEW["hired"], NEW["skill"] + NEW["network"]) - 0.01
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_a_small_third_group_is_held_too_whatever_the_seed(seed):
    shares = (0.66, 0.3, 0.04)
    model, _ = fitted(
        ConstrainedRanker, applicants(10_000, 2, shares), budget=Budget(max_rnd=0.12), seed=seed
    )
    found = model.evaluate(applicants(20_000, 3, shares), return_dict=True)
    assert found["rnd"] <= 0.12
    assert found["auc"] > 0.77


@pytest.mark.slow
def test_a_budget_holds_within_queries():
    task = Task("hired", "group", query="opening")
    model, _ = fitted(ConstrainedRanker, TRAINING, task, budget=Budget(max_rnd=0.18), k=20)
    assert metrics.rnd(model.predict(NEW), NEW["group"], queries=NEW["opening"]) <= 0.18


@pytest.mark.slow
def test_a_fit_that_a_callback_ends_early_still_meets_its_budget():
    model = ConstrainedRanker(
        Schema.infer(TRAINING, Task("hired", "group", drop="opening")), budget=Budget(max_rnd=0.08)
    )
    stop = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: setattr(model, "stop_training", True))
    history = model.fit(TRAINING, epochs=9, steps_per_epoch=200, callbacks=[stop], verbose=0).history
    assert history["rnd"][0] > 0.08 >= model.evaluate(TRAINING, return_dict=True)["rnd"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The inputs say little about the group")
def test_a_limit_of_zero_does_not_collapse_the_scorer():
    model, _ = fitted(ConstrainedRanker, TRAINING, budget=Budget(max_rnd=0.0))
    found = model.evaluate(NEW, return_dict=True)
    assert found["rnd"] < 0.06
    assert found["auc"] > 0.75


@pytest.mark.slow
@pytest.mark.parametrize("limits", [{"max_parity": 0.06}, {"max_equalized_odds": 0.1}])
def test_a_classifier_meets_its_budget_and_beats_the_majority(limits):
    budget = Budget(**limits)
    model, _ = fitted(AdversarialClassifier, TRAINING, budget=budget)
    found = model.evaluate(NEW, return_dict=True)
    assert all(found[metric] <= limit for metric, limit in budget.limits.items())
    assert found["accuracy"] > 1 - NEW["hired"].mean() + 0.08


@pytest.mark.slow
def test_codes_keep_the_label_and_lose_the_group():
    model, _ = fitted(QuantizedRanker, TRAINING, code_count=6)
    codes = model.represent(NEW)[:, 0]
    assert set(codes) == set(range(6))
    assert metrics.certified_parity_gap(codes, NEW["group"], code_count=6) < 0.12
    assert roc_auc_score(NEW["hired"], codes) > 0.77


def test_constrained_needs_a_ranking_limit(schema):
    with pytest.raises(InputError, match="--max-rnd"):
        ConstrainedRanker(schema, budget=Budget(max_parity=0.1))
