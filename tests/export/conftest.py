import numpy as np
import pandas as pd
import pytest

from tf_fair.data import Schema, Task
from tf_fair.export import publish
from tf_fair.models import AdversarialRanker


@pytest.fixture(scope="session")
def people():
    """Every kind of column, under names that TensorFlow does and does not allow."""
    random, rows = np.random.default_rng(0), 120
    words = ["keen", "tidy", "late", "calm", "quick", "très", "kind"]
    return pd.DataFrame(
        {
            "âge": random.integers(18, 70, rows),
            "capital gain": np.where(random.random(rows) < 0.2, np.nan, random.exponential(900, rows)),
            "Hours-Per-Week": random.normal(38, 6, rows),
            "class": random.choice(["clerk", "Nurse", "driver", None], rows),
            "list_length": random.normal(size=rows),
            "joined": pd.Timestamp("2015-01-01") + pd.to_timedelta(random.integers(0, 3000, rows), "D"),
            "note": [" ".join(random.choice(words, 6)) for _ in range(rows)],
            "sex": random.choice(["f", "m"], rows),
            "grade": random.choice(["red", "green", "blue"], rows),
            "hired": random.integers(0, 2, rows),
        }
    )


@pytest.fixture(scope="session")
def ranker(people):
    task = Task("hired", "sex", drop=("grade",), text=("note",))
    return AdversarialRanker(Schema.infer(people, task), noise="fresh")


@pytest.fixture(scope="session")
def version(ranker, tmp_path_factory):
    ranker.compile()
    base_path = tmp_path_factory.mktemp("export") / "modèle [2]"
    return publish(ranker, base_path, model_card="# Card\n\nnDCG 0.9 ± 0.1\n")


@pytest.fixture(scope="session")
def small_schema(people):
    return Schema.infer(people[["Hours-Per-Week", "sex", "hired"]], Task("hired", "sex"))
