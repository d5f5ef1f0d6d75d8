"""A run whose scorer is a formula, so that the truth is known and TensorFlow is spared."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import special

from tf_fair.audit import audit_scores
from tf_fair.budgets import Budget
from tf_fair.budgets._selection import Selection
from tf_fair.data import Schema, Task

THRESHOLD = special.ndtri(0.7)


def draw(rows, seed, ratio=1.0, first_day=0, days=100):
    """Of men, 30% have a skill above the threshold, and of women `ratio` times that."""
    random = np.random.default_rng(seed)
    is_female = random.random(rows) < 0.15
    skill = random.normal(size=rows) + is_female * (THRESHOLD - special.ndtri(1 - 0.3 * ratio))
    return pd.DataFrame(
        {
            "skill": skill,
            "price": np.where(random.random(rows) < 0.1, np.nan, random.lognormal(3, 1, rows).round()),
            "bonus": np.where(random.random(rows) < 0.9, 0, random.integers(1, 9, rows)),
            "job": random.choice(["clerk", "nurse", "driver"], rows, p=[0.6, 0.3, 0.1]),
            "note": random.choice(["keen and quick", "often late", "very calm"], rows),
            "sex": np.where(is_female, "f", "m"),
            "hired": skill + random.normal(size=rows) > 0.5,
            "day": pd.Timestamp("2025-01-01")
            + pd.to_timedelta(first_day + np.arange(rows) * days // rows, "D"),
        }
    )


def launch(training, budget, sensitive="sex", **roles):
    task = Task("hired", sensitive, drop="day", text="note", **roles)
    schema = Schema.infer(training[training["hired"].notna()], task)
    report = audit_scores(
        training[:2000],
        score="skill",
        sensitive=sensitive,
        label="hired",
        budget=budget,
        top_share=0.3,
        k=3,
        resamples=20,
        **roles,
    )
    model = SimpleNamespace(
        schema=schema,
        predict=lambda frame: frame["skill"].to_numpy(),
        is_classifier=False,
        selection=Selection.of(0.3),
        thresholds=np.array([THRESHOLD]),
    )
    return SimpleNamespace(model=model, report=report)


@pytest.fixture(scope="session")
def applicants():
    return draw


@pytest.fixture(scope="session")
def launched():
    return launch


@pytest.fixture(scope="session")
def alarms():
    def raised(findings):
        data = findings.to_dict()
        drifted = [(entry["column"], entry["aspect"]) for entry in data["drift"] if entry["alarm"]]
        judged = [entry["metric"] for entry in (*data["limits"], *data["quality"]) if entry["alarm"]]
        return drifted + judged + [entry["title"] for entry in data["groups"] if entry["alarm"]]

    return raised


@pytest.fixture(scope="session")
def run():
    return launch(draw(6000, 0), Budget(min_impact_ratio=0.8))
