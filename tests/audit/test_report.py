import json
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from tf_fair.audit import ModelEvidence, Report, plot_group_shares, plot_score_distributions, plot_trade_off
from tf_fair.errors import InputError
from tf_fair.metrics import Budget


@pytest.fixture(scope="module")
def saved(model_report, tmp_path_factory):
    directory = tmp_path_factory.mktemp("report") / "new" / "folder"
    model_report.save(directory)
    return directory


def test_the_json_is_strict_and_loads_as_the_same_report(model_report, saved):
    data = json.loads((saved / "report.json").read_bytes(), parse_constant=pytest.fail)
    assert data == model_report.to_dict() == Report.load(saved).to_dict()
    assert data["format_version"] == 1
    assert data["search"]["trials"][3]["relevance"] is None
    assert Report.load(saved).budget_met is True


def test_a_loaded_report_gives_the_same_page(saved, tmp_path):
    Report.load(saved).save(tmp_path)
    assert (tmp_path / "report.html").read_bytes() == (saved / "report.html").read_bytes()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-200], "truncated"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "Upgrade"),
        (lambda text: text.replace('"metrics"', '"figures"'), "`metrics`"),
        (lambda text: text.replace('"met": true', '"met": null'), "`budget`"),
        (lambda text: "[]", "not from tf-fair"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(saved, tmp_path, damage, message):
    (tmp_path / "report.json").write_text(damage((saved / "report.json").read_text("utf-8")), "utf-8")
    with pytest.raises(InputError, match=message):
        Report.load(tmp_path)


def test_a_missing_or_unreadable_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="is missing"):
        Report.load(tmp_path)
    (tmp_path / "report.json").mkdir()
    with pytest.raises(InputError, match="Cannot read"):
        Report.load(tmp_path)


def test_a_failed_write_leaves_the_old_report(model_report, tmp_path, monkeypatch):
    def fill_the_disk(path, *_, **__):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    (tmp_path / "report.html").write_text("old")
    monkeypatch.setattr(Path, "write_text", fill_the_disk)
    with pytest.raises(InputError, match="No space left"):
        model_report.save(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"report.html": "old"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "options", "expected"),
    [
        ({"score": 3.0}, {"threshold": 1, "budget": Budget(max_rnd=0.1)}, "ranks no one"),
        ({}, {"label": None, "top_k": 1, "high_is_bad": True, "features": "club"}, "adverse decision"),
        ({}, {"label": "region", "evidence": ModelEvidence(decisions=np.arange(200) % 3)}, "Predicted west"),
        ({"sex": [f"g{i % 30}" for i in range(200)]}, {"query": "vacancy"}, "too large for a page"),
        ({"score": np.r_[1e30, np.arange(199) * 1e-30]}, {"label": "merit"}, "with linear gain"),
    ],
)
def test_awkward_audits_still_make_a_page(applicants, audit, tmp_path, change, options, expected):
    audit(applicants(200).assign(**change), **options).save(tmp_path)
    assert expected in (tmp_path / "report.html").read_text("utf-8")


def test_the_share_plot_shows_who_holds_the_top(applicants, audit):
    frame, ax = applicants(), Figure().add_subplot()
    assert plot_group_shares(audit(frame), ax=ax) is ax
    ranked = (frame.sort_values("score", ascending=False).sex == "female").to_numpy()
    np.testing.assert_allclose(ax.patches[0].get_data().values, ranked.reshape(-1, 25).mean(axis=1))
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["female", "male"]


def test_the_score_plot_marks_each_groups_median(model_report, applicants):
    ax = plot_score_distributions(model_report, ax=Figure().add_subplot())
    medians = [line.get_xdata()[0] for line in ax.lines if line.get_marker() == "o"]
    assert medians == pytest.approx(applicants(bias=0).groupby("sex").score.median().tolist())


def test_the_trade_off_plot_joins_the_front_and_rings_the_winner(model_report):
    ax = plot_trade_off(model_report, ax=Figure().add_subplot())
    assert ax.lines[0].get_xydata().tolist() == [[0.05, 0.85], [0.3, 0.9]]
    assert ax.collections[-1].get_offsets().tolist() == [[0.05, 0.85]]


def test_plots_of_absent_evidence_are_refused(applicants, audit):
    report = audit(applicants(30))
    with pytest.raises(InputError, match="no search"):
        plot_trade_off(report)
    with pytest.raises(InputError, match="no baseline"):
        plot_group_shares(report, baseline=True)
