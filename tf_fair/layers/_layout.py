"""Where each of a schema's columns lands in the feature vector, and in which units."""

from functools import cached_property

import numpy as np
import pandas as pd

from tf_fair._checks import check_choice
from tf_fair.data import CategoricalColumn, NumericColumn, Schema, ScoreColumn, TextColumn, VectorColumn
from tf_fair.layers._score_ranks import as_log_odds

# Of a column's 129 quantiles, every fourth is enough for a smooth curve.
_QUANTILES_PER_KNOT = 4


class Layout:
    """The order is: scaled numbers, category indicators, missing flags, ranks, averaged words, vectors.

    The first two parts are the *readable* features, which map back to the user's columns. A number's rank
    is its quantile under the scaling `"quantile"`, and its place among the column's knots under `"knots"`.
    Among `numeric`, a column of scores is described by the log-odds of its ranks, which take its place.
    """

    def __init__(self, schema: Schema, scaling: str) -> None:
        check_choice("scaling", scaling, ("quantile", "knots", "standard", "minmax"))
        self.schema, self.scaling = schema, scaling
        self.has_ranks = scaling in ("quantile", "knots")
        self.scores = {column.name: column for column in schema.features if isinstance(column, ScoreColumn)}
        self.numeric = [
            as_log_odds(column) if isinstance(column, ScoreColumn) else column
            for column in schema.features
            if isinstance(column, NumericColumn)
        ]
        self.vectors = [column for column in schema.features if isinstance(column, VectorColumn)]
        self.categorical = [column for column in schema.features if isinstance(column, CategoricalColumn)]
        self.text = [column for column in schema.features if isinstance(column, TextColumn)]
        self.flagged = [index for index, column in enumerate(self.numeric) if column.has_missing]
        self.categories = [[*column.categories, *[""] * column.has_missing] for column in self.categorical]
        if scaling == "minmax":
            self.centre = self.statistic("minimum")
            span = self.statistic("maximum") - self.centre
            self.unit = np.where(span > 0, span, np.float32(1))
        else:
            self.centre, self.unit = self.statistic("mean"), self.statistic("std")
        self.readable_names = [column.name for column in self.numeric] + [
            f"{column.name}={category}"
            for column, categories in zip(self.categorical, self.categories, strict=True)
            for category in categories
        ]
        start = len(self.readable_names) + len(self.flagged)
        self.ranks = slice(start, start + len(self.numeric) * self.has_ranks)

    def statistic(self, name: str) -> np.ndarray:
        """One field of every numeric column."""
        return np.array([getattr(column, name) for column in self.numeric], np.float32)

    @cached_property
    def rank_table(self) -> tuple[np.ndarray, np.ndarray]:
        """Rising values of each numeric column, and their ranks from 0 to 1. Both are `[columns, values]`."""
        if self.scaling == "quantile":
            values = self.statistic("quantiles")
            # A repeated value sits in the middle of its run.
            twice = [np.searchsorted(row, row, "left") + np.searchsorted(row, row, "right") for row in values]
            return values, (np.array(twice) - 1) / 2 / (values.shape[1] - 1)
        pieces = np.array([len(knots) - 1 for knots in self.knots])[:, None]
        places = np.minimum(np.arange(pieces.max() + 1), pieces)
        values = np.array([knots[row] for knots, row in zip(self.knots, places, strict=True)])
        return values, places / np.maximum(pieces, 1)

    @cached_property
    def knots(self) -> list[np.ndarray]:
        """Where each numeric column's curve may bend.

        Quantiles alone would leave few knots for the rare values of a column that is mostly zero.
        """
        return [
            np.unique(np.array([*column.quantiles[::_QUANTILES_PER_KNOT], *column.distinct], np.float32))
            for column in self.numeric
        ]

    def directions(self, width: int) -> np.ndarray:
        """For each of `width` features: 1 if the score must rise with it, -1 if it must fall, else 0."""
        wanted = self.schema.directions
        signs = [wanted.get(column.name, 0) for column in self.numeric]
        directions = np.zeros(width, np.float32)
        directions[: len(signs)] = signs
        if self.has_ranks:
            directions[self.ranks] = signs
        return directions

    def to_columns(self, features: np.ndarray) -> pd.DataFrame:
        """Readable features in the user's units. A categorical column takes its strongest category."""
        numbers = features[:, : len(self.numeric)].astype(np.float64) * self.unit + self.centre
        columns = {
            column.name: pd.to_datetime(values.round(), unit="D", errors="coerce")
            if column.is_date
            else values
            for column, values in zip(self.numeric, numbers.T, strict=True)
        }
        start = len(self.numeric)
        for column, categories in zip(self.categorical, self.categories, strict=True):
            strongest = features[:, start : start + len(categories)].argmax(axis=1)
            columns[column.name] = np.array(categories, object)[strongest]
            start += len(categories)
        return pd.DataFrame(columns)
