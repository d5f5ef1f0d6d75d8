import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tf_fair.data import Schema, Task, read_chunks, read_table, write_table
from tf_fair.data.files._reading import row_count
from tf_fair.errors import DataWarning, InputError

pytestmark = pytest.mark.filterwarnings("error::tf_fair.errors.DataWarning")

CLEAN = 'id,pay,city\n007,1234.5,Zürich\n008,20,"Paris, TX"\n009,,Oslo\n'


@pytest.fixture
def read(tmp_path):
    def read(content, name="people.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


def assert_is_clean_table(frame):
    assert frame["id"].tolist() == ["007", "008", "009"]
    np.testing.assert_array_equal(frame["pay"], [1234.5, 20, np.nan])
    assert frame["city"].tolist() == ["Zürich", "Paris, TX", "Oslo"]


SAVED_FORMS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "blank lines": CLEAN.replace("\n", "\n\n  \n"),
    "separators below": CLEAN + ",,\n,,\n",
    "empty last column": CLEAN.replace("\n", ",\n"),
    "decimal commas": "id;pay;city\n007;1234,5;Zürich\n008;20;Paris, TX\n009;;Oslo\n",
    "thousands points": "id;pay;city\n007;1.234,5;Zürich\n008;20;Paris, TX\n009;?;Oslo\n",
    "thousands spaces": "id;pay;city\n007;1\u00a0234,5 €;Zürich\n008;20 €;Paris, TX\n009;N/A;Oslo\n",
    "thousands commas": CLEAN.replace("1234.5", '"$1,234.50"'),
    "tabs": "id\tpay\tcity\n007\t1234.5\tZürich\n008\t20\tParis, TX\n009\t\tOslo",
    "padding": 'id , pay , city\n007 , 1234.5 , Zürich \n008, 2e1, "Paris, TX"\n009, NA, Oslo\n',
    "excel's separator line": "sep=|\nid|pay|city\n007|1234.5|Zürich\n008|20|Paris, TX\n009||Oslo\n",
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_saved_forms_give_the_clean_table(read, form):
    frame = read(SAVED_FORMS[form])
    assert list(frame.columns) == ["id", "pay", "city"]
    assert_is_clean_table(frame)


@pytest.mark.parametrize("title", ["Applicants\n\n", "Applicants,,\n,,\n", "Report\nExported,2024-01-01\n"])
def test_a_title_is_skipped_with_a_notice(read, title):
    with pytest.warns(DataWarning, match="row 3 as the header.*--header-row"):
        assert_is_clean_table(read(title + CLEAN))
    assert_is_clean_table(read(title + CLEAN, header_row=3))


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_compressed_files_are_read_and_cut_ones_refused(read, suffix, module):
    packed = module.compress(CLEAN.encode())
    assert_is_clean_table(read(packed, f"people.csv.{suffix}"))
    with pytest.raises(InputError, match="damaged"):
        read(packed[:-12], f"people.csv.{suffix}")


def test_a_zip_with_one_table_is_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "people.zip", "w") as archive:
        archive.writestr("people.csv", CLEAN)
    assert_is_clean_table(read_table(tmp_path / "people.zip"))


def test_a_path_is_never_a_pattern(read, tmp_path):
    read("a,b\n1,2\n", "people1.csv")
    assert_is_clean_table(read(CLEAN, "people[1].csv"))
    with pytest.raises(InputError, match="No such file"):
        read_table(tmp_path / "*.csv")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_named_by_the_user(read, encoding):
    with pytest.raises(InputError, match="--encoding"):
        read(CLEAN.encode(encoding))
    assert_is_clean_table(read(CLEAN.encode(encoding), encoding=encoding))


def test_an_ambiguous_number_names_the_option(read):
    content = "name;pay\na;1.234\nb;2.500\n"
    with pytest.raises(InputError, match=r'"1\.234" in "pay".*--decimal'):
        read(content)
    assert read(content, decimal=",")["pay"].tolist() == [1234, 2500]
    assert read(content, decimal=".")["pay"].tolist() == [1.234, 2.5]


def test_other_columns_settle_the_decimal_mark(read):
    assert read("pay;rate\n1.234;0,5\n")["pay"].tolist() == [1234]
    assert read("pay;rate\n1.234;0.5\n")["pay"].tolist() == [1.234]


def test_a_comma_separated_file_has_decimal_points(read):
    assert read("a,pay\nx,1.234\n")["pay"].tolist() == [1.234]
    with pytest.warns(DataWarning, match="--decimal"):
        assert read('a,pay\nx,"1,234"\n')["pay"].tolist() == [1234]


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=8),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_amounts_are_read_in_any_notation(tmp_path_factory, cents, marks):
    lines = [f"x;{amount / 100:,.2f}".translate(str.maketrans(",.", marks)) for amount in cents]
    path = tmp_path_factory.mktemp("amounts") / "pay.csv"
    path.write_text("\n".join(["name;pay", *lines]))
    assert read_table(path)["pay"].tolist() == [amount / 100 for amount in cents]


def test_spreadsheet_notations_are_numbers(read):
    assert read("a,b\nx,(12)\nx,50%\nx,\u22123\n")["b"].tolist() == [-12, 0.5, -3]


@pytest.mark.parametrize(
    "dates",
    [
        ("2024-01-31", "2024-02-01"),
        ("2024/01/31", "2024/02/01"),
        ("31.01.2024", "01.02.2024"),
        ("1/31/24", "2/1/24"),
        ("31 Jan 2024", "1 February 2024"),
        ("2024-01-31T00:00:00", "2024-02-01 00:00"),
    ],
)
def test_dates_in_a_clear_order_are_read(read, dates):
    frame = read("a,day\nx,{}\nx,{}\n".format(*dates))
    assert frame["day"].tolist() == [pd.Timestamp(2024, 1, 31), pd.Timestamp(2024, 2, 1)]


def test_an_ambiguous_date_names_the_option(read):
    content = "a,day\nx,01/02/2024\n"
    with pytest.raises(InputError, match=r'"day".*"01/02/2024".*--date-format'):
        read(content)
    assert read(content, date_format="%d/%m/%Y")["day"][0] == pd.Timestamp(2024, 2, 1)
    assert read(content, date_format="%m/%d/%Y")["day"][0] == pd.Timestamp(2024, 1, 2)


def test_times_of_day_still_tell_queries_apart(read):
    frame = read("a,asked\nx,31/01/2024 09:00\nx,31/01/2024 10:30\n")
    assert frame["asked"].tolist() == ["2024-01-31 09:00", "2024-01-31 10:30"]


def test_text_columns_stay_as_written(read):
    frame = read("ID,n\n1.50,1\nNA,2\n1e3,3\n", as_text=["id", "absent"])
    assert frame["ID"].tolist() == ["1.50", "NA", "1e3"]
    assert frame["n"].dtype == np.int64


def test_long_identifiers_keep_their_digits(read):
    assert read("q,a\n9007199254740993,x\n,x\n")["q"][0] == "9007199254740993"


def test_declared_missing_values(read):
    frame = read("a,b,c\n1,x,u\n-999.0,Unknown,unknown\n", missing=["-999", "unknown"], as_text="c")
    assert frame.isna().to_numpy().tolist() == [[False] * 3, [True] * 3]


def test_a_stray_cell_is_reported_with_its_row(read):
    rows = [f"{index},5;{'ab'[index % 2]};{index % 3}" for index in range(20)]
    rows[6] = "about 7;a;1"
    frame = read("\n".join(["pay;group;label", *rows]))
    with pytest.raises(InputError, match=r'"pay" has "about 7" in data row 7 .*--missing.*--categorical'):
        Schema.infer(frame, Task("label", "group"))


def test_an_unnamed_index_column_is_no_feature(read):
    table = pd.DataFrame({"pay": np.arange(12) % 5, "group": list("ab") * 6, "label": [0, 0, 1] * 4})
    with pytest.warns(DataWarning, match="Unnamed: 0.*identifiers"):
        schema = Schema.infer(read(table.to_csv()), Task("label", "group"))
    assert [column.name for column in schema.features] == ["pay"]


def test_no_data_row_is_lost(read):
    assert len(read("a,b\n#1,2\n?,?\n'x,3\ny',4\n")) == 4
    np.testing.assert_array_equal(read('a\n1\n\n3\n""\n\n')["a"], [1, np.nan, 3, np.nan])
    with pytest.warns(DataWarning, match="Row 2 has fewer cells"):
        assert read("a,b,c\n1,2\n3,4,5\n6,7,8\n")["a"].tolist() == [1, 3, 6]


@pytest.mark.parametrize(
    ("content", "notice"),
    [
        ("a,b\nx,1\ny,2\nTotal,3\n", "totals"),
        ("a,b\nx,1\n,\ny,2\n", "Skipping 1 rows"),
        ("x,1\ny,2\n", "add a header"),
    ],
)
def test_doubtful_rows_get_a_notice(read, content, notice):
    with pytest.warns(DataWarning, match=notice):
        read(content)


@pytest.mark.parametrize(
    ("content", "name", "options", "message"),
    [
        ("", "t.csv", {}, "empty"),
        ("a,b,c\n1,2,x\n3,4,y\n5,6,z,9\n", "t.csv", {}, "Row 4 has 4 cells"),
        ('a,b\n1,"x\n2,y\n3,z\n', "t.csv", {}, "starts on line 2"),
        ("1,2\n3,4\n", "t.csv", {}, "Add a header"),
        ("a,a\n1,2\n", "t.csv", {}, 'Two columns are called "a"'),
        (",".join(f"c{n}" for n in range(5001)), "t.csv", {}, "5,001 columns.*5,000"),
        (CLEAN, "t.csv", {"header_row": 9}, "--header-row"),
        (CLEAN, "t.csv", {"separator": ";;"}, "--separator"),
        (CLEAN, "t.csv", {"decimal": "x"}, "--decimal"),
        (CLEAN, "t.csv", {"encoding": "klingon"}, "--encoding"),
        (CLEAN, "t.csv", {"date_format": "dd/mm/yyyy"}, "--date-format"),
        (CLEAN, "t.xls", {}, "not supported"),
        (CLEAN, "t.xlsx", {}, "damaged"),
        (CLEAN, "t.parquet", {}, "damaged"),
        ('{"a": 1}\n{"a": \n', "t.jsonl", {}, "Line 2"),
        ("1 qid:1 1:2\n0 1:3\n", "t.txt", {}, "qid"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_and_options_get_a_clear_error(read, content, name, options, message):
    with pytest.raises(InputError, match=message):
        read(content, name, **options)


def test_json_lines(read):
    lines = [
        '{"id": "007", "pay": 1234.5, "city": "Zürich", "home": {"rooms": 2}}',
        '{"city": "Paris, TX", "id": "008", "pay": 20}',
        "",
        '{"id": "009", "pay": null, "city": "Oslo"}',
    ]
    frame = read("\n".join(lines), "people.jsonl")
    assert_is_clean_table(frame)
    assert frame["home.rooms"][0] == 2


def test_workbook_with_a_title_and_two_sheets(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes"])
    sheet = workbook.create_sheet("People")
    for row in (
        ["Applicants"],
        ["id", "pay", "city", "rate"],
        ["007", 1234.5, "Zürich", 1.234],
        ["008", "20", "Paris, TX"],
        ["009", None, "Oslo"],
    ):
        sheet.append(row)
    workbook.save(path := tmp_path / "people.xlsx")

    frame = read_table(path, sheet="people", header_row=2)
    assert_is_clean_table(frame)
    assert frame["rate"][0] == 1.234
    with pytest.warns(DataWarning, match='"People".*--sheet'):
        read_table(path)
    with pytest.raises(InputError, match=r'no sheet "Staff".*"People"'):
        read_table(path, sheet="Staff")


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_letor(read, line_end):
    frame = read(f"2 qid:10 1:0.5 3:7 #docid = a{line_end}0 qid:4 2:1.5\n", "train.txt")
    assert frame.to_dict("list") == {
        "label": [2, 0],
        "qid": [10, 4],
        "f1": [0.5, 0],
        "f2": [0, 1.5],
        "f3": [7, 0],
    }


def test_parquet_keeps_a_named_index_and_gives_text_on_request(tmp_path):
    index = pd.Index(["a", "b"], name="person")
    pd.DataFrame({"code": pd.array([7, None]), "pay": [1.5, 2.0]}, index=index).to_parquet(
        tmp_path / "t.parquet"
    )
    frame = read_table(tmp_path / "t.parquet", as_text="CODE")
    assert frame.fillna("").to_dict("list") == {"code": ["7", ""], "pay": [1.5, 2.0], "person": ["a", "b"]}


@pytest.mark.parametrize("format_name", ["csv", "parquet"])
@pytest.mark.parametrize(("rows", "sizes"), [(7, [3, 3, 1]), (0, [0])])
def test_chunks_add_up_to_the_table(tmp_path, format_name, rows, sizes):
    table, path = pd.DataFrame({"a": range(rows), "b": 0.5}), tmp_path / f"t.{format_name}"
    getattr(table, f"to_{format_name}")(path, index=False)
    chunks = list(read_chunks(path, rows=3, separator=None))
    assert [len(chunk) for chunk in chunks] == sizes
    assert pd.concat(chunks).to_dict() == table.to_dict()


@pytest.mark.parametrize("ids", [["1.1", "1.10"], ["007", "7"], ["1e3", "1000"], ["1", "1.0"]])
def test_identifiers_stay_apart(read, ids):
    rows = "\n{},x\n{},y\n".format(*ids)
    assert read(f"job,a{rows}", identifiers="Job")["job"].tolist() == ids
    assert read(f"job_id,a{rows}")["job_id"].tolist() == ids


def test_identifiers_are_typed_only_where_nothing_is_lost_or_unclear(read):
    frame = read("a;b;c\n1;1.234;01-02-03\n2;5.678;01-02-04\n", identifiers=["a", "b", "c"])
    assert frame.to_numpy().tolist() == [[1, "1.234", "01-02-03"], [2, "5.678", "01-02-04"]]
    assert read("job,pay\n1.1,2\n1.10,2.0\n").to_dict("list") == {"job": ["1.1", "1.10"], "pay": [2, 2]}


def test_na_stays_where_it_may_be_a_name(read):
    assert read("region,sex\nEurope,F\nNA,NA\n").loc[1].fillna("").tolist() == ["NA", ""]
    content = "region,city,pay\nEU,Oslo,1\nNA,NA,NA\n"
    assert read(content).loc[1].isna().tolist() == [False, True, True]
    assert read(content, identifiers="city").loc[1].isna().tolist() == [True, False, True]
    assert read(content, missing="NA").loc[1].isna().all()


@pytest.mark.parametrize("date_format", [None, "%m/%d/%y"])
@pytest.mark.parametrize(
    "years", [[1964], [1951, 1964, 1970, 1992], [1930, 1950, 1965], [1964, 1988, 2003], [2019, 2024, 2045]]
)
def test_two_digit_years_lie_together(read, years, date_format):
    content = "a,day\n" + "".join(f"x,03/25/{year % 100:02}\n" for year in years)
    with pytest.warns(DataWarning, match=f"as {years[0]} to {years[-1]}"):
        assert read(content, date_format=date_format)["day"].tolist() == [
            pd.Timestamp(y, 3, 25) for y in years
        ]


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
@pytest.mark.parametrize("cells", [('"', '"'), ('"tall', '6 feet 2"')])
def test_stray_quotes_swallow_no_rows(read, separator, cells):
    rows = [["id", "note", "pay"], *([str(n), "fine", "1"] for n in range(9))]
    rows[2][1], rows[6][1] = cells
    with pytest.raises(InputError, match="quote on line 3 makes one cell of 5 lines"):
        read("\n".join(map(separator.join, rows)))


def test_stray_quotes_are_seen_after_a_row_with_a_trailing_separator(read):
    rows = [["id", "note", "pay"], *([str(n), "fine", "1"] for n in range(9))]
    rows[1].append("")
    rows[2][1] = rows[6][1] = '"'
    with pytest.raises(InputError, match="quote on line 3"):
        read("\n".join(map("\t".join, rows)))


def test_a_quoted_cell_may_span_lines(read):
    assert len(read('id,note,pay\n1,"Well, yes\nand, no",2\n2,"a\n\nb",3\n')) == 2


def test_a_cell_past_the_limit_is_refused_by_name(read):
    with pytest.raises(InputError, match=r"line 2.*10,000,000 characters"):
        read(f"a,b\n1,{'x' * 10_000_001}\n")


def test_a_byte_order_mark_outranks_the_option(read):
    assert_is_clean_table(read(CLEAN.encode("utf-8-sig"), encoding="cp1252"))
    assert_is_clean_table(read(f"\ufeff{CLEAN}".encode("utf-16-be"), encoding="utf-16-be"))


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet", "xlsx", "jsonl"])
def test_a_format_is_known_under_any_name_and_on_standard_input(read, tmp_path, monkeypatch, suffix):
    write_table(read(CLEAN), tmp_path / f"t.{suffix}")
    content = (tmp_path / f"t.{suffix}").read_bytes()
    assert_is_clean_table(read(content, "download.txt"))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert_is_clean_table(pd.concat(read_chunks("-")))


def test_letor_features_in_any_order(read):
    frame = read("2 qid:a 10:7 1:0.5\n0 2:1.5 qid:b\n", "train.txt")
    assert frame[["qid", "f1", "f2", "f10"]].to_numpy().tolist() == [["a", 0.5, 0, 7], ["b", 0, 1.5, 0]]


def test_a_folder_of_parquet_files_is_one_table(tmp_path):
    for name, pay in (("region=EU/part-10", [3.5]), ("region=EU/part-2", [1, 2]), ("region=NA/part-0", [4])):
        write_table(pd.DataFrame({"pay": pay}), tmp_path / f"{name}.parquet")
    (tmp_path / "_SUCCESS").touch()
    expected = {"pay": [1, 2, 3.5, 4], "region": ["EU", "EU", "EU", "NA"]}
    assert read_table(tmp_path).to_dict("list") == expected
    assert pd.concat(read_chunks(tmp_path, rows=1)).equals(read_table(tmp_path))
    assert row_count(tmp_path) == 4
    write_table(pd.DataFrame({"age": [1]}), tmp_path / "other.parquet")
    with pytest.raises(InputError, match='"age", "pay"'):
        read_table(tmp_path)


def test_folders_that_differ_in_a_leading_zero_stay_apart(tmp_path):
    for name in ("query=01", "query=1"):
        write_table(pd.DataFrame({"pay": [1]}), tmp_path / name / "part.parquet")
    assert sorted(read_table(tmp_path)["query"]) == ["01", "1"]
