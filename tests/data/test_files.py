import csv
import io
from collections import Counter

import numpy as np
import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qmlcli.support.errors import InputError

NAMES = ["length", "mass", "kind"]
ROWS = [[1.5, 1200, "no"], [-0.25, 980, "yes"], [3.125, 1200, "no"], [4.0, 15, "yes"]]
BODY = "".join(",".join(map(str, row)) + "\n" for row in ROWS)
CLEAN = "length,mass,kind\n" + BODY
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def assert_is_the_table(dataset):
    assert dataset.features.tolist() == [row[:2] for row in ROWS]
    assert dataset.labels.tolist() == [row[2] for row in ROWS]
    assert dataset.row_ids.tolist() == [0, 1, 2, 3]


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


WITH_HEADER = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": " " + CLEAN.replace(",", "   ").replace("\n", " \n "),
    "decimal commas": GERMAN,
    "points between thousands": GERMAN.replace("1200", "1.200"),
    "commas between thousands": CLEAN.replace("1200", '"1,200"'),
    "spaces between thousands": GERMAN.replace("1200", "1\N{NARROW NO-BREAK SPACE}200"),
    "typeset minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n").rstrip(),
    "old Mac": CLEAN.replace("\n", "\r"),
    "stray space": CLEAN.replace(",", " , ").replace("no\n", "no\N{NO-BREAK SPACE}\u200b\n", 1),
    "capitals": "Length,MASS, Kind \n" + BODY,
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "header ending in a comma": "length,mass,kind,\n" + BODY,
    "rows ending in a comma": "length,mass,kind\n" + BODY.replace("\n", ",\n"),
    "title": "Measurements\n\n" + CLEAN,
    "padded title": "kind,,\nYear:,2024,\n" + CLEAN,
    "title with commas": "Field notes, spring, site B, second visit\nDraft\n" + CLEAN,
    "delimiter line": "sep=;\n" + GERMAN,
}


@pytest.mark.parametrize("label", ["kind", -1])
@pytest.mark.parametrize("form", WITH_HEADER)
def test_each_form_gives_the_clean_table(load, form, label):
    dataset = load(WITH_HEADER[form], label=label)
    assert_is_the_table(dataset)
    assert [column.name.lower() for column in dataset.columns] == NAMES[:2]
    assert dataset.digest == load(CLEAN).digest


@pytest.mark.parametrize("text", [BODY, GERMAN.split("\n", 1)[1], "Title\n" + BODY, BODY.replace("\n", ",\n")])
def test_a_first_row_of_data_is_not_taken_for_a_header(load, text):
    dataset = load(text)
    assert_is_the_table(dataset)
    assert bool(dataset.notes) == text.startswith("Title")


@pytest.mark.parametrize("first", ["NA,?,no", ",,no"])
def test_a_first_row_of_gaps_is_still_a_row(load, first):
    assert np.isnan(load(f"{first}\n{BODY}").features).sum(axis=1).tolist() == [2, 0, 0, 0, 0]


@pytest.mark.parametrize(
    "text",
    [
        "400,410,class\n" + BODY * 2,
        "length,2024,kind\n" + BODY,
        "0,1,2\n1.5,2.5,0\n2.5,3.5,1\n",
        "cap,stem,edible\nflat,long,yes\nbell,short,no\n",
    ],
)
def test_a_doubtful_first_row_is_settled_by_the_spec(load, text):
    with pytest.raises(InputError, match=r"line 1 .* dataset\.header"):
        load(text)
    rows = text.count("\n") - 1
    assert len(load(text, header=True).labels) == rows
    assert len(load(text, label=text.split("\n")[0].split(",")[-1]).labels) == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of data"),
        ("length,mass,kind\n", "no rows of data"),
        (CLEAN + "5.5,no\n", "line 6 has 2 cells, but the header has 3"),
        ("mass,kind\n" + BODY, "line 2 has 3 cells, but the header has 2"),
        ("length,mass,kind\ncm,g,-\n" + BODY, r"line 2 .* dataset\.skip_rows"),
        (CLEAN.replace("yes", '"yes', 1), "line 3: a quote is left open"),
        (CLEAN.replace("980", "98o"), "line 3, column 'mass': '98o' is not a number"),
        (CLEAN.replace("980", "9_80"), "'9_80' is not a number"),
        (CLEAN.replace("980", "-inf"), "line 3, column 'mass': '-inf' is infinite"),
        (CLEAN.replace("980", "1e999"), "too large"),
        (CLEAN.replace(",no", "%,no").replace(",yes", "%,yes"), "'1200%' is not a number"),
        (GERMAN.replace("4,0", "4.0"), "'4.0' is not a number with ','"),
        ("a;kind\n1.200;x\n1.350;y\n", r"'1\.200' may have .* dataset\.decimal"),
        ("a\tkind\n1,200\tx\n1,350\ty\n", r"'1,200' may have .* dataset\.decimal"),
        (CLEAN + "5.5,7,Yes\n", r"line 6: .* 'yes' and 'Yes'\. Set dataset\.merge_spellings"),
        ("a,y\n0.5,1\n0.7,1.0\n0.9,2\n", "'1' and '1.0'"),
        (CLEAN + "5.5,7,\n", r"line 6 has no label .* dataset\.drop_incomplete"),
        ("mass,mass,kind\n" + BODY, "2 columns called 'mass'"),
        (",mass,kind\n" + BODY, r"no name.* dataset\.drop: \[0\]"),
        ("a,kind\n1,x\n1,y\n", "same features"),
        (CLEAN.replace("yes", "sí").encode("cp1252"), r"dataset\.charset"),
        (CLEAN.encode("utf-16-le"), r"dataset\.charset"),
    ],
)
def test_a_file_that_cannot_be_read_rightly_is_refused_with_the_cause(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        (CLEAN.encode("utf-16"), {"charset": "utf-16"}),
        (CLEAN.replace(",", ":"), {"delimiter": ":"}),
        ("1,2,3\n\n" + CLEAN, {"skip_rows": 2}),
        (CLEAN.replace("15,yes", "15,YES"), {"merge_spellings": True}),
        (CLEAN + "5.5,-999.0,no\n,7,yes\n1,inf,no\n", {"missing_values": [-999, "inf"], "drop_incomplete": True}),
        (CLEAN + "5.5,7,maybe\n", {"classes": ["No", "yes"]}),
    ],
)
def test_keys_settle_a_file(load, text, keys):
    assert_is_the_table(load(text, **keys))


def test_the_decimal_key_settles_thousands(load):
    text = "a;kind\n1.200;x\n1.350;y\n"
    assert load(text, decimal=",").features.tolist() == [[1200], [1350]]
    assert load(text, decimal=".").features.tolist() == [[1.2], [1.35]]


def test_labels_stay_as_written_in_natural_order(load):
    def classes(labels, **keys):
        text = "a,y\n" + "".join(f"{row}.5,{label}\n" for row, label in enumerate(labels))
        return load(text, label="y", **keys).classes

    assert classes(["10", "-1", "+2", "007"]) == ("-1", "+2", "007", "10")
    assert classes(["c10", "c2", "None", "NA"], missing_values=[]) == ("c2", "c10", "NA", "None")
    assert classes(["a", "A"], merge_spellings=False) == ("A", "a")


def test_the_label_is_never_guessed_and_never_a_feature(load):
    with pytest.raises(InputError, match=r"Set dataset\.label .* 'length', 'mass', 'kind'"):
        load(CLEAN, label=None)
    with pytest.raises(InputError, match="Did you mean 'kind'"):
        load(CLEAN, label="knid")
    with pytest.raises(InputError, match="includes the label"):
        load(CLEAN, columns=["mass", "kind"])
    with pytest.raises(InputError, match="regression needs numbers"):
        load(CLEAN, "regression")
    assert load(CLEAN, "unsupervised", label=None, drop="kind").labels is None
    assert load(GERMAN, "regression", label=0).labels.tolist() == [1.5, -0.25, 3.125, 4]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("id", lambda row: 842302 + row * 7 % 5),
        ("PassengerId", lambda row: row // 2),
        ("Nr", lambda row: row * row),
        ("sample", lambda row: row * 7 % 12),
        ("name", lambda row: f"patient{row}"),
    ],
)
def test_a_row_id_never_becomes_a_feature_unnoticed(load, name, value):
    text = f"{name},size,kind,\n" + "".join(f"{value(row)},{row % 5}.5,{row // 6}\n" for row in range(12))
    with pytest.raises(InputError, match=rf"row id.* dataset\.drop: \['{name}'\]"):
        load(text)
    assert load(text, drop=name).features.shape == (12, 1)
    assert load(text, columns=[name, "size"]).features.shape == (12, 2)


def test_codes_are_categories_on_request(load):
    assert load(CLEAN, categorical="mass").columns[1].vocabulary == ("15", "980", "1200")


def test_what_is_left_out_or_useless_is_noted(load):
    dataset = load("a,b,y\n1.5,7,x\n,7,x\n2.5,7,y\n3.5,7,\n", drop_incomplete=True)
    assert dataset.row_ids.tolist() == [0, 2]
    assert dataset.locate(1) == "table.csv, line 4"
    assert "Left out 2 of 4 rows" in dataset.notes[0]
    assert "same in every row" in dataset.notes[1]


def test_the_digest_sees_the_smallest_edit(load):
    assert load(CLEAN).digest != load(CLEAN.replace("1.5", "1.500000000001")).digest


def test_a_test_file_is_matched_by_name_and_continues_the_count(load):
    dataset = load(CLEAN + BODY, test="Kind;note;MASS;length\nyes;odd;7;0,5\n", subsample=4)
    assert dataset.features[dataset.fixed_test].tolist() == [[0.5, 7]]
    assert dataset.row_ids[dataset.fixed_test].tolist() == [8]
    assert dataset.locate(4) == "test.csv, line 2"


@pytest.mark.parametrize(
    ("train", "test", "message"),
    [
        (CLEAN, "length,weight,kind\n1.5,2,no\n", "test.csv has no column 'mass'"),
        (CLEAN, BODY, "cannot be matched"),
        (BODY, "1.5,no\n", "cannot be matched"),
        (CLEAN, "length,mass,kind\n1.5,2,maybe\n", r"test\.csv, line 2: .* no training row has: 'maybe'"),
        (CLEAN, "length,mass,kind\n1.5,heavy,no\n", "test.csv, line 2, column 'mass'"),
    ],
)
def test_a_test_file_that_does_not_fit_is_explained(load, train, test, message):
    with pytest.raises(InputError, match=message):
        load(train, test=test)


def test_a_workbook_gives_the_clean_table(load, write):
    table = [["Measurements"], [], *([None, *row] for row in [NAMES, *ROWS])]
    path = write(workbook(Notes=[["Read me"], ["first"]], Data=table), "book.xlsx")
    assert_is_the_table(load(path))
    assert_is_the_table(load(path, decimal=","))


def test_a_sheet_must_be_named_where_several_hold_tables(load, write):
    path = write(workbook(Old=[NAMES, *ROWS[:2]], New=[NAMES, *ROWS]), "book.xlsx")
    with pytest.raises(InputError, match=r"dataset\.sheet to one of 'Old', 'New'"):
        load(path)
    assert_is_the_table(load(path, sheet="new"))


def test_parquet_gives_the_clean_table(load, tmp_path):
    length, mass, kind = zip(*ROWS, strict=True)
    columns = {
        "length": pyarrow.array(length, pyarrow.float32()),
        "mass": mass,
        "kind": pyarrow.array(kind).dictionary_encode(),
        "extra": [[1], [2, 3], None, []],
        "image": [b"\xff"] * 4,
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), path := tmp_path / "table.parquet")
    assert_is_the_table(load(path, label="kind", drop=["extra", "image"]))
    assert_is_the_table(load(path, label="kind", columns=NAMES[:2], decimal=","))


@pytest.mark.parametrize(
    ("name", "message"), [("a.xlsx", "as a workbook"), ("a.parquet", "as Parquet"), ("a.xls", "Save it as CSV")]
)
def test_a_file_of_another_format_is_named(load, write, name, message):
    with pytest.raises(InputError, match=message):
        load(write(CLEAN, name))


def test_a_missing_file_is_named(load, tmp_path):
    with pytest.raises(InputError, match="no data file"):
        load(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    ("line", "count", "message"),
    [
        ("1,0\n", 1_000_002, "1,000,000 rows"),
        ("1," * 25_001 + "\n", 2, "25,000 columns"),
        ("1", 2_000_001, "line longer"),
    ],
    ids=["rows", "columns", "line"],
)
def test_a_file_past_the_limits_is_refused(load, line, count, message):
    with pytest.raises(InputError, match=message):
        load(line * count)


@given(
    values=st.lists(st.tuples(*[st.floats(-1e12, 1e12)] * 2), max_size=8),
    dialect=st.sampled_from([",.", ",,", ";.", ";,", "\t.", "\t,", "|."]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    has_header=st.booleans(),
)
def test_numbers_survive_any_dialect_to_the_last_bit(load, values, dialect, quoting, has_header):
    values = [(0.5, 0.25), (0.75, 0.5), *values]
    labels = [("a, b", 'c "d"; e')[row % 2] for row in range(len(values))]
    rows = [[repr(value).replace(".", dialect[1]) for value in row] for row in values]
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=dialect[0], quoting=quoting)
    writer.writerows([NAMES] * has_header + [[*row, label] for row, label in zip(rows, labels, strict=True)])
    dataset = load(buffer.getvalue())
    np.testing.assert_array_equal(dataset.features, values)
    assert dataset.labels.tolist() == labels


@given(st.lists(st.sampled_from(["1", "2.5", "a", "NA", ",", ",", ";", '"', " ", "\n", "\n", "\u200b"])).map("".join))
def test_any_text_is_read_or_refused_clearly(load, text):
    try:
        dataset = load(text)
    except InputError:
        return
    assert dataset.features.shape == (len(dataset.labels), len(dataset.columns))
    assert len(dataset.classes) > 1


@pytest.mark.parametrize(
    ("name", "keys", "shape", "first_row", "smallest_class"),
    [
        ("winequality-red.csv", {"label": "quality"}, (1599, 11), [7.4, 0.7, 0], ("3", 10)),
        ("penguins.csv", {"label": "species"}, (344, 7), [2, 39.1, 18.7], ("Chinstrap", 68)),
        ("penguins.csv", {"label": 0, "drop_incomplete": True}, (333, 7), [2, 39.1, 18.7], ("Chinstrap", 68)),
        ("iris.data", {}, (150, 4), [5.1, 3.5, 1.4], ("Iris-virginica", 50)),
        ("banknote_authentication.csv", {}, (1372, 4), [3.6216, 8.6661, -2.8073], ("1", 610)),
    ],
)
def test_files_as_people_saved_them(load, shared_data, name, keys, shape, first_row, smallest_class):
    dataset = load(shared_data / "real" / name, **keys)
    assert dataset.features.shape == shape
    assert dataset.features[0, :3].tolist() == first_row
    assert Counter(dataset.labels.tolist()).most_common()[-1] == smallest_class


def test_a_numeric_header_and_a_row_of_totals_are_not_taken_as_data(load):
    values = np.random.default_rng(0).random((30, 3)).round(2)
    body = "".join(f"{a},{b},{c}\n" for a, b, c in values)
    assert len(load(body).features) == 30
    with pytest.raises(InputError, match="may be a header or data"):
        load("400,410,420\n" + body)
    with pytest.raises(InputError, match="line 31 holds the totals"):
        load(body + ",".join(map(str, values.sum(axis=0).round(2))))


def test_a_class_given_as_a_number_that_fits_two_labels_is_refused(load):
    text = "a,y\n0.5,1.1\n1.5,1.10\n2.5,b\n"
    assert load(text, label="y", merge_spellings=False, classes=["1.10", "b"]).labels.tolist() == ["1.10", "b"]
    with pytest.raises(InputError, match="in quotes"):
        load(text, label="y", merge_spellings=False, classes=[1.1, "b"])
