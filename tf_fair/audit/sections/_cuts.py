"""Who is selected at each cut, and who is seen on the first page, under each scorer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tf_fair.audit.sections._rates import compare_everywhere, favoured_by
from tf_fair.budgets import Sample
from tf_fair.budgets._logs import selected_label
from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.limits._exposure_ratio import ExposureRatio
from tf_fair.budgets.limits._impact_ratio import ImpactRatio
from tf_fair.budgets.samples._bootstrap import CONFIDENCE
from tf_fair.budgets.samples._decisions import Decisions
from tf_fair.budgets.samples._population import Partition
from tf_fair.metrics._arrays import divide

_SCORERS = ("scores", "baseline", "with_group")
_DEPTHS = Selection((0.01, 0.05, 0.1, 0.2))
_SHORTEST_LISTS_TO_CUT = 100
_USUAL_PAGE = 10


def is_two_valued(sample: Sample) -> bool:
    """Whether the scores are decisions already, and so have neither depths nor a useful median."""
    return bool(np.isin(sample.scores, (sample.scores.min(), sample.scores.max())).all())


def cuts(samples: Mapping[str, Sample], partitions: Sequence[Partition]) -> list[dict[str, Any]]:
    """The report's `cuts`: the user's own, and then the usual depths that are not among them."""
    sample, chosen = samples["scores"], _cuts(samples, partitions, is_chosen=True)
    has_short_lists = sample.has_queries and _typical_length(sample) < _SHORTEST_LISTS_TO_CUT
    if sample.is_constant or is_two_valued(sample) or (not chosen and (sample.cuts or has_short_lists)):
        return chosen
    titles = [cut["title"] for cut in chosen]
    depths = Selection(
        tuple(share for share, top in zip(_DEPTHS.shares, _DEPTHS.titles, strict=True) if top not in titles)
    )
    if not depths.shares:
        return chosen
    cut_anew = {name: Rule(depths, ties_by_lot=not one.is_served).cut(one) for name, one in samples.items()}
    return chosen + _cuts(cut_anew, partitions, is_chosen=False)


def _cuts(
    samples: Mapping[str, Sample], partitions: Sequence[Partition], *, is_chosen: bool
) -> list[dict[str, Any]]:
    sample, found = samples["scores"], []
    for index, cut in enumerate(sample.cuts):
        if len(cut.classes) == 2:
            # Every scorer's decisions meet the same resamples, so that their differences are paired.
            decided = {name: one.cuts[index] for name, one in samples.items() if one.cuts}
            title = cut.rule.removeprefix("a place in the ").removesuffix(" of their list")
            found.append(
                {
                    "title": title if title != cut.rule else "decisions",
                    "rule": cut.rule,
                    "is_chosen": is_chosen,
                }
                | dict.fromkeys(_SCORERS)
                | {name: _at_cut(sample, partitions, one, cut, is_chosen) for name, one in decided.items()}
            )
    return found


def _at_cut(
    sample: Sample, partitions: Sequence[Partition], cut: Decisions, own: Decisions, is_chosen: bool
) -> dict[str, Any]:
    found = compare_everywhere(
        sample.deciding(cut), partitions, favoured_by(sample, cut), ImpactRatio(), is_chosen=is_chosen
    )
    labels, own_labels = (selected_label(sample.deciding(one)) for one in (cut, own))
    leads = (labels - own_labels)[1:]
    tails = [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]
    is_defined = not (sample.missing_order or np.isnan(labels[0] + own_labels[0]) or np.isnan(leads).all())
    return found | {
        "selected_label": labels[0] if is_defined else None,
        "label_lead": np.nanquantile(leads, tails) if is_defined and cut is not own else None,
    }


def first_page(samples: Mapping[str, Sample], partitions: Sequence[Partition]) -> dict[str, Any] | None:
    """The report's `first_page`. A `k` that takes in a whole typical list is no page, so 10 stands in."""
    sample = samples["scores"]
    if not sample.has_queries or sample.is_constant:
        return None
    k = sample.k if sample.k < _typical_length(sample) else min(sample.k, _USUAL_PAGE)
    pages = {name: _page(one, partitions, k) for name, one in samples.items()}
    return {"title": "first page", "k": k} | dict.fromkeys(_SCORERS) | pages


def _page(sample: Sample, partitions: Sequence[Partition], k: int) -> dict[str, Any]:
    ranking = sample.ranking
    attention = ranking.share_among_ties(ranking.discounts * (ranking.positions <= k))
    found = compare_everywhere(replace(sample, k=k), partitions, attention, ExposureRatio(), is_chosen=True)
    is_shown = ranking.depths < k - 1e-9
    for partition, table in zip(partitions, found["tables"], strict=True):
        groups, count = partition.codes[sample.rows], len(partition.names)
        members, shown = (ranking.total_by_group(groups, count, rows)[:, :-1] for rows in (None, is_shown))
        shares, page_shares = (divide(one.sum(axis=0), one.sum()) for one in (members, shown))
        for group, row in enumerate(table["groups"]):
            holds = members[:, group] > 0
            places, weights = (
                ranking.total(1 * (is_shown & (groups == group)))[holds],
                ranking.list_weights[holds],
            )
            row |= {
                "share": shares[group],
                "share_of_page": page_shares[group],
                "shut_out": divide(weights[places == 0].sum(), weights.sum()),
                "places": np.searchsorted(
                    np.bincount(places, weights).cumsum(), np.array([0.1, 0.5, 0.9]) * weights.sum()
                ),
            }
    return found


def _typical_length(sample: Sample) -> float:
    return float(np.median(sample.ranking.sizes))
