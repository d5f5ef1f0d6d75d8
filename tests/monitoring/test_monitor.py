import dataclasses
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tf_fair.budgets import LIMITS, Budget, Limit, RateGaps
from tf_fair.cli import main
from tf_fair.errors import DataWarning, InputError
from tf_fair.monitoring import monitor
from tf_fair.monitoring._notices import notify_drift

FAULTS = {
    ("price", "values"): lambda frame: frame.assign(price=frame["price"] * 100),
    ("price", "missing"): lambda frame: frame.assign(price=np.nan),
    ("job", "values"): lambda frame: frame.assign(job="driver"),
    ("job", "unseen"): lambda frame: frame.assign(job="pilot"),
    ("note", "missing"): lambda frame: frame.assign(note=None),
    ("note", "unseen"): lambda frame: frame.assign(note="très tôt"),
}


@pytest.mark.slow
def test_a_log_at_its_very_limit_raises_no_alarm_as_it_grows(run, applicants):
    for seed in range(3):
        log = applicants(6000, seed + 1, ratio=0.8)
        assert not any(monitor(run, log[:rows], time="day").alarm for rows in (60, 600, 2400, 6000))


@pytest.mark.parametrize("time", [None, "day"])
def test_a_sorted_table_is_no_drift(run, applicants, time):
    assert not monitor(run, applicants(4000, 1, days=2).sort_values(["day", "skill"]), time=time).alarm


def test_a_limit_that_breaks_late_in_a_long_log_is_found_without_labels(run, applicants, alarms):
    log = pd.concat([applicants(30_000, 1), applicants(6000, 2, ratio=0.3, first_day=100, days=20)])
    findings = monitor(run, log.drop(columns="hired").sample(frac=1, random_state=0), time="DAY")
    assert alarms(findings) == ["impact_ratio"]
    (limit,) = findings.to_dict()["limits"]
    rates = (log["skill"] >= run.model.thresholds[0]).groupby(log["sex"]).mean()
    assert limit["value"] == pytest.approx(rates["f"] / rates["m"])
    assert limit["value"] > 0.8 > limit["evidence"]["at_best"] > limit["evidence"]["value"]
    assert limit["evidence"]["first"] > "2025-03-15"
    assert sum(period["rows"] for period in limit["periods"]) == len(log)


@pytest.mark.parametrize("rows", [400, 5000])
def test_a_group_that_is_shut_out_is_an_alarm(run, applicants, alarms, rows):
    assert "impact_ratio" in alarms(monitor(run, applicants(rows, 1, ratio=1e-9), time="day"))


@pytest.mark.parametrize("fault", FAULTS)
def test_one_bad_day_names_its_column(run, applicants, fault, alarms):
    log = pd.concat([applicants(3000, 1), FAULTS[fault](applicants(100, 2, first_day=100, days=1))])
    findings = monitor(run, log.drop(columns="sex"), time="day")
    assert alarms(findings) == [fault]
    assert f'"{fault[0]}"' in findings.summary[1]
    assert "No limit was checked" in findings.notes[0]


def test_drift_is_kolmogorovs_distance_and_a_slight_one_is_never_an_alarm(run, applicants, alarms):
    log = applicants(50_000, 1).drop(columns="hired")
    slight, large = (monitor(run, log.assign(skill=log["skill"] + shift)) for shift in (0.15, 0.6))
    assert alarms(slight) == []
    assert alarms(large) == [(None, "values"), ("skill", "values")]
    distances = [entry["distance"] for entry in large.to_dict()["drift"] if entry["alarm"]]
    assert distances == pytest.approx([2 * stats.norm.cdf(0.3) - 1] * 2, abs=0.025)


@pytest.mark.slow
def test_lists_are_the_unit_where_their_rows_are_alike(applicants, launched, alarms):
    def pages(count, seed, size, **options):
        frame = applicants(count * size, seed, **options).assign(page=np.arange(count * size) // size)
        return frame.assign(price=np.random.default_rng(seed).normal(size=count)[frame["page"]])

    run = launched(pages(600, 0, 10), Budget(min_exposure_ratio=0.8), query="page")
    assert not monitor(run, pages(8, 1, 500), time="day").alarm
    assert "exposure_ratio@3" in alarms(monitor(run, pages(1500, 1, 10, ratio=0.2), time="day"))


def test_a_limit_of_ones_own_is_monitored(applicants, launched, alarms):
    class AboveOne(Limit):
        field, metric, title, meaning = "max_above_one", "above_one", "gap above 1", ""

        def gaps(self, sample):
            yield RateGaps.of(sample, sample.tally(sample.scores > 1), sample.tally())

    try:
        run = launched(applicants(2000, 0), Budget(max_above_one=0.05))
        assert "above_one" in alarms(monitor(run, applicants(9000, 1, ratio=0.1)))
    finally:
        LIMITS.pop()


def test_rows_without_a_time_are_refused(run, applicants):
    log = applicants(50, 1)
    with pytest.raises(InputError, match=r'^1 of [\d,]+ rows have no "day"'):
        monitor(run, log.assign(day=log["day"].mask(log.index == 3)), time="day")


def test_a_columns_name_stays_text_on_the_page(run, applicants, tmp_path):
    name, schema = "<script>$x^$", run.model.schema
    features = [
        dataclasses.replace(one, name=name) if one.name == "price" else one for one in schema.features
    ]
    model = type(run.model)(**vars(run.model) | {"schema": dataclasses.replace(schema, features=features)})
    log = applicants(500, 1).rename(columns={"price": name, "day": f"{name} day"})
    monitor(type(run)(model=model, report=run.report), log, time=f"{name} day").save(tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<script>" not in page
    assert "&lt;script&gt;" in page


@pytest.mark.parametrize(
    ("column", "change", "message"),
    [("price", 100, "unit"), ("price", 0.01, "unit"), ("bonus", 100, "unit"), ("price", np.nan, "empty")],
)
def test_gross_drift_gets_a_warning_and_usual_rows_get_none(run, applicants, column, change, message):
    frame = applicants(200, 1)
    with warnings.catch_warnings(action="error"):
        for rows in (0, 1, 3, 10, 200):
            notify_drift(run.model.schema, frame[:rows])
    with pytest.warns(DataWarning, match=f'"{column}" .* {message}|"{column}" is {message}') as caught:
        notify_drift(run.model.schema, frame.assign(**{column: frame[column] * change}))
    assert len(caught) == 1


def test_the_command_works_on_a_released_run_and_says_what_that_lacks(tmp_path, capsys):
    folder = Path(__file__).parents[1] / "fixtures/format-1-keras2"
    rows = pd.read_csv(folder / "expected.csv")
    command = [
        "monitor",
        str(folder / "run"),
        str(tmp_path / "log.csv"),
        "--out",
        str(tmp_path),
        "--overwrite",
    ]
    rows.to_csv(tmp_path / "log.csv")
    assert main(command) == 0
    assert "the shares of these columns' categories" in capsys.readouterr().out
    pd.concat([rows] * 10).assign(skill=500).to_csv(tmp_path / "log.csv")
    assert main(command) == 3
    assert json.loads((tmp_path / "report.json").read_text())["alarm"] is True
