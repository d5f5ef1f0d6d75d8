"""Agreement with an independent implementation, whose file `TF_FAIR_YARDSTICK` names."""

import os
import runpy

import numpy as np
import pytest

from tf_fair import metrics

PATH = os.environ.get("TF_FAIR_YARDSTICK")


@pytest.mark.skipif(not PATH, reason="TF_FAIR_YARDSTICK does not name the yardstick's file")
@pytest.mark.parametrize(("rows", "levels", "share"), [(95, 2, 0.5), (3000, 2, 0.05), (3001, 10, 0.7)])
def test_scores_without_ties_get_the_yardsticks_figures(rows, levels, share):
    yardstick, rng = runpy.run_path(PATH), np.random.default_rng(0)
    labels, protected = rng.integers(levels, size=rows), rng.random(rows) < share
    scores = rng.normal(labels / levels - protected / 2)
    assert metrics.ndcg(scores, labels) == pytest.approx(yardstick["ndcg"](labels, scores))
    assert metrics.rnd(scores, protected) == pytest.approx(yardstick["rnd"](protected, scores))
    assert metrics.gpa(scores, labels, protected) == pytest.approx(
        yardstick["gpa"](labels, protected, scores)
    )
