"""Each audited row's chance of having been seen, where the labels are clicks."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from tf_fair.budgets.samples._population import Population
from tf_fair.data.schema._targets import encode_positions, first_position
from tf_fair.metrics import PositionBias, position_bias

_SCORES_ALONE = (
    "Position bias was learned with only the scores to tell relevance by, so it takes in whatever else the "
    "old ranker knew. Name that ranker's inputs with --feature."
)


def learn_bias(
    people: Population, shown: pd.Series, scores: np.ndarray, blocks: Collection[np.ndarray]
) -> PositionBias:
    """Learns the curve from the audited rows, with their scores and features to tell relevance by."""
    positions = encode_positions(
        shown, first_position(shown, people.queries if people.query_count > 1 else None)
    )
    logged = (positions >= 0) & ~np.isnan(people.labels)
    bias = position_bias(
        people.labels[logged],
        positions[logged],
        np.column_stack([np.nan_to_num(scores), *blocks])[logged],
        queries=people.queries[logged],
        weights=None if people.weights is None else people.weights[logged],
    )
    return bias if blocks or bias.caution else replace(bias, caution=_SCORES_ALONE)
