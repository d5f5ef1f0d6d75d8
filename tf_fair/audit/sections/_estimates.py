"""Both estimates of the impact ratio where groups are only estimated, and a test on rows of known group."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from tf_fair.audit.sections._non_answers import reads_like_non_answer
from tf_fair.budgets import Budget, Sample
from tf_fair.budgets._proof import ROUNDING
from tf_fair.budgets.limits._impact_ratio import ImpactRatio
from tf_fair.budgets.samples._bootstrap import TAIL
from tf_fair.budgets.samples._population import Partition
from tf_fair.budgets.samples._rates import FROM_BASELINE, LINEAR, WEIGHTED
from tf_fair.data import Task
from tf_fair.data._messages import quote
from tf_fair.data._names import get_column
from tf_fair.data.cells._distinct import Distinct, match_texts
from tf_fair.data.cells._missing import blank, blank_table
from tf_fair.data.schema._grouping import Grouping, recorded_column
from tf_fair.metrics._arrays import divide
from tf_fair.report._words import number

ASSUMPTION = (
    "The true figure lies between the two estimates if the probabilities are calibrated, and if the group "
    "itself and a high probability of it move the decisions the same way."
)
_FEWEST_KNOWN_ROWS = 100


def estimates_section(
    frame: pd.DataFrame, task: Task, sample: Sample, budget: Budget | None
) -> dict[str, Any] | None:
    """The report's `estimates`, or None if every group is known."""
    if not task.group_probability:
        return None
    flanks = ImpactRatio().measure(sample).by_estimator
    column = recorded_column(blank_table(frame, task.missing), task)
    return {
        "columns": dict(task.group_probability),
        **dict.fromkeys((WEIGHTED, LINEAR, FROM_BASELINE)),
        **{name: flank.estimate.to_dict() for name, flank in flanks.items()},
        "assumption": ASSUMPTION,
        "known": _on_known_rows(frame, task, column, sample, budget or Budget())
        if column and flanks
        else None,
    }


def _on_known_rows(
    frame: pd.DataFrame, task: Task, column: str, sample: Sample, budget: Budget
) -> dict[str, Any] | None:
    """Sets the recorded groups' ratio beside both estimates of it, all on the same rows and resamples."""
    table, people = blank_table(frame, task.missing), sample.population
    grouping = Grouping.find(table, Task(None, group_probability=task.group_probability))
    estimated = Partition.of_members(grouping, *grouping.read(table)).take(people.rows)
    cells = Distinct.of(blank(get_column(frame, column), task.missing))
    groups = match_texts(cells.texts, grouping.names)
    if len(grouping.names) > len(task.group_probability):
        is_answer = [not reads_like_non_answer(text) for text in cells.texts]
        groups = np.where((groups < 0) & is_answer, len(grouping.names) - 1, groups)
    codes = cells.per_row(groups, -1)[people.rows]
    known = np.flatnonzero((codes >= 0) & (estimated.codes < len(estimated.names)))
    if len(known) < _FEWEST_KNOWN_ROWS:
        return None
    exempt = [one.name for one in people.exempt]
    estimated = estimated.take(known).without(exempt)
    recorded = Partition.of(codes[known], grouping.names, column).without(exempt)
    sample, limit = sample.among(known), ImpactRatio()
    truth, both = limit.measure(sample, [recorded]), limit.measure(sample, [estimated])
    if not (truth.blocks and both.blocks):
        return None

    true, *flanks = (
        np.ma.masked_invalid(np.hstack([gaps.replicates for gaps, _ in figure.blocks]))
        for figure in (truth, *both.by_estimator.values())
    )
    reach = -special.ndtri(TAIL / true.shape[1])
    misses = [(miss[0] / miss[1:].std(axis=0)).filled(0) for miss in (true - flank for flank in flanks)]
    is_outside = (np.min(misses, axis=0) > reach) | (np.max(misses, axis=0) < -reach)
    is_wider = (abs(true[0]) > np.ma.stack([abs(flank[0]) for flank in flanks]).max(axis=0)).filled(False)
    least = budget.min_impact_ratio
    return {
        "column": column,
        "rows": len(known),
        "recorded": truth.estimate.to_dict(),
        **{name: flank.estimate.to_dict() for name, flank in both.by_estimator.items()},
        "is_calibrated": _is_calibrated(sample, recorded, estimated),
        "is_between": not is_outside.any(),
        "is_worse": bool((is_outside & is_wider).any())
        or (least is not None and truth.at_best(budget.proof_confidence) < min(least, both.value) - ROUNDING),
    }


def _is_calibrated(sample: Sample, recorded: Partition, estimated: Partition) -> bool:
    """Whether each group is as common as its probabilities say, both where they are high and where low."""
    chances = sample.by(estimated).probabilities
    assert chances is not None
    errors = (sample.by(recorded).groups[:, None] == np.arange(chances.shape[1])) - chances
    totals = sample.bootstrap.total_of(sample.units, np.hstack([errors * chances, errors * (1 - chances)]))
    return not (
        np.abs(divide(totals[0], totals[1:].std(axis=0))) > -special.ndtri(TAIL / totals.shape[1])
    ).any()


def describe_estimates(section: dict[str, Any]) -> list[str]:
    """What the estimates are, what they assume, and what the rows of known group say of that."""
    if section["weighted"] is None:
        return ["The groups are estimated, so only the rates of decisions can be compared between them."]
    known = section["known"]

    def both(figures: dict[str, Any]) -> str:
        weighted, linear = (number(figures[name]["value"], 2) for name in ("weighted", "linear"))
        return f"{weighted} by the weighted estimate and {linear} by the linear one"

    sentences = [
        f"The groups are estimated, and the impact ratio is {both(section)}. The worse one counts. "
        + ASSUMPTION
    ]
    if section[FROM_BASELINE] is not None:
        sentences.append(
            "A remedy can make them pull apart, so that is assumed only of the baseline, and a third "
            f"estimate counts too: {number(section[FROM_BASELINE]['value'], 2)}, from the baseline's linear "
            "estimate and the weighted one of the change."
        )
    if known is None:
        return [*sentences, f"It takes {_FEWEST_KNOWN_ROWS} rows of known group to test the assumption."]
    outcome = (
        "That is worse than the estimates allow"
        if known["is_worse"]
        else (
            "That does not contradict the assumption" if known["is_between"] else "That is not between them"
        )
    )
    calibration = "" if known["is_calibrated"] else " The probabilities are not calibrated on those rows."
    return [
        *sentences,
        f"On the {known['rows']:,} rows whose {quote(known['column'])} is known, the ratio is "
        f"{number(known['recorded']['value'], 2)}, against {both(known)}. {outcome}.{calibration}",
    ]
