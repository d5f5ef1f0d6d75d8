"""The figure that a limit on leakage judges: the best that any of several probes does on any group."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tf_fair.budgets import Budget
from tf_fair.budgets.samples._bootstrap import Estimate
from tf_fair.budgets.samples._population import Partition
from tf_fair.budgets.samples._reading import population_of
from tf_fair.data import Schema, Targets
from tf_fair.data._messages import listing

_FEWEST_ROWS = 4
_FEW_POINTS = 256
_LEAST_DRAWS = 50_000
# Trials run in threads, and `probing` changes settings of the whole process.
_ONE_AT_A_TIME = threading.Lock()


class Revealed(NamedTuple):
    """Some rows' representation `[rows, width]` with their score as a last column, and who they are."""

    points: np.ndarray
    targets: Targets


class Strongest(NamedTuple):
    """The highest AUC, the probe that reached it and the group that it told from everyone else."""

    estimate: Estimate
    probe: str | None = None
    group: str | None = None


class _Rows(NamedTuple):
    points: np.ndarray
    identities: np.ndarray  # Equal where rows' points are, to the last bit.
    groups: np.ndarray
    weights: np.ndarray

    def take(self, index: np.ndarray) -> "_Rows":
        return _Rows(*(part[index] for part in self))


def strongest_probe(
    schema: Schema, seen: Revealed, tested: Revealed, budget: Budget, *, seed: int, is_quick: bool = False
) -> Strongest:
    """Probes learn from all the `seen` rows, and are measured on the `tested` ones.

    An encoder may hide the group only on the rows that trained it. So other probes learn from each half of
    the tested rows, and are measured on the other. `is_quick` keeps to the trees and the lookup.
    """
    from tf_fair.audit.leakage import _probes

    points = np.vstack([seen.points, tested.points])
    distinct, identities = np.unique(points, axis=0, return_inverse=True)
    # Of a few points a lookup reads all that there is, and the score is enough for the others to smooth.
    points = (points[:, -1:] if len(distinct) <= _FEW_POINTS else points).astype(np.float64)
    weights = np.concatenate(
        [
            np.ones(len(one.points)) if one.targets.weights is None else one.targets.weights
            for one in (seen, tested)
        ]
    )
    is_tested, rng, found = np.arange(len(points)) >= len(seen.points), np.random.default_rng(seed), []
    for before, after in _divisions(schema, seen.targets, tested.targets, budget):
        names, rows = (
            after.names,
            _Rows(points, identities.ravel(), np.append(before.codes, after.codes), weights),
        )
        is_usable = (rows.groups < len(names)) & (weights > 0)
        known, test = rows.take(is_usable & ~is_tested), rows.take(is_usable & is_tested)
        sizes = np.minimum(*(np.bincount(one.groups, minlength=len(names)) for one in (known, test)))
        if small := [name for name, size in zip(names, sizes, strict=True) if size < _FEWEST_ROWS]:
            advice = "Add rows, merge small groups or give --min-group-share."
            return Strongest(Estimate(reason=f"Too few rows are of {listing(small)} to probe. {advice}"))
        if len(names) < 2:
            continue
        test = test.take(np.lexsort((rng.random(len(test.groups)), test.groups)))
        halves = [np.arange(start, len(test.groups), 2) for start in (0, 1)]
        with _ONE_AT_A_TIME, _probes.probing():
            chances = _chances(known, test, seed, is_quick)
            crossed = [
                _chances(test.take(one), test.take(other), seed, True)
                for one, other in (halves[::-1], halves)
            ]
        for name in crossed[0]:
            both = np.vstack([half[name] for half in crossed])
            chances[f"{name} within the held-out rows"] = both[np.argsort(np.concatenate(halves))]
        found += [
            Strongest(_auc(one[:, code], test.groups == code, test.weights), probe, group)
            for probe, one in chances.items()
            for code, group in enumerate(names)
            if len(names) > 2 or code == np.argmin(sizes)
        ]
    nothing = Strongest(Estimate(reason="Too few groups are held to the limit."))
    return max(found, key=lambda one: one.estimate.value or 0, default=nothing)


def _divisions(
    schema: Schema, seen: Targets, tested: Targets, budget: Budget
) -> Iterator[tuple[Partition, Partition]]:
    """Hiding each crossed group from the rest does not hide each column, so those are always probed."""
    for separately in dict.fromkeys([budget.separately, budget.separately or len(schema.memberships()) > 1]):
        before, after = (
            population_of(schema, one, replace(budget, separately=separately)) for one in (seen, tested)
        )
        yield from zip(replace(before, exempt=after.exempt).held, after.held, strict=True)


def _chances(known: _Rows, test: _Rows, seed: int, is_quick: bool) -> dict[str, np.ndarray]:
    """Each probe's `[rows, groups]`."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    from tf_fair.audit.leakage import _probes

    counts = np.zeros((max(known.identities.max(), test.identities.max()) + 1, known.groups.max() + 1))
    np.add.at(counts, (known.identities, known.groups), known.weights / known.weights.mean())
    if np.ptp(known.weights):  # Not every probe takes weights. One row of each group is sure to stay.
        shares, draws = known.weights / known.weights.sum(), max(len(known.weights), _LEAST_DRAWS)
        drawn = np.random.default_rng(seed).choice(len(shares), draws, p=shares)
        known = known.take(np.append(drawn, np.unique(known.groups, return_index=True)[1]))
    probes: dict[str, Any] = (
        {} if is_quick else _probes.group_probes(len(known.groups), counts.shape[1], seed)
    )
    probes["large boosted trees"] = HistGradientBoostingClassifier(early_stopping=False, random_state=seed)
    found = {
        name: probe.fit(known.points, known.groups).predict_proba(test.points)
        for name, probe in probes.items()
    }
    # The trees' guess counts as one more row, and so answers for a point that is new.
    matches = counts[test.identities] + found["large boosted trees"]
    return found | {"lookup of exact values": matches / matches.sum(axis=1, keepdims=True)}


def _auc(chances: np.ndarray, is_member: np.ndarray, weights: np.ndarray) -> Estimate:
    from sklearn.metrics import roc_auc_score

    from tf_fair.audit.leakage._probes import group_auc

    plain, low, high = group_auc(chances[:, None], np.where(is_member, 0, 1))
    value = float(roc_auc_score(is_member, chances, sample_weight=weights))
    widening = np.sqrt(np.mean(weights**2)) / np.mean(weights)
    return Estimate.within(value, value - widening * (plain - low), value + widening * (high - plain))
