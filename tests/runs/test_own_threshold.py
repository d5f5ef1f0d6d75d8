"""The rows that place `prove`'s threshold may also judge it."""

import pytest

from benchmarks.own_threshold import Case, false_proofs


@pytest.mark.slow
@pytest.mark.parametrize(
    "case", [Case(1_000, 0.3, 0.5), Case(1_500, 0.3, 0.3, step=0.25)], ids=["normal", "tied"]
)
def test_false_proofs_stay_within_the_confidence(case):
    same_rows, fixed = false_proofs(case, draws=400)
    assert fixed > 0.005  # The population is near enough to the limit for luck to pass it.
    assert same_rows <= 0.05 + 2 * (0.05 * 0.95 / 400) ** 0.5
