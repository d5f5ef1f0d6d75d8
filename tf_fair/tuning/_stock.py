"""A search over a stock KerasTuner `HyperModel`, with its own `build` and `fit`."""

import dataclasses
import inspect
import math
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path

import keras
import keras_tuner
import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair._checks import check_choice, check_count
from tf_fair._files import write_json, writing
from tf_fair.budgets import Budget, Sample
from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.samples._reading import read_population
from tf_fair.data import Schema, fingerprint
from tf_fair.data._names import name_key
from tf_fair.errors import DivergedError, InputError
from tf_fair.layers import TableInput
from tf_fair.models import FairModel, FrozenModel
from tf_fair.models.frozen._columns import read_columns
from tf_fair.models.frozen._feeds import Inputs
from tf_fair.models.frozen._freezing import freeze_wired
from tf_fair.models.frozen._wiring import Wiring, check_roles
from tf_fair.training._inputs import as_rows
from tf_fair.training._whole_list import Figures
from tf_fair.tuning._directory import claimed_as
from tf_fair.tuning._identity import as_json, digest
from tf_fair.tuning._objective import OBJECTIVE_NAME, Objective
from tf_fair.tuning._oracles import ALGORITHMS, open_stock_oracle
from tf_fair.tuning._result import SearchResult, trial_folder
from tf_fair.tuning._search import TRIALS, Progress, run_trials
from tf_fair.tuning._trials import copies_for_trial

# A trial's own columns in `SearchResult.trials`, which no hyperparameter may hide.
_RESERVED = (
    "trial",
    "method",
    "status",
    "objective",
    "seconds",
    "message",
    "on_front",
    "winner",
    "relevance",
    "unfairness",
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class StockSearch:
    """Each trial is fitted by the hypermodel, frozen, and judged by its scores on the validation rows.

    Attributes:
        fit_options: Further keywords for the hypermodel's `fit`.
        is_corrected_later: The winner's scores will be corrected, so the trials compete on relevance alone.
    """

    hypermodel: keras_tuner.HyperModel
    schema: Schema
    training: pd.DataFrame
    validation: pd.DataFrame
    directory: Path
    budget: Budget | None
    selection: Selection | None
    k: int
    seed: int
    weights: Mapping[str, float] | None = None
    inputs: Inputs = None
    use_group: bool = False
    fit_options: Mapping[str, object] = dataclasses.field(default_factory=dict)
    callbacks: Sequence[keras.callbacks.Callback] = ()
    is_corrected_later: bool = False

    def run(self, trials: int | None, algorithm: str, progress: Progress) -> SearchResult:
        """Resumes from `directory`, as `search` does."""
        check_choice("algorithm", algorithm, ALGORITHMS)
        check_count("trials", trials := TRIALS if trials is None else trials, most=100_000)
        if self.schema.label.kind == "nominal":
            raise InputError(
                "The label's values have no order to rank by. Name the best one with `positive`."
            )
        runner = _Runner(self)
        with claimed_as(
            self.directory, self._identity(algorithm), self.schema, runner.judge.axes
        ) as finished:
            objective = keras_tuner.Objective(OBJECTIVE_NAME, "max")
            oracle = open_stock_oracle(
                algorithm, self.hypermodel, objective, trials=trials, seed=self.seed, directory=self.directory
            )
            run_trials(oracle, [runner], finished, progress)
        return SearchResult(self.directory)

    def _identity(self, algorithm: str) -> dict[str, object]:
        kind = type(self.hypermodel)
        # Objects that it holds may change as it fits, and so only its plain values and functions count.
        held = {
            name: value
            for name, value in vars(self.hypermodel).items()
            if isinstance(value, bool | int | float | str | tuple) or inspect.isfunction(value)
        }
        return as_json(
            {
                "data": [fingerprint(self.training), fingerprint(self.validation)],
                "schema": self.schema.to_dict(),
                "hypermodel": digest([kind.__qualname__, kind.build, kind.fit, held]),
                "budget": [(self.budget or Budget()).to_dict(), self.is_corrected_later],
                "callbacks": [type(callback).__name__ for callback in self.callbacks],
                "settings": digest(self.fit_options),
                "algorithm": algorithm,
                **{
                    name: getattr(self, name)
                    for name in ("selection", "weights", "inputs", "use_group", "k", "seed")
                },
            }
        )


class _Runner:
    def __init__(self, search: StockSearch) -> None:
        self.search, schema = search, search.schema
        weights = schema.targets(search.validation).weights
        self.validation = search.validation if weights is None else search.validation[weights > 0]
        self.rows = as_rows(TableInput(schema), self.validation, None)
        self.figures = Figures(schema, search.k, False, search.budget, search.selection)
        self.judge = Objective.create(
            search.weights,
            search.budget,
            search.k,
            for_classifiers=False,
            selection=search.selection,
            has_queries=schema.task.query is not None,
        )

    def start(self, number: int, hp: keras_tuner.HyperParameters) -> Future[float | None]:
        """The trial has ended when this returns. An error in the user's own code ends the search."""
        started, folder = time.perf_counter(), trial_folder(self.search.directory, number)
        result: dict[str, object]
        objective = None
        try:
            model = self._fitted(number, hp)
            objective, metrics, model = self._judged(model)
        except (DivergedError, keras_tuner.errors.FailedTrialError) as error:
            result = {"status": "diverged", "message": str(error)}
        else:
            model.save(folder / "model")
            metrics_json = {name: value if math.isfinite(value) else None for name, value in metrics.items()}
            result = {"status": "completed", "objective": objective, "metrics": metrics_json}
            result["seconds"] = time.perf_counter() - started
        taken = {*_RESERVED, *self.figures.names}
        settings = {f"hp/{name}" if name in taken else name: value for name, value in hp.values.items()}
        method = getattr(self.search.hypermodel, "name", None) or type(self.search.hypermodel).__name__
        known = {"method": method, "settings": settings, "values": hp.values}
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            write_json(folder / "result.json", {"format_version": 1, **known, **result})
        future: Future[float | None] = Future()
        future.set_result(objective)
        return future

    def _fitted(self, number: int, hp: keras_tuner.HyperParameters) -> FrozenModel:
        search, task = self.search, self.search.schema.task
        keras.utils.set_random_seed(search.seed)
        model = search.hypermodel.build(hp)
        if isinstance(model, FairModel) or not isinstance(model, keras.Model):
            raise InputError(
                f"The hypermodel must build a stock Keras model, not {type(model).__name__}. To search one "
                "of tf-fair's, give its name or class as `methods`."
            )
        wiring = Wiring.of(model, search.training, task, search.inputs, _offered(search))
        check_roles(wiring.for_scoring().columns, task, search.use_group)

        def examples(frame: pd.DataFrame) -> tuple:
            targets, x = (
                search.schema.targets(frame),
                wiring.tensors(read_columns(wiring.columns, frame, task)),
            )
            weights = () if targets.weights is None else (targets.weights.astype(np.float32),)
            return tf.nest.map_structure(_as_array, x), targets.labels.astype(np.float32), *weights

        x, y, *weights = examples(search.training)
        options = {**search.fit_options, **({"sample_weight": weights[0]} if weights else {})}
        if "tuner/epochs" in hp.values:
            options["epochs"] = hp.values["tuner/epochs"]
        callbacks = copies_for_trial(search.callbacks, number)
        search.hypermodel.fit(
            hp, model, x, y, validation_data=examples(search.validation), callbacks=callbacks, **options
        )
        graph = freeze_wired(wiring, search.training, task, search.use_group)
        schema = dataclasses.replace(search.schema, features=graph.columns)
        return FrozenModel(
            graph=graph, schema=schema, selection=search.selection, k=search.k, seed=search.seed
        )

    def _judged(self, model: FrozenModel) -> tuple[float, dict[str, float], FrozenModel]:
        """The objective, the figures, and the model with the thresholds that they are for."""
        search, targets = self.search, self.rows.targets
        scores = model.graph.scores(self.validation, model.schema.task)
        if model.selection is not None and targets.queries is None:
            thresholds = Rule.fit(model.selection, scores, targets.weights).thresholds
            model = dataclasses.replace(model, thresholds=np.array(thresholds))
        metrics, judge, budget = (
            self.figures.measure(self.rows, scores, None, model.thresholds),
            self.judge,
            self.judge.budget,
        )
        judged = dict(metrics)
        if search.is_corrected_later:
            judge = dataclasses.replace(judge, budget=Budget())
        elif budget.needs_proof:
            # A trial that only just keeps a limit would not be proven, so its bound must keep it.
            people = read_population(self.validation, model.schema.task, budget=budget, schema=model.schema)
            sample = Sample.of(people, people.align(scores, "scores"), k=search.k, seed=search.seed)
            sample = (
                sample
                if model.selection is None
                else Rule.stored(model.selection, model.thresholds).cut(sample)
            )
            judged |= {
                limit.key(search.k): limit.measure(sample).at_worst(budget.proof_confidence)
                for limit in budget.rules
            }
        return judge(judged, judge.scale(self.rows)), metrics, model


def _offered(search: StockSearch) -> list[str]:
    """What a subclass that declares no inputs is given: identifiers too, but no outcome and no group."""
    task = search.schema.task
    hidden = {name_key(name) for name in (*task.single_role_columns, *task.drop)} - {name_key(task.query)}
    hidden -= {name_key(name) for name in task.group_columns if search.use_group}
    frame = search.training
    return [
        str(name).strip()
        for name in frame.columns
        if name_key(name) not in hidden and frame[name].notna().any()
    ]


def _as_array(tensor: tf.Tensor) -> np.ndarray | tf.Tensor:
    """Strings stay a tensor, which Keras takes in every version."""
    return tensor if tensor.dtype == tf.string else tensor.numpy()
