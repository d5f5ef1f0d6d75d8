import numpy as np
import pytest


@pytest.fixture(scope="session")
def shake():
    """Moves a model's weights, which is quicker than training it."""

    def move(model, scale=0.3):
        random = np.random.default_rng(0)
        for weight in model.trainable_weights:
            weight.assign_add(random.normal(0, scale, weight.shape).astype(np.float32))
        return model

    return move
