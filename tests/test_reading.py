import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import mixed_table
from hypothesis import given
from hypothesis import strategies as st

from automl.errors import InputError
from automl.settings import make_settings
from automl.table import cells
from automl.table.kinds import decide_kind
from automl.table.read import read_table
from automl.table.schema import ColumnSpec, DataWarning, Schema
from automl.table.write import write_csv
from automl.task.files import read_frames
from automl.task.plan import make_plan

CLEAN = "id,name,price\n007,Zo\u00eb,1.5\n008,Al,2.25\n009,Bo,\n"
ROWS = [["007", "Zo\u00eb", "1.5"], ["008", "Al", "2.25"], ["009", "Bo", ""]]


def read_bytes(tmp_path, raw, name="table.csv"):
    (tmp_path / name).write_bytes(raw)
    return read_table(tmp_path / name)


@pytest.mark.parametrize(
    "raw",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace(",", "\t").encode(),
        CLEAN.replace(",", ";").encode(),
        CLEAN.replace(",", ", ").encode(),
        CLEAN.replace("\n", ",\n").encode(),
        CLEAN.replace("\n", "\n\n").encode(),
        CLEAN.replace("Bo,", "Bo").encode(),
        ("Prices for May\n\n" + CLEAN).encode(),
        ("Prices for May,,\n,,\n" + CLEAN + ",,\n").encode(),
    ],
)
def test_files_as_people_save_them_read_like_the_clean_one(tmp_path, raw):
    frame = read_bytes(tmp_path, raw)
    assert list(frame.columns) == ["id", "name", "price"]
    assert frame.to_numpy().tolist() == ROWS


@pytest.mark.parametrize(
    "footer",
    [
        "(3 rows affected)",
        "Source: our shop,,\nPrices are in euros,,",
        ",,\nPrices are in euros,,",
        "Total,,3.75\n,,\nPrices are in euros,,",
    ],
)
def test_a_footer_is_skipped_with_a_warning(tmp_path, footer):
    with pytest.warns(DataWarning, match="footer"):
        assert read_bytes(tmp_path, f"{CLEAN}{footer}\n".encode()).to_numpy().tolist() == ROWS


def test_a_warning_from_reading_is_among_the_notes_of_the_run(tmp_path):
    (tmp_path / "t.csv").write_text(mixed_table().to_csv(index=False) + "(9 rows affected)\n")
    settings = make_settings({"train": tmp_path / "t.csv", "target": "y"})
    assert sum("footer" in note for note in make_plan(read_frames(settings), settings).notes) == 1


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
@pytest.mark.parametrize(
    "last", ["Total,1,3", "Total,9,1", "New York,,", "Update: it broke,,", "x: y,1,"]
)
@pytest.mark.parametrize("first", ["Nice,1,0", "Total,5,1"])
def test_a_last_row_that_may_be_data_is_kept(tmp_path, first, last, gap):
    lines = ["a,b,c", first, "Pau,4,1", last]
    assert len(read_bytes(tmp_path, gap.join(lines).encode())) == 3


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet"])
def test_a_file_too_large_for_the_memory_is_refused_before_it_is_parsed(tmp_path, name):
    table = pd.DataFrame(np.zeros((10_000, 10), int), columns=list("abcdefghij"))
    getattr(table, "to_parquet" if "parquet" in name else "to_csv")(tmp_path / name, index=False)
    assert read_table(tmp_path / name, memory=2e6).shape == table.shape
    with pytest.raises(InputError, match="--memory"):
        read_table(tmp_path / name, memory=1e6)


def test_archives_workbooks_and_parquet_read_like_text(tmp_path):
    clean = read_bytes(tmp_path, CLEAN.encode())
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("inner/a.tsv", CLEAN.replace(",", "\t"))
    clean.to_excel(tmp_path / "a.xlsx", index=False, startrow=2)
    clean.to_parquet(tmp_path / "a.parquet")
    for name in ("a.csv.gz", "a.zip", "a.xlsx", "a.parquet"):
        assert read_table(tmp_path / name).to_numpy().tolist() == ROWS


@given(
    st.lists(
        st.lists(st.text('ab,;" \n1.', max_size=6), min_size=2, max_size=2), min_size=1, max_size=6
    )
)
def test_any_cells_survive_a_round_trip(tmp_path_factory, rows):
    written = pd.DataFrame(
        [[f"k{i}", *(f"<{c}>" for c in row)] for i, row in enumerate(rows)], columns=list("xyz")
    )
    path = tmp_path_factory.mktemp("round") / "table.csv"
    written.to_csv(path, index=False)
    assert read_table(path).to_numpy().tolist() == written.to_numpy().tolist()


@pytest.mark.parametrize(
    ("raw", "name", "message"),
    [
        (b"age,age\n1,2\n", "a.csv", "more than one column named 'age'"),
        (b"a,b\n", "a.csv", "has no rows"),
        (b"", "a.csv", "empty"),
        (b"a,b\n1,2\n3,4,5\n6,7\n", "a.csv", "row 2 has more cells"),
        (b"not a workbook", "a.xlsx", "Cannot read"),
        (b"not parquet", "a.parquet", "Cannot read"),
        pytest.param(b"a," * 60_000, "a.csv", "over the limit of 50,000", id="wide"),
        (b"not gzip", "a.csv.gz", "Cannot read"),
    ],
)
def test_a_broken_file_gets_a_message(tmp_path, raw, name, message):
    with pytest.raises(InputError, match=message):
        read_bytes(tmp_path, raw, name)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1,234.5", "$12", "(3)", "50%", "1 000"], [1234.5, 12, -3, 0.5, 1000]),
        (["1.234,5", "0,25", "7 \u20ac"], [1234.5, 0.25, 7]),
        (["1e3", "-.5", "+2"], [1000, -0.5, 2]),
    ],
)
def test_numbers_as_people_write_them(texts, expected):
    assert cells.parse_numbers(texts, ".").tolist() == expected


def test_a_cell_or_a_sheet_past_its_limit_is_refused(tmp_path):
    from openpyxl import Workbook

    assert len(read_bytes(tmp_path, b"a,b\n1,%s\n" % (b"x" * 10**6))["b"][0]) == 10**6
    with pytest.raises(InputError, match="a cell of 'b' has 1,000,001 bytes"):
        read_bytes(tmp_path, b"a,b\n1,x%s\n" % (b"x" * 10**6))
    with pytest.raises(InputError, match="limit"):
        read_bytes(tmp_path, b"a,b\n1,%s\n" % (b"x" * 10**7))
    book = Workbook()
    book.active["A1"], book.active["XFD1048576"] = "a", "stray"
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="reaches to XFD1048576"):
        read_table(tmp_path / "far.xlsx")
    book.active["A2"], book.active["XFD1048576"] = 1, None
    book.active["XFD1048576"].number_format = "0.00"
    book.save(tmp_path / "formatted.xlsx")
    assert read_table(tmp_path / "formatted.xlsx").shape == (1, 1)


def test_written_cells_are_read_back_as_they_were(tmp_path):
    ids = ["007", "1234567890123456789", 'a "b", c', "two\nlines"]
    for rows in (2, 4):
        write_csv(tmp_path / "out.csv", pd.DataFrame({"id, no": ids[:rows], "y": 0.1}))
        back = read_table(tmp_path / "out.csv")
        assert back.to_dict("list") == {"id, no": ids[:rows], "y": ["0.1"] * rows}


def test_an_archive_that_grows_without_end_is_refused(tmp_path):
    with pytest.raises(InputError, match="save it as plain CSV"):
        read_bytes(tmp_path, gzip.compress(b"0,0\n" * 2_500_000) * 100, "a.csv.gz")


def test_other_columns_settle_an_ambiguous_decimal_mark():
    frame = pd.DataFrame({"a": ["1.234", "2.500"], "b": ["0,5", "1,25"]})
    assert Schema([ColumnSpec(name, "number") for name in "ab"]).apply(frame).values(
        "a"
    ).tolist() == [1234, 2500]


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("x", ["1.5", "2", "n/a", " "] * 10, "number"),
        ("x", [1, "2", 3.0, None] * 10, "number"),
        ("x", ["a", "b", "c"] * 10, "category"),
        ("store_id", [11, 52, 93] * 10, "category"),
        ("x", ["01234", "02345", "99999"] * 10, "category"),
        ("x", ["Low", "High", "Medium"] * 10, "ordinal"),
        ("x", ["[10-20)", "[0-10)", "[100-110)"] * 10, "ordinal"),
        ("x", ["Yes", "no", ""] * 10, "boolean"),
        ("x", [f"this is review number {i} of a long, long series" for i in range(40)], "text"),
        ("x", ["2024-03-04", "2024-12-31"] * 10, "date"),
        ("x", ["13/04/2024", "01/02/2024"] * 10, "date"),
        ("x", ["4 March 2024", "5 May 2023"] * 10, "date"),
        ("OrderID", list(range(500, 400, -1)), "id"),
        ("x", [f"u{i}" for i in range(40)], "id"),
        ("x", ["same"] * 10, "constant"),
        ("x", [""] * 10, "constant"),
    ],
)
def test_kinds(name, values, kind):
    assert decide_kind(name, pd.Series(values), ".", None).kind == kind


def test_an_ordinal_keeps_its_order():
    spec = decide_kind("x", pd.Series(["[10-20)", "[0-10)", "[100-110)"]), ".", None)
    assert spec.order == ["[0-10)", "[10-20)", "[100-110)"]


def test_ambiguous_dates_are_asked_about():
    column = pd.Series(["03/04/2024", "05/06/2024"])
    with pytest.raises(InputError, match="--date-order"):
        decide_kind("when", column, ".", None)
    values = decide_kind("when", column, ".", "dmy").convert(column, ".").values
    assert values[0] == pd.Timestamp("2024-04-03").timestamp()


def test_equal_instants_are_equal_whatever_their_spelling():
    spec = ColumnSpec("t", "date", "%d/%m/%Y %H:%M")
    spellings = [
        "01/03/2024 12:00",
        "2024-03-01T13:00:00+01:00",
        "45352.5",
        pd.Timestamp("2024-03-01 07:00", tz="EST"),
    ]
    assert len({spec.convert(pd.Series([each]), ".").values[0] for each in spellings}) == 1


def test_look_alike_characters_are_one_level():
    spellings = pd.Series(["caf\u00e9", "cafe\u0301", "\uff43af\u00e9"])
    assert ColumnSpec("c", "category").convert(spellings, ".").levels.texts == ["caf\u00e9"]


def test_a_code_is_one_level_however_it_is_typed():
    column = ColumnSpec("c", "category", numeric_codes=True).convert(
        pd.Series([7, "7.0", "007", 7.0]), "."
    )
    assert column.levels.texts == ["7"]


def test_values_that_stop_parsing_are_counted_and_too_many_are_refused():
    schema = Schema([ColumnSpec("x", "number")])
    with pytest.warns(DataWarning, match="1 of its 4 values are not, such as 'oops'"):
        assert np.isnan(schema.apply(pd.DataFrame({"x": ["1", "2", "3", "oops"]})).values("x")[3])
    with pytest.warns(DataWarning, match="'x': 2 infinite"):
        schema.apply(pd.DataFrame({"x": [1, np.inf, 1e300]}))
    with pytest.raises(InputError, match="holds numbers"):
        schema.apply(pd.DataFrame({"x": ["a", "b", "c", "4"]}))
    with pytest.raises(InputError, match="lacks columns that the model needs: 'x'"):
        schema.apply(pd.DataFrame({"other": [1]}))


def numbers_of(*cells, decimal="."):
    return (
        Schema([ColumnSpec("x", "number")], decimal)
        .apply(pd.DataFrame({"x": cells}))
        .values("x")
        .tolist()
    )


def test_valid_utf8_is_read_as_utf8(tmp_path):
    assert read_bytes(tmp_path, "a,b\n\u20ac72,\u21165\n".encode()).iloc[0].tolist() == [
        "\u20ac72",
        "\u21165",
    ]


def test_only_columns_of_numbers_decide_the_decimal_mark():
    frame = pd.DataFrame(
        {"x": ["4,327", "684"], "picked": ["1,2", "1,2,3"], "more": ["2,5", "1,2,4"]}
    )
    assert cells.decimal_mark(frame) is None
    assert Schema([ColumnSpec("x", "number")]).apply(frame.head(1)).values("x") == [4327]


def test_a_number_reads_alike_alone_and_in_a_batch():
    assert (
        numbers_of("1.000", decimal=",") == numbers_of("1.000", "2.500", decimal=",")[:1] == [1000]
    )
    assert numbers_of(1.234, "7", decimal=",") == [1.234, 7]


def test_one_odd_date_does_not_change_how_the_others_are_read():
    spec, march = ColumnSpec("t", "date", "%m/%d/%Y"), pd.Timestamp("2024-03-04").timestamp()
    with pytest.warns(DataWarning):
        assert spec.convert(pd.Series(["03/04/2024", "13/04/2024"]), ".").values[0] == march
    assert spec.convert(pd.Series(["03/04/2024", "2024-03-04"]), ".").values.tolist() == [march] * 2
    day_first = pd.Series(["04/03/2024", "13/04/2024", "14/04/2024", "15/04/2024"])
    assert spec.convert(day_first, ".").values[0] == march


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["25/03/55", "01/02/03"], "1955-03-25"),
        (["2020-01-02 07:00 PM", "2020-01-03 07:00 AM"], "2020-01-02 19:00"),
        (["13/01/2020 07:00:00 +01:00", "14/01/2020 07:00:00 +01:00"], "2020-01-13 06:00"),
        (["01Jan2020", "02Feb2021"], "2020-01-01"),
        ([202003, 202004, 202101], "2020-03-01"),
    ],
)
def test_more_spellings_of_dates(written, meant):
    column = pd.Series(written)
    assert (
        decide_kind("date", column, ".", None).convert(column, ".").values[0]
        == pd.Timestamp(meant).timestamp()
    )


def test_a_stray_quote_swallows_no_rows(tmp_path):
    raw = b'note\ty\n"good\t1\nfine\t0\na 5" nail\t1\nbad\t0\n'
    assert read_bytes(tmp_path, raw)["note"].tolist() == ['"good', "fine", 'a 5" nail', "bad"]
    with pytest.raises(InputError, match="quote on line 2"):
        read_bytes(tmp_path, raw.replace(b"\t", b","))


def test_a_series_as_pandas_saves_it_and_commas_in_a_header(tmp_path):
    assert read_bytes(tmp_path, b",y\n0,a\n1,b\n")["y"].tolist() == ["a", "b"]
    assert read_bytes(tmp_path, b'y\na\n""\nb\n')["y"].tolist() == ["a", "", "b"]
    assert read_bytes(tmp_path, b"Preis, netto;Menge, kg\n1,5;2,5\n3,5;4,25\n").shape == (2, 2)
