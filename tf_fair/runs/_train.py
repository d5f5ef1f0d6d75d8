"""`train`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import keras

from tf_fair.budgets import Budget
from tf_fair.data import Task
from tf_fair.runs._job import Job
from tf_fair.runs._parts import Splits
from tf_fair.runs._run import Run
from tf_fair.runs._tables import Table
from tf_fair.tuning import Progress, check_settings, default_method


def train(
    data: Table,
    task: Task,
    *,
    out: str | os.PathLike[str],
    method: str | None = None,
    budget: Budget | None = None,
    settings: Mapping[str, Any] | None = None,
    held_out: float | None = None,
    validation: Table | None = None,
    test: Table | None = None,
    split_by: str | None = None,
    k: int = 500,
    seed: int = 0,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    model_card: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Run:
    """Trains one model, audits it on held-out rows beside its unconstrained twin, and writes the run.

    A budget that is missed or not proven is no error: the run is kept, and `run.report.budget_met` is False.

    Args:
        data: A DataFrame or a file. A Parquet file of more than 500,000 rows is streamed.
        task: Names the label, the sensitive columns and any query.
        out: The run's folder. It appears whole or not at all.
        method: One of `tf_fair.models.METHODS`. By default `constrained` under a ranking budget, `classifier`
            under a decision budget or for classes without an order, and otherwise `adversarial`.
        budget: The limits that the held-out rows are judged by.
        settings: Any argument of the method's class, and `learning_rate`, `steps` and `batch_size`.
        held_out: The share of the rows, or of the queries, that only the report sees. By default 0.2, or
            as much as a proof needs.
        validation: Your own validation rows, in place of a share of `data`.
        test: Your own held-out rows. Rows that two parts share, beyond chance, are refused.
        split_by: A column of dates or numbers. The oldest rows train and the newest are held out. It is no
            feature.
        k: The cut-off of nDCG and of exposure.
        seed: Seeds the split and the model. One seed gives one result.
        callbacks: Any Keras callbacks. With them, a further `held_out` share gives validation logs.
        model_card: Entries to add to the model card, such as the `data`'s name.
        overwrite: Replaces a run that is at `out`.
        progress: Called with what is being done, how much of it is done and how much there is.
    """
    job = Job.start(
        data,
        task,
        Splits(
            held_out=held_out, validation=validation, test=test, by=split_by, needs_validation=bool(callbacks)
        ),
        out=out,
        overwrite=overwrite,
        budget=budget,
        k=k,
        seed=seed,
        progress=progress,
        facts={"command": "tf_fair.train", **(model_card or {})},
    )
    method = method or default_method(job.parts.schema, budget)
    check_settings([method], settings or {})
    return job.finish(*job.train(method, settings or {}, callbacks=callbacks))
