import keras
import numpy as np
import pandas as pd
import pytest

from tf_fair import _compat
from tf_fair.data import Schema, Task
from tf_fair.models import AdversarialRanker


@pytest.fixture(scope="session")
def people():
    random, rows = np.random.default_rng(0), 600
    is_male, skill = random.random(rows) < 0.65, random.normal(size=rows)
    return pd.DataFrame(
        {
            "skill": skill,
            "network": is_male + random.normal(size=rows),
            "job": random.choice(["clerk", "nurse", "driver"], rows),
            "sex": np.where(is_male, "m", "f"),
            "grade": np.digitize(skill + 0.5 * is_male + random.normal(0, 0.3, rows), [0, 1]),
        }
    )


@pytest.fixture(scope="session")
def schema(people):
    return Schema.infer(people, Task("grade", "sex"))


@pytest.fixture(scope="session")
def restart(schema):
    """Returns one shared model to its start, which spares each test a compilation."""
    model = AdversarialRanker(schema, hidden_units=[8], noise="fresh", fairness_weight=0.1, k=50)
    model.compile(keras.optimizers.Adam(0.01), steps_per_execution=10)
    state = [*model.weights, *model.optimizer.variables, model.optimizer.learning_rate]
    start = [_compat.tf_variable(variable).numpy() for variable in state]

    def restarted():
        for variable, value in zip(state, start, strict=True):
            variable.assign(value)
        return model

    return restarted


@pytest.fixture
def model(restart):
    return restart()
