import gc
import os
import sys

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# The tables are too small to gain from threads, and idle ones spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
# The fits are so short that the newer XLA spends longer on optimising them than it saves.
if sys.version_info >= (3, 12):
    os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from tf_fair.data import Schema, Task

# Tracing makes millions of long-lived objects, and scanning them again and again slows the suite.
gc.set_threshold(50_000, 20, 5)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def people():
    """`skill` is the same in both groups. `network` gives the group away, and helps to get hired."""
    random, rows = np.random.default_rng(0), 1500
    is_male = random.random(rows) < 0.65
    skill, network = random.normal(size=rows), 1.5 * is_male + random.normal(0, 0.5, rows)
    return pd.DataFrame(
        {
            "skill": skill,
            "network": network,
            "years": random.integers(0, 9, rows),
            "job": random.choice(["clerk", "nurse", "driver"], rows),
            "sex": np.where(is_male, "m", "f"),
            "hired": np.where(skill + network + random.normal(0, 0.3, rows) > 1.5, "yes", "no"),
        }
    )


@pytest.fixture(scope="session")
def schema(people):
    return Schema.infer(people, Task("hired", "sex"))
