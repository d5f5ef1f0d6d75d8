"""How often is a limit proven for strata, repeat applicants, estimated groups and heavy weights?

Each case draws tables from a population whose impact ratio is known, just under the limit and well over it.

    python benchmarks/proofs_people.py --draws 1000
"""

import argparse
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import special

from tf_fair import Budget, Task
from tf_fair.budgets import Sample
from tf_fair.budgets._proof import is_proven
from tf_fair.budgets._rule import Rule
from tf_fair.budgets.samples._reading import read_population

BUDGET = Budget(min_impact_ratio=0.8)
JUST_UNDER, WELL_OVER = 0.799, 0.97
# A probability from Beta(0.25, 0.9) follows another beta within each group.
_MEAN_OF_BEHIND, _MEAN_OF_OTHERS = 1.25 / 2.15, 0.25 / 2.15

Drawn = tuple[pd.DataFrame, Task]
Case = Callable[[np.random.Generator, float], Drawn]


def _table(is_behind: np.ndarray, selected: np.ndarray, **columns: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"group": is_behind, "selected": selected, **columns})


def _in_strata(random: np.random.Generator, ratio: float, count: int) -> Drawn:
    job = random.integers(count, size=4000)
    ease = job / (count - 1)
    is_behind = random.random(len(job)) < 0.2 + 0.6 * ease  # They crowd into the jobs that select more.
    selected = random.random(len(job)) < (0.1 + 0.6 * ease) * np.where(is_behind, ratio, 1)
    return _table(is_behind, selected, job=job), Task(None, "group", within="job")


def few_strata(random: np.random.Generator, ratio: float) -> Drawn:
    """3 jobs, whose pooled rows flatter the ratio"""
    return _in_strata(random, ratio, 3)


def many_strata(random: np.random.Generator, ratio: float) -> Drawn:
    """500 jobs of 8 rows"""
    return _in_strata(random, ratio, 500)


def _of_persons(random: np.random.Generator, ratio: float, person: np.ndarray) -> pd.DataFrame:
    """A person's own merit makes nine tenths of the variance of their scores."""
    is_behind = (random.random(person.max() + 1) < 0.4)[person]
    scores = 0.9**0.5 * random.normal(size=person.max() + 1)[person] + 0.1**0.5 * random.normal(
        size=len(person)
    )
    return _table(is_behind, special.ndtr(scores) < 0.4 * np.where(is_behind, ratio, 1), person=person)


def repeat_applicants(random: np.random.Generator, ratio: float) -> Drawn:
    """2,000 persons with 3 rows on average"""
    person = np.repeat(np.arange(2000), random.geometric(1 / 3, 2000))
    return _of_persons(random, ratio, person), Task(None, "group", person="person")


def persons_across_lists(random: np.random.Generator, ratio: float) -> Drawn:
    """The same, spread over 300 lists"""
    frame, _ = repeat_applicants(random, ratio)
    lists = random.integers(300, size=len(frame))
    return frame.assign(list=lists), Task(None, "group", person="person", query="list")


def counts(random: np.random.Generator, ratio: float) -> Drawn:
    """A count table of 3,000 people"""
    hits = random.binomial(1500, [0.4 * ratio, 0.4])
    frame = _table(np.array([1, 0, 1, 0]), np.array([1, 1, 0, 0]), people=np.append(hits, 1500 - hits))
    return frame, Task(None, "group", count="people")


def estimated_by_group(random: np.random.Generator, ratio: float) -> Drawn:
    """Estimated groups, where the group itself moves decisions"""
    chance = random.beta(0.25, 0.9, 8000)
    is_behind = random.random(len(chance)) < chance
    selected = random.random(len(chance)) < 0.4 * np.where(is_behind, ratio, 1)
    return pd.DataFrame({"selected": selected, "chance": chance}), Task(
        None, group_probability="behind=chance"
    )


def estimated_by_proxy(random: np.random.Generator, ratio: float) -> Drawn:
    """Estimated groups, where only the probability does"""
    chance = random.beta(0.25, 0.9, 8000)
    slope = (1 - ratio) / (_MEAN_OF_BEHIND - ratio * _MEAN_OF_OTHERS)
    selected = random.random(len(chance)) < 0.4 * (1 - slope * chance)
    return pd.DataFrame({"selected": selected, "chance": chance}), Task(
        None, group_probability="behind=chance"
    )


def estimated_after_a_remedy(random: np.random.Generator, ratio: float) -> Drawn:
    """Estimated groups, where the group is held back and a remedy lifts by the probability"""
    chance, lots = random.beta(0.25, 0.9, 20_000), random.random(20_000)
    before = 0.4 * np.where(random.random(len(chance)) < chance, ratio - 0.08, 1)
    lift = (0.4 * ratio - before.min()) / (_MEAN_OF_BEHIND - ratio * _MEAN_OF_OTHERS)
    frame = pd.DataFrame(
        {"selected": lots < before + lift * chance, "before": lots < before, "chance": chance}
    )
    return frame, Task(None, group_probability="behind=chance")


def _with_heavy_rows(random: np.random.Generator, ratio: float, rows: int) -> Drawn:
    """The heavy rows of the group behind are never selected, and those of the other always."""
    is_behind, is_heavy = random.random(rows) < 0.5, random.random(rows) < 1 / 2000
    heavy_share = 0.1 / (0.1 + 1999 / 2000)
    ahead = 0.5 * (1 - heavy_share) + heavy_share
    chances = np.where(is_behind, ratio * ahead / (1 - heavy_share), 0.5)
    selected = np.where(is_heavy, ~is_behind, random.random(rows) < chances)
    return _table(is_behind, selected, weight=np.where(is_heavy, 200, 1)), Task(
        None, "group", weight="weight"
    )


def heavy_weights(random: np.random.Generator, ratio: float) -> Drawn:
    """1 row in 2,000 at weight 200, in 8,000 rows"""
    return _with_heavy_rows(random, ratio, 8000)


def unseen_heavy_weights(random: np.random.Generator, ratio: float) -> Drawn:
    """The same in 3,000 rows, which often hold no heavy one"""
    return _with_heavy_rows(random, ratio, 3000)


CASES: list[Case] = [
    few_strata,
    many_strata,
    repeat_applicants,
    persons_across_lists,
    counts,
    estimated_by_group,
    estimated_by_proxy,
    estimated_after_a_remedy,
    heavy_weights,
    unseen_heavy_weights,
]


def share_proven(case: Case, ratio: float, draws: int, resamples: int = 200) -> float:
    """The share of the tables, drawn at this true ratio, that prove four fifths."""
    proven = 0
    for seed in range(draws):
        frame, task = case(np.random.default_rng(seed), ratio)
        people = read_population(frame, task, budget=BUDGET)
        scores = people.align(frame["selected"].astype(float), "selected")
        sample = Rule.at(1).cut(Sample.of(people, scores, resamples=resamples, seed=seed))
        if "before" in frame:
            sample = sample.after(Rule.at(1).cut(Sample.as_it_is(people, frame["before"].to_numpy(float))))
        proven += is_proven(BUDGET, sample)
    return proven / draws


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    draws = parser.parse_args().draws
    print(f"| Case | Proven at a true {JUST_UNDER} | At {WELL_OVER} |\n|---|---|---|")
    for case in CASES:
        false, true = share_proven(case, JUST_UNDER, draws), share_proven(case, WELL_OVER, max(draws // 5, 1))
        print(f"| {case.__doc__} | {false:.1%} | {true:.0%} |", flush=True)


if __name__ == "__main__":
    main()
