"""A run's folder, and what can be done with it."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from tf_fair._files import RUN_MARKER, new_folder, read_versioned_json, write_json
from tf_fair._version import __version__
from tf_fair.audit import Report, explain_scores
from tf_fair.data import as_names
from tf_fair.errors import InputError
from tf_fair.export import publish
from tf_fair.models import FairModel, load_model, save_model
from tf_fair.runs._scoring import Scoring, notify_surprises
from tf_fair.tuning import SearchResult

FORMAT_VERSION = 1


class Run:
    """A trained model with its evidence. `train`, `tune` and `load_run` give one.

    Attributes:
        path: The folder, with `model/`, `serving/1/`, `report.html`, `report.json` and any `search/`.
        model: The Keras model.
        report: The audit of the held-out rows. It is the winner's, even if `trial` is set.
        search: Every trial and the front, or None after `train`.
        trial: The trial that `model` is, if it is not the winner.
    """

    def __init__(
        self, path: Path, model: FairModel, report: Report, search: SearchResult | None, trial: int | None
    ) -> None:
        self.path, self.model, self.report, self.search, self.trial = path, model, report, search, trial

    def score(self, frame: pd.DataFrame) -> pd.DataFrame:
        """`score` and `rank` for each row, under the frame's index. `frame` needs the features alone.

        Rank 1 is the best of its query, or of all rows if `frame` has no query column. Of two equal scores
        the earlier row comes first. A classifier adds `prediction` and a `probability_` for each class.
        """
        scoring = Scoring(self.model)
        return scoring.placed(scoring.add(frame), 0)

    def score_chunks(
        self, chunks: Iterable[pd.DataFrame], *, carry: str | Sequence[str] = ()
    ) -> Iterator[pd.DataFrame]:
        """`score` for a table in pieces, as `read_chunks` gives them, after the columns named in `carry`.

        Ranks are those of the whole table, so the pieces wait on disk until the last is scored.
        """
        return Scoring(self.model).in_chunks(chunks, as_names(carry))

    def transform(self, frame: pd.DataFrame, *, seed: int | None = None) -> pd.DataFrame:
        """The representation, in columns `z0`, `z1`, ...

        Fresh noise is sampled from `seed`. Whoever knows that can take the noise off again, so by default
        it is a secret one.
        """
        seed = secrets.randbits(31) if seed is None else seed
        notify_surprises(self.model.schema, frame)
        return pd.DataFrame(self.model.represent(frame, seed=seed), frame.index).add_prefix("z")

    def explain(
        self, frame: pd.DataFrame, *, reference: pd.DataFrame | Mapping[str, Any] | None = None
    ) -> pd.DataFrame:
        """`tf_fair.audit.explain_scores` for this model, with a `correction_` for each column it corrects."""
        notify_surprises(self.model.schema, frame)
        explained = explain_scores(self.model.predict, frame, self.model.schema, reference=reference)
        if not self.model.correction_names:
            return explained
        return pd.concat([explained, self.model.corrections(frame).add_prefix("correction_")], axis=1)

    def export(self, to: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Publishes the model as the next version under `to`, and returns that version's folder.

        Raises:
            InputError: The model missed its budget, and `force` is not set.
        """
        data = self.report.to_dict()
        card = _served_card(self.report)
        missed = data["budget"]["verdict"] if self.report.budget_met is False else None
        if self.trial is not None and self.search is not None:
            found = self.search.trials.loc[self.trial]
            figures = {name: float(found[name]) for name in data["metrics"] if pd.notna(found.get(name))}
            card = data["model_card"] | {
                "method": self.model.method,
                "settings": self.model.settings | self.search.settings(self.trial),
                "summary": [f"Trial {self.trial} of a search. It was not audited on held-out rows."],
                "validation_metrics": figures,
            }
            if data["budget"] and found["objective"] < 0:
                missed = f"Trial {self.trial} missed the budget on the validation rows."
        if missed and not force:
            raise InputError(f"Nothing was exported. {missed} Use `--force` to export it all the same.")
        return publish(self.model, Path(to), model_card=card | ({"missed_budget": missed} if missed else {}))

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r}, method={self.model.method!r})"


def load_run(path: str | os.PathLike[str], *, trial: int | None = None) -> Run:
    """Opens a run's folder, whichever Python or Keras wrote it.

    Args:
        path: The `out` of `train` or `tune`.
        trial: Takes this point of the search's front in place of the winner.
    """
    folder = Path(path).expanduser()
    description = read_versioned_json(folder / RUN_MARKER, FORMAT_VERSION)
    search = SearchResult(folder / "search") if description.get("has_search") else None
    if trial is None or (search is not None and trial == search.winner):
        return Run(folder, load_model(folder / "model"), Report.load(folder), search, None)
    if search is None:
        raise InputError(f"{folder} comes from `train`, so it has no trials. Leave `--trial` out.")
    if trial not in search.front.index:
        raise InputError(
            f"A run keeps the models of its front, trials {list(search.front.index)}, not {trial}."
        )
    return Run(folder, search.model(trial), Report.load(folder), search, trial)


def write_run(
    folder: Path, model: FairModel, report: Report, search: SearchResult | None, *, overwrite: bool
) -> None:
    try:
        with new_folder(folder, marker=RUN_MARKER, overwrite=overwrite) as staged:
            save_model(model, staged / "model")
            report.save(staged)
            if search is not None:
                _keep_front(search, staged / "search")
            publish(model, staged / "serving", model_card=_served_card(report))
            description = {"tf_fair_version": __version__, "has_search": search is not None}
            write_json(staged / RUN_MARKER, {"format_version": FORMAT_VERSION, **description})
    except OSError as error:
        raise InputError(f"Cannot write {folder}, and nothing there has changed: {error}") from error


def _keep_front(search: SearchResult, folder: Path) -> None:
    kept = {str(number) for number in (*search.front.index, search.winner)}
    shutil.copytree(
        search.directory / "trials",
        folder / "trials",
        ignore=lambda parent, names: [
            name
            for name in names
            if name.startswith(".") or (name == "model" and Path(parent).name not in kept)
        ],
    )
    shutil.copy(search.directory / "search.json", folder)


def _served_card(report: Report) -> dict[str, Any]:
    return {**report.to_dict()["model_card"], "summary": report.summary, "held_out_metrics": report.metrics}
