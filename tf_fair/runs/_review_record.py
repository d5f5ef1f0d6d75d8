"""What alternatives.json holds of a review's sources and candidates."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tf_fair._version import __version__
from tf_fair.budgets import Sample
from tf_fair.budgets._incumbent import Incumbent
from tf_fair.budgets._logs import selected_label
from tf_fair.budgets._proof import Candidates, Scored
from tf_fair.budgets.limits import ImpactRatio
from tf_fair.budgets.samples._bootstrap import TAIL
from tf_fair.metrics._arrays import divide
from tf_fair.report._harms import where_four_fifths_fails
from tf_fair.report._headline import badge
from tf_fair.runs._job import Job
from tf_fair.runs.remedies._remedy import Path, Remedy
from tf_fair.tuning import SearchResult

OWN_COLUMN = "The scores are your own, so what they do with the group is not known here."
NOT_VIABLE = (
    "The search found no viable alternative, and this is its nearest candidate: see alternatives.html."
)


class Source(NamedTuple):
    """A remedy's path, or a user's own column as a path of one step."""

    name: str
    path: Path
    remedy: Remedy | None = None
    settings: Mapping[str, Any] = {}
    search: SearchResult | None = None


class Tested(NamedTuple):
    source: Source
    candidates: Candidates
    held_out: Scored
    step: int
    is_viable: bool
    faults: list[str]
    steps: list[dict[str, float]]


def record_of(
    job: Job, incumbent: Incumbent, tested: Sequence[Tested], kept: Tested, report: Mapping[str, Any]
) -> dict[str, Any]:
    card, task = report["model_card"], job.parts.schema.task
    sample = kept.candidates.sample(kept.step, kept.held_out, kept.candidates.resamples)
    loss = incumbent.loss(sample)
    return {
        **{name: card[name] for name in ("date", "data", "command", "label", "seed")},
        "tf_fair_version": __version__,
        "fingerprint": card["data_fingerprint"],
        "rows": {"seen": len(job.parts.seen), "held_out": len(job.parts.test)},
        "sensitive": [partition.title for partition in sample.population.held],
        "high_is_bad": task.high_is_bad,
        "cut": (job.plan.selection or job.aims["selection"]).titles[0],
        "limits": [
            {name: one[name] for name in ("metric", "limit", "at_least")}
            for one in (report["budget"] or {}).get("limits", ())
        ],
        "max_loss": incumbent.max_loss,
        "least_ratio": incumbent.least_ratio,
        "confidence": kept.candidates.budget.proof_confidence,
        "recommended": kept.source.name if kept.is_viable else None,
        "incumbent": {"title": card["incumbent"], **figures_of(incumbent.held_out)},
        "loss": {
            "value": loss[0],
            "interval": np.nanquantile(loss[1:], [TAIL, 1 - TAIL]) if np.isfinite(loss[0]) else None,
        },
        "sources": [_describe(one, one is kept) for one in tested],
        "groups": _rates(sample, incumbent.held_out),
        "remedy": report["remedy"],
        "counts_successes": report["setup"]["label_kind"] == "binary" and not task.high_is_bad,
        "audit_badge": badge(report),
        "cautions": [
            *where_four_fifths_fails(report),
            *(caution for caution in report["cautions"] if caution != NOT_VIABLE),
        ],
        "findings": {topic: report["findings"].get(topic, []) for topic in ("remedy", "harm")},
    }


def selected_share(sample: Sample) -> float:
    return float(np.average(sample.selected[0], weights=sample.weights))


def figures_of(sample: Sample) -> dict[str, float]:
    return {
        "impact_ratio": ImpactRatio().measure(sample).value,
        "selected_label": selected_label(sample)[0],
        "selected_share": selected_share(sample),
    }


def _describe(tested: Tested, is_kept: bool) -> dict[str, Any]:
    source = tested.source
    return {
        "name": source.name,
        "remedy": source.remedy and source.remedy.name,
        "sentence": source.remedy.sentence if source.remedy else OWN_COLUMN,
        "method": source.path.model.method,
        "trials": source.search and len(source.search.trials),
        "step": tested.step,
        "is_viable": tested.is_viable,
        "is_kept": is_kept,
        "faults": tested.faults,
        "steps": tested.steps,
    }


def _rates(sample: Sample, incumbent: Sample) -> list[dict[str, Any]]:
    """Each group's rate of the favourable decision at the first cut."""
    tables = []
    for partition in sample.population.partitions:
        rates = [
            divide(one.tally(one.selected[0])[0], one.tally()[0])
            for one in (sample.by(partition), incumbent.by(partition))
        ]
        now, before = (1 - rate if sample.population.high_is_bad else rate for rate in rates)
        rows = zip(partition.names, partition.sizes, now, before, strict=False)
        keys = ("name", "rows", "rate", "incumbent")
        tables.append(
            {"title": partition.title, "groups": [dict(zip(keys, row, strict=True)) for row in rows]}
        )
    return tables
