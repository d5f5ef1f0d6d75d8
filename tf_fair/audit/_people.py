"""What the people behind the rows mean for a verdict: their strata, their repeats and estimated groups."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tf_fair.audit._evidence import ModelEvidence
from tf_fair.audit.sections._estimates import describe_estimates, estimates_section
from tf_fair.audit.sections._reversals import describe_reversals, find_reversals
from tf_fair.audit.sections._strata import strata_section
from tf_fair.budgets import Budget, Sample
from tf_fair.budgets._proof import is_proven
from tf_fair.data import Task
from tf_fair.data._messages import listing, quote
from tf_fair.data.schema._repeats import Repeats, find_repeats
from tf_fair.data.schema._units import clusters_of

_HEAVY = 20
_SHARE_THAT_LEAKS = 0.05


def examine_people(
    frame: pd.DataFrame,
    task: Task,
    score: str,
    sample: Sample,
    budget: Budget | None,
    evidence: ModelEvidence,
    features: Sequence[str],
) -> tuple[dict[str, Any], ModelEvidence]:
    """The report's entries on the people, and the evidence with new cautions and doubts of a proof."""
    is_trained = evidence.schema is not None
    inputs = (
        [*features, *(column.name for column in evidence.schema.features)] if evidence.schema else features
    )
    reversals = find_reversals(frame, task, score, sample, budget, inputs)
    estimates = estimates_section(frame, task, sample, budget)
    # With counts the rows are read more than once, and then nothing is looked for.
    repeats = None if task.count else find_repeats(frame.iloc[sample.population.rows], task)

    cautions, obstacles = [], []
    if estimates is not None:
        cautions += describe_estimates(estimates)
        if estimates["known"] and estimates["known"]["is_worse"]:
            obstacles.append(
                "The rows of known group show a wider gap than the estimates, which therefore prove nothing. "
                "Audit those rows by their recorded group, or get better probabilities."
            )
    if repeats is not None:
        cautions.append(f"{repeats.finding} {repeats.advice}")
        if budget is not None and budget.needs_proof and _undoes_proof(repeats, sample, budget, is_trained):
            obstacles.append("The rows repeat, and prove less than their number suggests.")
    if reversals:
        cautions.append(describe_reversals(reversals))
        # Gaps within a model's inputs are what merit looks like, and its maker chose the comparison.
        hiding = (
            one for one in reversals if one["hides_a_gap"] and one["is_limited"] and not one["is_input"]
        )
        if not is_trained and (first := next(hiding, None)):
            obstacles.append(
                f"It does not hold within {quote(first['column'])}. Judge that with --within or, if the "
                "column is an input of the scores and no division of the people, name it with --feature."
            )
    if sample.population.exempt and not budget:
        names = listing([one.name for one in sample.population.exempt], 20)
        cautions.append(f"The ratios leave out the small groups {names}.")
    weights = sample.weights
    if weights is not None and weights.max() >= _HEAVY:
        cautions.append(
            f"The heaviest row counts {weights.max():,.0f} times as much as the average one. The bounds "
            "allow for more rows that heavy, but not for heavier ones that the table happens to lack."
        )
    entries = {
        "strata": strata_section(sample, budget),
        "reversals": reversals,
        "estimates": estimates,
        "repeats": repeats and {"column": repeats.column, "rows": repeats.rows},
        "exempt": [one._asdict() for one in sample.population.exempt],
    }
    unproven = " ".join(filter(None, [evidence.unproven, *obstacles])) or None
    return entries, replace(evidence, cautions=[*evidence.cautions, *cautions], unproven=unproven)


def _undoes_proof(repeats: Repeats, sample: Sample, budget: Budget, is_trained: bool) -> bool:
    """Whether the budget is unproven once repeats count as one person, or a model has met these people."""
    persons = np.unique(repeats.persons, return_inverse=True)[1]
    if sample.has_queries and clusters_of(sample.population.queries, persons) is None:
        return False  # The same items in ever new lists are the population itself.
    if is_trained and repeats.rows >= _SHARE_THAT_LEAKS * len(persons):
        return True
    return not is_proven(
        budget, sample.of_people(persons=persons).resampled(len(sample.bootstrap.weights) - 1)
    )
