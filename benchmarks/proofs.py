"""Checks the promise of "proven" against populations whose truth is known.

    python benchmarks/proofs.py [DRAWS [procedures]]

A population is a large fixed table, and a sample is drawn from it with replacement, so the population's
figure is exactly the table's. The first table has fixed scorers just past each limit and well within it. The
second runs the whole procedure: solve on some rows, then choose the shifts' strength on others.
"""

import sys
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import optimize, special

from tf_fair import metrics
from tf_fair.budgets import Budget, Sample
from tf_fair.budgets._incumbent import Incumbent
from tf_fair.budgets._proof import Candidates, Scored, is_proven
from tf_fair.budgets._rows_needed import errors_to_spare
from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.samples._population import Partition, Population
from tf_fair.budgets.solver._problem import Problem
from tf_fair.budgets.solver._shifts import STRENGTHS, scales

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


@dataclass
class Procedure:
    """`adjust` on `rows` new people: solve on some, and test a path of the shifts on the others.

    Each group but the first is held back, and a proxy reveals the groups by `clarity` standard deviations.
    Without one the shifts read the group, and then `held_out` may be None: all rows do both jobs.
    """

    name: str
    rows: int
    shares: tuple[float, ...] = (0.85, 0.15)
    cut: float = 0.1
    clarity: float | None = 3.0
    held_out: float | None = 0.4
    bias: float = 0.5

    def draw(self, random: np.random.Generator, rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Groups, scores and each group's chance."""
        groups = random.choice(len(self.shares), rows, p=self.shares)
        chances = np.eye(len(self.shares))[groups]
        if self.clarity is not None:
            apart = self.clarity / 2**0.5
            proxies = random.normal(apart * chances)
            chances = special.softmax(apart * proxies + np.log(self.shares), axis=1)
        return groups, random.normal(size=rows) - self.bias * (groups > 0), chances

    def run(self, draws: int) -> dict[str, float]:
        random, budget = np.random.default_rng(0), Budget(min_impact_ratio=0.8)
        selection, everyone = Selection((self.cut,)), self.draw(random, ROWS)
        held_rows = self.rows if self.held_out is None else round(self.held_out * self.rows)
        seen_rows = self.rows - held_rows or self.rows

        def people(groups: np.ndarray) -> Population:
            return Population.of(Partition.of(groups, "abcde"[: len(self.shares)]))

        def one_run() -> tuple[bool, float]:
            groups, scores, chances = rows = self.draw(random, seen_rows)
            problem = Problem(
                logits=scores[:, None],
                group_probabilities=chances,
                population=people(groups),
                targets=special.expit(scores - 1),
                limits=budget.rules,
                selection=selection,
                reads_group=self.clarity is None,
            )
            spare = errors_to_spare(budget.proof_confidence, seen_rows, held_rows, len(self.shares) - 1)
            shifts = problem.solve(spare=spare).shifts

            def scored(groups: np.ndarray, scores: np.ndarray, chances: np.ndarray) -> Scored:
                plain, full = scales(scores[:, None], shifts.link)[0][:, 0], chances @ shifts.lines[:, 0, 0]
                return Scored(people(groups), lambda step: plain + STRENGTHS[step] * full)

            seen = scored(*rows)
            candidates = Candidates(
                budget=budget, length=len(STRENGTHS), seen=seen, selection=selection, resamples=1
            )
            held_out = seen if self.held_out is None else scored(*self.draw(random, held_rows))
            step, proven = candidates.prove(held_out)
            # A score is normal whatever the proxy, so each person's chance of selection is known.
            shifted = STRENGTHS[step] * (everyone[2] @ shifts.lines[:, 0, 0])
            grid = np.linspace(-8, 8, 4001)
            levels = scales(grid[:, None], shifts.link)[0][:, 0]
            needed = np.interp(candidates.rule(step).thresholds[0] - shifted, levels, grid)
            selected = special.ndtr(-needed - self.bias * (everyone[0] > 0))
            rates = np.bincount(everyone[0], selected) / np.bincount(everyone[0])
            return proven, rates.min() / rates.max()

        proven, ratios = np.array([one_run() for _ in range(draws)]).T
        return {
            "false proofs": np.mean(proven * (ratios < 0.8)),
            "proven": proven.mean(),
            "mean true ratio": ratios.mean(),
        }


def alternative_claims(draws: int, rows: int = 6000, max_loss: float = 0.01) -> dict[str, float]:
    """The fairest of 30 shifts that is claimed to lose at most `max_loss`, which the furthest ones pass."""
    random, selection, shifts = np.random.default_rng(0), Selection((0.3,)), np.linspace(0, 1, 30)

    def draw(rows: int, is_exact: bool = False) -> Scored:
        groups = (random.random(rows) < 0.4).astype(int)
        merit = random.normal(size=rows) - groups
        chances = special.expit(1.5 * merit)
        people = Population.of(
            Partition.of(groups, "ab"), chances if is_exact else random.random(rows) < chances
        )
        return Scored(people, lambda step: merit + shifts[step] * groups)

    everyone = draw(ROWS, is_exact=True)

    def one_run() -> tuple[bool, bool]:
        seen, held_out = draw(rows), draw(rows)
        plain = Candidates(budget=Budget(), length=len(shifts), seen=seen, selection=selection, resamples=50)
        incumbent = Incumbent(plain.sample(0, seen), plain.sample(0, held_out), 0.8, max_loss)
        candidates = replace(plain, further_claims=incumbent.claims)
        step, proven = candidates.prove(held_out, prefer=float)
        before, after = (everyone.scores(one) >= candidates.rule(one).thresholds[0] for one in (0, step))
        labels, groups = everyone.population.labels, everyone.population.groups.codes
        is_fairer = metrics.impact_ratio(after, groups) > metrics.impact_ratio(before, groups)
        return proven, is_fairer and labels[before].mean() - labels[after].mean() <= max_loss

    proven, is_true = np.array([one_run() for _ in range(draws)]).T
    return {"false proofs": np.mean(proven & ~is_true), "proven": proven.mean()}


def procedures() -> list[Procedure]:
    return [
        Procedure("Top 10%, a group of 15%, a good proxy", 22_000),
        Procedure("The same with too few rows", 14_000),
        Procedure("The same with many rows", 200_000),
        Procedure("The same, reading the group, on all rows", 8000, clarity=None, held_out=None),
        Procedure("Top 30%, four groups", 30_000, (0.4, 0.3, 0.2, 0.1), 0.3),
    ]


def main() -> None:
    draws = int(sys.argv[1]) if sys.argv[1:] else 1000
    if "procedures" not in sys.argv:
        fixed_scorers(draws)
    whole_procedures(draws)


def fixed_scorers(draws: int) -> None:
    print("| Limit and sample | Rows | Proven just past the limit | Proven at a third of it |")
    print("|---|---|---|---|")
    for case in cases():
        false, true = (
            case.share_proven(case.bias_for(1.01), draws),
            case.share_proven(case.bias_for(1 / 3), draws // 5),
        )
        print(f"| {case.name} | {case.rows:,} | {false:.1%} | {true:.0%} |", flush=True)


def whole_procedures(draws: int) -> None:
    print("\n| Whole procedure | Rows | Proven | Falsely proven | Mean true ratio |\n|---|---|---|---|---|")
    for one in procedures():
        false, proven, ratio = one.run(draws // (5 if one.rows > 50_000 else 2)).values()
        print(f"| {one.name} | {one.rows:,} | {proven:.1%} | {false:.1%} | {ratio:.3f} |", flush=True)
    false, proven = alternative_claims(draws // 2).values()
    print(f"| Fairer than an incumbent, and within a tolerance | 12,000 | {proven:.1%} | {false:.1%} | |")


if __name__ == "__main__":
    main()
