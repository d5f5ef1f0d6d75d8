"""What a search found."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tf_fair._files import read_versioned_json, reading
from tf_fair.errors import DivergedError, InputError
from tf_fair.models.frozen._model import StoredModel, open_stored
from tf_fair.tuning._objective import is_ratio

FORMAT_VERSION = 2
# Objectives below this belong to scorers that are no better than chance.
_LEAST_REAL_OBJECTIVE = -2


def trial_folder(directory: Path, number: int) -> Path:
    return directory / "trials" / str(number)


def finished_trials(directory: Path) -> list[int]:
    names = (path.parent.name for path in directory.glob("trials/*/result.json"))
    return sorted(int(name) for name in names if name.isdecimal())


def read_result(directory: Path, number: int) -> dict[str, Any]:
    """A trial's record. One that failed has a `message`, and no `objective` or `metrics`."""
    path = trial_folder(directory, number) / "result.json"
    result = read_versioned_json(path, FORMAT_VERSION)
    with reading(path):
        checked = {"method": str(result["method"]), "settings": dict(result["settings"])}
        if result["status"] != "completed":
            return result | checked | {"objective": None, "metrics": {}, "message": result["message"]}
        return (
            result | checked | {"objective": float(result["objective"]), "metrics": dict(result["metrics"])}
        )


class SearchResult:
    """A search's trials, read from its directory. All figures are from validation rows.

    Attributes:
        trials: One row per trial, indexed by its number: `method`, `status`, `objective`, the metrics, the
            searched settings, `seconds`, `on_front` and `winner`. A trial that failed has a `message`.
        axes: The two metrics of the front: relevance, then fairness.
        higher_is_fairer: Whether the second is a ratio, and not a gap.
    """

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self.directory = Path(directory)
        with reading(marker := self.directory / "search.json"):
            relevance, fairness = map(str, read_versioned_json(marker, FORMAT_VERSION)["axes"])
        self.axes: tuple[str, str] = (relevance, fairness)
        self.higher_is_fairer = is_ratio(fairness)
        self._results = {
            number: read_result(self.directory, number) for number in finished_trials(self.directory)
        }
        rows = [
            {name: result[name] for name in ("method", "status", "objective")}
            | dict.fromkeys(self.axes)
            | result["metrics"]
            | result["settings"]
            | {name: result[name] for name in ("seconds", "message") if name in result}
            for result in self._results.values()
        ]
        trials = pd.DataFrame(rows, pd.Index(self._results, name="trial"))
        if trials.empty or trials["objective"].isna().all():
            cause = f" The last one said: {rows[-1]['message']}" if rows else ""
            raise DivergedError(f"No trial of the search finished.{cause}")
        trials = trials.astype(dict.fromkeys(("objective", *self.axes), float))
        is_real = trials["objective"] >= _LEAST_REAL_OBJECTIVE
        unfairness = trials[fairness].to_numpy() * (-1 if self.higher_is_fairer else 1)
        self.trials = trials.assign(
            on_front=_unbeaten(trials[relevance].where(is_real).to_numpy(), unfairness),
            winner=trials.index == trials["objective"].idxmax(),
        )

    @property
    def winner(self) -> int:
        """The number of the trial with the highest objective."""
        return int(self.trials["winner"].idxmax())

    @property
    def front(self) -> pd.DataFrame:
        """The trials that no other beats on both axes, fairest first. None of them is at chance."""
        return self.trials[self.trials["on_front"]].sort_values(
            self.axes[1], ascending=not self.higher_is_fairer
        )

    def settings(self, trial: int | None = None) -> dict[str, object]:
        """A trial's searched settings; by default the winner's."""
        return dict(self._results[self._completed(trial)]["settings"])

    def model(self, trial: int | None = None) -> StoredModel:
        """A trial's trained model; by default the winner's. A stock hypermodel's is frozen."""
        return open_stored(trial_folder(self.directory, self._completed(trial)) / "model")

    def _completed(self, trial: int | None) -> int:
        if trial is not None and self._results.get(trial, {}).get("status") != "completed":
            raise InputError(f"There is no finished trial {trial}. The front has {list(self.front.index)}.")
        return self.winner if trial is None else trial


def _unbeaten(relevance: np.ndarray, unfairness: np.ndarray) -> np.ndarray:
    as_good = (relevance >= relevance[:, None]) & (unfairness <= unfairness[:, None])
    better = (relevance > relevance[:, None]) | (unfairness < unfairness[:, None])
    return ~(as_good & better).any(axis=1) & ~np.isnan(relevance + unfairness)
