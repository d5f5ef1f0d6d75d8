"""What a remedy did, from scorers whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

from tf_fair.data import Schema, Task
from tf_fair.runs.remedies._effects import measure_remedy

RANDOM, ROWS = np.random.default_rng(0), 3000
IS_MALE = RANDOM.random(ROWS) < 0.5
FRAME = pd.DataFrame(
    {
        "skill": RANDOM.normal(size=ROWS),
        "luck": RANDOM.normal(size=ROWS),
        "network": 1.5 * IS_MALE + RANDOM.normal(size=ROWS),
        "sex": np.where(IS_MALE, "m", "f"),
        "hired": RANDOM.integers(0, 2, ROWS),
    }
)


def baseline(frame):
    return (frame["skill"] + 0.2 * frame["network"]).to_numpy()


def measure(model):
    schema = Schema.infer(FRAME, Task("hired", "sex"))
    found = measure_remedy(schema, FRAME, (baseline(FRAME), model(FRAME)), (baseline, model), 0.3)
    return found["follows_group"], {one["name"]: one for one in found["inputs"]}


def test_a_shift_by_the_chance_of_the_group_follows_it_and_turns_its_proxy():
    share, inputs = measure(
        lambda frame: baseline(frame) - 2 * special.expit(1.5 * frame["network"].to_numpy() - 1.125)
    )
    assert share > 0.95
    assert [name for name, one in inputs.items() if one["is_reversed"]] == ["network"]
    assert inputs["network"]["model"] < 0 < inputs["network"]["baseline"] < inputs["skill"]["baseline"]


def test_a_change_that_ignores_the_group_does_not_follow_it():
    share, inputs = measure(lambda frame: baseline(frame) + frame["luck"].to_numpy())
    assert share < 0.03
    assert not any(one["is_reversed"] for one in inputs.values())
    assert inputs["luck"]["baseline"] == 0 and inputs["luck"]["model"] > 0.4


def test_a_rising_function_of_the_scores_is_no_change():
    share, inputs = measure(lambda frame: np.exp(3 * baseline(frame)))
    assert share is None
    assert inputs["skill"]["model"] == pytest.approx(inputs["skill"]["baseline"], abs=0.01)
