import itertools
import math

import numpy as np
import pytest

from tf_fair.errors import InputError
from tf_fair.metrics import certified_parity_gap, statistical_parity

# Each group's chances of each code, and its rows. Two codes at even odds is Hoeffding's hardest case.
POPULATIONS = {
    "two codes": ([[0.6, 0.4], [0.4, 0.6]], [400, 400]),
    "a small group": ([[0.7, 0.3], [0.3, 0.7]], [1000, 15]),
    "eight codes": ([[0.2] * 4 + [0.05] * 4, [0.05] * 4 + [0.2] * 4], [300, 150]),
    "four groups": (
        [[0.7, 0.2, 0.1], [0.3, 0.3, 0.4], [0.5, 0.3, 0.2], [0.6, 0.2, 0.2]],
        [200, 100, 300, 400],
    ),
}


def simulate(name, confidence, repeats=500):
    """Returns the true worst gap of any model, and the bounds from many samples."""
    chances, sizes = POPULATIONS[name]
    code_count, rng = len(chances[0]), np.random.default_rng(0)
    truth = max(np.ptp(np.array(chances) @ model) for model in itertools.product([0, 1], repeat=code_count))
    groups = np.repeat(np.arange(len(sizes)), sizes)
    samples = np.hstack(
        [rng.choice(code_count, (repeats, n), p=p) for p, n in zip(chances, sizes, strict=True)]
    )
    bounds = [
        certified_parity_gap(codes, groups, code_count=code_count, confidence=confidence) for codes in samples
    ]
    return truth, np.array(bounds)


@pytest.mark.parametrize("confidence", [0.95, 0.7])
@pytest.mark.parametrize("name", POPULATIONS)
def test_the_bound_covers_the_truth_as_often_as_it_claims(name, confidence):
    truth, bounds = simulate(name, confidence)
    assert np.mean(bounds >= truth) >= confidence


def test_the_bound_is_not_much_looser_than_it_must_be():
    truth, bounds = simulate("two codes", 0.95)
    assert np.mean(bounds) - truth < 0.1
    assert np.mean(bounds - 0.04 >= truth) < 0.95


def test_the_bound_is_the_worst_models_gap_plus_hoeffdings_margin():
    codes, groups = np.random.default_rng(0).integers(4, size=300), np.repeat(["a", "b"], [100, 200])
    worst = max(
        statistical_parity(np.array(model)[codes], groups) for model in itertools.product([0, 1], repeat=4)
    )
    margin = math.sqrt(math.log(20) * (1 / 100 + 1 / 200) / 2)
    assert certified_parity_gap(codes, groups, code_count=4) == pytest.approx(worst + margin)


def test_a_one_person_group_certifies_nothing():
    assert certified_parity_gap([0] * 100, [0] * 99 + [1], code_count=1) == 1


@pytest.mark.parametrize("codes", [[0, 2], [0, -1], [0, 0.5]])
def test_codes_outside_the_stated_range_are_refused(codes):
    with pytest.raises(InputError, match="from 0 to 1"):
        certified_parity_gap(codes, [0, 1], code_count=2)


def test_confidence_is_a_share():
    with pytest.raises(InputError, match="`confidence`"):
        certified_parity_gap([0, 1], [0, 1], code_count=2, confidence=95)
