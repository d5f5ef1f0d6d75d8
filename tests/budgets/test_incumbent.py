"""Claims against an incumbent, and steps that a stratum rules out."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from tf_fair.budgets import Budget, Sample
from tf_fair.budgets._incumbent import Incumbent
from tf_fair.budgets._proof import Candidates, Scored
from tf_fair.budgets._rule import Rule
from tf_fair.budgets.samples._decisions import Decisions
from tf_fair.budgets.samples._population import Partition, Population


def decided(people, selected, resamples=0):
    return Rule.at(0.5).cut(Sample.of(people, selected.astype(float), resamples=resamples))


def test_those_whom_the_incumbent_passed_over_and_nobody_labelled_count_against_the_tolerance():
    rows = np.arange(1000)
    people = Population.of(Partition.of(rows % 2, "ab"), np.where(rows < 500, 1.0, np.nan))
    before = decided(people, rows < 500)
    incumbent, rival = Incumbent(before, before, 0.8, 0.01), decided(people, (rows >= 100) & (rows < 600))
    assert (incumbent.loss(rival)[0], incumbent.worst_loss(rival)[0]) == (0, pytest.approx(0.2))


def test_a_rival_as_unfair_is_seldom_called_fairer_by_the_luck_of_a_few_selected():
    random, groups = np.random.default_rng(0), (np.arange(1200) < 36).astype(int)
    people, rates = Population.of(Partition.of(groups, "ab")), np.array([0.1, 0.05])[groups]
    seen = decided(replace(people), np.where(groups, np.arange(1200) < 2, np.arange(1200) % 10 == 0))

    def is_called_fairer():
        incumbent = Incumbent(seen, decided(people, random.random(1200) < rates), 0.8)
        (claim,) = incumbent.claims(decided(people, random.random(1200) < rates, resamples=50))
        return claim.is_shown(np.full((2, 2), 0.05)).all()

    assert np.mean([is_called_fairer() for _ in range(100)]) <= 0.05


@pytest.mark.parametrize(
    "make", [Sample.as_it_is, partial(Sample.of, resamples=20)], ids=["plain", "resampled"]
)
def test_the_incumbent_is_exactly_as_fair_as_itself(make):
    rows = np.arange(1000)
    people = Population.of(Partition.of(rows % 2, "ab"))
    sample = Rule.at(0.5).cut(make(people, 1.0 * (rows < np.where(rows % 2, 200, 600))))
    (claim,) = Incumbent(sample, sample, 0.8).claims(sample)
    assert claim.gaps.steady == pytest.approx([0, -2 * np.log(3)])


def test_a_group_inside_the_rest_may_not_be_pushed_under_the_limit():
    races = np.repeat([0, 1, 2], 2000)
    tables = (Partition.of(races, ["asian", "black", "white"], "race"),)
    people = replace(
        Population.of(Partition.of((races == 1).astype(int), ["rest", "black"], "race")), tables=tables
    )
    draws = np.tile(np.linspace(0, 1, 2000), 3)
    before, after = (
        decided(people, draws < np.array(rates)[races]) for rates in ([0.4, 0.2, 0.4], [0.1, 0.3, 0.5])
    )
    assert "asian" in Incumbent(before, before, 0.8).pushed_under(after)


def test_a_step_that_passes_pooled_and_fails_one_job_is_passed_over():
    groups, jobs = np.tile(np.repeat([0, 1], 5000), 2), np.repeat([0, 1], 10_000)
    people = Population.of(Partition.of(groups, "ab"), strata=Partition.of(jobs, "xy", "job"))
    draws, steps = np.tile(np.linspace(0, 1, 5000), 4), [(0.2, 0.3), (0.35, 0.5), (0.43, 0.55)]

    def selected(step):
        return draws < np.where(groups, np.array(steps[step])[jobs], 0.5)

    def scored():
        return Scored(
            people,
            lambda step: 1.0 * selected(step),
            lambda step: Decisions.selecting(people, selected(step), ""),
        )

    assert Candidates(budget=Budget(min_impact_ratio=0.8), length=3, seen=scored()).prove(scored()) == (
        2,
        True,
    )
