"""Trains under a strategy and writes what happened: `distributed_fit.py TABLE RESULT`.

With TF_CONFIG set it is one worker of several, and otherwise it mirrors over two logical devices.
"""

import json
import os
import sys
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

if "TF_CONFIG" in os.environ:
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
else:
    [cpu] = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])

from tf_fair import _compat
from tf_fair.data import Schema, Task
from tf_fair.metrics import Budget
from tf_fair.models import AdversarialRanker, ConstrainedRanker, load_model, save_model
from tf_fair.training import CosineDecay

people, result_path = pd.read_parquet(sys.argv[1]), Path(sys.argv[2])
schema, result = Schema.infer(people, Task("grade", "sex")), {"replicas": strategy.num_replicas_in_sync}

with strategy.scope():
    model = ConstrainedRanker(schema, hidden_units=[8], budget=Budget(max_rnd=0.1))
model.fit(people, validation_data=people, batch_size=256, epochs=6, callbacks=[CosineDecay(0.02)], verbose=0)
save_model(model, result_path.with_suffix(".model"))
result["logs"] = {name: values[-1] for name, values in model.history.history.items()}
result["scores"] = model.predict(people).tolist()
result["loaded_scores"] = load_model(result_path.with_suffix(".model")).predict(people).tolist()
result["weights"] = [
    np.concatenate([np.ravel(copy) for copy in copies]).tolist()
    for copies in zip(*map(strategy.experimental_local_results, _compat.tf_variables(model)), strict=True)
]

# A list this short is every replica's whole batch, so the step must be the one that a lone device takes.
with strategy.scope():
    model = AdversarialRanker(schema, hidden_units=[8])
    model.compile(keras.optimizers.SGD(0.5))
    model.fit(people[:16], steps_per_epoch=3, batch_size=16, verbose=0)
result["scores_after_whole_batches"] = model.predict(people).tolist()
result_path.write_text(json.dumps(result))
