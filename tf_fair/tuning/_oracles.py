"""Which trial comes next: KerasTuner's oracles, with a grid and a Bayesian one that suit short trials."""

import functools
import sys
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import keras_tuner
import numpy as np
from keras_tuner.engine.hyperparameters import HyperParameter
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from threadpoolctl import threadpool_limits

ALGORITHMS = ("bayesian", "hyperband", "random", "grid")
HYPERBAND_EPOCHS = 9
_CANDIDATES, _NEAR_BEST_SPREAD, _EXPLORATION = 500, 0.1, 1.5
_MOST_RANDOM_TRIALS, _LEAST_RESULTS = 12, 3
_STOCK: dict[str, Callable[..., keras_tuner.Oracle]] = {
    "bayesian": keras_tuner.oracles.BayesianOptimizationOracle,
    "hyperband": functools.partial(
        keras_tuner.oracles.HyperbandOracle, max_epochs=HYPERBAND_EPOCHS, hyperband_iterations=sys.maxsize
    ),
    "random": keras_tuner.oracles.RandomSearchOracle,
    "grid": keras_tuner.oracles.GridSearchOracle,
}


class _Grid(keras_tuner.Oracle):
    """The stock one waits for a trial to end before it gives the next, which would leave workers idle."""

    def __init__(self, **options: object) -> None:
        super().__init__(**options)
        self._left = _combinations(self.hyperparameters.space, {})

    def populate_space(self, trial_id: str) -> dict[str, Any]:
        return _proposal(next(self._left, None))


class _Bayesian(keras_tuner.oracles.RandomSearchOracle):
    """Each method's defaults, then random trials, then a Gaussian process's best upper bound.

    The stock one spends seconds on 70 restarts for each trial. This fits once for all candidates.
    """

    def __init__(self, finished: Collection[int], **options: object) -> None:
        super().__init__(**options)
        self._finished, self._varied = finished, self.hyperparameters.space

    def populate_space(self, trial_id: str) -> dict[str, Any]:
        number, methods = int(trial_id), self._varied[0].values
        defaults = {one.name: one.default for one in self._varied}
        if number < len(methods):
            return _proposal(self._active(defaults | {"method": methods[number]}))
        done = [trial for trial in self.trials.values() if trial.status == "COMPLETED"]
        if number < min(3 + 3 * len(methods), _MOST_RANDOM_TRIALS) or len(done) < _LEAST_RESULTS:
            return super().populate_space(trial_id)
        if number in self._finished:  # Its recorded values will replace any proposal.
            return _proposal(self._active(defaults))
        points = np.array([self._as_point(trial.hyperparameters.values) for trial in done])
        # Ranks, because a missed budget scores far below the rest and would hide their differences.
        heights = stats.norm.ppf((stats.rankdata([trial.score for trial in done]) - 0.5) / len(done))
        random = np.random.default_rng([self.seed, number])
        near_best = points[random.choice(np.argsort(-heights)[:3], _CANDIDATES)]
        near_best += random.normal(0, _NEAR_BEST_SPREAD, near_best.shape)
        drawn = np.vstack([random.random(near_best.shape), near_best.clip(0, 1 - 1e-9)])
        candidates = [self._as_values(point) for point in drawn.tolist()]
        kernel = kernels.Matern(0.5, (0.1, 3), nu=2.5) + kernels.WhiteKernel(0.1, (0.01, 1))
        with warnings.catch_warnings(), threadpool_limits(1):
            warnings.simplefilter("ignore", ConvergenceWarning)
            process = GaussianProcessRegressor(kernel).fit(points, heights)
            if waiting := [
                self._as_point(one.hyperparameters.values) for one in self.ongoing_trials.values()
            ]:
                # Believing the forecast for trials under way keeps the next from repeating them.
                believed = np.vstack([points, waiting]), np.append(heights, process.predict(waiting))
                process = GaussianProcessRegressor(process.kernel_, optimizer=None).fit(*believed)
            mean, spread = process.predict(list(map(self._as_point, candidates)), return_std=True)
        tried = [trial.hyperparameters.values for trial in self.trials.values()]
        best_first = (candidates[index] for index in np.argsort(-(mean + _EXPLORATION * spread)))
        return _proposal(next((values for values in best_first if values not in tried), None))

    def _as_point(self, values: dict[str, Any]) -> list[float]:
        """Other methods' settings rest at their defaults."""
        return [one.value_to_prob(values.get(one.name, one.default)) for one in self._varied]

    def _as_values(self, point: list[float]) -> dict[str, Any]:
        return self._active(
            {one.name: one.prob_to_value(x) for one, x in zip(self._varied, point, strict=True)}
        )

    def _active(self, values: dict[str, Any]) -> dict[str, Any]:
        return {one.name: values[one.name] for one in self._varied if _is_active(one, values)}


def open_oracle(
    algorithm: str,
    space: keras_tuner.HyperParameters,
    objective: keras_tuner.Objective,
    *,
    trials: int,
    seed: int,
    finished: Collection[int],
    directory: Path,
) -> keras_tuner.Oracle:
    """A new oracle. One seed gives one sequence of trials, so resuming is telling it their results."""
    own: dict[str, Callable[..., keras_tuner.Oracle]] = {
        "bayesian": functools.partial(_Bayesian, finished),
        "grid": _Grid,
    }
    return _opened((_STOCK | own)[algorithm], space, None, objective, trials, seed, directory)


def open_stock_oracle(
    algorithm: str,
    hypermodel: keras_tuner.HyperModel,
    objective: keras_tuner.Objective,
    *,
    trials: int,
    seed: int,
    directory: Path,
) -> keras_tuner.Oracle:
    """KerasTuner's own, which finds the space in `build` and learns of more from each trial."""
    return _opened(_STOCK[algorithm], None, hypermodel, objective, trials, seed, directory)


def _opened(
    kind: Callable[..., keras_tuner.Oracle],
    space: keras_tuner.HyperParameters | None,
    hypermodel: keras_tuner.HyperModel | None,
    objective: keras_tuner.Objective,
    trials: int,
    seed: int,
    directory: Path,
) -> keras_tuner.Oracle:
    oracle = kind(
        objective=objective,
        hyperparameters=space,
        seed=10_000 * seed % 2**31 + 1,  # 0 would mean no seed, and draws count up from it.
        max_consecutive_failed_trials=sys.maxsize,
    )
    oracle.max_trials, oracle.verbose = trials, 0
    # Only a tuner can give an oracle its folder. A kill can tear those files, so nothing relies on them.
    keras_tuner.engine.base_tuner.BaseTuner(oracle, hypermodel, directory=directory, project_name="oracle")
    return oracle


def _proposal(values: dict[str, Any] | None) -> dict[str, Any]:
    return {"status": "STOPPED" if values is None else "RUNNING", "values": values}


def _is_active(parameter: HyperParameter, values: dict[str, Any]) -> bool:
    return all(condition.is_active(values) for condition in parameter.conditions)


def _combinations(space: Sequence[HyperParameter], values: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if not space:
        yield values
    elif not _is_active(space[0], values):
        yield from _combinations(space[1:], values)
    else:
        for value in space[0].values:
            yield from _combinations(space[1:], values | {space[0].name: value})
