"""Every figure of one scorer, and the same figures for random orders."""

from dataclasses import dataclass

import numpy as np

from tf_fair.audit._bootstrap import Bootstrap, Estimate
from tf_fair.audit._decision_figures import measure_decisions
from tf_fair.audit._pair_figures import PairFigures, measure_pairs
from tf_fair.audit._ranking_figures import Representation, measure_ndcg, measure_representation
from tf_fair.audit._rule import Decisions
from tf_fair.audit._sample import Sample
from tf_fair.metrics import random_ndcg

_CONSTANT = "The score is the same throughout each list, so it ranks no one and cannot be called fair."
_RANKING_FAIRNESS = ("rnd", "gpa", "exposure_ratio", "ndkl")
_ROWS_OF_RANDOM_ORDERS = 300_000


@dataclass(frozen=True)
class Measurement:
    """What `measure` finds. `pairs` is None without ordered labels."""

    metrics: dict[str, Estimate]
    representation: Representation
    pairs: PairFigures | None

    @property
    def values(self) -> dict[str, float | None]:
        return {key: estimate.value for key, estimate in self.metrics.items()}

    @property
    def intervals(self) -> dict[str, tuple[float, float] | None]:
        return {key: estimate.interval for key, estimate in self.metrics.items()}


def measure(
    sample: Sample, bootstrap: Bootstrap, decisions: Decisions | None, k: int, top: int
) -> Measurement:
    """Measures one scorer: nDCG at `k`, the groups' shares of the first `top` places, and all the rest."""
    label, pairs = sample.population.label, None
    if label is None or np.isnan(sample.labels).all():
        ndcg = auc = gpa = Estimate(reason="There are no labels. Name their column with --label.")
    elif label.kind == "nominal":
        ndcg = auc = gpa = Estimate(
            reason="The label's classes have no order. Name the best with --positive."
        )
    else:
        labelled = sample.labelled()
        pairs = measure_pairs(labelled, bootstrap)
        ndcg, auc, gpa = measure_ndcg(labelled, bootstrap, k, label.gain), pairs.auc, pairs.gpa
    representation = measure_representation(sample, bootstrap, top)

    found = {**representation.metrics, "gpa": gpa}
    metrics = {f"ndcg@{k}": ndcg, "auc": auc}
    for key in _RANKING_FAIRNESS:
        is_hollow = sample.is_constant and found[key].value is not None
        metrics[key] = Estimate(reason=_CONSTANT) if is_hollow else found[key]
    metrics |= measure_decisions(sample, bootstrap, decisions, sample.population.groups)[0]
    return Measurement(metrics, representation, pairs)


def random_order_count(rows: int) -> int:
    """Long tables need few random orders, because each one is already close to their mean."""
    return int(np.clip(_ROWS_OF_RANDOM_ORDERS // rows, 2, 50))


def measure_random_order(
    sample: Sample, decisions: Decisions | None, k: int, rng: np.random.Generator
) -> dict[str, float | None]:
    """What each metric averages when places, and the decisions that go with them, are dealt by lot."""
    as_it_is = Bootstrap.draw(1, 0, rng)
    draws = [
        measure(sample.in_random_order(rng), as_it_is, decisions, k, k).values
        for _ in range(random_order_count(len(sample.rows)))
    ]
    means: dict[str, float | None] = {}
    for key in draws[0]:
        values = [value for draw in draws if (value := draw[key]) is not None]
        means[key] = float(np.mean(values)) if values else None
    if means["auc"] is not None and sample.population.label is not None:
        labelled, gain = sample.labelled(), sample.population.label.gain
        means["auc"] = 0.5
        means[f"ndcg@{k}"] = random_ndcg(labelled.labels, queries=labelled.ranking.lists, k=k, gain=gain)
    return means
