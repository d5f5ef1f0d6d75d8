"""Takes a stock two-tower model from `fit` to a proof, an export and a `curl`. The data is made up."""

import json
import subprocess
import sys

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

import tf_fair

JOBS = ["nurse", "driver", "clerk", "cook"]


def applications(count: int, seed: int) -> pd.DataFrame:
    """`cv` is a résumé's embedding. Past hiring favoured long hours, which more men worked."""
    random = np.random.default_rng(seed)
    is_male, job, cv = (
        random.random(count) < 0.5,
        random.integers(0, 4, count),
        random.normal(size=(count, 8)),
    )
    hours = random.normal(30 + 10 * is_male, 5)
    merit = 1.5 * cv[np.arange(count), job] + (hours - 35) / 10 + random.logistic(size=count)
    return pd.DataFrame(
        {
            "job": np.array(JOBS)[job],
            "cv": list(cv.astype(np.float32)),
            "hours": hours,
            "sex": np.where(is_male, "m", "f"),
            "hired": (merit > 1).astype(int),
        }
    )


keras.utils.set_random_seed(0)
job, cv, hours = (
    keras.Input((), dtype="string", name="job"),
    keras.Input((8,), name="cv"),
    keras.Input((1,), name="hours"),
)
job_tower = keras.layers.Embedding(len(JOBS) + 1, 8)(keras.layers.StringLookup(vocabulary=JOBS)(job))
person = keras.layers.Concatenate()([cv, keras.layers.Normalization(axis=None, mean=35, variance=50)(hours)])
match = keras.layers.Dot(axes=1)([job_tower, keras.layers.Dense(8)(person)])
model = keras.Model({"job": job, "cv": cv, "hours": hours}, match)

past = applications(6_000, seed=0)
columns = {
    "job": tf.constant(past["job"].tolist()),
    "cv": np.stack(past["cv"]),
    "hours": past[["hours"]].to_numpy(),
}
model.compile(keras.optimizers.Adam(0.03), keras.losses.BinaryCrossentropy(from_logits=True))
model.fit(columns, past["hired"].to_numpy(), batch_size=256, epochs=5, verbose=0)

task, aim = tf_fair.Task("hired", "sex"), {"budget": tf_fair.Budget(min_impact_ratio=0.8), "top_share": 0.3}
as_it_is = tf_fair.prove(model, applications(4_000, seed=1), task, **aim, out="runs/mine", overwrite=True)
print("As it is:", as_it_is.report.to_dict()["budget"]["verdict"])
fair = tf_fair.adjust(applications(16_000, seed=2), task, score=model, **aim, out="runs/fair", overwrite=True)
print("Adjusted:", fair.report.to_dict()["budget"]["verdict"])
fair.export("models/hiring")

strong, weak = ({"job": "nurse", "cv": [skill] + [0] * 7, "hours": 35} for skill in (2.5, -2.5))
serve = [
    sys.executable,
    "-m",
    "tf_fair",
    "serve",
    "models/hiring",
    "--builtin",
    "--rest-port=0",
    "--grpc-port=0",
]
with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
    try:
        url = next(line.split()[1] for line in server.stdout if line.startswith("REST:"))
        curl = ["curl", "--silent", "--show-error", "--fail", "--noproxy", "127.0.0.1", f"{url}:predict"]
        print(
            subprocess.check_output([*curl, "--data", json.dumps({"instances": [strong, weak]})], text=True)
        )
    finally:
        server.terminate()
