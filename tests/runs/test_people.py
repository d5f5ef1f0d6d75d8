"""Runs on repeat applicants to several jobs, and on estimated groups."""

import numpy as np
import pandas as pd
import pytest

import tf_fair
from tf_fair import Budget, Task
from tf_fair.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::tf_fair.errors.DataWarning")
OPTIONS = {"score": "score", "top_share": 0.4, "settings": {"steps": 150}}


def applicants(seed, rows=12_000):
    """Women crowd into the job that selects more, which hides that they are behind in both."""
    random = np.random.default_rng(seed)
    who = random.integers(rows // 2, size=rows)
    chance = random.beta(0.3, 0.3, rows)[who]
    is_male = random.random(rows)[who] < chance
    is_clerk = random.random(rows) < np.where(is_male, 0.25, 0.8)
    return pd.DataFrame(
        {
            "who": who + seed * rows,
            "sex": np.where(is_male, "m", "f"),
            "job": np.where(is_clerk, "clerk", "pilot"),
            "chance": chance,
            "proxy": chance + random.normal(size=rows) / 20,
            "score": random.normal(size=rows) + 0.5 * is_male + is_clerk,
            "people": random.integers(1, 3, rows),
        }
    )


@pytest.mark.slow
def test_a_run_meets_its_limit_within_jobs_on_new_people_and_keeps_its_flags(tmp_path):
    task, people = Task(None, "sex", drop="chance"), {"within": "job", "person": "who", "count": "people"}
    budget = Budget(min_impact_ratio=0.8)
    tf_fair.adjust(
        applicants(0), task, budget=budget, out=tmp_path / "run", min_group_share=0.02, **people, **OPTIONS
    )
    run, new = tf_fair.load_run(tmp_path / "run"), applicants(1, 40_000)
    assert {name: getattr(run.model.schema.task, name) for name in people} == people
    assert run.budget.min_group_share == 0.02
    assert run.report.to_dict()["budget"]["status"] == "proven"
    for selected, is_fair in ((run.score(new).selected, True), (new.score > new.score.quantile(0.6), False)):
        rates = selected.groupby([new.job, new.sex]).mean().unstack()
        assert (rates.f.sum() / rates.m.sum() > 0.8) == is_fair


@pytest.mark.slow
def test_a_run_that_knows_only_probabilities_meets_its_limit_for_the_true_groups(tmp_path):
    def table(*arguments):
        rows = applicants(*arguments)
        return rows.assign(score=rows.score - (rows.job == "clerk") - 0.15 * (rows.sex == "m"))[
            ["sex", "chance", "proxy", "score"]
        ]

    task, new = Task(None, group_probability={"m": "chance"}), table(1, 40_000)
    run = tf_fair.adjust(
        table(0, 24_000).drop(columns="sex"),
        task,
        budget=Budget(min_impact_ratio=0.8),
        out=tmp_path / "run",
        **OPTIONS,
    )
    assert run.report.to_dict()["budget"]["status"] == "proven"
    rates = run.score(new).selected.groupby(new.sex).mean()
    assert rates.min() / rates.max() > 0.8
    with pytest.raises(InputError, match="only estimates"):
        run.export(tmp_path / "models", min_shares={"m": 0.4})
    # Without the scores from before the remedy, the same estimates could flatter it.
    again = tf_fair.prove(run.model, new.drop(columns="sex"), task, budget=run.budget, out=tmp_path / "again")
    assert "cannot tell" in " ".join(again.report.to_dict()["budget"]["advice"])
    assert not again.report.budget_met


def test_own_test_rows_of_the_same_persons_are_refused(tmp_path):
    frame, task = applicants(0, 1000), Task(None, "sex", person="who")
    with pytest.raises(InputError, match="Keep each person in one part"):
        tf_fair.adjust(
            frame[:700],
            task,
            test=frame[700:],
            budget=Budget(min_impact_ratio=0.8),
            out=tmp_path / "run",
            **OPTIONS,
        )
