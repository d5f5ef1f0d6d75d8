"""Quick versions of benchmarks/proofs_people.py, and the bounds behind them."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tf_fair import Budget, Task
from tf_fair.budgets import LIMITS, Sample
from tf_fair.budgets._rule import Rule
from tf_fair.budgets.limits import EqualizedOdds, ImpactRatio
from tf_fair.budgets.samples._reading import read_population
from tf_fair.data import Schema

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "proofs_people.py"))
GUARDED = [case for case in BENCHMARK["CASES"] if case.__name__ != "unseen_heavy_weights"]
DRAWS = 40


@pytest.mark.slow
@pytest.mark.parametrize("case", GUARDED, ids=lambda case: case.__name__)
def test_a_ratio_just_under_the_limit_is_rarely_proven_and_a_fair_one_can_be(case):
    false = BENCHMARK["share_proven"](case, BENCHMARK["JUST_UNDER"], DRAWS, resamples=50)
    assert false * DRAWS <= stats.binom.ppf(0.99, DRAWS, 0.05)
    assert BENCHMARK["share_proven"](case, BENCHMARK["WELL_OVER"], 8, resamples=50) >= 0.25


def decided(frame, task, **options):
    people = read_population(frame, task, **options)
    return Rule.at(1).cut(Sample.of(people, people.align(frame.selected * 1.0, "selected")))


def test_a_heavy_weight_that_only_training_saw_widens_the_bound():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"group": random.random(3000) < 0.5, "selected": random.random(3000) < 0.5, "weight": 1}
    )
    task, light = Task(None, "group", weight="weight"), frame[1:].copy()
    frame.loc[0, "weight"] = 200
    schema = Schema.from_dict(Schema.infer(frame, task).to_dict())
    alone, warned = (ImpactRatio().measure(decided(light, task, schema=one)) for one in (None, schema))
    assert warned.at_worst(0.95) < 0.8 < alone.at_worst(0.95)


def test_a_group_that_is_left_out_has_no_part_in_the_figure():
    # COMPAS at decile 5: of those who reoffended, how many were flagged, of how many.
    counts = {"Black": (1369, 1901), "White": (505, 966), "Native": (9, 10), "Other": (43, 133)}
    rows = [
        (name, 1, selected, count)
        for name, (hits, size) in counts.items()
        for selected, count in ((1, hits), (0, size - hits))
    ]
    rows += [(name, 0, 0, size) for name, (_, size) in counts.items()]
    frame = pd.DataFrame(rows, columns=["race", "label", "selected", "people"])
    figure = EqualizedOdds().measure(decided(frame, Task("label", "race", count="people")))
    assert figure.value == pytest.approx(1369 / 1901 - 43 / 133)
    assert [(one["name"], one["value"]) for one in figure.left_out] == [
        ("Native", pytest.approx(0.9 - 43 / 133))
    ]
    assert figure.at_worst(0.95) > 0.9 - 43 / 133


def test_a_subclass_never_takes_the_place_of_a_shipped_limit():
    shipped = list(LIMITS)
    try:

        class Helper(ImpactRatio):
            pass

        class Stricter(ImpactRatio):
            field = "min_strict_ratio"

        with pytest.raises(TypeError, match="field of ImpactRatio"):

            class Twin(ImpactRatio):
                field = "min_impact_ratio"

        budget = Budget(min_impact_ratio=0.8, min_strict_ratio=0.9)
        assert [type(limit) for limit in budget.rules] == [ImpactRatio, Stricter]
        assert budget.limits == {"impact_ratio": 0.8, "strict_ratio": 0.9}
    finally:
        LIMITS[:] = shipped
