"""Searches two methods with a stock KerasTuner tuner."""

import keras_tuner

from tf_fair.data import Schema, load_dataset, split
from tf_fair.tuning import FairHyperModel

frame, task = load_dataset("german")
training, validation, test = split(frame, task)

hypermodel = FairHyperModel(
    Schema.infer(training, task),
    ["adversarial", "flipped"],
    weights={"ndcg": 2, "rnd": 1},
    space={"fairness_weight": (0.1, 10.0), "steps": (50, 300)},
    k=50,
)
tuner = keras_tuner.RandomSearch(hypermodel, hypermodel.objective, max_trials=3, seed=1, directory="search")
tuner.search(training, validation_data=validation, verbose=0)

print(tuner.get_best_hyperparameters()[0].values)
for name, value in tuner.get_best_models()[0].evaluate(test, return_dict=True).items():
    print(f"{name}: {value:.3f}")
