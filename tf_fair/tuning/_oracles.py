"""KerasTuner's oracles, made to survive a kill at any moment and to keep up with one-second trials."""

import json
import sys
import warnings
from pathlib import Path
from typing import Any

import keras_tuner
import numpy as np
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from threadpoolctl import threadpool_limits

from tf_fair._files import write_text
from tf_fair.tuning._hypermodel import FairHyperModel

HYPERBAND_EPOCHS = 9
_CANDIDATES, _NEAR_BEST_SPREAD, _EXPLORATION = 500, 0.1, 1.5
_MOST_RANDOM_TRIALS = 12


class _Durable(keras_tuner.Oracle):
    trials: dict[str, Any]

    def save(self) -> None:
        write_text(Path(self._get_oracle_fname()), json.dumps(self.get_state()))

    def _save_trial(self, trial: Any) -> None:
        write_text(Path(self._get_trial_dir(trial.trial_id)) / "trial.json", json.dumps(trial.get_state()))

    def reload(self) -> None:
        """A kill can come between a trial's file and the oracle's, so the trials' own statuses decide."""
        super().reload()
        self.start_order = sorted(self.trials, key=int)
        self.trials = {number: self.trials[number] for number in self.start_order}
        self._retry_queue = [
            number for number, trial in self.trials.items() if trial.status not in ("COMPLETED", "FAILED")
        ]
        for trial in self.trials.values():
            self._record_values(trial)

    def _defaults(self, method: str) -> dict[str, Any]:
        hp = self.get_space()
        hp.values = {"method": method}
        return hp.values | {one.name: one.default for one in hp.space[1:] if hp.is_active(one)}


class _Random(_Durable, keras_tuner.oracles.RandomSearchOracle):
    pass


class _Hyperband(_Durable, keras_tuner.oracles.HyperbandOracle):
    pass


class _Grid(_Durable, keras_tuner.oracles.GridSearchOracle):
    def populate_space(self, trial_id: str) -> dict[str, Any]:
        """The stock one keeps its place in memory only, and waits for a trial to end before the next."""
        if self.start_order:
            values = self._get_next_combination(self.trials[self.start_order[-1]].hyperparameters.values)
        else:
            values = self._defaults(self.hyperparameters.space[0].default)
        return {"status": "STOPPED" if values is None else "RUNNING", "values": values}


class _Bayesian(_Durable, keras_tuner.oracles.BayesianOptimizationOracle):
    def populate_space(self, trial_id: str) -> dict[str, Any]:
        """Each method's defaults, then random trials, then the Gaussian process's best upper bound.

        The stock one spends seconds on 70 restarts for each trial. This fits once, and judges candidates
        together.
        """
        methods = self.hyperparameters.space[0].values
        if int(trial_id) < len(methods):
            return {"status": "RUNNING", "values": self._defaults(methods[int(trial_id)])}
        done = [trial for trial in self.trials.values() if trial.status == "COMPLETED"]
        if len(done) < min(3 + 3 * len(methods), _MOST_RANDOM_TRIALS):
            return self._random_populate_space()
        points = np.array([self._as_point(trial.hyperparameters.values) for trial in done])
        # Ranks, because a missed budget scores far below the rest and would hide their differences.
        heights = stats.norm.ppf((stats.rankdata([trial.score for trial in done]) - 0.5) / len(done))
        random = np.random.default_rng([self.seed, int(trial_id)])
        near_best = points[random.choice(np.argsort(-heights)[:3], _CANDIDATES)]
        near_best += random.normal(0, _NEAR_BEST_SPREAD, near_best.shape)
        candidates = np.vstack([random.random(near_best.shape), near_best.clip(0, 1 - 1e-9)])
        kernel = kernels.Matern(0.5, (0.1, 3), nu=2.5) + kernels.WhiteKernel(0.1, (0.01, 1))
        with warnings.catch_warnings(), threadpool_limits(1):
            warnings.simplefilter("ignore", ConvergenceWarning)
            process = GaussianProcessRegressor(kernel).fit(points, heights)
            mean, spread = process.predict(self._as_tried(candidates), return_std=True)
        for index in np.argsort(-(mean + _EXPLORATION * spread)):
            if not self._duplicate(values := self._vector_to_values(candidates[index])):
                return {"status": "RUNNING", "values": values}
        return {"status": "STOPPED", "values": None}

    def _as_point(self, values: dict[str, Any]) -> list[float]:
        return [one.value_to_prob(values.get(one.name, one.default)) for one in self._nonfixed_space()]

    def _as_tried(self, candidates: np.ndarray) -> np.ndarray:
        """As `_as_point` would record them: choices at their own spots, other methods' settings at rest."""
        space, points = self._nonfixed_space(), candidates.copy()
        methods = np.array([space[0].prob_to_value(prob) for prob in candidates[:, 0]])
        for column, one in enumerate(space):
            if isinstance(one, keras_tuner.engine.hyperparameters.Choice):
                points[:, column] = (np.floor(points[:, column] * len(one.values)) + 0.5) / len(one.values)
            if one.conditions:
                points[~np.isin(methods, one.conditions[0].values), column] = one.value_to_prob(one.default)
        return points


ORACLES = {"bayesian": _Bayesian, "hyperband": _Hyperband, "random": _Random, "grid": _Grid}


def open_oracle(hypermodel: FairHyperModel, algorithm: str, trials: int, directory: Path) -> Any:
    """A new oracle, or the one that `directory` holds."""
    space = keras_tuner.HyperParameters()
    hypermodel.declare_hyperparameters(space)
    hyperband = {"max_epochs": HYPERBAND_EPOCHS, "hyperband_iterations": sys.maxsize}
    oracle = ORACLES[algorithm](
        objective=hypermodel.objective,
        hyperparameters=space,
        seed=10_000 * hypermodel.seed % 2**31 + 1,  # 0 would mean no seed, and draws count up from it.
        max_consecutive_failed_trials=sys.maxsize,
        **(hyperband if algorithm == "hyperband" else {}),
    )
    oracle.max_trials, oracle.verbose = trials, 0
    oracle._set_project_dir(directory, "oracle")
    if Path(oracle._get_oracle_fname()).exists():
        oracle.reload()
    return oracle
