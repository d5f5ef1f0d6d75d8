"""`train`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import keras

from tf_fair.budgets import Budget
from tf_fair.budgets._people import People
from tf_fair.data import Task
from tf_fair.models._adjusted import AdjustedScores
from tf_fair.models._building import Method, check_settings
from tf_fair.runs._adjust import run_adjustment
from tf_fair.runs._job import Job
from tf_fair.runs._parts import Splits
from tf_fair.runs._plan import Plan
from tf_fair.runs._run import Run, load_run
from tf_fair.runs._tables import Table
from tf_fair.tuning._search import Progress


def train(
    data: Table,
    task: Task | None = None,
    *,
    out: str | os.PathLike[str],
    like: Run | str | os.PathLike[str] | None = None,
    method: Method | None = None,
    remedy: str | None = None,
    budget: Budget | None = None,
    top_share: float | Sequence[float] | None = None,
    top_k: int | None = None,
    settings: Mapping[str, Any] | None = None,
    held_out: float | None = None,
    validation: Table | None = None,
    test: Table | None = None,
    split_by: str | None = None,
    k: int | None = None,
    seed: int = 0,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    model_card: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **people: Unpack[People],
) -> Run:
    """Trains one model, audits it on held-out rows beside its unconstrained twin, and writes the run.

    A budget that is missed or not proven is no error: the run is kept, and `run.report.budget_met` is False.

    Args:
        data: A DataFrame or a file. A Parquet file of more than 500,000 rows is streamed.
        task: Names the label, the sensitive columns and any query.
        out: The run's folder. It appears whole or not at all.
        like: An earlier run, or its folder. It gives the task, the input columns, the method, the budget, who
            is selected, `split_by`, `k` and the settings, as far as you give none.
        method: One of `tf_fair.models.METHODS`, or your own subclass of `FairModel`. By default `constrained`
            under a budget, `classifier` for a limit on its decisions or for classes without an order, and
            otherwise `adversarial`, or `direct-ranker` for clicks.
        remedy: What the model may do with the group to meet the budget: `"inputs"`, `"training"` or
            `"estimate"`. It chooses the default method. Without it, the method's own is used.
        budget: The limits that the held-out rows are judged by.
        top_share: The share that is selected, or several. The model stores a threshold for each.
        top_k: How many are selected from each list. Without queries, that share of `data`'s rows.
        settings: Any argument of the method's class, and `learning_rate`, `steps` and `batch_size`.
        held_out: The share of the rows, or of the queries, that only the report sees. By default 0.2, or
            as much as a proof needs.
        validation: Your own validation rows, in place of a share of `data`.
        test: Your own held-out rows. Rows that two parts share, beyond chance, are refused.
        split_by: A column of dates or numbers. The oldest rows train and the newest are held out. It is no
            feature.
        k: The cut-off of nDCG and of exposure. By default 500.
        seed: Seeds the split and the model. One seed gives one result.
        callbacks: Any Keras callbacks. With them, a further `held_out` share gives validation logs.
        model_card: Entries to add to the model card, such as the `data`'s name.
        overwrite: Replaces a run that is at `out`.
        progress: Called with what is being done, how much of it is done and how much there is.
        **people: `within`, `person`, `count` and `group_probability` in place of the task's, and
            `min_group_share` in place of the budget's.
    """
    like = like if like is None or isinstance(like, Run) else load_run(like)
    plan = Plan.of(
        task,
        method=method,
        like=like,
        remedy=remedy,
        budget=budget,
        top_share=top_share,
        top_k=top_k,
        settings=settings,
        k=k,
        seed=seed,
        people=people,
    )
    if like is not None and split_by is None and test is None:
        split_by = like.report.to_dict()["model_card"].get("split_by")
    splits = Splits(
        held_out=held_out, validation=validation, test=test, by=split_by, needs_validation=bool(callbacks)
    )
    facts = {"command": "tf_fair.train", **({"like": like.path.name} if like else {}), **(model_card or {})}
    options: dict[str, Any] = {"out": out, "overwrite": overwrite, "progress": progress, "facts": facts}
    if plan.method is AdjustedScores:
        return run_adjustment(data, plan, splits, callbacks=callbacks, **options)
    job = Job.start(data, plan, splits, **options)
    (method,) = job.methods([plan.method] if plan.method else [])
    check_settings([method], plan.settings)
    return job.finish(*job.train(method, callbacks=callbacks))
