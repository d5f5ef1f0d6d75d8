"""The auditors' tests, and the workbook that holds them."""

import openpyxl
import pandas as pd
import pytest

from tf_fair.audit import Report

TESTS = ("z_score", "fisher_p", "shortfall", "shortfall_to_reference")


def test_the_tests_match_a_published_example_in_every_table(audit, selecting, tmp_path):
    report = audit(selecting(a=(170, 390), b=(412, 797)), label=None)
    data = report.to_dict()
    for row in (
        data["impact"][0]["groups"][0]["selection"],
        data["cuts"][0]["scores"]["tables"][0]["groups"][0],
    ):
        assert [row[key] for key in TESTS] == pytest.approx([-2.623, 0.00943, 21.2, 31.6], rel=2e-3)
    report.save(tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(figure in page for figure in ("-2.62", "0.0094", "21.2", "31.6"))
    rows = {
        row[0]: row[1:] for row in openpyxl.load_workbook(tmp_path / "report.xlsx")["Selection rates"].values
    }
    assert rows["a"][:8] == pytest.approx([390, 170, 170 / 390, 0.843, -2.623, 0.00943, 21.2, 31.6], rel=2e-3)


def test_where_high_is_bad_the_shortfall_is_of_those_spared(audit, selecting):
    report = audit(selecting(a=(220, 390), b=(385, 797)), label=None, high_is_bad=True)
    row = report.to_dict()["impact"][0]["groups"][0]["selection"]
    assert (row["z_score"], row["shortfall"]) == pytest.approx((-2.623, 21.2), rel=2e-3)


def test_weighted_rows_get_no_tests_and_a_reason(applicants, audit, tmp_path):
    report = audit(applicants().assign(people=lambda f: 1 + f.vacancy), weight="people", threshold=0)
    assert {row["selection"][key] for row in report.to_dict()["impact"][0]["groups"] for key in TESTS} == {
        None
    }
    report.save(tmp_path)
    assert "a weighted row is no count of people" in (tmp_path / "report.html").read_text("utf-8")


def test_the_workbook_has_each_column_their_crossing_and_the_unknown(applicants, audit, tmp_path):
    frame = applicants()
    frame.loc[:2, "sex"] = None
    audit(frame, sensitive=["sex", "region"], threshold=0).save(tmp_path)
    workbook = openpyxl.load_workbook(tmp_path / "report.xlsx")
    for sheet in ("Selection rates", "Scoring rates"):
        rows = list(workbook[sheet].values)
        assert [row[0] for row in rows if row[1] == "Number of applicants"] == [
            "sex",
            "region",
            "sex & region",
        ]
        assert [row[1] for row in rows if row[0] == "Number in an unknown category"] == [3, 0, 3]


def test_users_text_stays_text_in_the_workbook(audit, selecting, tmp_path):
    names = ["=1+1", "@SUM(A1)", "#REF!", "bell\x07"]
    frame = selecting(**dict.fromkeys(names, (20, 40))).rename(columns={"sex": "=A1"})
    audit(frame, label=None, sensitive="=A1").save(tmp_path)
    cells = [
        cell for sheet in openpyxl.load_workbook(tmp_path / "report.xlsx") for row in sheet for cell in row
    ]
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert {*names[:3], "bell ", "=A1"} <= {cell.value for cell in cells}


def test_counts_give_the_tests_of_the_table_written_out_and_persons_give_none(audit, selecting):
    counts = pd.DataFrame({"sex": list("aabb"), "score": [1, 0, 1, 0], "n": [170, 220, 412, 385]})
    row = audit(counts, label=None, count="n").to_dict()["impact"][0]["groups"][0]["selection"]
    assert [row[key] for key in TESTS] == pytest.approx([-2.623, 0.00943, 21.2, 31.6], rel=2e-3)
    repeated = selecting(a=(170, 390), b=(412, 798)).assign(who=lambda f: f.index // 2)
    data = audit(repeated, label=None, person="who").to_dict()
    assert data["impact"][0]["groups"][0]["selection"]["fisher_p"] is None
    assert "people have several" in data["setup"]["untested"]


@pytest.mark.slow
def test_every_stored_report_gives_a_page_and_a_workbook(request, tmp_path):
    stored = (request.config.rootpath / "tests" / "fixtures").glob("format-*-keras3/**/report.json")
    audits = [path.parent for path in stored if path.parent.name != "monitor"]
    assert len(audits) > 8
    for folder in audits:
        report = Report.load(folder)
        report.save(tmp_path)
        about = [row[1] for row in openpyxl.load_workbook(tmp_path / "report.xlsx")["About"].values]
        assert report.to_dict()["setup"]["fingerprint"] in about
