import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tf_fair.errors import InputError
from tf_fair.models import AdversarialFlippedRanker

NUMBERS = st.floats(-1e6, 1e6) | st.floats(-3, 3) | st.just(np.nan)
ROWS = st.fixed_dictionaries(
    {"skill": NUMBERS, "network": NUMBERS, "years": NUMBERS, "job": st.sampled_from(["clerk", "pilot", ""])}
).map(lambda row: pd.DataFrame([row]))


@pytest.fixture(scope="module", params=[None, "fresh"])
def model(request, schema, shake):
    return shake(AdversarialFlippedRanker(schema, noise=request.param))


@pytest.mark.slow
@given(ROWS, ROWS)
def test_comparisons_are_reflexive_and_antisymmetric(model, first, second):
    assert model.compare(first, first) == 0
    assert model.compare(first, second) == -model.compare(second, first)


@pytest.mark.slow
@given(ROWS, ROWS, ROWS)
def test_comparisons_are_transitive(model, a, b, c):
    steps = np.concatenate([model.compare(a, b), model.compare(b, c), model.compare(c, a)])
    assert not (steps.min() >= 0 and steps.max() > 0)
    assert not (steps.max() <= 0 and steps.min() < 0)


def test_a_comparison_is_the_papers_formula(schema, shake, people):
    model, first, second = shake(AdversarialFlippedRanker(schema)), people[:20], people[20:40]
    expected = np.tanh((model.represent(first) - model.represent(second)) @ model.head.kernel.numpy())
    np.testing.assert_allclose(model.compare(first, second), expected[:, 0], atol=1e-5)
    with pytest.raises(InputError, match="got 20 and 3 rows"):
        model.compare(first, second[:3])


def test_the_group_is_no_input(model, people):
    np.testing.assert_array_equal(model.predict(people.assign(sex="f")), model.predict(people))


def test_fresh_noise_is_sampled_for_representations_alone(schema, people):
    model, twins = AdversarialFlippedRanker(schema, noise="fresh"), people.iloc[[0] * 8]
    assert np.ptp(model.predict(twins)) < 1e-6
    assert len(np.unique(model.represent(twins), axis=0)) == 8
    np.testing.assert_array_equal(model.represent(twins, seed=1), model.represent(twins, seed=1))
    assert not np.allclose(model.represent(twins, seed=1), model.represent(twins, seed=2))
