"""The report's account of leakage: the inputs beside the representation, and the strongest proxies."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tf_fair.audit._evidence import ModelEvidence
from tf_fair.audit.inputs._features import encode_columns
from tf_fair.audit.leakage._holdout import MOST_PROBE_ROWS, Holdout
from tf_fair.audit.leakage._leakage import Leakage, Outcomes, probe
from tf_fair.budgets import Sample
from tf_fair.budgets.samples._population import Population
from tf_fair.data._messages import listing
from tf_fair.errors import UndefinedMetricError
from tf_fair.metrics._information import as_matrix

_PROXY_BINS = 16
_MOST_PROXIES = 10


def leakage_section(
    frame: pd.DataFrame,
    population: Population,
    sample: Sample,
    features: Sequence[str],
    evidence: ModelEvidence,
    k: int,
    seed: int,
) -> tuple[dict[str, Any], list[str]]:
    """Returns the report's `leakage` and `proxies` entries, and any warnings."""
    leakage: dict[str, Any] = {"inputs": None, "representation": None}
    section: dict[str, Any] = {"leakage": leakage, "proxies": []}
    if not features and evidence.schema is None and evidence.representation is None:
        return section, []
    names = population.groups.names
    try:
        holdout = Holdout.draw(sample.groups, len(names), sample.ranking.lists, MOST_PROBE_ROWS, seed)
    except UndefinedMetricError as error:
        return section, [f"Leakage was not measured. {error}"]
    outcomes = Outcomes(sample.groups, names, sample.labels, population.label, sample.ranking.lists, k)
    rows = sample.rows[holdout.rows]

    blocks = encode_columns(frame.iloc[population.rows[rows]], evidence.schema, features)
    if blocks:
        leakage["inputs"] = _as_data(probe(np.hstack(list(blocks.values())), holdout, outcomes, seed))
        section["proxies"] = _strongest_proxies(blocks, holdout)
    if evidence.representation is not None:
        points = as_matrix(
            population.align(evidence.representation, "representation")[rows], "representation"
        )
        leakage["representation"] = _as_data(probe(points, holdout, outcomes, seed))
    skipped = [name for code, name in enumerate(names) if code not in holdout.probed]
    return section, [f"The probes leave out the smallest groups: {listing(skipped)}."] if skipped else []


def _as_data(leakage: Leakage) -> dict[str, Any]:
    return {
        **vars(leakage),
        "auc": leakage.auc,
        "strongest": leakage.strongest,
        "probes": leakage.probes.to_dict("index"),
        "label_models": leakage.label_models.to_dict("index"),
    }


def _strongest_proxies(blocks: dict[str, np.ndarray], holdout: Holdout) -> list[dict[str, Any]]:
    """How well each column alone predicts the group, by ridge regression on its categories, words or bins."""
    from tf_fair.audit.leakage._probes import group_auc, probing

    training, test = holdout.sides(holdout.groups >= 0)
    targets = np.eye(len(holdout.probed))[holdout.groups[training]]
    targets -= targets.mean(axis=0)
    proxies: list[dict[str, Any]] = []
    with probing():
        for name, block in blocks.items():
            design = np.hstack([_binned(block[:, 0], training), block[:, 1:]])
            known = design[training]
            weights = np.linalg.solve(known.T @ known + np.eye(design.shape[1]), known.T @ targets)
            value, *interval = group_auc((design[test] @ weights).round(12), holdout.groups[test])
            proxies.append({"column": name, "auc": value, "interval": interval})
    return sorted(proxies, key=lambda proxy: -proxy["auc"])[:_MOST_PROXIES]


def _binned(values: np.ndarray, training: np.ndarray) -> np.ndarray:
    """Indicators of equally full bins, so that a proxy need not rise or fall steadily to be found."""
    bins = int(np.clip(training.sum() // 20, 2, _PROXY_BINS))
    edges = np.unique(np.quantile(values[training], np.arange(1, bins) / bins))
    # Both sides, so that a value which many rows share gets a bin of its own.
    index = np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
    return (index[:, None] == np.unique(index)).astype(np.float64)
