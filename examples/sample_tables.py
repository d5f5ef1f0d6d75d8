"""Writes the tables that the README's commands read into the folder `samples`. All rows are made up."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd

from tf_fair.data import write_table


def applicants(count: int, seed: int) -> pd.DataFrame:
    """Past hiring valued unbroken years at work, and more women had taken a break."""
    random = np.random.default_rng(seed)
    is_woman = random.random(count) < 0.45
    test_score, years = random.normal(60, 12, count).round(), random.gamma(4, 2, count).round()
    months_away = random.poisson(18, count) * (random.random(count) < np.where(is_woman, 0.6, 0.15))
    degree = random.choice(["none", "bachelor", "master"], count, p=[0.3, 0.5, 0.2])
    merit = (test_score - 60) / 10 + (years - 8) / 8 + 0.5 * (degree != "none") - months_away / 15
    return pd.DataFrame(
        {
            "applicant_id": [f"A{seed}-{number:05}" for number in range(count)],
            "sex": np.where(is_woman, "female", "male"),
            "test_score": test_score.astype(int),
            "years_worked": years.astype(int),
            "months_away": months_away,
            "degree": degree,
            "hired": (merit + random.logistic(size=count) > 1.5).astype(int),
        }
    )


def scored(count: int, seed: int) -> pd.DataFrame:
    """Applicants with the score of a vendor's tool, which marks a break down too."""
    table = applicants(count, seed)
    vendor = table["test_score"] + table["years_worked"] - 0.7 * table["months_away"]
    return table.assign(vendor=np.random.default_rng([seed, 1]).normal(vendor, 3).round(4))


def loans(count: int, seed: int) -> pd.DataFrame:
    """The score in use, `current`, leans on years at one address. They tell age better than repayment."""
    random = np.random.default_rng(seed)
    is_young = random.random(count) < 0.35
    income, debt_share = random.lognormal(10.7, 0.4, count), random.beta(2, 5, count)
    late_payments, years = random.poisson(0.7, count), random.gamma(2, np.where(is_young, 1.5, 5))
    strength = 2 * (np.log(income) - 10.7) - 5 * debt_share - 0.7 * late_payments
    return pd.DataFrame(
        {
            "age_band": np.where(is_young, "under 35", "35 or over"),
            "sex": random.choice(["female", "male"], count),
            "income": income.round(-2).astype(int),
            "debt_share": debt_share.round(3),
            "late_payments": late_payments,
            "years_at_address": years.round().astype(int),
            "current": random.normal(680 + 40 * strength + 5 * years, 20).round(1),
            "repaid": (3 + strength + 0.07 * years + random.logistic(size=count) > 0).astype(int),
        }
    )


def clicks(lists: int, seed: int) -> pd.DataFrame:
    """The benchmark's marketplace, whose old ranker shows small sellers too low."""
    simulate = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks/click_log.py"))["simulate"]
    return simulate(lists, seed).drop(columns="grade").rename(columns={"group": "seller"})


tables = {
    "applicants": applicants(30_000, seed=1),
    "new_applicants": applicants(2_000, seed=2).drop(columns="hired"),
    "scored": scored(30_000, seed=3),
    "loans": loans(30_000, seed=4),
    "clicks": clicks(3_000, seed=5),
}
for name, table in tables.items():
    write_table(table, f"samples/{name}.csv")
    print(f"samples/{name}.csv: {len(table):,} rows of {', '.join(table.columns)}")
