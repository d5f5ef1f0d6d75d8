import numpy as np
import pandas as pd
import pytest

from tf_fair.audit import ModelEvidence, audit_scores
from tf_fair.data import Schema, Task
from tf_fair.metrics import Budget


def _applicants(rows=400, *, bias=1.0, seed=0):
    rng = np.random.default_rng(seed)
    merit, is_female = rng.normal(size=rows), rng.random(rows) < 0.4
    return pd.DataFrame(
        {
            "score": merit + rng.normal(size=rows) / 2 - bias * is_female,
            "hired": (merit + rng.normal(size=rows) > 0.5).astype(int),
            "sex": np.where(is_female, "female", "male"),
            "region": rng.choice(["north", "south", "west"], rows),
            "vacancy": rng.integers(20, size=rows),
            "merit": merit,
            "club": np.where(is_female ^ (rng.random(rows) < 0.1), "netball", "rugby"),
        }
    )


@pytest.fixture(scope="session")
def applicants():
    """Makes a table whose score follows merit, less `bias` for women. `club` is a proxy for sex."""
    return _applicants


@pytest.fixture(scope="session")
def selecting():
    """Makes a table of yes-or-no scores with so many selected of so many rows in each group."""

    def make(**counts):
        rows = [(name, int(i < chosen)) for name, (chosen, size) in counts.items() for i in range(size)]
        return pd.DataFrame(rows, columns=["sex", "score"])

    return make


@pytest.fixture(scope="session")
def audit():
    """`audit_scores` with the columns of `applicants` as defaults."""

    def run(frame, **options):
        defaults = {"score": "score", "sensitive": "sex", "label": "hired", "resamples": 40}
        return audit_scores(frame, **defaults | options)

    return run


@pytest.fixture(scope="session")
def model_report(audit):
    """A report with every kind of evidence, for a model that removed a baseline's bias."""
    frame = _applicants(bias=0)
    trials = pd.DataFrame(
        {
            "trial": [0, 1, 2, 3],
            "method": ["adversarial", "constrained", "constrained", "constrained"],
            "status": ["completed", "completed", "completed", "failed"],
            "relevance": [0.9, 0.85, 0.8, np.nan],
            "unfairness": [0.3, 0.05, 0.2, np.nan],
            "on_front": [True, True, False, False],
            "winner": [False, True, False, False],
            "fairness_weight": [1.0, np.nan, np.nan, np.nan],
        }
    )
    evidence = ModelEvidence(
        baseline_scores=_applicants(bias=2).score,
        schema=Schema.infer(frame, Task("hired", "sex", drop=["score", "vacancy"])),
        representation=frame[["merit", "score"]].to_numpy(),
        codes=frame.score > 0,
        code_count=2,
        trials=trials,
        trial_axes=("ndcg@500", "rnd"),
        cross_validation={"rnd": {"mean": 0.06, "std": 0.01, "values": [0.05, 0.07, None]}},
        model_card={
            "method": "constrained",
            "splits": {"test": np.int64(400)},
            "limits": ["Made-up people."],
        },
    )
    return audit(frame, budget=Budget(max_rnd=0.2), evidence=evidence)
