"""Trains a model on from its plain weights, stop by stop, until the groups' rates are past even."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import keras
import numpy as np
import pandas as pd

from tf_fair import _compat
from tf_fair.budgets import Budget, Limit, Sample
from tf_fair.budgets._rule import Rule
from tf_fair.budgets.samples._decisions import Decisions
from tf_fair.budgets.samples._reading import population_of
from tf_fair.budgets.solver._rate_aims import RateAims
from tf_fair.layers import GradientReversal
from tf_fair.metrics._relevance import gains
from tf_fair.models._base import FairModel
from tf_fair.models._selection_rates import SelectionRates
from tf_fair.models._storage import assign_weights, copy_of, weight_arrays
from tf_fair.models._terms import WeightedTerm
from tf_fair.training._inputs import read_features

# After one stop halfway to the limits: the part of what each allows that is left. Below 0 the gap has turned.
ROOMS = (1.0, 0.5, 0.0, -0.5, -1.0)
_ROUNDS_PER_STOP, _ROUNDS_AVERAGED, _STEPS_PER_ROUND = 6, 3, 24
_LEAST_BATCH_SIZE = 1024  # A smaller batch has too few rows at the cut.
_SHARE_OF_LEARNING_RATE = 0.1
_STRENGTH = 5.0


class Stop(NamedTuple):
    """Some weights, the multiple of the method's own fairness weights that made them, and what they give."""

    weights: dict[str, np.ndarray]
    multiple: float
    figures: dict[Limit, float]


def fine_tune(
    model: FairModel,
    plain: FairModel | None,
    budget: Budget,
    training: pd.DataFrame,
    measured: pd.DataFrame,
    settings: Mapping[str, Any],
    progress: Callable[[int, int], None],
) -> list[Stop]:
    """The start, a stop halfway to the limits, and one for each of `ROOMS`. `model` is left as it is.

    The method's own fairness weights rise from stop to stop. Wherever a group's rate is still short of that
    stop's aim, `SelectionRates` adds what is missing.

    Args:
        plain: The same network, trained without fairness. Without it, the start is `model`.
        training: The rows that train.
        measured: The rows on which the rates are read. They may lack a label.
        settings: Those of the first fit.
        progress: Called with how many rounds are done, and how many there are.
    """
    copy, start = copy_of(model), float(plain is None)
    own_weights = [(weight, float(weight.numpy())) for weight in _fairness_weights(copy)]
    if plain is not None:
        assign_weights(copy, weight_arrays(copy) | weight_arrays(plain))
    sample = _sampler(copy, budget, measured)
    outcomes, good_gain = _outcomes(copy, training, (first := sample()).population.labels)
    aims = RateAims(first, budget.rules, model.selection, outcomes)
    names, term = list(weight_arrays(copy)), SelectionRates(aims.cuts, aims.memberships, good_gain)
    copy.add_term(term)
    rooms = [(aims.room_at_start + 1) / 2, *ROOMS]
    rounds, recent, stops = len(rooms) * _ROUNDS_PER_STOP, list[dict[str, np.ndarray]](), list[Stop]()

    def weigh(multiple: float) -> None:
        for weight, full in own_weights:
            weight.assign(multiple * full)

    def note_stop(multiple: float) -> None:
        weights, reached = weight_arrays(copy), sample()
        figures = {limit: limit.measure(reached).value for limit in budget.rules}
        stops.append(Stop({name: weights[name] for name in names}, multiple, figures))

    def multiple_in(number: int) -> float:
        return start + 1 - rooms[number // _ROUNDS_PER_STOP] / aims.room_at_start

    def begin_round(number: int, _: object) -> None:
        progress(number, rounds)
        weigh(multiple_in(number))
        wanted, is_in_force = aims.update(sample(), rooms[number // _ROUNDS_PER_STOP])
        term.aims.assign(wanted.astype(np.float32))
        term.strengths.assign(_STRENGTH * is_in_force.astype(np.float32))

    def end_round(number: int, _: object) -> None:
        recent[:] = [*recent, weight_arrays(copy)][-_ROUNDS_AVERAGED:]
        if (number + 1) % _ROUNDS_PER_STOP == 0:
            # The mean of the last rounds is rid of the batches' noise.
            mean = {name: np.mean([one[name] for one in recent], axis=0, dtype=float) for name in recent[0]}
            assign_weights(copy, {name: values.astype(np.float32) for name, values in mean.items()})
            note_stop(multiple_in(number))

    weigh(start)
    note_stop(start)
    copy.compile(
        keras.optimizers.Adam(_SHARE_OF_LEARNING_RATE * float(settings["learning_rate"])),
        loss=settings.get("loss"),
        steps_per_execution=_STEPS_PER_ROUND,
    )
    copy.fit(
        training,
        batch_size=max(settings["batch_size"], _LEAST_BATCH_SIZE),
        epochs=rounds,
        steps_per_epoch=_STEPS_PER_ROUND,
        settle_freq=rounds,
        callbacks=[keras.callbacks.LambdaCallback(on_epoch_begin=begin_round, on_epoch_end=end_round)],
        verbose=0,
    )
    return stops


def scorer_of(model: FairModel, frame: pd.DataFrame) -> Callable[[], np.ndarray]:
    """These rows' scores under the model's weights of the moment. The rows are read only once."""
    inputs = model._predictor.inputs_for(read_features(model.schema, frame)[0])
    return lambda: model._predictor.outputs(("score",), inputs)["score"]


def _fairness_weights(model: FairModel) -> list[Any]:
    reversals = [
        layer.strength for layer in _compat.nested_layers(model) if isinstance(layer, GradientReversal)
    ]
    return reversals + [term.fairness_weight for term in model.terms if isinstance(term, WeightedTerm)]


def _sampler(model: FairModel, budget: Budget, frame: pd.DataFrame) -> Callable[[], Sample]:
    people, scorer = population_of(model.schema, model.schema.targets(frame), budget), scorer_of(model, frame)

    def sample() -> Sample:
        ranked = Sample.as_it_is(people, scores := scorer(), k=model.k)
        if model.is_classifier:
            return ranked.deciding(Decisions.selecting(people, scores > 0.5, "the positive class"))
        return ranked if model.selection is None else Rule.for_sample(model.selection, ranked).cut(ranked)

    return sample


def _outcomes(model: FairModel, training: pd.DataFrame, labels: np.ndarray) -> tuple[np.ndarray, float]:
    """1 for each label above the mean, -1 for the others and 0 if unknown; and the gain that parts them."""
    trained = model.schema.targets(training).labels
    trained = trained[~np.isnan(trained)]
    trained_gains, is_good = gains(trained, model.schema.label.gain), trained > trained.mean()
    between = (trained_gains[is_good].min() + trained_gains[~is_good].max()) / 2 / trained_gains.max()
    return np.where(np.isnan(labels), 0, np.where(labels > trained.mean(), 1, -1)), float(between)
