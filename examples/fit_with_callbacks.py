"""Trains a fair ranker with `model.fit` and stock Keras callbacks."""

import keras

from tf_fair.data import Schema, load_dataset, split
from tf_fair.models import AdversarialRanker, load_model, save_model
from tf_fair.training import ReversalSchedule

frame, task = load_dataset("adult")
training, validation, test = split(frame, task)

model = AdversarialRanker(Schema.infer(training, task))
model.compile(keras.optimizers.Adam(0.01))
model.fit(
    training,
    validation_data=validation,
    epochs=20,
    callbacks=[
        ReversalSchedule(lambda epoch: min(4.0, 0.5 * epoch)),
        keras.callbacks.EarlyStopping("val_rnd", mode="min", patience=6, restore_best_weights=True),
        keras.callbacks.CSVLogger("history.csv"),
    ],
    verbose=0,
)

save_model(model, "fitted_model", overwrite=True)
for name, value in load_model("fitted_model").evaluate(test, return_dict=True).items():
    print(f"{name}: {value:.3f}")
