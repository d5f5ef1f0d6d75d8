"""`explain` on the stored runs, of every kind."""

import functools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.fixtures.make_kinds import people_of_all_kinds
from tf_fair import Run, Task, load_run
from tf_fair.cli import _reading, main
from tf_fair.data import Schema, read_chunks
from tf_fair.models import DirectRanker

pytestmark = pytest.mark.filterwarnings("ignore::tf_fair.errors.DataWarning")
STORED = Path(__file__).parents[1] / "fixtures/format-2-keras3"
PEOPLE = people_of_all_kinds()[:120]


@functools.cache
def stored(kind):
    return load_run(STORED / "kinds" / kind)


@pytest.mark.parametrize("kind", ["proven", "clicks", "classifier", "blind"])
def test_exactly_those_with_the_adverse_decision_get_reasons(kind):
    scored, why = stored(kind).score(PEOPLE), stored(kind).explain(PEOPLE)
    # The classifier's high score is bad.
    is_adverse = scored["prediction"] == "yes" if kind == "classifier" else ~scored["selected"]
    assert 0 < is_adverse.sum() < len(PEOPLE)
    assert why["adverse_decision"].tolist() == (why["adverse_reasons"] != "").tolist() == is_adverse.tolist()
    harm = why["correction"] if kind == "classifier" else -why["correction"]
    names_it = why["adverse_reasons"].str.contains("an estimate of the person's group")
    assert names_it.tolist() == (is_adverse & (harm > 0)).tolist()


def test_a_persons_reasons_do_not_depend_on_who_else_is_explained():
    together = stored("proven").explain(PEOPLE).query("adverse_decision")["adverse_reasons"][:2]
    assert [
        stored("proven").explain(PEOPLE.loc[[row]])["adverse_reasons"].item() for row in together.index
    ] == list(together)


def test_an_adjusted_score_is_parted_into_the_original_and_a_correction_that_follows_the_group():
    people = people_of_all_kinds()[:400]
    why = stored("blind").explain(people)
    assert why["original_score"].tolist() == people["rating"].tolist()
    np.testing.assert_allclose(why["uncorrected_score"] + why["correction"], why["score"])
    assert why["uncorrected_score"].corr(people["rating"], method="spearman") > 0.9999
    by_group = why["correction"].groupby(people["group"]).mean()
    behind = people["rating"].groupby(people["group"]).mean().idxmin()
    assert by_group[behind] > 0 > by_group.drop(behind).item()
    named = why["adverse_reasons"].str.split("; ").explode().str.split().str[0].dropna()
    assert set(named) == {"rating", "the"}


def test_when_a_high_score_is_bad_the_reason_is_what_raised_it(people):
    rows = people[["skill", "sex", "hired"]][:60]
    model = DirectRanker(
        Schema.infer(rows, Task("hired", "sex", high_is_bad=True)), top_share=0.25, hidden_units=()
    )
    model.set_thresholds(rows)
    why = Run(Path(), model, None, None, None).explain(rows)
    flagged = why.nlargest(15, "score")
    assert set(why.index[why["adverse_decision"]]) == set(flagged.index)
    assert flagged["adverse_reasons"].str.startswith("skill is").all()


def test_the_command_judges_a_list_whole_and_carries_a_column_named_like_a_new_one(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(_reading, "read_chunks", functools.partial(read_chunks, rows=50))
    PEOPLE.assign(correction="mine").to_parquet(data := tmp_path / "people.parquet")
    out = tmp_path / "why.parquet"
    assert (
        main(list(map(str, ["explain", STORED / "kinds/clicks", data, "--id", "correction", "--out", out])))
        == 0
    )
    why = pd.read_parquet(out)
    assert (~why["adverse_decision"]).groupby(PEOPLE["search"]).sum().tolist() == [3] * 10
    assert (why["correction"] == "mine").all()
    assert "an estimate of the person's group moved the score" in " ".join(capsys.readouterr().out.split())


def test_an_input_that_real_peers_share_with_the_person_is_no_reason(tmp_path):
    people, paths = people_of_all_kinds().assign(skill=0.0), [tmp_path / name for name in ("a.csv", "b.csv")]
    people.to_csv(paths[0], index=False)
    arguments = ["explain", STORED / "kinds/proven", paths[0], "--peers", paths[0], "--out", paths[1]]
    assert main(list(map(str, arguments))) == 0
    reasons = pd.read_csv(paths[1])["adverse_reasons"].dropna()
    assert len(reasons) > 100 and not reasons.str.contains("skill").any()
    assert stored("proven").explain(people[:40])["adverse_reasons"].str.contains("skill").any()
