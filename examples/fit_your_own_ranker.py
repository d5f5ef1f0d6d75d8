"""Makes a stock TF-Ranking model (on Keras 3, a KerasRS one) fair, with a second output and its loss."""

import keras
import numpy as np
import tensorflow as tf

from tf_fair.losses import ExposureLoss, ExposureRatio, with_groups

# Padded lists, as TF-Ranking has them. Group 1 scores lower on the second feature, which matters a little.
keras.utils.set_random_seed(0)
random = np.random.default_rng(0)
groups = random.integers(0, 2, (2000, 20))
features = random.normal(size=(2000, 20, 2)) - groups[..., None] * [0, 3]
grades = np.digitize(features @ [1, 0.3] + random.normal(0, 0.3, groups.shape), [0, 1])
labels = np.where(np.arange(20) < random.integers(10, 21, (2000, 1)), grades, -1).astype("float32")

if keras.__version__.startswith("2."):
    import tensorflow_ranking as tfr

    spec = {"features": tf.io.FixedLenFeature([2], tf.float32)}
    ranker = tfr.keras.model.ModelBuilder(
        input_creator=tfr.keras.model.FeatureSpecInputCreator({}, spec),
        preprocessor=tfr.keras.model.PreprocessorWithSpec(),
        scorer=tfr.keras.model.DNNScorer(
            hidden_layer_dims=[16], output_units=1, use_batch_norm=False, dropout=0
        ),
        mask_feature_name="mask",
    ).build()
    inputs = {"features": features, "mask": labels >= 0}
    relevance, ndcg = tfr.keras.losses.PairwiseLogisticLoss(), tfr.keras.metrics.NDCGMetric("ndcg", topn=5)
else:
    import keras_rs

    items, inputs = keras.Input((20, 2)), features
    ranker = keras.Model(items, keras.layers.Dense(1)(keras.layers.Dense(16)(items))[..., 0])
    relevance, ndcg = keras_rs.losses.PairwiseLogisticLoss(), keras_rs.metrics.NDCG(k=5, name="ndcg")

# The fair part: the same scores once more, judged by the groups. `ranker` itself never sees them.
outputs = [keras.layers.Identity(name=name)(ranker.output) for name in ("scores", "fair")]
trainer = keras.Model(ranker.input, outputs)
trainer.compile(
    keras.optimizers.Adam(0.01),
    loss=[relevance, ExposureLoss()],
    loss_weights=[1.0, 30.0],
    metrics=[[ndcg], [ExposureRatio(k=5)]],
)
targets = [labels, with_groups(labels, groups).numpy()]
logs = trainer.fit(inputs, targets, batch_size=64, epochs=4, validation_split=0.25, verbose=0).history

by_grade = ExposureRatio(k=5)(targets[1], grades)
print(f"nDCG@5 {logs['val_scores_ndcg'][-1]:.2f}")
print(f"exposure ratio at 5: {logs['val_fair_exposure_ratio'][-1]:.2f}, and {by_grade:.2f} in order of grade")
