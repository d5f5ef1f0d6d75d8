"""`tune` for a stock KerasTuner `HyperModel`."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import keras
import keras_tuner
import numpy as np
import pandas as pd

from tf_fair._files import writing
from tf_fair.budgets._rule import Rule
from tf_fair.data._names import get_column
from tf_fair.data.schema._scores import describe_scores
from tf_fair.errors import InputError
from tf_fair.models import FrozenModel
from tf_fair.runs._adjust import correct
from tf_fair.runs._evidence import Baseline
from tf_fair.runs._fitted import check_no_decisions, free_name, use_of_group
from tf_fair.runs._job import Job
from tf_fair.runs._parts import Parts
from tf_fair.runs._run import Run
from tf_fair.tuning import FairHyperModel, SearchResult
from tf_fair.tuning._stock import StockSearch

_TRAINING = (
    "The group was used to choose among the trials, and by any fairness term of your own. The stored model "
    "is your network alone: tf-fair added no estimate of the group."
)
_ADVICE = (
    "tf-fair chooses among your trials, and cannot change their weights. Add a fairness loss from "
    "`tf_fair.losses` to the hypermodel, with its weight as a hyperparameter."
)


class _Building(keras_tuner.HyperModel):
    def __init__(self, build: Callable[[keras_tuner.HyperParameters], keras.Model]) -> None:
        super().__init__(name=build.__name__)
        self.function = build

    def build(self, hp: keras_tuner.HyperParameters) -> keras.Model:
        return self.function(hp)


def stock_hypermodel(methods: object) -> keras_tuner.HyperModel | None:
    """The user's own hypermodel or `build` function, if that is what `methods` holds."""
    several = list(methods) if isinstance(methods, Sequence) and not isinstance(methods, str) else [methods]
    if any(isinstance(one, FairHyperModel) for one in several):
        raise InputError(
            "`tune` makes its own FairHyperModel. Give that one's methods, or use `tuning.search`."
        )
    if any(isinstance(one, type) and issubclass(one, keras_tuner.HyperModel) for one in several):
        raise InputError("Give `methods` an instance of your hypermodel, and not its class.")
    stock = [one for one in several if isinstance(one, keras_tuner.HyperModel) or inspect.isfunction(one)]
    if stock and len(several) > 1:
        raise InputError("A stock hypermodel is searched alone. Give it as the only one of `methods`.")
    return _Building(stock[0]) if stock and inspect.isfunction(stock[0]) else next(iter(stock), None)


def check_remedy(remedy: str | None, use_group: bool) -> None:
    if remedy is not None and use_group:
        raise InputError(f"`use_group` lets the model read the group, which the remedy `{remedy}` rules out.")
    if remedy == "inputs":
        raise InputError(
            "The remedy `inputs` learns its own curve for each input, so it cannot use your hypermodel. "
            "Leave "
            '`methods` out, or keep your model with remedy="training".'
        )


def tune_stock(
    job: Job, hypermodel: keras_tuner.HyperModel, trials: int | None, algorithm: str, **options: Any
) -> Run:
    """`options` are `StockSearch`'s."""
    plan, parts = job.plan, job.parts
    if job.aims["selection"] is None:
        check_no_decisions(plan.budget)
    is_corrected = plan.budget is not None and (plan.remedy is None or plan.remedy.name == "estimate")
    search = StockSearch(
        hypermodel=hypermodel,
        schema=parts.schema,
        training=parts.training,
        validation=parts.validation,
        directory=job.workplace,
        is_corrected_later=is_corrected,
        **job.aims,
        **options,
    )
    with writing(job.workplace):
        result = search.run(trials, algorithm, job.progress)
    winner = result.model()
    assert isinstance(winner, FrozenModel)
    job = replace(job, facts={**job.facts, "hyperparameters": result.settings()})
    if is_corrected:
        return correct(_with_scores(job, winner, search.use_group), winner.graph, search=result)
    return _as_it_is(job, winner, result)


def _with_scores(job: Job, winner: FrozenModel, use_group: bool) -> Job:
    """The job of correcting the winner. It leaves out the training rows, whose scores are too good."""
    parts, task = job.parts, job.parts.schema.task
    name = free_name(parts.training)

    def scored(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.assign(**{name: winner.graph.scores(frame, task)})

    training = scored(parts.validation)
    features = (
        *(() if use_group else parts.schema.features),
        describe_scores(name, training[name].to_numpy(float)),
    )
    parts = replace(
        parts,
        schema=replace(parts.schema, features=features),
        training=training,
        validation=training[:0],
        unlabelled=scored(_unlabelled_beside_validation(parts)),
        test=scored(parts.test),
    )
    return replace(job, parts=parts, plan=replace(job.plan, settings={"score": name, "use_group": use_group}))


def _unlabelled_beside_validation(parts: Parts) -> pd.DataFrame:
    """With these, the validation rows stand for the whole table."""
    rows, query = parts.unlabelled, parts.schema.task.query
    if query is not None:
        return rows[get_column(rows, query).isin(get_column(parts.validation, query))]
    return rows.sample(
        frac=len(parts.validation) / (len(parts.validation) + len(parts.training)), random_state=0
    )


def _as_it_is(job: Job, winner: FrozenModel, search: SearchResult) -> Run:
    """The baseline is the most relevant trial, which a search without the budget would have chosen."""
    job, baseline, card = (
        replace(job, parts=replace(job.parts, schema=winner.schema)),
        Baseline(),
        use_of_group(winner, winner),
    )
    winner = _cut_for_everyone(winner, job.parts)
    if job.plan.remedy is not None:
        card = {"remedy": job.plan.remedy.name, "remedy_sentence": _TRAINING}
        if (best := int(search.trials[search.axes[0]].fillna(-np.inf).idxmax())) != search.winner:
            plain = search.model(best)
            assert isinstance(plain, FrozenModel)
            plain = _cut_for_everyone(plain, job.parts)
            baseline = Baseline(plain.predict(job.parts.test), thresholds=plain.thresholds.tolist() or None)
    proof = {"advice": [_ADVICE], "remedy": baseline.change_to(winner, job.parts.test)}
    return job.write(winner, job.audit(winner, {}, baseline, None, proof, search=search, card=card), search)


def _cut_for_everyone(model: FrozenModel, parts: Parts) -> FrozenModel:
    """A trial's thresholds are those of the validation rows, all of which have a label."""
    if model.selection is None or not len(model.thresholds) or not len(parts.unlabelled):
        return model
    rows = pd.concat([parts.validation, _unlabelled_beside_validation(parts)], ignore_index=True)
    rule = Rule.fit(model.selection, model.predict(rows), model.schema.targets(rows).weights)
    return replace(model, thresholds=np.array(rule.thresholds))
