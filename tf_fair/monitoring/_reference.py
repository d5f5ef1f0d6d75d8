"""What a run remembers of its own rows, with and without a label, for `monitor` to compare new ones with."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tf_fair._files import read_versioned_json, reading
from tf_fair.budgets import Budget
from tf_fair.budgets.samples._population import Population
from tf_fair.budgets.samples._reading import read_population
from tf_fair.data import CategoricalColumn, Schema
from tf_fair.data._limits import MAX_CATEGORIES
from tf_fair.monitoring._changes import Means, means_by_group
from tf_fair.monitoring._inputs import Input, Usual, read_inputs
from tf_fair.monitoring._log import cluster_size
from tf_fair.monitoring._people import clusters_of
from tf_fair.report._report import as_json_data

REFERENCE_FILE = "model/reference.json"

_FORMAT_VERSION = 1
_QUANTILES = np.linspace(0, 1, 129)
_MOST_PEOPLE = 200_000


@dataclass(frozen=True)
class Reference:
    """Earlier releases stored none, and their schema and report stand in for it.

    Attributes:
        rows: How many people the inputs were described from.
        inputs: By column.
        scores: The held-out rows', of which there were `held_out`.
        means: By column, with "" for the scores, and then by `Series.key`.
        cluster_size: How many rows the average row's list or person had. None if it was not recorded.
        label_skew: See `label_skew`. None if it was not recorded.
        unlabelled: The share of the run's rows that `inputs` leaves out.
    """

    rows: int
    inputs: Mapping[str, Usual]
    scores: Usual | None = None
    held_out: int = 0
    means: Mapping[str, Mapping[str, Means]] = field(default_factory=dict)
    cluster_size: float | None = None
    label_skew: float | None = None
    unlabelled: float = 0.0

    @classmethod
    def describe(
        cls, schema: Schema, budget: Budget | None, seen: pd.DataFrame, test: pd.DataFrame, scores: np.ndarray
    ) -> "Reference":
        """From the rows that made a run, those that were held out, and the latter's scores."""
        people, held_out = (
            _thinned(read_population(rows, schema.task, budget=budget, schema=schema, as_trained=True))
            for rows in (seen, test)
        )
        sources = [(one, people) for one in read_inputs(schema, seen, people.rows)]
        sources.append((Input(None, scores[held_out.rows]), held_out))
        usual, means = {}, {}
        for source, whose in sources:
            usual[source.key] = _describe(source)
            means[source.key] = {
                one.key: means_by_group(one.values, whose.divisions)
                for one in source.series(usual[source.key])
            }
        return cls(
            rows=len(people.rows),
            scores=usual.pop(""),
            inputs=usual,
            held_out=len(held_out.rows),
            means=means,
            cluster_size=cluster_size(clusters_of(people)),
            label_skew=label_skew(scores[held_out.rows], held_out.labels),
        )

    @classmethod
    def of_run(cls, folder: Path | None, schema: Schema, card: Mapping[str, Any]) -> "Reference":
        if folder is not None and (path := folder / REFERENCE_FILE).exists():
            stored = read_versioned_json(path, _FORMAT_VERSION)
            with reading(path):
                inputs = {name: Usual(**one) for name, one in stored["reference"]["inputs"].items()}
                scores = Usual(**stored["reference"]["scores"])
                return cls(**stored["reference"] | {"inputs": inputs, "scores": scores})
        splits = card.get("splits") or {}
        lacking = splits.get("unlabelled", 0)
        return cls(
            rows=sum(schema.group_sizes),
            inputs={column.name: Usual.in_schema(column) for column in schema.features},
            label_skew=None if lacking else 0.0,
            unlabelled=lacking and lacking / (lacking + splits["training"] + splits["validation"]),
        )

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": _FORMAT_VERSION, "reference": as_json_data(asdict(self))}


def label_skew(scores: np.ndarray, labels: np.ndarray) -> float:
    """How far the mean rank, from 0 to 1, of the rows with a label is above that of all rows."""
    ranks = pd.Series(scores).rank(pct=True).to_numpy()
    return 0.0 if np.isnan(labels).all() else float(ranks[~np.isnan(labels)].mean() - ranks.mean())


def _thinned(people: Population) -> Population:
    if len(people.rows) <= _MOST_PEOPLE:
        return people
    return people.take(
        np.sort(np.random.default_rng(0).choice(len(people.rows), _MOST_PEOPLE, replace=False))
    )


def _describe(source: Input) -> Usual:
    present, missing = source.values[~source.is_missing], float(source.is_missing.mean())
    if source.texts is None and len(present):
        return Usual(missing, quantiles=tuple(np.quantile(present, _QUANTILES, method="nearest").tolist()))
    if source.texts is None or not isinstance(source.column, CategoricalColumn):
        return Usual(missing)
    shares = pd.Series(source.texts[present]).value_counts(normalize=True).iloc[:MAX_CATEGORIES]
    return Usual(missing, categories=tuple(shares.index), shares=tuple(shares.tolist()))
