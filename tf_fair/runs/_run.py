"""A run's folder, and what can be done with it."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from tf_fair._files import RUN_MARKER, new_folder, read_versioned_json, reading, write_json
from tf_fair._version import __version__
from tf_fair.audit import Report
from tf_fair.budgets import LIMITS, Budget
from tf_fair.budgets._budget import LEAKAGE
from tf_fair.data._frames import Frame, as_frame
from tf_fair.data._messages import notify
from tf_fair.data._names import as_names
from tf_fair.errors import InputError
from tf_fair.export._publish import publish, publish_while
from tf_fair.models.frozen._model import FrozenModel, StoredModel, open_stored, store
from tf_fair.monitoring._reference import REFERENCE_FILE, Reference
from tf_fair.report._alternatives import Alternatives
from tf_fair.runs._card import BUDGET_OPTIONS
from tf_fair.runs._explaining import explain
from tf_fair.runs._retries import Looks
from tf_fair.runs._scoring import Scoring, notify_surprises
from tf_fair.tuning import SearchResult

# Format 2 adds runs of a frozen model. Any other run is still written as format 1.
FORMAT_VERSION = 2


class Run:
    """A trained model with its evidence. `train`, `tune`, `adjust`, `prove` and `load_run` give one.

    Attributes:
        path: The folder, with `model/`, `serving/1/`, `report.html`, `report.json` and any `search/`.
        model: The Keras model, or a `FrozenModel` if the run was made from a fitted one.
        report: The audit of the held-out rows. It is the winner's, even if `trial` is set.
        search: Every trial and the front, or None without a search.
        trial: The trial that `model` is, if it is not the winner.
    """

    def __init__(
        self, path: Path, model: StoredModel, report: Report, search: SearchResult | None, trial: int | None
    ) -> None:
        self.path, self.model, self.report, self.search, self.trial = path, model, report, search, trial

    @property
    def budget(self) -> Budget | None:
        """What the run was judged by."""
        with reading(self.path / "report.json"):
            card, fields = self.report.to_dict()["model_card"], {one.metric: one.field for one in LIMITS}
            fields[LEAKAGE] = "max_leakage"
            limits = {fields[metric]: value for metric, value in (card["budget"] or {}).items()}
            return Budget(**limits, **{key: card[key] for key in BUDGET_OPTIONS if key in card}) or None

    @property
    def alternatives(self) -> Alternatives | None:
        """The record of the search, if `tf_fair.alternatives` wrote the run."""
        is_recorded = "viable" in (self.report.to_dict()["model_card"] or {})
        return Alternatives.load(self.path) if is_recorded else None

    def score(self, frame: Frame, *, min_shares: Mapping[Any, float] | None = None) -> pd.DataFrame:
        """`score` and `rank` for each row, under the frame's index. `frame` needs the features alone.

        Rank 1 is the best of its query, or of all rows if `frame` has no query column. Of two equal scores
        the earlier row comes first. A run with `top_share` or `top_k` adds `selected`: whether the score
        reaches the stored threshold or, with queries, the top of its list. A classifier adds `prediction`
        and a `probability_` for each class.

        Args:
            frame: The rows.
            min_shares: Sets `rank` by `tf_fair.budgets.rerank`, which reads the sensitive columns, and
                keeps the order of the scores as `score_rank`.
        """
        frame = as_frame(frame)
        self._warn_of_reranking(min_shares)
        scoring = Scoring(self.model, min_shares)
        return scoring.placed(scoring.add(frame), 0)

    def score_chunks(
        self,
        chunks: Iterable[Frame],
        *,
        carry: str | Sequence[str] = (),
        min_shares: Mapping[Any, float] | None = None,
    ) -> Iterator[pd.DataFrame]:
        """`score` for a table in pieces, as `read_chunks` gives them, after the columns named in `carry`.

        Ranks are those of the whole table, so the pieces wait on disk until the last is scored.
        """
        self._warn_of_reranking(min_shares)
        return Scoring(self.model, min_shares).in_chunks(map(as_frame, chunks), as_names(carry))

    def transform(self, frame: Frame, *, seed: int | None = None) -> pd.DataFrame:
        """The representation, in columns `z0`, `z1`, ...

        Fresh noise is sampled from `seed`. Whoever knows that can take the noise off again, so by default
        it is a secret one.
        """
        if isinstance(self.model, FrozenModel):
            raise InputError(
                f"{self.path} keeps a fitted model's scores alone, and has no representation. Use `score`."
            )
        frame = as_frame(frame)
        seed = secrets.randbits(31) if seed is None else seed
        notify_surprises(self.model.schema, frame)
        return pd.DataFrame(self.model.represent(frame, seed=seed), frame.index).add_prefix("z")

    def explain(
        self, frame: Frame, *, reference: Frame | Mapping[str, Any] | None = None, peers: Frame | None = None
    ) -> pd.DataFrame:
        """`tf_fair.audit.explain_scores` for this model, with a `correction_` for each column it corrects.

        A run that decides adds `adverse_decision`, and in `adverse_reasons` what most kept the person from
        the favourable one. With queries, `frame` must hold whole lists. A score that is shifted by the group,
        or by an estimate of it, is parted into `uncorrected_score` and `correction`. A run of `adjust` adds
        the `original_score`.

        Args:
            frame: The people to explain.
            reference: Whom `raised_by`, `lowered_by` and the attributions compare with.
            peers: Real people, such as last year's applicants. `adverse_reasons` compares with those of them
                who are just past the threshold, and not with made-up ones.
        """
        return explain(
            self.model, as_frame(frame), reference, None if peers is None else as_frame(peers, "peers")
        )

    def export(
        self,
        to: str | os.PathLike[str],
        *,
        force: bool = False,
        min_shares: Mapping[Any, float] | None = None,
    ) -> Path:
        """Publishes the model as the next version under `to`, and returns that version's folder.

        `min_shares` adds the re-ranker's signature, as in `tf_fair.export.publish`.

        Raises:
            InputError: The budget was missed or not proven, and `force` is not set.
        """
        with reading(self.path / "report.json"):
            card, doubt = self._winners_card() if self.trial is None else self._trials_card()
        if doubt and not force:
            raise InputError(f"Nothing was exported. {doubt} Use `--force` to export it all the same.")
        card |= {"missed_budget": doubt} if doubt else {}
        if warning := self._warn_of_reranking(min_shares):
            card["limits"] = [*card.get("limits", ()), warning]
        return publish(self.model, Path(to), model_card=card, min_shares=min_shares)

    def _warn_of_reranking(self, min_shares: Mapping[Any, float] | None) -> str | None:
        if not min_shares or self.budget is None:
            return None
        warning = (
            "--min-share changes the ranks, and with them who is selected, so it can break the run's limit. "
            "The report and any proof cover the ranking by score alone. Audit the re-ranked lists before use."
        )
        notify(warning)
        return warning

    def _winners_card(self) -> tuple[dict[str, Any], str | None]:
        """The card to ship, and what speaks against shipping the model."""
        doubt = self.report.to_dict()["budget"]["verdict"] if self.report.budget_met is False else None
        card = _served_card(self.report)
        return card, "The search found no viable alternative." if card.get("viable") is False else doubt

    def _trials_card(self) -> tuple[dict[str, Any], str | None]:
        assert self.search is not None
        data, found, doubt = self.report.to_dict(), self.search.trials.loc[self.trial], None
        metrics = {name: float(found[name]) for name in data["metrics"] if pd.notna(found.get(name))}
        card = {name: value for name, value in data["model_card"].items() if name != "thresholds"} | {
            "method": self.model.method,
            "settings": self.model.settings | self.search.settings(self.trial),
            "summary": [f"Trial {self.trial} of a search. It was not audited on held-out rows."],
            "validation_metrics": metrics,
        }
        if data["budget"] and data["budget"].get("proven") is not None:
            doubt = f"Trial {self.trial} is not proven: only the winner was tested on the held-out rows."
        elif LEAKAGE in data["metrics"]:
            doubt = f"Trial {self.trial} may leak more: only the winner was probed on the held-out rows."
        elif data["budget"] and isinstance(self.model, FrozenModel):
            doubt = f"Trial {self.trial} is as it was fitted: only the winner was held to the budget."
        elif data["budget"] and (found["objective"] < 0 or self._is_past_a_limit(metrics)):
            doubt = f"Trial {self.trial} missed the budget on the validation rows."
        return card, doubt

    def _is_past_a_limit(self, metrics: Mapping[str, float]) -> bool:
        """Where a remedy moves only the winner, the search's objective knows nothing of the budget."""
        excess = (self.budget or Budget()).excess(metrics, self.model.k)
        return not all(value <= 0 for value in excess.values())

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r}, method={self.model.method!r})"


def load_run(path: str | os.PathLike[str], *, trial: int | None = None) -> Run:
    """Opens a run's folder, whichever Python or Keras wrote it.

    Args:
        path: The `out` of `train`, `tune`, `adjust` or `prove`.
        trial: Takes this point of the search's front in place of the winner.
    """
    folder = Path(path).expanduser()
    description = read_versioned_json(folder / RUN_MARKER, FORMAT_VERSION)
    with reading(folder / "search"):
        search = SearchResult(folder / "search") if description.get("has_search") else None
    if trial is None or (search is not None and trial == search.winner):
        return Run(folder, open_stored(folder / "model"), Report.load(folder), search, None)
    if search is None:
        raise InputError(f"{folder} does not come from `tune`, so it has no trials. Leave `--trial` out.")
    if trial not in search.front.index:
        raise InputError(
            f"A run keeps the models of its front, trials {list(search.front.index)}, not {trial}."
        )
    return Run(folder, search.model(trial), Report.load(folder), search, trial)


def write_run(
    folder: Path,
    model: StoredModel,
    report: Report,
    search: SearchResult | None,
    reference: Callable[[], Reference],
    alternatives: Alternatives | None = None,
    *,
    looks: Looks,
    overwrite: bool,
) -> None:
    """`reference` is called while the export is checked."""

    def write_the_rest() -> None:
        with _leaving_unchanged(folder):
            store(model, staged / "model")
            write_json(staged / REFERENCE_FILE, reference().to_dict())
            report.save(staged)
            if alternatives is not None:
                alternatives.save(staged)
            if search is not None:
                _keep_front(search, staged / "search")

    with _leaving_unchanged(folder), new_folder(folder, marker=RUN_MARKER, overwrite=overwrite) as staged:
        publish_while(write_the_rest, model, staged / "serving", _served_card(report))
        description = {
            "format_version": 2 if isinstance(model, FrozenModel) else 1,
            "tf_fair_version": __version__,
            "has_search": search is not None,
            "looks": looks._asdict(),
        }
        write_json(staged / RUN_MARKER, description)


@contextmanager
def _leaving_unchanged(folder: Path) -> Iterator[None]:
    try:
        yield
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
