"""Checks the promise of "proven" against populations whose truth is known.

    python benchmarks/proofs.py [DRAWS]

A population is a large fixed table, and a sample is drawn from it with replacement, so the population's
figure is exactly the table's. The first table has fixed scorers just past each limit and well within it. The
second runs the whole procedure: solve on some rows, then choose the shifts' strength on the proof's own.
"""

import sys
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import optimize, special

from tf_fair import metrics
from tf_fair.budgets import Budget, Sample
from tf_fair.budgets._proof import errors_to_spare, is_proven, least_proven_strength
from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.samples._population import Partition, Population
from tf_fair.budgets.solver._problem import Problem

ROWS, PAGE = 200_000, 10


@dataclass
class Case:
    """`rows` are drawn for each proof. The first group is the largest, and the last one is held back.

    With `in_few_lists` it is shut out of a share of the lists, and treated fairly in the rest.
    """

    name: str
    budget: Budget
    rows: int
    shares: tuple[float, ...] = (0.7, 0.3)
    cuts: tuple[float, ...] = (0.1,)
    has_lists: bool = False
    list_length: int = 40
    in_few_lists: bool = False
    has_weights: bool = False
    unknown: float = 0.0
    table: pd.DataFrame = field(init=False)

    def __post_init__(self) -> None:
        random = np.random.default_rng(0)
        lists = np.arange(ROWS) // self.list_length
        # Lists differ in their make-up, so their rows are not independent.
        tilt = random.normal(0, 0.7, lists[-1] + 1)[lists] * self.has_lists
        group = np.searchsorted(
            np.cumsum(self.shares), special.ndtr(random.normal(tilt) / np.hypot(1, 0.7 * self.has_lists))
        )
        merit = random.normal(size=ROWS)
        self.table = pd.DataFrame(
            {
                "list": lists,
                "group": np.minimum(group, len(self.shares) - 1),
                "merit": merit,
                "label": (merit + random.normal(size=ROWS) > 1).astype(float),
                "weight": random.lognormal(0.3 * merit, 0.7),
            }
        )

    def scores(self, table: pd.DataFrame, bias: float) -> np.ndarray:
        if self.in_few_lists:
            bias = 10 * np.clip(bias * ROWS / self.list_length - table.list, 0, 1)
        return (table.merit - bias * (table.group == len(self.shares) - 1)).to_numpy()

    def gap(self, bias: float) -> float:
        """The population's figure on the scale of gaps, from the metric functions alone."""
        table, scores = self.table, self.scores(self.table, bias)
        (limit,) = self.budget.rules
        lists, weights = table.list if self.has_lists else None, table.weight if self.has_weights else None
        if limit.needs == "ranking":
            return limit.as_gap(
                {
                    "rnd": lambda: metrics.rnd(scores, table.group, queries=lists),
                    "gpa": lambda: metrics.gpa(scores, table.label, table.group, queries=lists),
                    "exposure_ratio": lambda: metrics.exposure_ratio(
                        scores, table.group, queries=lists, k=PAGE
                    ),
                }[limit.metric]()
            )
        if self.has_lists:
            depths = pd.Series(-scores).groupby(table.list).rank(pct=True).to_numpy()
        else:
            order = np.argsort(-scores)
            above = np.cumsum(np.ones(ROWS) if weights is None else weights.to_numpy()[order])
            depths = (above / above[-1])[np.argsort(order)]
        measure = {
            "impact_ratio": lambda chosen: metrics.impact_ratio(chosen, table.group, weights=weights),
            "statistical_parity": lambda chosen: metrics.statistical_parity(chosen, table.group),
            "equalized_odds": lambda chosen: metrics.equalized_odds(chosen, table.label > 0, table.group),
        }[limit.metric]
        return max(limit.as_gap(measure(depths <= cut)) for cut in self.cuts)

    def bias_for(self, share_of_limit: float) -> float:
        ((limit, value),) = self.budget.rules.items()
        return optimize.brentq(
            lambda bias: self.gap(bias) - share_of_limit * limit.as_gap(value), 0, 2, xtol=1e-4
        )

    def share_proven(self, bias: float, draws: int) -> float:
        random, proven = np.random.default_rng(1), 0
        for _ in range(draws):
            rows = random.integers(ROWS, size=self.rows)
            if self.has_lists:
                firsts = rows[:: self.list_length] // self.list_length * self.list_length
                rows = (firsts[:, None] + np.arange(self.list_length)).ravel()
            drawn = self.table.iloc[rows]
            groups = np.where(random.random(len(rows)) < self.unknown, -1, drawn.group)
            population = Population.of(
                Partition.of(groups, "abcde"[: len(self.shares)]),
                drawn.label.to_numpy(),
                np.arange(len(rows)) // self.list_length if self.has_lists else None,
                drawn.weight.to_numpy() if self.has_weights else None,
            )
            # A row that is drawn twice stands for two people, who do not tie.
            scores = self.scores(drawn, bias) + random.normal(0, 1e-9, len(rows))
            sample = Sample.of(population, scores, k=PAGE, resamples=50, seed=int(random.integers(2**31)))
            proven += is_proven(self.budget, Rule(Selection(self.cuts)).cut(sample))
        return proven / draws


def cases() -> list[Case]:
    fifths = Budget(min_impact_ratio=0.8)
    long_lists = {"cuts": (0.25,), "has_lists": True, "list_length": 200, "in_few_lists": True}
    return [
        Case("Impact ratio 0.8, top 10%", fifths, 10_000),
        Case("The same, a group of 3% at the top half", fifths, 5000, (0.97, 0.03), (0.5,)),
        Case("The same, four groups and two cuts", fifths, 20_000, (0.4, 0.3, 0.2, 0.1), (0.25, 0.5)),
        Case("The same, 80% of groups unknown", fifths, 20_000, cuts=(0.25,), unknown=0.8),
        Case("The same, weighted rows", fifths, 10_000, cuts=(0.25,), has_weights=True),
        Case("The same, top of each of 100 lists", fifths, 4000, cuts=(0.25,), has_lists=True),
        *(
            Case(
                f"The same, {count} lists, a few of which shut a group out", fifths, 200 * count, **long_lists
            )
            for count in (30, 100)
        ),
        Case("Exposure ratio 0.8 at 10, 200 lists", Budget(min_exposure_ratio=0.8), 8000, has_lists=True),
        Case("Parity gap 0.1", Budget(max_parity=0.1, confidence=0.95), 1000, cuts=(0.3,)),
        Case("Equalised odds gap 0.15", Budget(max_equalized_odds=0.15, confidence=0.95), 2000, cuts=(0.3,)),
        Case("GPA 0.1", Budget(max_gpa=0.1, confidence=0.95), 2000),
        Case("GPA 0.25, a group of 10%", Budget(max_gpa=0.25, confidence=0.95), 1000, (0.9, 0.1)),
        Case("rND 0.15", Budget(max_rnd=0.15, confidence=0.95), 2000),
    ]


def whole_procedure(draws: int, rows: int = 4000, share: float = 0.25) -> dict[str, float]:
    """A blind scorer, in a population where `proxy` partly reveals the group."""
    random = np.random.default_rng(0)
    groups = (random.random(ROWS) < 0.35).astype(int)
    proxy = random.normal(2.0 * groups)
    logits = (random.normal(size=ROWS) - 0.5 * proxy)[:, None]
    chances = special.expit(2 * proxy - 2 + special.logit(0.35))
    propensities, gains = np.stack([1 - chances, chances], 1), special.expit(logits[:, 0])
    budget, selection = Budget(min_impact_ratio=0.8), Selection((share,))
    spare = errors_to_spare(budget.proof_confidence, rows, rows)

    def one_run() -> tuple[bool, float]:
        training, proof = random.integers(ROWS, size=(2, rows))
        people = [Population.of(Partition.of(groups[part], "ab")) for part in (training, proof)]
        problem = Problem(
            logits=logits[training],
            propensities=propensities[training],
            population=people[0],
            targets=gains[training],
            limits=budget.rules,
            selection=selection,
        )
        shifts = problem.solve(spare=spare).shifts

        def scores(strength: float, part: np.ndarray | slice) -> np.ndarray:
            return shifts.scaled(strength).apply(logits[part], propensities[part])[:, 0]

        def passes(strength: float) -> bool:
            if strength < 1 and not problem.is_kept_by(shifts.scaled(strength)):
                return False
            rule = Rule.fit(selection, scores(strength, training))
            sample = Sample.of(people[1], scores(strength, proof), resamples=1)
            return is_proven(budget, rule.cut(sample))

        strength = least_proven_strength(passes)
        selected = (
            scores(strength, slice(None)) >= Rule.fit(selection, scores(strength, training)).thresholds[0]
        )
        return passes(strength), metrics.impact_ratio(selected, groups)

    found = [one_run() for _ in range(draws)]
    proven, ratios = np.array(found).T
    return {
        "false proofs": np.mean(proven * (ratios < 0.8)),
        "true proofs": np.mean(proven * (ratios >= 0.8)),
        "mean true ratio": ratios.mean(),
    }


def main() -> None:
    draws = int(sys.argv[1]) if sys.argv[1:] else 1000
    print("| Limit and sample | Rows | Proven just past the limit | Proven at a third of it |")
    print("|---|---|---|---|")
    for case in cases():
        false, true = (
            case.share_proven(case.bias_for(1.01), draws),
            case.share_proven(case.bias_for(1 / 3), draws // 5),
        )
        print(f"| {case.name} | {case.rows:,} | {false:.1%} | {true:.0%} |", flush=True)
    print({name: round(float(value), 3) for name, value in whole_procedure(draws // 2).items()})


if __name__ == "__main__":
    main()
