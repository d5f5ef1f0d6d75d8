"""Times `fit` and searches on Adult beside stock Keras and stock KerasTuner, as ratios within one run.

    python benchmarks/speed.py [--json] [--methods] [--long-search] [--release PATH]

A search's clock includes all of its tracing and compiling. Every search trains the same adversarial ranker
for the same steps, and varies its learning rate and fairness weight.
"""

import argparse
import contextlib
import io
import json
import resource
import tempfile
import time

import against_release
import fit_speed
import keras
import keras_tuner
import numpy as np
import tensorflow as tf

from tf_fair.data import Schema, load_dataset, split
from tf_fair.models import AdversarialRanker
from tf_fair.tuning import FairHyperModel, search

STEPS, OUR_TRIALS, STOCK_TRIALS, LONG_TRIALS = 500, 60, 6, 200
SPACE = {"learning_rate": (0.003, 0.03), "fairness_weight": (0.1, 10.0)}


def adult():
    frame, task = load_dataset("adult")
    training, validation, _ = split(frame, task)
    return training, validation, Schema.infer(training, task)


def trials_per_minute(run, trials):
    with tempfile.TemporaryDirectory() as directory, contextlib.redirect_stdout(io.StringIO()):
        start = time.perf_counter()
        run(directory, trials)
        return 60 * trials / (time.perf_counter() - start)


def search_speedup():
    training, validation, schema = adult()
    first = AdversarialRanker(schema)
    rows = first.rows(training), first.rows(validation)
    first.evaluate(rows[1])  # Imports the ranking library, for every rival alike.

    def ours(directory, trials):
        settings = {"steps": STEPS, "batch_size": fit_speed.BATCH_SIZE}
        hypermodel = FairHyperModel(schema, space=SPACE, settings=settings)
        search(hypermodel, training, validation, directory=directory, trials=trials, algorithm="random")

    def chosen(hp):
        return [hp.Float(name, *bounds, sampling="log") for name, bounds in SPACE.items()]

    def our_model(hp):
        rate, weight = chosen(hp)
        model = AdversarialRanker(schema, fairness_weight=weight)
        model.compile(keras.optimizers.Adam(rate))
        return model

    def plain_model(hp):
        rate, weight = chosen(hp)
        model = fit_speed.plain_model(first)
        model.optimizer.learning_rate.assign(rate)
        model.get_layer("adversary").reversal.strength.assign(weight)
        return model

    def arrays(part):
        count = len(part) // fit_speed.BATCH_SIZE * fit_speed.BATCH_SIZE
        features = first.table_input.expand(part.prepared)[:count]
        targets = (part.tensors.gains[:count], tf.one_hot(part.tensors.groups[:count], 2))
        return tf.data.Dataset.from_tensor_slices((features, targets)).batch(fit_speed.BATCH_SIZE).cache()

    def stock(build, x, validation_data, **options):
        def run(directory, trials):
            tuner = keras_tuner.RandomSearch(build, "val_loss", trials, seed=1, directory=directory)
            tuner.search(x, validation_data=validation_data, steps_per_epoch=STEPS, verbose=0, **options)

        return trials_per_minute(run, STOCK_TRIALS)

    rates = {
        "tf_fair": trials_per_minute(ours, OUR_TRIALS),
        "stock_tuner_plain_keras": stock(plain_model, arrays(rows[0]).repeat(), arrays(rows[1])),
        "stock_tuner_tf_fair_models": stock(our_model, *rows, batch_size=fit_speed.BATCH_SIZE),
    }
    quickest_rival = max(rate for name, rate in rates.items() if name != "tf_fair")
    return {"search_speedup": rates["tf_fair"] / quickest_rival, "trials_per_minute": rates}


def long_search():
    """The default Bayesian search, with the process's peak memory as it goes."""
    training, validation, schema = adult()
    peaks = {}

    def note(stage, done, total):
        if done and done % 50 == 0:
            peaks[done] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    def run(directory, trials):
        search(
            FairHyperModel(schema), training, validation, directory=directory, trials=trials, progress=note
        )

    minutes = LONG_TRIALS / trials_per_minute(run, LONG_TRIALS)
    return {"trials": LONG_TRIALS, "minutes": minutes, "peak_mb_after_trials": peaks}


def rounded(value):
    if isinstance(value, dict):
        return {name: rounded(item) for name, item in value.items()}
    return round(float(value), 2) if isinstance(value, float | np.floating) else value


def show(results, indent=""):
    for name, value in results.items():
        print(f"{indent}{name}:", "" if isinstance(value, dict) else value)
        if isinstance(value, dict):
            show(value, indent + "  ")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--methods", action="store_true", help="add every method's step")
    parser.add_argument("--long-search", action="store_true", help=f"add a search of {LONG_TRIALS} trials")
    parser.add_argument(
        "--release", metavar="PATH", help="add whole jobs against the release checked out here"
    )
    arguments = parser.parse_args()
    results = {"tensorflow": tf.__version__}
    if arguments.long_search:
        results["long_search"] = long_search()  # First, while the peak of memory is its own.
    results |= fit_speed.fit_speedup() | search_speedup() | fit_speed.step_ratios()
    if arguments.release:
        results |= against_release.ratios(arguments.release)
    if arguments.methods:
        results["methods"] = fit_speed.method_steps()
    if arguments.json:
        print(json.dumps(rounded(results), indent=2))
    else:
        show(rounded(results))


if __name__ == "__main__":
    main()
