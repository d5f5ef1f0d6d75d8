"""Makes a stock TF-Ranking model (on Keras 3, a KerasRS one) fair, with a second output and its loss."""

import keras
import numpy as np

from tf_fair.losses import ExposureLoss, ExposureRatio, with_groups

# Padded lists, as TF-Ranking has them. Group 1 scores lower on the second feature, which matters a little.
random = np.random.default_rng(0)
groups = random.integers(0, 2, (2000, 20))
features = random.normal(size=(2000, 20, 2)) - groups[..., None] * [0, 3]
grades = np.digitize(features @ [1, 0.3] + random.normal(0, 0.3, groups.shape), [0, 1])
labels = np.where(np.arange(20) < random.integers(10, 21, (2000, 1)), grades, -1).astype("float32")

items = keras.Input((20, 2))
if keras.__version__.startswith("2."):
    import tensorflow_ranking as tfr

    relevance, ndcg = tfr.keras.losses.PairwiseLogisticLoss(), tfr.keras.metrics.NDCGMetric("ndcg", topn=5)
    tower = tfr.keras.layers.create_tower([16], 1, activation="relu", use_batch_norm=False, dropout=0)
else:
    import keras_rs

    relevance, ndcg = keras_rs.losses.PairwiseLogisticLoss(), keras_rs.metrics.NDCG(k=5, name="ndcg")
    tower = keras.Sequential([keras.layers.Dense(16, "relu"), keras.layers.Dense(1)])
scores = keras.layers.Reshape((20,), name="scores")(tower(items))
ranker = keras.Model(items, scores)  # This one is served. It never sees the group.

# The fair part: the same scores once more, judged by the groups.
trainer = keras.Model(items, [scores, keras.layers.Identity(name="fair")(scores)])
trainer.compile(
    keras.optimizers.Adam(0.01),
    loss=[relevance, ExposureLoss()],
    loss_weights=[1.0, 3.0],
    metrics=[[ndcg], [ExposureRatio(k=5)]],
)
targets = [labels, with_groups(labels, groups).numpy()]
logs = trainer.fit(features, targets, batch_size=64, epochs=4, validation_split=0.25, verbose=0).history

by_grade = ExposureRatio(k=5)(targets[1], grades)
print(f"nDCG@5 {logs['val_scores_ndcg'][-1]:.2f}")
print(f"exposure ratio at 5: {logs['val_fair_exposure_ratio'][-1]:.2f}, and {by_grade:.2f} in order of grade")
