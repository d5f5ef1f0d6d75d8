"""What a check could not see, and why."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tf_fair.budgets._budget import LEAKAGE
from tf_fair.data import CategoricalColumn, Schema
from tf_fair.data._messages import listing
from tf_fair.monitoring._log import Log
from tf_fair.monitoring._people import Logged
from tf_fair.monitoring._reference import Reference
from tf_fair.monitoring._sequential import SHORTEST


def notes(
    report: Mapping[str, Any], schema: Schema, reference: Reference, logged: Logged, log: Log
) -> Iterator[str]:
    if not report["budget"]:
        yield "The run has no budget, so there is no limit to check."
    elif not logged.recorded:
        yield f"No limit was checked. {logged.obstacle}"
    if LEAKAGE in report["metrics"]:
        yield "The limit on leakage is not checked, since its probes learn from the run's training rows."
    if report["budget"] and not report["budget"]["met"]:
        yield "The run's own report does not show that it kept its budget."
    yield from logged.notes
    yield from _unrecorded(schema, reference)
    if log.time is None:
        yield "Without --time the rows are judged only as a whole, which can hide a recent fault."
    if (len(log) if log.clusters is None else len(np.unique(log.clusters))) < SHORTEST:
        unit = "rows" if log.clusters is None else "lists" if logged.people.query_count > 1 else "persons"
        yield f"Under {SHORTEST} {unit} are too few to show a broken limit, whatever they hold."


def _unrecorded(schema: Schema, reference: Reference) -> Iterator[str]:
    categorical = [one.name for one in schema.features if isinstance(one, CategoricalColumn)]
    columns = {
        "how often these were missing": [
            name for name, one in reference.inputs.items() if one.missing_share is None
        ],
        "the shares of these columns' categories": [
            name for name in categorical if not reference.inputs[name].shares
        ],
    }
    if lacking := ", or ".join(f"{what} ({listing(some)})" for what, some in columns.items() if some):
        yield (
            f"This run is from an earlier tf-fair, which did not record {lacking}. Train it again to "
            "compare them."
        )
    if reference.unlabelled:
        yield (
            f"This run is from an earlier tf-fair, which did not describe the {reference.unlabelled:.0%} "
            "of its "
            "rows that had no label. So only a drift beyond that share is seen. Train it again to see more."
        )
