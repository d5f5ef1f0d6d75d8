import math

import numpy as np
import pytest
from scipy import integrate, stats

from tf_fair.errors import InputError
from tf_fair.metrics import mutual_information

ROWS = 4000
pytestmark = pytest.mark.parametrize("method", ["neighbors", "histogram"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("shift", [0, 1, 3, 20])
def test_two_normal_groups_give_the_integral(method, shift, rng):
    groups = rng.integers(2, size=ROWS)
    grid = np.linspace(-8, shift + 8, 5001)
    mixture = (stats.norm.pdf(grid) + stats.norm.pdf(grid, shift)) / 2
    expected = integrate.trapezoid(-mixture * np.log(mixture), grid) - stats.norm.entropy()
    found = mutual_information(rng.normal(shift * groups), groups, method=method)
    assert found == pytest.approx(expected, abs=0.025)


def test_a_noisy_copy_gives_the_capacity_of_its_channel(method, rng):
    groups = rng.integers(2, size=ROWS)
    copy = groups ^ (rng.random(ROWS) < 0.1)
    expected = math.log(2) - stats.entropy([0.1, 0.9])
    assert mutual_information(copy, groups, method=method) == pytest.approx(expected, abs=0.025)


def test_information_that_only_two_columns_hold_together_is_found(method, rng):
    bits = rng.integers(2, size=(ROWS, 2))
    groups = bits[:, 0] ^ bits[:, 1]
    assert mutual_information(bits, groups, method=method) == pytest.approx(math.log(2), abs=0.01)
    assert mutual_information(bits[:, 0], groups, method=method) < 0.02


def test_missing_values_are_refused(method):
    with pytest.raises(InputError, match="missing or infinite"):
        mutual_information([1, np.nan], [0, 1], method=method)
