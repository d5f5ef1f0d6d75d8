"""Where each of a schema's columns lands in the feature vector, and in which units."""

import numpy as np
import pandas as pd

from tf_fair._checks import check_choice
from tf_fair.data import CategoricalColumn, NumericColumn, Schema, TextColumn


class Layout:
    """The order is: scaled numbers, category indicators, missing flags, quantiles, averaged words.

    The first two parts are the *readable* features, which map back to the user's columns.
    """

    def __init__(self, schema: Schema, scaling: str) -> None:
        check_choice("scaling", scaling, ("quantile", "standard", "minmax"))
        self.numeric = [column for column in schema.features if isinstance(column, NumericColumn)]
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

    def statistic(self, name: str) -> np.ndarray:
        """One field of every numeric column."""
        return np.array([getattr(column, name) for column in self.numeric], np.float32)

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
