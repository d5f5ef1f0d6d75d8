"""Whom the limits are checked for."""

import numpy as np
import pandas as pd
import pytest

from tf_fair.budgets import Budget
from tf_fair.errors import InputError
from tf_fair.monitoring import monitor


def limit_of(findings):
    return findings.to_dict()["limits"][0]


def ratio_in(log, run):
    rates = (log["skill"] >= run.model.thresholds[0]).groupby(log["sex"]).mean()
    return rates.min() / rates.max()


def with_race(frame, shares=(0.5, 0.5)):
    return frame.assign(
        race=np.random.default_rng(9).choice(list("abc")[: len(shares)], len(frame), p=shares)
    )


def test_each_column_of_a_separate_budget_counts_rows_that_lack_the_other(applicants, launched):
    run = launched(
        with_race(applicants(3000, 0)), Budget(min_impact_ratio=0.8, separately=True), ["sex", "race"]
    )
    log = with_race(applicants(6000, 1, ratio=0.4)).drop(columns="hired")
    hidden = log["race"].mask((log["sex"] == "f") & (log["skill"] < 0))
    for rows in (log.assign(race=hidden), log.drop(columns="race")):
        found = limit_of(monitor(run, rows))
        assert found["alarm"]
        assert found["value"] == pytest.approx(ratio_in(log, run))


@pytest.mark.slow
@pytest.mark.parametrize("roles", [{}, {"protected": "f"}])
@pytest.mark.parametrize("rows", [20, 1500])
def test_a_respelt_group_is_an_alarm_that_names_the_new_value(applicants, launched, roles, rows):
    run = launched(applicants(2000, 0), Budget(min_impact_ratio=0.8), **roles)
    findings = monitor(run, applicants(rows, 1).replace({"sex": {"f": "Female"}}))
    assert findings.alarm
    assert '"Female"' in findings.summary[1]
    assert '"f"' in findings.summary[1]


@pytest.mark.parametrize("sex", ["m", None])
def test_one_group_or_none_is_an_alarm_unless_the_log_is_short(run, applicants, alarms, sex):
    log = applicants(300, 1).assign(sex=sex)
    assert alarms(monitor(run, log)) == ["sex"]
    assert not monitor(run, log[:10]).alarm
    assert "went unchecked" in monitor(run, log[:10]).summary[0]


def test_one_of_three_groups_that_vanishes_late_is_an_alarm(applicants, launched, alarms):
    def rows(count, seed):
        return with_race(applicants(count, seed), (0.4, 0.3, 0.3))

    run, log = launched(rows(3000, 0), Budget(min_impact_ratio=0.8), "race"), rows(4000, 1)
    findings = monitor(run, log[(log["day"] < "2025-03-20") | (log["race"] != "c")], time="day")
    assert alarms(findings) == ["race"]
    assert findings.to_dict()["groups"][0]["absent"] == ["c"]
    assert findings.to_dict()["groups"][0]["since"]["first"] in ("2025-03-19", "2025-03-20")


def test_a_rare_new_value_is_named_without_an_alarm(run, applicants):
    log = applicants(3000, 1)
    findings = monitor(run, log.assign(sex=log["sex"].mask(log.index < 4, "x")))
    assert not findings.alarm
    assert '"x", in 4 rows' in str(findings)


def test_a_limit_that_cannot_be_measured_is_an_alarm_unless_it_waits_for_labels(applicants, launched, alarms):
    run, log = launched(applicants(2000, 0), Budget(max_equalized_odds=0.3)), applicants(500, 1)
    waiting = monitor(run, log.drop(columns="hired"))
    assert not waiting.alarm
    assert "went unchecked" in waiting.summary[0]
    assert "equalized_odds" in alarms(monitor(run, log.assign(skill=-5.0)))


def test_a_count_table_equals_the_table_written_out(run, applicants):
    log = applicants(3000, 1, ratio=0.4, days=6)
    log = log.assign(skill=log["skill"].round(), price=20, bonus=0, job="clerk", note="very calm")
    table = log.value_counts().rename("n").reset_index()
    counted, written = monitor(run, table, time="day", count="n"), monitor(run, log, time="day")
    assert len(table) < 200
    assert limit_of(counted)["alarm"]
    for key in ("value", "interval"):
        assert limit_of(counted)[key] == pytest.approx(limit_of(written)[key])
    distances = [[one["distance"] for one in found.to_dict()["drift"]] for found in (counted, written)]
    assert distances[0] == pytest.approx(distances[1])


def test_the_same_few_persons_again_and_again_are_no_evidence(run, applicants):
    few = applicants(150, 3, ratio=0.8).assign(who=range(150)).drop(columns="hired")
    log = pd.concat([few] * 40).assign(day=np.arange(6000) // 150)
    assert ratio_in(few, run) < 0.7
    assert limit_of(monitor(run, log, time="day"))["alarm"]
    assert not monitor(run, log, time="day", person="who").alarm


def test_groups_are_compared_within_strata(run, applicants):
    """Women are at 0.5 in one branch, and the other hides it."""
    branches = {"north": applicants(6000, 1, ratio=0.5), "south": applicants(6000, 2, ratio=1.4)}
    log = pd.concat(branches, names=["branch"]).reset_index(0).drop(columns="hired")
    assert not limit_of(monitor(run, log))["alarm"]
    findings = monitor(run, log, within="branch")
    assert limit_of(findings)["alarm"]
    assert limit_of(findings)["evidence"]["stratum"]["value"] == pytest.approx(
        ratio_in(branches["north"], run)
    )
    assert '"branch" is "north"' in findings.summary[1]
    with pytest.raises(InputError, match='no column "plant"'):
        monitor(run, log, within="plant")


def test_a_stored_stratum_that_the_log_lacks_is_an_alarm(applicants, launched):
    run = launched(
        applicants(2000, 0).assign(site=np.arange(2000) % 2), Budget(min_impact_ratio=0.8), within="site"
    )
    run.model.schema = type(run.model.schema)(
        **vars(run.model.schema)
        | {"features": [one for one in run.model.schema.features if one.name != "site"]}
    )
    findings = monitor(run, applicants(500, 1))
    assert findings.alarm
    assert 'The rows lack "site"' in findings.summary[1]


@pytest.mark.slow
@pytest.mark.parametrize(("ratio", "is_broken"), [(0.8, False), (0.2, True)])
def test_estimated_groups_raise_an_alarm_only_if_both_estimates_do(run, applicants, ratio, is_broken):
    log = applicants(12_000, 1, ratio=ratio).drop(columns="hired")
    # Of women 80% get the flag and of men 5%, so Bayes' rule gives each row's chance.
    is_flagged = np.random.default_rng(2).random(len(log)) < np.where(log["sex"] == "f", 0.8, 0.05)
    chance = np.where(is_flagged, 0.12 / (0.12 + 0.0425), 0.03 / (0.03 + 0.8075))
    findings = monitor(
        run, log.drop(columns="sex").assign(p=chance), time="day", group_probability={"f": "p"}
    )
    assert limit_of(findings)["alarm"] == is_broken
    assert limit_of(findings)["estimates"]["linear"] == pytest.approx(ratio, abs=0.12)


def test_a_small_group_can_be_left_out_and_is_named(applicants, launched):
    def rows(count, seed):
        return with_race(applicants(count, seed), (0.5, 0.48, 0.02))

    run, log = (
        launched(rows(4000, 0), Budget(min_impact_ratio=0.8), "race"),
        rows(8000, 1).drop(columns="hired"),
    )
    log["skill"] -= 5 * (log["race"] == "c")
    assert limit_of(monitor(run, log))["alarm"]
    findings = monitor(run, log, min_group_share=0.05)
    assert not findings.alarm
    assert 'leaves "c" out' in str(findings)
