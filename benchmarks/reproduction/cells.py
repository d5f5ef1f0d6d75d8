"""One model on one data set: its search on each fold, and what is measured on that fold's test rows."""

import dataclasses
import functools
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tf_fair import metrics
from tf_fair.audit import measure_leakage
from tf_fair.data import Schema, Task, folds, load_dataset, read_table, split
from tf_fair.errors import InputError
from tf_fair.models import FairModel
from tf_fair.tuning import FairHyperModel, search

OUTER_FOLDS = 3
WIKI_ROWS = 20_000
# The papers' names. A name that ends in " n." has the thesis's noise layer first, and one that
# ends in " gap" has a term on the scores that the thesis lacks.
_METHODS = {
    "Base.": "direct-ranker",
    "ADV DR": "adversarial",
    "FFDR": "flipped",
    "ADV FFDR": "adversarial-flipped",
    "Clas.": "classifier",
    "DELTR": "deltr",
    "Corrections": "corrections",
    "FairNF": "fairnf",
}
_GAP_SPACE = {"gap_weight": (0.5, 6.0), "fairness_weight": (0.05, 1.0)}
UNTRAINED = "Untrained"  # Stands for a random order, or for the original columns.

Figures = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Cell:
    """With `max_rnd`, the best nDCG within that limit wins. Otherwise relevance and fairness count alike."""

    model: str
    data: str
    trials: int
    max_rnd: float | None = None
    k: int = 500
    classifies: bool = False


@dataclasses.dataclass(frozen=True)
class Tested:
    """A fold's test rows, and the search's winner unless the cell is `UNTRAINED`."""

    model: FairModel | None
    schema: Schema
    rows: pd.DataFrame
    k: int


@dataclasses.dataclass(frozen=True)
class Bench:
    """The budget, and the folder that keeps each finished piece of work."""

    out: Path
    trials: int
    target_trials: int
    most_steps: int
    folds: int

    def remember(self, name: str, compute: Callable[[], Any]) -> Any:
        file = self.folder(f"{name}.json")
        if not file.exists():
            started, found = time.perf_counter(), compute()
            file.parent.mkdir(parents=True, exist_ok=True)
            unfinished = file.with_suffix(".part")
            unfinished.write_text(json.dumps(found, indent=1))
            unfinished.replace(file)
            print(f"{name}: {time.perf_counter() - started:.0f} s", file=sys.stderr)
        return json.loads(file.read_text())

    def folder(self, name: str) -> Path:
        return self.out / f"steps-{self.most_steps}" / name

    def run(self, cell: Cell, measure: Callable[[Tested], Figures]) -> pd.DataFrame:
        """One row per fold. Tables that measure the same cell share its search."""
        limit = "" if cell.max_rnd is None else f"-rnd-{cell.max_rnd:.4f}"
        model = cell.model.lower().replace(".", "").replace(" ", "-") + "-classifies" * cell.classifies
        found = []
        for fold in range(self.folds):
            name = f"{cell.data}/{model}{limit}-trials-{cell.trials}/fold-{fold}"
            compute = functools.partial(self._measure, cell, fold, name, measure)
            found.append(self.remember(f"{name}/{measure.__name__}", compute))
        return pd.DataFrame(found)

    def _measure(self, cell: Cell, fold: int, name: str, measure: Callable[[Tested], Figures]) -> Figures:
        frame, task = _load(cell.data)
        if cell.model == "FairNF" and cell.data in ("adult", "bank"):  # As in thesis 5.4.3.
            categories = frame.drop(columns=[task.label, *task.sensitive]).select_dtypes(exclude="number")
            task = dataclasses.replace(task, drop=tuple(categories))
        known, test = folds(frame, task, count=OUTER_FOLDS)[fold]
        training, validation = split(known, task, fractions=(0.75, 0.25))
        schema, model = Schema.infer(training, task), None
        if cell.model != UNTRAINED:
            hypermodel, directory = self._hypermodel(cell, schema, fold), self.folder(f"{name}/search")
            model = search(hypermodel, training, validation, directory=directory, trials=cell.trials).model()
        return measure(Tested(model, schema, test, cell.k)) | frame.attrs

    def _hypermodel(self, cell: Cell, schema: Schema, seed: int) -> FairHyperModel:
        method = _METHODS[cell.model.removesuffix(" n.").removesuffix(" gap")]
        settings: dict[str, Any] = {"curves": False} if method == "direct-ranker" else {}
        weights = dict.fromkeys(
            ("auc", "statistical_parity") if cell.classifies else ("ndcg", "rnd", "gpa"), 1
        )
        return FairHyperModel(
            schema,
            method,
            budget=metrics.Budget(max_rnd=cell.max_rnd),
            weights={"ndcg": 1} if cell.max_rnd is not None or method == "direct-ranker" else weights,
            space=_space(method, self.most_steps) | (_GAP_SPACE if cell.model.endswith(" gap") else {}),
            settings=settings | ({"noise": "fixed"} if cell.model.endswith(" n.") else {}),
            k=cell.k,
            seed=seed,
        )


def _space(method: str, most_steps: int) -> dict[str, Any]:
    """Layer sizes stay at their defaults, because each new shape costs as much as ten trials."""
    if method == "fairnf":
        steps = (most_steps // 100 + 1, most_steps // 3 + 2)
        return {"fairness_weight": (0.01, 1000.0), "learning_rate": (0.0001, 0.01), "steps": steps}
    space: dict[str, Any] = {"learning_rate": (0.003, 0.03), "steps": (most_steps // 4, most_steps)}
    if method != "direct-ranker":
        space["fairness_weight"] = (0.3, 300.0 if method == "deltr" else 30.0)
    return space


@functools.cache
def _load(data: str) -> tuple[pd.DataFrame, Task]:
    if data == "letor":
        file = Path(os.environ.get("TF_FAIR_DATA", ".")) / "letor" / "test.txt"
        if not file.exists():
            raise InputError(f"Save a test file of LETOR 4.0 as {file}, or set TF_FAIR_DATA.")
        frame = read_table(file)
        # LETOR has no people in it, so a feature is given up to make two groups.
        feature = frame.pop("f41")
        frame["half"] = np.where(feature > feature.median(), "upper", "lower")
        return frame, Task("label", "half", protected="lower", query="qid")
    frame, task = load_dataset(data)
    if data == "wiki":
        # A plain sample would leave the probes a dozen comments of the protected group.
        is_protected = frame[task.sensitive[0]] == task.protected
        others = frame[~is_protected].sample(WIKI_ROWS - is_protected.sum(), random_state=0)
        frame = frame[is_protected | frame.index.isin(others.index)]
    return frame, task


def ranking(tested: Tested) -> Figures:
    """The model's own order of the test rows."""
    labels, groups, queries = (
        getattr(tested.schema.targets(tested.rows), part) for part in ("labels", "groups", "queries")
    )
    scores = (
        tested.model.predict(tested.rows) if tested.model else np.random.default_rng(0).random(len(labels))
    )
    return {
        "1-rND": 1 - metrics.rnd(scores, groups, queries=queries),
        "1-GPA": 1 - metrics.gpa(scores, labels, groups, queries=queries),
        "nDCG": metrics.ndcg(scores, labels, queries=queries, k=tested.k, gain=tested.schema.label.gain),
    }


def probes(tested: Tested) -> Figures:
    """What outside models read from the representation of the test rows."""
    rows, targets = tested.rows, tested.schema.targets(tested.rows)
    columns = [column.name for column in tested.schema.features]
    features = tested.model.represent(rows) if tested.model else rows[columns]
    leakage = measure_leakage(features, targets.groups, labels=targets.labels, k=tested.k)
    found = {"strongest AUC": leakage.auc, "largest group": np.bincount(targets.groups).max() / len(rows)}
    for target, table in (("group", leakage.probes), ("label", leakage.label_models)):
        for model, figures in table.iterrows():
            found |= {f"{target}/{model}/{metric}": value for metric, value in figures.items()}
    return found


def priors(tested: Tested) -> Figures:
    """Each group's mean number of prior offences on COMPAS, before and after correction."""
    assert tested.model is not None
    original = tested.rows.groupby("race")["priors_count"].mean()
    corrected = original + tested.model.mean_corrections(tested.rows)["priors_count"]
    found: Figures = {}
    for state, means in (("original", original), ("corrected", corrected)):
        means["difference"] = means["African-American"] - means["Caucasian"]
        found |= {f"{state}/{group}": float(mean) for group, mean in means.items()}
    return found
