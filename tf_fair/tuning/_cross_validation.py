"""Nested cross-validation: an estimate of what a whole search achieves on rows that it never saw."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import pandas as pd

from tf_fair.data import Schema, Task, folds, usable_rows
from tf_fair.data._frames import Frame
from tf_fair.models._building import fit_options
from tf_fair.tuning._hypermodel import FairHyperModel
from tf_fair.tuning._search import Progress, search


def cross_validate(
    frame: Frame,
    task: Task,
    *,
    directory: str | os.PathLike[str],
    outer_folds: int = 3,
    inner_folds: int = 3,
    trials: int | None = None,
    algorithm: str = "bayesian",
    workers: int = 1,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    progress: Progress | None = None,
    seed: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """Searches within each outer fold's training rows, refits the winner on them, and tests it once.

    The schema, the callbacks and the choice of the winner see training rows only. The refit takes the
    winner's steps without callbacks. `options` are `FairHyperModel`'s, and the rest are `search`'s.

    Returns:
        One row per metric, with its `mean`, its `std` and its value in `fold_0`, `fold_1`, ...
    """
    tested, separately = {}, bool(options.get("budget") and options["budget"].separately)
    for index, (training, test) in enumerate(
        folds(usable_rows(frame, task, separately=separately), task, count=outer_folds, seed=seed)
    ):
        hypermodel = FairHyperModel(Schema.infer(training, task, separately=separately), seed=seed, **options)

        def report(_: str, done: int, total: int, fold: int = index) -> None:
            if progress is not None:
                progress("Cross-validating", fold * total + done, outer_folds * total)

        result = search(
            hypermodel,
            training,
            directory=Path(directory) / f"fold_{index}",
            trials=trials,
            algorithm=algorithm,
            inner_folds=inner_folds,
            workers=workers,
            callbacks=callbacks,
            progress=report,
        )
        settings = hypermodel.settings | result.settings()
        model = hypermodel.build_method(result.trials["method"][result.winner], settings)
        with hypermodel.graphs.standing_in_for(model) as stand_in:
            stand_in.fit(training, **fit_options(stand_in, settings, ()))
            tested[f"fold_{index}"] = stand_in.evaluate(test, return_dict=True)
    values = pd.DataFrame(tested).drop(index="loss").rename_axis("metric")
    return pd.DataFrame({"mean": values.mean(axis=1), "std": values.std(axis=1)}).join(values)
