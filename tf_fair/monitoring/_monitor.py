"""Checks new rows against a run."""

import datetime
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from tf_fair._checks import check_number
from tf_fair.audit._evidence import ModelEvidence
from tf_fair.audit._people import examine_people
from tf_fair.audit.sections._rates import compare_everywhere, favoured_by
from tf_fair.audit.sections._significance import why_untested
from tf_fair.audit.sections._strata import strata_section
from tf_fair.budgets import Budget
from tf_fair.budgets._people import People, with_people
from tf_fair.budgets.limits._impact_ratio import ImpactRatio
from tf_fair.data import Schema
from tf_fair.data._frames import Frame, as_frame
from tf_fair.data._names import find_columns
from tf_fair.errors import InputError
from tf_fair.monitoring._changes import Change, Onset, Timeline
from tf_fair.monitoring._drift import Comparison, compare_histogram, compare_input, judge_drift
from tf_fair.monitoring._findings import Findings
from tf_fair.monitoring._groups import judge_groups
from tf_fair.monitoring._inputs import Input, Usual, read_inputs
from tf_fair.monitoring._limits import WatchedLimit
from tf_fair.monitoring._log import Log
from tf_fair.monitoring._notes import notes
from tf_fair.monitoring._people import Logged, clusters_of, read_logged
from tf_fair.monitoring._quality import qualities
from tf_fair.monitoring._reference import Reference
from tf_fair.monitoring._run import Launched, check_run, describe_run, folder_of, stored_budget, watch_of
from tf_fair.monitoring._watch import Watch

# How the chance of a false alarm is shared out. A broken limit is what must be found soonest.
_FOR_LIMITS, _FOR_GROUPS, _FOR_QUALITY, _FOR_DRIFT = 0.7, 0.05, 0.1, 0.15
# Taken as the share that is selected, where a run does not say.
_FEW_SELECTED = 0.02


def monitor(
    run: Launched,
    frame: Frame,
    *,
    time: str | None = None,
    max_drift: float = 0.1,
    confidence: float = 0.95,
    source: str | os.PathLike[str] | Sequence[str] = (),
    **people: Unpack[People],
) -> Findings:
    """Checks new rows for drift and, if they have groups and labels, each limit and the model's quality.

    Run it as often as you like on a log that grows at its end. If nothing is wrong, the chance that any of
    those runs raises an alarm is at most `1 - confidence`.

    Args:
        run: From `train`, `tune`, `adjust`, `prove` or `load_run`.
        frame: The log. It needs the features; the sensitive columns and the label are used if it has them.
        time: The column of dates, months or numbers that orders the rows. Without it they are judged only as
            a whole.
        max_drift: The drift that is not material, as the share of rows that would have to move for a
            column to look as it did in training.
        confidence: Of the promise above.
        source: The log's file, and then any flags that read it, for the page's heading and its commands.
        **people: `within`, `person`, `count`, `group_probability` and `min_group_share`, if not as stored.

    Example:
        `monitor(load_run("runs/hiring"), applicants, time="applied").save("checks/today")`
    """
    check_run(run)
    check_number("max_drift", max_drift, most=1)
    check_number("confidence", confidence, least=0.5, most=0.9999)
    frame, model, report, chance = as_frame(frame), run.model, run.report.to_dict(), 1 - confidence
    if not len(frame):
        raise InputError("There are no rows to monitor.")
    schema: Schema = model.schema
    task, budget = with_people(schema.task, stored_budget(report), **people)
    find_columns(frame, [str(name) for role in ("within", "person", "count") if (name := people.get(role))])
    logged = read_logged(frame, task, budget, schema, getattr(model, "position_bias", None))
    log = Log.of(frame, time, logged.people.rows, clusters_of(logged.people))
    watch = watch_of(model, frame, logged, log, report["setup"]["k"])
    reference = Reference.of_run(folder_of(run), schema, report["model_card"] or {})

    sources = [Input(None, watch.scores[log.rows]), *read_inputs(schema, frame, log.rows)]
    timeline = Timeline(log, watch.partitions)
    changes = _changes(timeline, sources, reference)
    onsets = timeline.onsets_of(watch.ranks if watch.selected is None else watch.selected, changes)
    kept_both = task.group_probability == schema.task.group_probability and bool(run.report.budget_met)
    limits = _judge_limits(watch, budget, logged, onsets, chance, kept_both)
    recent = slice(next(filter(None, [entry.pop("recent_start") for entry in limits]), 0), None)
    # Figures of one long list cannot be set beside those of many short ones.
    watched = list(qualities(watch, report, reference.label_skew)) if logged.task.query == task.query else []
    examined, cautions = _examine(frame, logged, watch, budget, schema, recent)
    asked = {"max_drift": max_drift, "confidence": confidence}
    return Findings.of(
        setup=_describe_log(logged, log, schema)
        | describe_run(run)
        | asked
        | {"source": _as_arguments(source)},
        **_describe_scores(sources[0], log, report["score_histogram"]),
        drift=_judge_drift(list(_comparisons(sources, reference, report)), log, reference, max_drift, chance),
        changes=[change.entry for change in changes],
        limits=limits,
        groups=list(judge_groups(watch, frame, schema, chance * _FOR_GROUPS / 2, is_limited=bool(budget))),
        decisions=None if logged.obstacle else _decisions(watch, recent),
        quality=[one.judge(watch, chance * _FOR_QUALITY / len(watched)) for one in watched],
        **examined,
        notes=[*notes(report, schema, reference, logged, log), *cautions],
    )


def _as_arguments(source: str | os.PathLike[str] | Sequence[str]) -> list[str]:
    return [os.fspath(source)] if isinstance(source, str | os.PathLike) else list(source)


def _describe_log(logged: Logged, log: Log, schema: Schema) -> dict[str, Any]:
    has_labels = not np.isnan(logged.people.labels).all()
    return {
        **log.span(slice(None)),
        **{
            role: getattr(logged.task, role)
            for role in ("weight", "high_is_bad", "within", "person", "count")
        },
        "time": log.time,
        "has_dates": log.unit is not None,
        "date": datetime.date.today().isoformat(),
        "label": schema.task.label,
        "label_kind": schema.label.kind,
        "has_labels": has_labels,
        "is_complete": logged.has_every_column and has_labels,
        "kinds": schema.summary()["kind"].to_dict(),
        "untested": why_untested(logged.people),
    }


def _describe_scores(scores: Input, log: Log, held_out: Mapping[str, Any]) -> dict[str, Any]:
    histogram = compare_histogram(scores, held_out)
    return {
        "periods": [
            log.span(part) | {"score_quartiles": np.quantile(scores.values[part], [0.25, 0.5, 0.75])}
            for part in log.periods
        ],
        "score_histogram": {
            "edges": held_out["edges"],
            "held_out": np.diff(histogram.low, prepend=0),
            "log": histogram.shares(slice(None)),
        },
    }


def _changes(timeline: Timeline, sources: Sequence[Input], reference: Reference) -> list[Change]:
    """The clearest first, and the scores after the inputs that they follow from."""
    usual = {"": reference.scores or Usual(), **reference.inputs}
    found = (timeline.changes(one, usual[one.key], reference.means.get(one.key, {})) for one in sources)
    return sorted(itertools.chain(*found), key=lambda one: (one.entry["column"] is None, -one.strength))


def _judge_drift(
    comparisons: Sequence[Comparison], log: Log, reference: Reference, allowed: float, chance: float
) -> list[dict[str, Any]]:
    each, size = chance * _FOR_DRIFT / len(comparisons), reference.cluster_size or log.cluster_size()
    return [
        judge_drift(one, log, allowed=allowed, chance=each, reference_cluster=size) for one in comparisons
    ]


def _comparisons(
    sources: Sequence[Input], reference: Reference, report: Mapping[str, Any]
) -> Iterator[Comparison]:
    scores, *inputs = sources
    if reference.scores is None:
        # The histogram leaves out the rows of unknown group.
        unknown = report["setup"].get("unknown_rows", 0) / report["setup"]["rows"]
        yield compare_histogram(scores, report["score_histogram"]).lacking(unknown)
    else:
        yield from compare_input(scores, Usual(quantiles=reference.scores.quantiles), reference.held_out)
    for source in inputs:
        for comparison in compare_input(source, reference.inputs[source.key], reference.rows):
            yield comparison.lacking(reference.unlabelled)


def _judge_limits(
    watch: Watch,
    budget: Budget | None,
    logged: Logged,
    onsets: Sequence[Onset],
    chance: float,
    kept_both: bool,
) -> list[dict[str, Any]]:
    """One that cannot be measured is an alarm too, unless the log lacks groups, labels or length."""
    if budget is None or not watch.recorded:
        return []
    shares = watch.rule.selection.shares if watch.rule and watch.rule.selection else ()
    rarest = min((min(share, 1 - share) for share in shares), default=_FEW_SELECTED)
    is_long = rarest * len(watch.log) / watch.log.cluster_size() > -np.log(chance * _FOR_GROUPS / 2)
    has_groups = all(np.count_nonzero(one.totals()) > 1 for one in watch.held(watch.whole))
    obstacle = logged.obstacle or (
        None if has_groups else "The rows hold fewer than two of the run's groups."
    )
    entries = []
    for limit, allowed in budget.rules.items():
        entry = WatchedLimit(watch, limit, allowed, kept_both).judge(
            chance * _FOR_LIMITS / len(budget.rules), onsets, obstacle
        )
        is_blind = entry["value"] is None and has_groups and is_long and not entry["needs_labels"]
        entries.append(entry | {"alarm": entry["alarm"] or is_blind or bool(logged.obstacle)})
    return entries


def _decisions(watch: Watch, part: slice) -> dict[str, Any] | None:
    """Each group's rate at each cut, in the shape of a report's `cuts`."""
    sample = watch.sample(part) or watch.whole
    partitions = [one for one in sample.population.divisions if one.title in watch.recorded]
    cuts = [
        {
            "rule": cut.rule,
            "scores": compare_everywhere(
                sample, partitions, favoured_by(sample, cut), ImpactRatio(), is_chosen=True
            ),
        }
        for cut in sample.cuts
        if len(cut.classes) == 2
    ]
    return watch.log.span(watch.entries(part)) | {"cuts": cuts} if cuts else None


def _examine(
    frame: pd.DataFrame, logged: Logged, watch: Watch, budget: Budget | None, schema: Schema, recent: slice
) -> tuple[dict[str, Any], Sequence[str]]:
    """What an audit says of the people's strata, repeats and estimated groups, and its cautions."""
    if not logged.has_every_column:
        return {"strata": None, "estimates": None, "reversals": []}, []
    entries, evidence = examine_people(
        frame, logged.task, watch.log.time or "", watch.whole, budget, ModelEvidence(schema=schema), ()
    )
    if recent.start and (sample := watch.sample(recent)):
        entries["strata"] = strata_section(sample, budget)
    return entries, evidence.cautions
