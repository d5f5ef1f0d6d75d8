"""`alternatives`, where the incumbent leans on an input that tells the group and predicts nothing."""

import json

import numpy as np
import pandas as pd
import pytest

import tf_fair
from tf_fair import Budget, Task
from tf_fair.cli import main
from tf_fair.errors import InputError

TASK, FOUR_FIFTHS = Task("repaid", "sex"), Budget(min_impact_ratio=0.8)


def loans(rows=8000, seed=0):
    random = np.random.default_rng(seed)
    sex, age = random.choice(["f", "m"], rows), random.choice(["old", "young"], rows)
    income, club = random.normal(size=rows), random.normal(size=rows) + 2 * (sex == "m")
    repaid = (income + random.normal(size=rows) > 0).astype(int)
    columns = {"sex": sex, "age": age, "income": income, "club": club, "repaid": repaid}
    return pd.DataFrame(columns).assign(current=income + 0.6 * club)


@pytest.mark.slow
def test_the_mildest_proven_remedy_is_recommended_and_its_folder_is_a_run(tmp_path, capsys):
    loans().to_csv(tmp_path / "loans.csv", index=False)
    flags = "--label repaid --sensitive age --sensitive sex --separately --score current --top-share 0.5"
    flags += " --min-impact-ratio 0.8 --max-loss 0.01 --trials 1 --steps 150"
    assert (
        main(["alternatives", str(tmp_path / "loans.csv"), *flags.split(), "--out", str(tmp_path / "run")])
        == 0
    )
    assert 'Recommended: the remedy "inputs"' in capsys.readouterr().out

    run, new = tf_fair.load_run(tmp_path / "run"), loans(40_000, seed=1)
    record = run.alternatives.to_dict()
    assert record == json.loads((tmp_path / "run/alternatives.json").read_text())
    assert [source["name"] for source in record["sources"]] == ["inputs", "training"]
    assert run.report.to_dict()["model_card"]["remedy"] == "inputs"
    assert "plain model already passes" in record["summary"][0]  # `club` predicts nothing, so is no input.
    assert "current" not in run.report.to_dict()["model_card"]["inputs"]
    selected, before = run.score(new[["income", "club"]])["selected"], new.current > new.current.median()
    rates = selected.groupby(new.sex).mean()
    assert rates.min() / rates.max() >= 0.8
    assert new.repaid[selected].mean() >= new.repaid[before].mean() - 0.01
    rates = before.groupby(new.sex).mean()
    assert record["incumbent"]["impact_ratio"] == pytest.approx(rates.f / rates.m, abs=0.05)
    assert "Alternative found" in (tmp_path / "run/alternatives.html").read_text()
    assert {one["name"] for one in record["remedy"]["inputs"]} == {"income", "club"}
    assert not (tmp_path / "run.search").exists()


def search_among(people, out, *columns, **terms):
    terms = {"score": "current", "top_share": 0.5, "remedies": ()} | terms
    return tf_fair.alternatives(people, TASK, candidates=columns, out=out, **terms)


@pytest.mark.slow
def test_a_tolerance_alone_takes_the_fairest_of_your_own_columns_within_it(tmp_path):
    people = loans().assign(
        halfway=lambda rows: rows.income + 0.3 * rows.club,
        lottery=np.random.default_rng(1).random(8000),
        **{"<b>mine": lambda rows: rows.income + 0.1 * rows.club + 20240000},
    )
    run = search_among(people, tmp_path / "run", "halfway", "lottery", "<b>mine", max_loss=0.01)
    assert run.alternatives.recommended == "<b>mine"
    # A model's scores have 32 bits, in which two neighbours may tie.
    assert (run.score(people)["rank"] - people["<b>mine"].rank(ascending=False)).abs().max() <= 1
    faults = {source["name"]: source["faults"] for source in run.alternatives.to_dict()["sources"]}
    assert faults == {"halfway": [], "lottery": ["gives up more than the tolerance"], "<b>mine": []}
    assert "<b>mine" not in (tmp_path / "run/alternatives.html").read_text()


@pytest.mark.slow
def test_no_viable_alternative_is_a_result_that_does_not_export(tmp_path):
    people = loans()
    people["other"] = people.income - 0.5 * (people.age == "young")
    people.to_csv(tmp_path / "loans.csv", index=False)
    run = tf_fair.alternatives(
        people,
        Task("repaid", ["sex", "age"]),
        score="current",
        candidates="other",
        remedies=(),
        budget=Budget(separately=True),
        max_loss=0.1,
        top_share=0.5,
        out=tmp_path / "run",
    )
    assert run.alternatives.recommended is None
    assert 'pushes "young"' in str(run.alternatives)
    assert "four-fifths rule fails in the top 50%" in run.alternatives.to_dict()["cautions"][0]
    with pytest.raises(InputError, match="no viable alternative"):
        run.export(tmp_path / "models")


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({}, "give a limit"),
        ({"max_loss": 0.01, "top_share": None}, "--top-share"),
        ({"max_loss": -1}, "max_loss"),
        ({"max_loss": 0.01, "score": "income"}, "and again"),
        ({"max_loss": 0.01, "score": "repaid"}, "and again"),
        ({"max_loss": 0.01, "score": "gappy"}, "100 rows have no"),
        ({"budget": FOUR_FIFTHS, "remedies": "quota"}, "inputs"),
    ],
)
def test_terms_that_cannot_be_judged_are_refused_before_training(tmp_path, terms, message):
    people = loans(1000).assign(gappy=lambda rows: rows.current[100:])
    with pytest.raises(InputError, match=message):
        search_among(people, tmp_path / "run", "income", **terms)


@pytest.mark.slow
def test_a_rival_that_selects_another_share_leaves_the_field_to_the_next(tmp_path):
    people = loans().assign(few=lambda rows: 1 * (rows.income > 1.4), plain=lambda rows: rows.income)
    run = search_among(people, tmp_path / "run", "few", "plain", budget=FOUR_FIFTHS, max_loss=0.01)
    assert run.alternatives.recommended == "plain"
    assert "cannot be compared" in run.alternatives.to_dict()["sources"][0]["faults"][0]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.* rows are copies of another")
def test_a_table_that_was_pasted_in_many_times_recommends_nothing(tmp_path):
    people = pd.concat([loans(200).assign(plain=lambda rows: rows.income)] * 40, ignore_index=True)
    assert search_among(people, tmp_path / "run", "plain", max_loss=0.2).alternatives.recommended is None
