"""What a reader is told first: who is selected, whether that passes, what it costs and what to do."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from tf_fair import metrics
from tf_fair.audit import ModelEvidence, Report, plot_group_shares, plot_position_bias
from tf_fair.budgets import Budget
from tf_fair.cli._findings import show_findings
from tf_fair.data import read_table
from tf_fair.report._words import beside


def told(report, topic):
    return " ".join(report.to_dict()["findings"][topic])


def page_of(report, folder):
    report.save(folder)
    return html.unescape(re.sub(r"\s+", " ", (folder / "report.html").read_text("utf-8")))


@pytest.mark.parametrize(
    ("counts", "ratio"),
    [
        ({"a": (20, 25), "b": (50, 100), "c": (50, 100)}, 0.625),
        ({"a": (2, 25), "b": (60, 70), "c": (600, 700)}, (2 / 25) / (6 / 7)),
    ],
)
def test_a_small_group_whose_rows_show_a_gap_decides_the_headline(audit, selecting, counts, ratio):
    report = audit(selecting(**counts), label=None)
    assert report.metrics["impact_ratio"] == pytest.approx(ratio)
    assert f"is {ratio:.2f} (95%" in report.summary[0]
    assert f'"a" ({counts["a"][0]} of 25)' in report.summary[0]
    assert "under four fifths" in report.summary[0]


def test_a_group_whose_rows_show_nothing_is_named_beside_the_headline(audit, selecting):
    report = audit(selecting(a=(450, 1000), b=(500, 1000), tiny=(3, 3)), label=None)
    assert "is 0.90 (95%" in report.summary[0]
    assert 'leaves out "tiny" (0.45, on 3 rows)' in report.summary[0]
    a, b, tiny = report.to_dict()["impact"][0]["groups"]
    assert (a["too_small"], b["selection"]["is_reference"], tiny["too_small"]) == (False, True, True)


def test_a_large_group_is_not_called_too_small_for_the_sake_of_a_small_reference(audit, selecting):
    report = audit(selecting(a=(250, 1000), b=(450, 1000), tiny=(3, 3)), label=None)
    assert report.metrics["impact_ratio"] == pytest.approx(250 / 450)
    assert 'leaves out "tiny" (0.25, on 3 rows)' in report.summary[0]
    assert not report.to_dict()["impact"][0]["groups"][1]["too_small"]


def test_a_rounded_figure_never_contradicts_its_verdict(audit, selecting):
    report = audit(selecting(a=(799, 2000), b=(1000, 2000)), label=None)
    assert re.search(r"is 0\.799 \(.*?\), under four fifths", report.summary[0])
    assert [beside(x, 0.8, digits=2) for x in (0.79999, 0.8, 0.8004, 0.5)] == [
        "0.79999",
        "0.80",
        "0.8004",
        "0.50",
    ]


def test_the_cost_is_told_in_people_and_the_terminal_says_the_same(applicants, audit, capsys):
    frame, baseline = applicants(2000, bias=0), applicants(2000).merit
    evidence = ModelEvidence(baseline_scores=baseline, with_group_scores=frame.hired + frame.merit / 100)
    report = audit(frame, top_share=[0.1, 0.25], budget=Budget(min_impact_ratio=0.8), evidence=evidence)
    own, other = (5 * frame.hired[scores.nlargest(200).index].sum() for scores in (frame.score, baseline))
    assert f"Of every 1,000 selected, {own} succeed" in told(report, "cost")
    assert f"{other - own} fewer than with the unconstrained model" in told(report, "cost")
    assert f"{1000 - own} fewer than with a model that reads the group" in told(report, "cost")
    ratios = [metrics.impact_ratio(frame.score.rank(ascending=False) <= top, frame.sex) for top in (200, 500)]
    cuts = report.to_dict()["cuts"]
    assert [cut["scores"]["impact_ratio"]["value"] for cut in cuts[:2]] == pytest.approx(ratios)
    assert [(cut["title"], cut["is_chosen"]) for cut in cuts] == [
        (f"top {depth}%", depth in (10, 25)) for depth in (10, 25, 1, 5, 20)
    ]
    show_findings(report, "scores")
    printed = capsys.readouterr().out
    details = report.to_dict()["findings"]["details"]
    assert all((sentence in printed) != (sentence in details) for sentence in report.summary)
    assert printed.index("Who is selected") < printed.index("What to do next")
    assert not re.search("nDCG|rND|GPA|NDKL|xposure", printed)
    assert len(printed.splitlines()) <= 30


def test_without_a_cut_a_low_ratio_at_the_top_keeps_the_badge_from_being_green(applicants, audit, tmp_path):
    frame = applicants(2000, bias=0.5)
    report = audit(frame, budget=Budget(max_rnd=0.5), evidence=ModelEvidence(baseline_scores=frame.merit))
    cuts = report.to_dict()["cuts"]
    for cut, top in zip(cuts, (20, 100, 200, 400), strict=True):
        for scorer, scores in (("scores", frame.score), ("baseline", frame.merit)):
            expected = metrics.impact_ratio(scores.rank(ascending=False) <= top, frame.sex)
            assert cut[scorer]["impact_ratio"]["value"] == pytest.approx(expected)
    assert report.budget_met
    assert "But the customary four-fifths rule fails" in told(report, "verdict")
    assert "--top-share" in told(report, "next")
    page = page_of(report, tmp_path)
    assert 'class="badge unsure"' in page
    assert 'class="badge met"' not in page


def test_a_ratio_that_the_limits_do_not_cover_is_still_told(audit, selecting):
    counts = {"f x": (300, 1000), "f y": (600, 1000), "m x": (600, 1000), "m y": (300, 1000)}
    frame = selecting(**counts).assign(region=lambda f: f.sex.str[2], sex=lambda f: f.sex.str[0])
    budget = Budget(min_impact_ratio=0.8, separately=True)
    report = audit(frame, label=None, sensitive=["sex", "region"], budget=budget)
    assert report.budget_met
    assert re.search("by sex & region, .* a ratio of 0.50", told(report, "verdict"))


def test_where_high_is_bad_errors_and_places_are_told_from_the_persons_side(applicants, audit, tmp_path):
    frame = applicants()
    report = audit(frame, threshold=0, high_is_bad=True)
    missed = (frame.score < 0)[frame.hired == 1].groupby(frame.sex).mean()
    assert f'is spared, is {missed.male:.1%} for "male" and {missed.female:.1%}' in told(report, "details")
    ranked = (frame.sort_values("score").sex == "female").to_numpy()
    drawn = plot_group_shares(report, ax=Figure().add_subplot()).patches[0].get_data().values
    np.testing.assert_allclose(drawn, ranked.reshape(-1, 25).mean(axis=1))
    matrix = page_of(report, tmp_path).partition("Lower label")[2]
    cells = re.findall(r'pairs">\s*([\d.]+)', matrix)
    assert cells == [f"{x:.3f}" for x in metrics.gpa_matrix(-frame.score, -frame.hired, frame.sex).stack()]


def test_reversed_scores_unknown_groups_weights_and_reading_the_group_are_said(applicants, audit):
    frame = applicants().assign(score=lambda f: -f.score, people=lambda f: 1 + f.vacancy)
    frame.loc[:99, "sex"] = None
    report = audit(frame, weight="people", evidence=ModelEvidence(model_card={"uses_group": True}))
    assert report.summary[0].startswith('This model reads each person\'s "sex"')
    assert report.summary[1].startswith("The scores look reversed")
    warnings = " ".join(report.warnings)
    assert "cannot be told" not in warnings
    assert "assumes that whether a group is known" in warnings
    assert "count by their weights" in warnings
    shares = frame.groupby("sex").people.sum()
    assert [group["share"] for group in report.to_dict()["groups"]] == pytest.approx(
        list(shares / shares.sum())
    )


def test_lists_lead_with_the_first_page_and_clicks_are_corrected(applicants, audit, tmp_path):
    frame, rng = applicants(6000), np.random.default_rng(1)
    frame["list"] = np.arange(6000) // 15
    frame["shown"] = (frame.merit + 2 * rng.normal(size=6000)).groupby(frame.list).rank(ascending=False)
    frame["click"] = frame.hired * (rng.random(6000) < 1 / frame.shown)
    report = audit(frame, label="click", query="list", position="shown", k=3)
    data = report.to_dict()
    ratio = metrics.exposure_ratio(frame.score, frame.sex, queries=frame.list, k=3)
    on_page = frame.groupby("list").score.rank(ascending=False) <= 3
    shut_out = 1 - on_page[frame.sex == "female"].groupby(frame.list).any().mean()
    assert report.summary[0].startswith("On the first page, the top 3")
    assert f"{shut_out:.1%} of the lists" in report.summary[0]
    assert f"is {ratio:.2f} (95%" in report.summary[0]
    seen = metrics.PositionBias.from_dict(data["position_bias"]).at(frame.shown - 1)
    assert seen[frame.shown == 5][0] == pytest.approx(1 / 5, rel=0.3)
    for key, metric in (("auc", metrics.auc), ("ndcg@3", lambda *a, **how: metrics.ndcg(*a, k=3, **how))):
        expected = metric(frame.score, frame.click, queries=frame.list, propensities=seen)
        assert report.metrics[key] == pytest.approx(expected)
    assert plot_position_bias(report, ax=Figure().add_subplot()).lines[0].get_xdata()[0] == 1
    assert "depends on the position alone" in page_of(report, tmp_path)


def test_a_float32_score_at_the_threshold_is_selected(audit, tmp_path):
    frame = pd.DataFrame({"score": np.float32([0.7, 0.6, 0.9, 0.1]), "sex": list("aabb")})
    frame.to_parquet(tmp_path / "scores.parquet")
    report = audit(read_table(tmp_path / "scores.parquet"), label=None, threshold=0.7)
    assert report.metrics["impact_ratio"] == 1


def test_a_report_from_the_first_release_prints_and_saves_again(tmp_path, capsys):
    stored = Path(__file__).parents[1] / "fixtures" / "format-1-keras2" / "run"
    report = Report.load(stored)
    show_findings(report, "held out")
    page, printed = page_of(report, tmp_path), capsys.readouterr().out
    assert all(sentence in page and sentence in printed for sentence in report.summary)
    assert Report.load(tmp_path).to_dict() == report.to_dict()


# By the normal approximation, 437 is 1.85 standard errors within the limit, and 420 is 1.
@pytest.mark.parametrize(("selected", "is_proven"), [(437, True), (420, False)])
def test_a_bound_is_given_only_where_it_falls_short(audit, selecting, selected, is_proven):
    people = selecting(a=(selected, 1000), b=(500, 1000))
    budget = audit(people, label=None, budget=Budget(min_impact_ratio=0.8)).to_dict()["budget"]
    assert budget["proven"] == is_proven
    assert "impact ratio at least 0.8" in budget["verdict"]
    assert "interval" not in budget["verdict"]
    assert ("only known to be at least 0.7" in budget["verdict"]) != is_proven
