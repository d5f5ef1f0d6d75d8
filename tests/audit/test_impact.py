import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fairlearn
from scipy import stats


def column(table, *path):
    values = {}
    for row in table["groups"]:
        value = row
        for key in path:
            value = value[key]
        values[row["name"]] = value
    return values


def test_each_column_and_their_crossing_agree_with_fairlearn(applicants, audit):
    frame = applicants()
    tables = audit(frame, sensitive=["sex", "region"], threshold=0).to_dict()["impact"]
    assert [table["title"] for table in tables] == ["sex", "region", "sex & region"]
    truth = {"y_true": frame.hired, "y_pred": frame.score >= 0}
    for table, groups in zip(
        tables, [frame.sex, frame.region, frame.sex + " & " + frame.region], strict=True
    ):
        for path, metric in [
            (("selection", "rate", "value"), fairlearn.selection_rate),
            (("true_positive_rate", "value"), fairlearn.true_positive_rate),
            (("false_positive_rate", "value"), fairlearn.false_positive_rate),
        ]:
            expected = fairlearn.MetricFrame(metrics=metric, sensitive_features=groups, **truth).by_group
            assert column(table, *path) == pytest.approx(expected.to_dict())
        lowest = min(column(table, "selection", "impact_ratio", "value").values())
        assert lowest == pytest.approx(fairlearn.demographic_parity_ratio(**truth, sensitive_features=groups))
        odds = fairlearn.equalized_odds_difference(**truth, sensitive_features=groups)
        assert table["equalized_odds"]["value"] == pytest.approx(odds)


def test_ratios_under_four_fifths_are_flagged_and_four_fifths_itself_is_not(audit, selecting):
    table = audit(selecting(a=(35, 100), b=(28, 100), c=(27, 100)), label=None).to_dict()["impact"][0]
    assert column(table, "selection", "under_four_fifths") == {"a": False, "b": False, "c": True}


def test_a_group_with_no_one_selected_gets_wilsons_interval(audit, selecting):
    table = audit(selecting(a=(20, 40), b=(0, 8)), label=None).to_dict()["impact"][0]
    wilson = stats.binomtest(0, 8).proportion_ci(method="wilson")
    assert column(table, "selection", "rate", "interval")["b"] == pytest.approx([0, wilson.high])
    low, high = column(table, "selection", "impact_ratio", "interval")["b"]
    assert low == 0
    assert wilson.high / 0.5 < high < 1


@pytest.mark.parametrize("rule", [{"threshold": 6}, {"top_k": 3}])
def test_where_high_is_bad_the_favourable_outcome_is_a_low_score(audit, rule):
    frame = pd.DataFrame({"score": [1, 2, 3, 8, 4, 5, 6, 7], "sex": list("aaaabbbb")})
    good, bad = (
        audit(frame, label=None, high_is_bad=flag, **rule).to_dict()["impact"][0] for flag in (False, True)
    )
    assert column(good, "selection", "impact_ratio", "value") == pytest.approx(
        {"a": (1 / 4) / (2 / 4), "b": 1}
    )
    assert column(bad, "selection", "impact_ratio", "value") == pytest.approx(
        {"a": 1, "b": (2 / 4) / (3 / 4)}
    )
    assert column(good, "scoring", "rate", "value") == {"a": 1 / 4, "b": 3 / 4}
    assert column(bad, "scoring", "rate", "value") == {"a": 3 / 4, "b": 1 / 4}


def test_rows_tied_at_the_top_k_share_the_places_left(audit):
    frame = pd.DataFrame({"score": [9, 5, 5, 5, 1], "sex": list("aabbb")})
    table = audit(frame, label=None, top_k=2).to_dict()["impact"][0]
    assert column(table, "selection", "count") == pytest.approx({"a": 1 + 1 / 3, "b": 2 / 3})


@pytest.mark.parametrize("threshold", [-99, 99])
def test_no_ratio_is_given_when_everyone_or_no_one_is_selected(applicants, audit, threshold):
    table = audit(applicants(), threshold=threshold).to_dict()["impact"][0]
    assert column(table, "selection", "impact_ratio", "value") == {"female": None, "male": None}


def test_each_table_counts_its_own_unknown_rows(applicants, audit):
    frame = applicants()
    frame.loc[:2, "sex"], frame.loc[2:6, "region"] = "", np.nan
    tables = audit(frame, sensitive=["sex", "region"]).to_dict()["impact"]
    assert [table["unknown_rows"] for table in tables] == [3, 5, 7]
    assert [sum(column(table, "rows").values()) for table in tables] == [397, 395, 393]


def test_a_protected_value_does_not_hide_the_other_groups(applicants, audit):
    tables = audit(applicants(), sensitive="region", protected="west").to_dict()["impact"]
    assert [list(column(table, "rows")) for table in tables] == [
        ["north", "south", "west"],
        ["not west", "west"],
    ]
