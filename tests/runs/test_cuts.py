"""Who a run selects, where ties, weights, few rows, retries and `like` are in the way."""

import re

import numpy as np
import pandas as pd
import pytest

import tf_fair
from tf_fair import Budget, Task
from tf_fair.errors import DataWarning

pytestmark = pytest.mark.slow

FOUR_FIFTHS, QUICK = Budget(min_impact_ratio=0.8), {"steps": 50}


def applicants(rows, women=0.5, seed=0):
    random = np.random.default_rng(seed)
    is_man = random.random(rows) > women
    z = random.normal(size=rows) + 0.5 * is_man
    hired = (z + random.normal(size=rows) > 1).astype(int)
    return pd.DataFrame({"sex": np.where(is_man, "m", "f"), "z": z, "hired": hired})


def adjust(people, out, **options):
    options = {"score": "z", "use_group": True, "budget": FOUR_FIFTHS, "settings": QUICK} | options
    return tf_fair.adjust(people, Task("hired", "sex"), out=out, **options)


def test_ratings_are_cut_at_whole_numbers_and_the_other_share_is_told(tmp_path):
    people = applicants(20_000).assign(z=lambda frame: (5.5 + 2 * frame.z).round().clip(1, 10))
    run = adjust(people, tmp_path / "run", top_share=0.2)
    # Women's ratings are men's less one, so 8 and 9 select 16% of each, and no other pair is nearer to 20%.
    with pytest.warns(DataWarning, match="top 20% selects 15"):
        selected = run.score(people)["selected"]
    assert selected.equals(people.z >= people.sex.map({"f": 8, "m": 9}))
    report = run.report.to_dict()
    assert report["budget"]["status"] == "proven"
    assert re.search(r'"top 20%" selects 1[4-6]\.\d% of these rows\. Ties', " ".join(report["cautions"]))


def test_two_known_groups_are_proven_on_all_of_few_rows_and_a_retry_is_told(tmp_path):
    people = applicants(8000, women=0.15)
    report = adjust(people, tmp_path / "run", top_share=0.1).report.to_dict()
    assert (report["budget"]["status"], report["setup"]["rows"]) == ("proven", 8000)
    assert not any("looks" in caution for caution in report["cautions"])

    again = adjust(people[100:], tmp_path / "run", top_share=0.1, seed=1, overwrite=True)
    assert any("2 looks" in caution for caution in again.report.to_dict()["cautions"])
    fresh = adjust(applicants(8000, women=0.15, seed=1), tmp_path / "run", top_share=0.1, overwrite=True)
    assert not any("looks" in caution for caution in fresh.report.to_dict()["cautions"])


def test_a_top_k_counts_rows_whatever_they_weigh_and_like_keeps_the_split_and_tells_its_new_share(tmp_path):
    people = applicants(4000).assign(households=lambda frame: np.exp(-frame.z), day=np.arange(4000))
    options = {"method": "direct-ranker", "settings": QUICK, "top_k": 400, "split_by": "day"}
    run = tf_fair.train(people, Task("hired", "sex", weight="households"), out=tmp_path / "run", **options)
    assert run.score(people[:3200])["selected"].sum() == 320

    with pytest.warns(DataWarning, match=r"top 400 was 10.0% .* is 40.0%"):
        later = tf_fair.train(people[:1000], like=run, out=tmp_path / "later")
    assert later.report.to_dict()["model_card"]["split_by"] == "day"
