import numpy as np
import pytest

from tf_fair.budgets import Budget
from tf_fair.data import Schema, Task
from tf_fair.errors import InputError
from tf_fair.layers import MLP
from tf_fair.metrics import auc
from tf_fair.models import (
    AdversarialClassifier,
    AdversarialRanker,
    ConstrainedRanker,
    CorrectionRanker,
    DirectRanker,
    FairNF,
)

# `network` gives the group away, so a shift would like to fall with it. `years` is noise.
TASK = Task("hired", "sex", increasing=["network", "skill"], decreasing="years")


@pytest.fixture(scope="module")
def people(people):
    """With a second trace of the group, for the shifts to follow."""
    noise = np.random.default_rng(1).normal(0, 0.3, len(people))
    return people.assign(height=(people["sex"] == "m") + noise)


@pytest.fixture(scope="module")
def directed(people):
    return Schema.infer(people, TASK)


def worst_move(model, people):
    """The largest move of a score against a direction, in sweeps that go far beyond the training range."""
    values = np.concatenate([[-1e6], np.linspace(-5, 12, 120), [1e6]])
    rows, worst = people.iloc[np.repeat(np.arange(25), len(values))], 0.0
    for column, sign in {"network": 1, "skill": 1, "years": -1}.items():
        scores = model.predict(rows.assign(**{column: np.tile(values, 25)})).reshape(25, -1)
        worst = max(worst, -(sign * np.diff(scores)).min() / max(np.abs(scores).max(), 1))
    return worst


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The inputs say little about the group")
def test_a_trained_score_follows_its_columns_with_the_shifts_included(directed, people, shake):
    model = ConstrainedRanker(directed, budget=Budget(max_rnd=0.1))
    model.fit(people, epochs=2, verbose=0)
    assert np.abs(model.adjustment.shifts.numpy()).max() > 0
    assert auc(model.predict(people), people["hired"] == "yes") > 0.8
    assert worst_move(model, people) < 1e-5
    assert worst_move(shake(model), people) < 1e-5


@pytest.mark.parametrize(
    ("method", "options"),
    [
        (DirectRanker, {"activation": "relu", "hidden_units": [8, 8, 4]}),
        (AdversarialRanker, {}),
        (AdversarialClassifier, {}),
    ],
)
def test_any_weights_follow_the_columns(directed, people, shake, method, options):
    model = method(directed, **options)
    for scale in (0.03, 0.3, 1.0):
        assert worst_move(shake(model, scale), people) < 1e-5


def test_the_same_sweep_catches_a_model_without_directions(people, shake):
    assert worst_move(shake(DirectRanker(Schema.infer(people, Task("hired", "sex")))), people) > 0.01


@pytest.mark.parametrize(
    ("method", "options"),
    [
        (FairNF, {}),
        (CorrectionRanker, {}),
        (DirectRanker, {"noise": "fixed"}),
        (DirectRanker, {"curves": False}),
        (DirectRanker, {"encoder": MLP()}),
    ],
)
def test_a_method_that_cannot_guarantee_it_refuses(directed, method, options):
    with pytest.raises(InputError, match="cannot guarantee"):
        method(directed, **options)
