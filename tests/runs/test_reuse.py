"""What a job does not train again must be what training it would give."""

import numpy as np
import pytest

from tf_fair import Budget, Task
from tf_fair.models._building import build_baseline, build_model
from tf_fair.runs._job import Job
from tf_fair.runs._parts import Splits
from tf_fair.runs._plan import Plan
from tf_fair.runs._tune import find_winner

pytestmark = pytest.mark.slow


def test_the_winner_and_its_baseline_are_those_of_fresh_fits(people, tmp_path):
    aim = {"budget": Budget(min_impact_ratio=0.5), "top_share": 0.4, "top_k": None}
    plan = Plan.of(Task("hired", "sex"), settings={"steps": 100}, k=50, seed=0, **aim)
    options = {"out": tmp_path / "run", "overwrite": False, "progress": None, "facts": {}}
    job = Job.start(people, plan, Splits(needs_validation=True), **options)
    job, winner, settings, *_ = find_winner(job, (), 2, tmp_path / "search")
    baseline = job.baseline(winner, settings)

    fresh = build_model(job.parts.schema, "constrained", settings, **job.aims)
    twin = build_baseline(fresh, settings)
    for model in (fresh, twin):
        job.fit(model, settings, "Training")
    np.testing.assert_allclose(winner.predict(people), fresh.predict(people), atol=1e-4)
    np.testing.assert_allclose(baseline.scores, twin.predict(job.parts.test), atol=1e-3)
    np.testing.assert_allclose(baseline.thresholds, twin.thresholds, atol=1e-3)
    assert np.corrcoef(baseline.scores, winner.predict(job.parts.test))[0, 1] < 0.99
