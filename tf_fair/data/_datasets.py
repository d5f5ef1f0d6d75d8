"""The named data sets, each prepared as a table and its task."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from tf_fair.data._messages import listing, quote
from tf_fair.data._sources import BUNDLED
from tf_fair.data._task import Task
from tf_fair.errors import InputError

Dataset = tuple[pd.DataFrame, Task]

_ADULT_COLUMNS = (
    *("age", "workclass", "fnlwgt", "education", "education_num", "marital_status", "occupation"),
    *(
        "relationship",
        "race",
        "sex",
        "capital_gain",
        "capital_loss",
        "hours_per_week",
        "native_country",
        "income",
    ),
)
_GERMAN_COLUMNS = (
    *(
        "checking_account",
        "duration_months",
        "credit_history",
        "purpose",
        "amount",
        "savings",
        "employed_since",
    ),
    *("installment_rate", "personal_status", "other_debtors", "resident_since", "property", "age"),
    *(
        "other_installments",
        "housing",
        "existing_credits",
        "job",
        "dependants",
        "telephone",
        "foreign_worker",
    ),
    "credit",
)


def _adult() -> Dataset:
    parts = [
        pd.read_csv(BUNDLED / name, names=_ADULT_COLUMNS, skiprows=skip, skipinitialspace=True, na_values="?")
        for name, skip in (("adult.data.xz", 0), ("adult.test.xz", 1))
    ]
    # fnlwgt is the census's sampling weight, not a fact about the person.
    frame = pd.concat(parts, ignore_index=True).drop(columns="fnlwgt")
    frame["income"] = frame["income"].str.removesuffix(".")
    return frame, Task("income", "sex", protected="Female", positive=">50K")


def _german() -> Dataset:
    frame = pd.read_csv(BUNDLED / "german.data.xz", sep=" ", names=_GERMAN_COLUMNS)
    # The file folds sex into marital status, so that column cannot stay a feature.
    frame["sex"] = np.where(frame.pop("personal_status").isin(["A92", "A95"]), "female", "male")
    frame["credit"] = np.where(frame.pop("credit") == 1, "good", "bad")
    return frame, Task("credit", "sex", protected="female", positive="good")


_LOADERS: dict[str, Callable[[], Dataset]] = {"adult": _adult, "german": _german}
DATASET_NAMES = tuple(_LOADERS)


def load_dataset(name: str) -> Dataset:
    """A named table and its task."""
    if name not in _LOADERS:
        raise InputError(f"There is no data set {quote(name)}. Choose from {listing(DATASET_NAMES, 20)}.")
    return _LOADERS[name]()
