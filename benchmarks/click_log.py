"""A simulated marketplace: a log of clicks that favour the top of each list, and the true grades behind them.

    python benchmarks/click_log.py FOLDER    # writes the log as train.csv, and graded lists as test.csv

Small sellers' offers are a little worse. The ranker that made the log trusts the number of reviews, and so
shows them much lower than that.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from tf_fair.data import Task, write_table

TASK = Task("click", "group", query="query", position="position")
FEATURES = ["match", "rating", "reviews", "price", "shipping_days", "seller_months", "category"]
_CATEGORIES = ["home", "toys", "tools", "food"]
_GRADE_STARTS = [0.3, 1.2, 2.0, 2.8]


def _offers(lists, random):
    """What a ranker can see of each offer, and its hidden quality."""
    query = np.arange(lists).repeat(random.integers(20, 60, lists, endpoint=True))

    def noise(spread):
        return spread * random.standard_normal(len(query))

    is_small = random.random(len(query)) < random.beta(3, 6, lists)[query]
    quality = noise(1) - 0.35 * is_small
    offers = pd.DataFrame({"query": query, "match": noise(1)})
    offers["rating"] = (4 + 0.4 * quality + noise(0.25)).clip(1, 5).round(1)
    offers["reviews"] = random.poisson(np.exp(4 + 0.4 * quality - 1.5 * is_small + noise(0.8)))
    usual_log_price = random.normal(3, 1, lists)[query]
    offers["price"] = np.exp(usual_log_price + 0.1 * is_small + noise(0.4)).round(2)
    offers["shipping_days"] = 1 + random.poisson(np.where(is_small, 3, 1.5))
    offers["seller_months"] = random.gamma(3, np.where(is_small, 9, 20)).round()
    offers["category"] = random.choice(_CATEGORIES, lists)[query]
    offers["group"] = np.where(is_small, "small", "large")
    return offers, quality


def _places(offers, scores):
    """From 1 in each list. Equal scores keep the rows' order."""
    by_list = pd.Series(np.asarray(scores), offers.index).groupby(offers["query"])
    return by_list.rank(method="first", ascending=False).astype(int)


def simulate(lists, seed):
    """Lists of 20 to 60 offers, with their `grade` from 0 to 4, `position` and `click`."""
    random = np.random.default_rng(seed)
    offers, quality = _offers(lists, random)
    cost_of_a_day = np.where(offers["category"] == "food", 0.45, 0.1)
    appeal = offers["match"] + 0.8 * quality - cost_of_a_day * (offers["shipping_days"] - 3)
    offers["grade"] = np.searchsorted(_GRADE_STARTS, random.normal(appeal, 0.5))
    old_scores = random.normal(0.4 * offers["match"] + np.log1p(offers["reviews"]), 0.7)
    offers["position"] = _places(offers, old_scores)
    chance_seen, chance_liked = 1 / offers["position"], 0.1 + 0.9 * (2.0 ** offers["grade"] - 1) / 15
    offers["click"] = (random.random(len(offers)) < chance_seen * chance_liked).astype(int)
    return offers


def load(seed=0):
    """A log of 10,000 lists, and 3,000 others that have grades in place of positions and clicks."""
    log = simulate(10_000, 2 * seed)
    judged = simulate(3_000, 2 * seed + 1).drop(columns=["position", "click"])
    return log.drop(columns="grade"), judged


def measure(judged, scores, k=10):
    """Mean nDCG@k on the true grades, and the lower group's mean exposure in the top k over the higher's."""
    lists = judged[["query", "group"]].copy()
    for name, order in (("given", scores), ("best", judged["grade"])):
        places = _places(judged, order)
        lists[f"{name}_exposure"] = np.where(places <= k, 1 / np.log2(places + 1), 0)
        lists[name] = lists[f"{name}_exposure"] * (2.0 ** judged["grade"] - 1)
    totals = lists.groupby("query")[["given", "best"]].sum().query("best > 0")
    exposure = lists.groupby("group")["given_exposure"].mean()
    return {
        f"ndcg@{k}": float((totals["given"] / totals["best"]).mean()),
        f"exposure@{k}": float(exposure.min() / exposure.max()),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for name, table in zip(("train", "test"), load(arguments.seed), strict=True):
        write_table(table, arguments.folder / f"{name}.csv")
