"""What the monitor says happened."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from tf_fair.errors import InputError
from tf_fair.monitoring import monitor


@pytest.fixture(scope="module")
def fallen(run, applicants):
    """Women's skill falls by 0.5 from 11 April, and the whole log stays within the limit."""
    log = applicants(24_000, 1, days=120)
    log["skill"] -= 0.5 * ((log["sex"] == "f") & (log["day"] >= "2025-04-11"))
    return log, monitor(run, log.drop(columns="hired"), time="day")


def test_the_recent_rows_lead_with_their_ratio_and_the_group_that_is_behind(run, fallen):
    log, findings = fallen
    (limit,) = findings.to_dict()["limits"]
    assert limit["since"]["earliest"] <= "2025-04-11" <= limit["since"]["latest"]
    assert abs(pd.Timestamp(limit["since"]["at"]) - pd.Timestamp("2025-04-11")).days <= 2
    recent = log[log["day"] >= limit["since"]["at"]]
    table = pd.crosstab(recent["sex"], recent["skill"] >= run.model.thresholds[0])
    rates = table[True] / table.sum(axis=1)
    assert limit["value"] > 0.8 > limit["recent"]["value"] == pytest.approx(rates["f"] / rates["m"])
    assert f"the impact ratio is {rates['f'] / rates['m']:.2f}" in findings.summary[1]
    assert '"f" is behind' in findings.summary[1]
    assert "within the limit" not in str(findings)
    women = findings.to_dict()["decisions"]["cuts"][0]["scores"]["tables"][0]["groups"][0]
    assert women["fisher_p"] == pytest.approx(stats.fisher_exact(table).pvalue)


def test_a_change_is_told_in_the_columns_units_and_by_group(fallen):
    change = next(one for one in fallen[1].to_dict()["changes"] if one["column"] == "skill")
    moves = {one["name"]: one["after"] - one["before"] for one in change["groups"]}
    assert moves["f"] == pytest.approx(-0.5, abs=0.1)
    assert [one["name"] for one in change["groups"] if one["changed"]] == ["f"]
    assert 'the mean of "skill" fell from' in fallen[1].summary[2]


def test_steady_rows_have_no_change_to_tell(run, applicants):
    data = monitor(run, applicants(8000, 5), time="day").to_dict()
    assert (data["changes"], data["limits"][0]["recent"], data["commands"]) == ([], None, [])


@pytest.mark.parametrize("spelling", ["%Y-%m", "%b %Y", "%B %Y", "%m/%Y"])
def test_months_order_the_rows(run, applicants, spelling):
    log = applicants(900, 1, first_day=-61, days=120)
    log = log.assign(day=log["day"].dt.strftime(spelling)).sample(frac=1, random_state=0)
    periods = monitor(run, log, time="day").to_dict()["periods"]
    assert [period["words"] for period in periods] == ["2024-11", "2024-12", "2025-01", "2025-02"]


def test_a_stray_among_months_is_refused(run, applicants):
    with pytest.raises(InputError, match='"soon" in data row 3'):
        monitor(run, applicants(3, 1).assign(day=["2024-07", "2024-08", "soon"]), time="day")


def test_shuffled_labels_are_an_alarm_from_the_day_that_they_began(run, applicants, alarms):
    log = applicants(4000, 1)
    is_late = log["day"] >= "2025-03-20"
    log.loc[is_late, "hired"] = np.random.default_rng(0).permutation(log["hired"][is_late])
    findings = monitor(run, log, time="day")
    assert alarms(findings) == ["selected_label", "auc"]
    auc = findings.to_dict()["quality"][1]
    assert auc["value"] == pytest.approx(roc_auc_score(log["hired"], log["skill"]))
    assert auc["recent"]["value"] == pytest.approx(0.5, abs=0.07)
    assert abs(pd.Timestamp(auc["since"]["at"]) - pd.Timestamp("2025-03-20")).days <= 4


def test_labels_of_the_selected_alone_lower_the_auc_without_an_alarm(run, applicants):
    log = applicants(12_000, 1)
    findings = monitor(run, log.assign(hired=log["hired"].where(log["skill"] >= run.model.thresholds[0])))
    auc = findings.to_dict()["quality"][1]
    assert auc["interval"][1] < auc["in_the_run"]["interval"][0] - 0.05
    assert not findings.alarm
    assert "The AUC is not compared" in str(findings)


@pytest.mark.parametrize("model", [object(), "runs/hiring"])
def test_what_is_no_run_is_told_how_to_become_one(applicants, model):
    with pytest.raises(InputError, match=r"tf_fair\.(prove|load_run)"):
        monitor(model, applicants(50, 1))
