"""The named data sets, each prepared as a table and its task."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from tf_fair.data._messages import listing, quote
from tf_fair.data.datasets import _toys
from tf_fair.data.datasets._sources import BUNDLED, Source, fetch
from tf_fair.data.datasets._wiki import wiki
from tf_fair.data.schema._task import Task
from tf_fair.errors import InputError

Dataset = tuple[pd.DataFrame, Task]

_GITHUB = "https://raw.githubusercontent.com"
_DELTR = f"{_GITHUB}/MilkaLichtblau/DELTR-Experiments/042e432fc8dcd9ccf6d0203d63e55572c2554317/data"
_W3C_FILE = "features_withListNetFormat_withGender_withZscore_candidateAmount-200_total.csv"

_COMPAS = Source(
    "compas/compas-scores-two-years.csv",
    f"{_GITHUB}/propublica/compas-analysis/bafff5da3f2e45eca6c2d5055faad269defd135a/"
    "compas-scores-two-years.csv",
    "c451db85908b2f7fef1d83203bedf6b71ecda0d5af468d82ae62178f91d0cc7d",
)
_BANK = Source(
    "bank/bank-additional-full.csv",
    "https://archive.ics.uci.edu/ml/machine-learning-databases/00222/bank-additional.zip",
    "74adfc578bf77a7ff4bb1ba4a9f8709d9e3c6907342959c2c8416847e0afb4d8",
    member="bank-additional/bank-additional-full.csv",
)
_LAW = Source(
    "law/law_data.csv",
    f"{_GITHUB}/Ambress92/Bias-Aware-Ranker-from-Pairwise-comparisons/"
    "ed3ba80064274dc74e3d85b1fa860cc7aae0e7b8/data/law_data.csv",
    "dcd5e92ef17e1cf9fe9432d82cf87c3f6fe31cdad3f232a7f649535a26490b9b",
)
_W3C = Source(
    f"w3c/{_W3C_FILE}",
    f"{_DELTR}/TREC/{_W3C_FILE}",
    "91729e57f12033a84fa1f2fe6a339d2e4af4ca87b518d07d113e0eee8de06b81",
)
_ENGINEERING_GENDER = Source(
    "engineering/chileDataL2R_gender_nosemi_full.txt",
    f"{_DELTR}/EngineeringStudents/NoSemiPrivate/gender/chileDataL2R_gender_nosemi_full.txt",
    "fe6bbc792c2beb9685a8f6d6365ff93cbdb0df7592bc5e96b84626b79f948622",
)
_ENGINEERING_SCHOOL = Source(
    "engineering/chileDataL2R_highschool_nosemi_full.txt",
    f"{_DELTR}/EngineeringStudents/NoSemiPrivate/highschool/chileDataL2R_highschool_nosemi_full.txt",
    "b1d2331f667059d252aee11805416f41eb5f46139ec55fc15b0f16c3cb4dff97",
)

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


def _compas(label: str) -> Dataset:
    table = pd.read_csv(fetch(_COMPAS))
    table = table[table["race"].isin(["African-American", "Caucasian"])]
    features = [
        "age",
        "sex",
        "priors_count",
        "juv_fel_count",
        "juv_misd_count",
        "juv_other_count",
        "c_charge_degree",
    ]
    frame = table[[*features, "race", label]].reset_index(drop=True)
    return frame, Task(label, "race", protected="African-American", high_is_bad=True)


def _bank(protected: str, other: str, other_ages: tuple[int, int]) -> Dataset:
    # The length of the call is known only once its outcome is.
    frame = pd.read_csv(fetch(_BANK), sep=";").drop(columns="duration")
    frame["age_group"] = np.where(frame.pop("age").between(*other_ages), other, protected)
    frame["subscribed"] = frame.pop("y")
    return frame, Task("subscribed", "age_group", protected=protected, positive="yes")


def _law(sensitive: str, protected: str, other: str) -> Dataset:
    table = pd.read_csv(fetch(_LAW))
    table["sex"] = table["sex"].map({1: "female", 2: "male"})
    table = table[table[sensitive].isin([protected, other])].reset_index(drop=True)
    frame = table[["LSAT", "UGPA", sensitive]].assign(grade_decile=pd.qcut(table["ZFYA"], 10, labels=False))
    return frame, Task("grade_decile", sensitive, protected=protected)


def _w3c() -> Dataset:
    frame = pd.read_csv(fetch(_W3C), names=["query", "gender", "f1", "f2", "f3", "f4", "f5", "judgment"])
    frame["gender"] = np.where(frame["gender"] == 1, "female", "male")
    return frame, Task("judgment", "gender", protected="female", query="query")


def _engineering(source: Source, sensitive: str, protected: str, other: str) -> Dataset:
    # The label gets another name, because `score` is what a model adds to a table.
    frame = pd.read_csv(fetch(source)).rename(columns={"score": "performance"})
    frame[sensitive] = np.where(frame[sensitive] == 1, protected, other)
    return frame, Task("performance", sensitive, protected=protected, query="entrance_year")


_LOADERS: dict[str, Callable[[], Dataset]] = {
    "adult": _adult,
    "german": _german,
    "compas": lambda: _compas("decile_score"),
    "compas-recidivism": lambda: _compas("two_year_recid"),
    "bank": lambda: _bank("under 25 or over 65", "25 to 65", (25, 65)),
    "bank-over-40": lambda: _bank("over 40", "40 or under", (0, 40)),
    "law-race": lambda: _law("race", "Black", "White"),
    "law-gender": lambda: _law("sex", "female", "male"),
    "wiki": wiki,
    "w3c": _w3c,
    "engineering-gender": lambda: _engineering(_ENGINEERING_GENDER, "gender", "female", "male"),
    "engineering-highschool": lambda: _engineering(_ENGINEERING_SCHOOL, "highschool", "public", "private"),
}
_GENERATORS = {"toy-loans": _toys.loans, "toy-gaussians": _toys.gaussians}
_TOY_ROWS = 5_000
DATASET_NAMES = (*_LOADERS, *_GENERATORS)


def load_dataset(name: str, *, rows: int | None = None, seed: int = 0) -> Dataset:
    """A named table and its task. docs/data.md describes and credits each one.

    Adult and German come with the package. Other files are downloaded once and checked, or read from the
    folder that the environment variable `TF_FAIR_DATA` names.

    Args:
        name: One of `DATASET_NAMES`.
        rows: The size of a generated ("toy-") set; 5,000 by default.
        seed: The seed of a generated set.
    """
    if name not in DATASET_NAMES:
        raise InputError(f"There is no data set {quote(name)}. Choose from {listing(DATASET_NAMES, 20)}.")
    if name in _LOADERS:
        if rows is not None:
            raise InputError(
                f"`rows` applies to generated sets only. Load {quote(name)} whole, then sample it."
            )
        return _LOADERS[name]()
    rows = _TOY_ROWS if rows is None else rows
    if rows < 1 or seed < 0:
        raise InputError(f"`rows` must be 1 or more and `seed` 0 or more, but they are {rows} and {seed}.")
    return _GENERATORS[name](rows, np.random.default_rng(seed))
