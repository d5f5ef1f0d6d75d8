import numpy as np
import pytest
from scipy.stats import norm

from tf_fair.data import Schema, Task
from tf_fair.errors import InputError
from tf_fair.metrics import auc, rnd
from tf_fair.models import FairNF

SMALL = {"couplings": 2, "coupling_units": [4]}


def test_the_default_pivot_is_the_largest_group(people):
    three = people.assign(sex=np.resize(["a", "b", "b", "c", "c", "c"], len(people)))
    for frame, protected, largest in ((three, None, "c"), (people, "m", "m"), (people, "f", "m")):
        schema = Schema.infer(frame, Task("hired", "sex", protected=protected))
        assert FairNF(schema, **SMALL).settings["pivot"] == largest
    with pytest.raises(InputError, match="`pivot` must be one of 'm', 'f'"):
        FairNF(schema, pivot="x")


def test_invert_gives_the_users_rows_back(schema, people, shake):
    model = shake(FairNF(schema, **SMALL))
    restored, numeric = model.invert(model.represent(people)), ["skill", "network", "years"]
    assert not np.allclose(model.translate(people)[numeric], people[numeric], atol=0.1)
    np.testing.assert_allclose(restored[numeric], people[numeric], atol=1e-3)
    assert restored["job"].tolist() == people["job"].tolist()
    with pytest.raises(InputError, match=r"shape \[rows, 6\]"):
        model.invert(np.zeros((2, 5)))


@pytest.mark.slow
def test_one_feature_is_translated_onto_the_pivots_distribution(people):
    random, is_pivot = np.random.default_rng(0), (people["sex"] == "f").to_numpy()
    pay = np.where(is_pivot, random.normal(900, 60, len(people)), random.normal(1000, 90, len(people)))
    frame = people[["sex", "hired"]].assign(pay=pay)
    schema = Schema.infer(frame, Task("hired", "sex"))
    model = FairNF(schema, pivot="f", head="classification", fairness_weight=10, hidden_units=[])
    model.fit(frame, epochs=6, verbose=0)
    translated = model.translate(frame)["pay"]
    assert (translated.mean(), translated.std()) == pytest.approx((900, 60), abs=10)

    true_density = norm.logpdf(pay, 900, 60) + np.log(pay.std())
    densities = model.log_densities(frame)[is_pivot].mean()
    assert densities["pivot"] == pytest.approx(true_density[is_pivot].mean(), abs=0.05)
    assert densities["all"] < densities["pivot"] - 0.2


@pytest.mark.slow
def test_the_form_that_forgets_ranks_fairly_and_still_translates(schema, people):
    model = FairNF(schema, forget=1, **SMALL)
    model.fit(people, epochs=4, verbose=0)
    scores, hired = model.predict(people), people["hired"] == "yes"
    assert rnd(people["skill"] + people["network"], people["sex"]) > 0.4
    assert rnd(scores, people["sex"]) < 0.15
    assert auc(scores, hired) > 0.75  # `skill` alone is fair, and reaches 0.85.
    assert set(model.translate(people)) == {"skill", "network", "years", "job"}
    with pytest.raises(InputError, match="cannot be inverted"):
        model.invert(model.represent(people))
