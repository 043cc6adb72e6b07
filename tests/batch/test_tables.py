"""Reading a table of each format."""

import csv
import io
from datetime import date, datetime

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from lexigam import _native
from lexigam.errors import FormatError, InputError, LexigamWarning
from lexigam.roles.columns import notation_of
from lexigam.tables import TableOptions, open_table, source, write_table

CLEAN = 'id,text,y\n00123,café,1.5\n2,NA,\n3,"a, ""b""",7\n'
ROWS = [("00123", "café", "1.5"), ("2", "NA", None), ("3", 'a, "b"', "7")]


@pytest.fixture(params=[1, 1 << 20], ids=["many blocks", "one block"])
def _blocks(request, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", request.param)


@pytest.fixture
def table(tmp_path):
    def write_and_open(content, suffix="csv", needed=("text",), **options):
        path = tmp_path / f"data[1].{suffix}"
        if isinstance(content, dict):
            with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
                for name, rows in content.items():
                    sheet = book.add_worksheet(name)
                    for index, row in enumerate(rows):
                        sheet.write_row(index, 0, row)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(path, list(needed), TableOptions(**options))

    return write_and_open


@pytest.fixture
def numbers(table):
    def read(cells, separator=",", **options):
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerows([["text", "y"], *(["a", c] for c in cells)])
        opened = table(text.getvalue(), **options)
        return as_numbers(opened)

    return read


def as_numbers(table, name="y"):
    table.learn({name: "number"})
    return table.checked(table.read(), {name: "number"})[name].to_list()


def ones(frame):
    return pl.ones(frame.height, pl.Int64, eager=True)


def read_back(path):
    return open_table(path, [], TableOptions()).read()


@pytest.mark.usefixtures("_blocks")
class TestCsv:
    @pytest.mark.parametrize(
        "content",
        [
            CLEAN,
            CLEAN.rstrip(),
            "\ufeff" + CLEAN,
            CLEAN.replace("\n", "\r\n"),
            CLEAN.replace("\n", "\r"),
            CLEAN.replace("\n", "\n\n,,\n  \n"),
            CLEAN.replace("\n", ",,\n"),
            CLEAN.replace("\n", ",\n").replace("y,", "y"),
            CLEAN.replace("NA,", 'NA,""'),
            "Claims, 2024\n\n" + CLEAN,
            "Text\n" + CLEAN,
            'sep=;\nid;text;y\n00123;café;1.5\n2;NA;\n3;"a, ""b""";7\n',
            'id\ttext\ty\n00123\tcafé\t1.5\n2\tNA\t\n3\ta, "b"\t7\n',
            'id, text, y\n00123, café, 1.5\n2, NA, \n3, "a, ""b""", 7\n',
        ],
    )
    def test_ways_of_saving_give_the_same_rows(self, table, content):
        frame = table(content).read()
        assert (frame.columns, frame.rows()) == (["id", "text", "y"], ROWS)

    @pytest.mark.parametrize(
        ("content", "texts"),
        [
            ('text,y\n"a\r\n\nb",1\nc,2\n', ["a\r\n\nb", "c"]),
            ('text,y\n5" pipe,1\n"a\nb",2\n6" pipe,3\n', ['5" pipe', "a\nb", '6" pipe']),
            ('text\ty\n"Stop" he "said"\t1\n"a\tb"\t2\n', ['"Stop" he "said"', "a\tb"]),
            ("text,y\nx^2,1\n", ["x^2"]),  # Starts as zlib data does.
            ("text\n\na\n\ntext; b\nc\n", [None, "a", None, "text; b", "c"]),
            (",text\n0,text\n", ["text"]),
            ("text,y\n", []),
        ],
    )
    def test_cells_stay_as_typed(self, table, content, texts):
        assert table(content).read()["text"].to_list() == texts

    @pytest.mark.parametrize(
        ("content", "message"),
        [
            ('Title\ntext,y\n"a\nb",1\nc,d,2\n', "line 5: 3 fields"),
            ("text,y\ra,1\rb,c,\r", "line 3: 3 fields"),
            ('text,y\na,1\n"b,2\nc,3\n', "line 3: a quote"),
            ('text,y\n"a,1\n"b",2\n', "line 2: a quote"),
            ('text,y\n"a" b "c",1\n', "line 2: a quote"),
            ('text,"y\na,1\n', "line 1: a quote"),
            ('text\ty\n"a\t1\nb"\t2\n', "line 2: a quote"),
            ("text,y,\n" + "a,1,\n" * 1100 + "a,b,1\n", "line 1102: a value"),
            ("", "is empty"),
        ],
        ids=lambda value: value[:30],
    )
    def test_a_fault_is_named(self, table, content, message):
        with pytest.raises(FormatError, match=rf"data\[1\].csv,? {message}"):
            table(content).read()

    @pytest.mark.parametrize(
        ("last", "message", "extra"),
        [
            ("4,cut", "line 5: only 2 of 3", [("4", "cut", None)]),
            ("Total,,8.5\n\n", "row of totals", []),
            (CLEAN, "repeat the header", ROWS),
            ("\ufeff" + CLEAN, "repeat the header", ROWS),
        ],
    )
    def test_a_doubtful_row_is_reported(self, table, last, message, extra):
        with pytest.warns(LexigamWarning, match=message):
            assert table(CLEAN + last).read().rows() == ROWS + extra

    def test_a_row_of_units_is_reported(self, table):
        with pytest.warns(LexigamWarning, match="row of units"):
            assert table(CLEAN.replace("y\n", "y\n-,,EUR\n")).read().rows() == ROWS

    def test_text_is_read_back_as_written(self, tmp_path):
        cell = st.text("a1 ,;'\"=+-@\n\ré", min_size=1, max_size=6)

        @given(st.lists(cell, max_size=8), st.sampled_from(["out.csv", "out.tsv"]))
        def check(cells, name):
            frame = pl.DataFrame({"=id": "x", "text": pl.Series(["a", *cells])})
            write_table([frame], tmp_path / name)
            assert_frame_equal(read_back(tmp_path / name), frame)

        check()


def parse_clean(text, width):
    split = _native.split_csv(text.encode(), ord(","), width)
    return split and pl.DataFrame({str(at): it for at, it in enumerate(split[0])})


@settings(max_examples=500)
@given(st.lists(st.sampled_from(["a,é\n", '"a,\r\n""",', '""\r\n', *'a",\r\n ']), max_size=8))
def test_the_fast_parser_agrees_with_the_csv_module(parts):
    text = "".join(parts)
    frame = parse_clean(text, 2)
    if frame is not None:
        rows = csv.reader(io.StringIO(text, newline=""), strict=True)
        assert frame.fill_null("").rows() == list(map(tuple, rows))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_clean_file_takes_the_fast_parser(newline):
    block = (CLEAN + '4,"a\nb",""').replace("\n", newline)
    assert parse_clean(block, 3).height == 5


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize(("suffix", "content"), [("csv", "text\né€"), ("jsonl", '{"text":"é€"}')])
def test_other_encodings_must_be_named(table, encoding, suffix, content):
    with pytest.raises(FormatError, match="`encoding"):
        table(content.encode(encoding), suffix).read()
    assert table(content.encode(encoding), suffix, encoding=encoding).read().item() == "é€"


def test_a_bad_byte_far_down_names_the_option(table):
    with pytest.raises(FormatError, match="`encoding"):
        table(b"text,y\n" + b"a,1\n" * 2000 + b"\xe9,2\n").read()


@pytest.mark.parametrize("encoding", ["utf-8", "windows-1252"])
def test_a_byte_that_the_encoding_lacks_is_named_by_its_line(table, encoding):
    with pytest.raises(FormatError, match=f"line 1502 is not {encoding} text") as caught:
        table(b"text,y\r\n" + b"a,1\r\n" * 1500 + b"\x81,2\r\n", encoding=encoding).read()
    assert str(caught.value).count("windows-1252") == 1


def test_a_long_cell_beside_a_stray_quote_changes_no_limit_of_the_process(table):
    text, limit = "a\n" * 200_000, csv.field_size_limit()
    assert table(f'text,y\n5" pipe,1\n"{text}",2\n').read()["text"].to_list() == ['5" pipe', text]
    assert csv.field_size_limit() == limit < len(text)


def test_stray_quotes_on_every_line_take_linear_time(tmp_path, run_unless_it_hangs):
    """If each line started a match of all that follow, this would take some ten billion steps."""
    (tmp_path / "a.csv").write_text("a,text,c\n" + '5",b,"c\n' * 100_000)
    script = """
import sys
from lexigam.tables import TableOptions, open_table
print(open_table(sys.argv[1], ["text"], TableOptions(every_row=True)).read().height)
"""
    assert run_unless_it_hangs(script, tmp_path / "a.csv") == "100000\n"


def test_a_separator_can_be_given(table):
    assert table("text:y\na,b:1\n", separator=":").read().rows() == [("a,b", "1")]


@pytest.mark.parametrize("option", ["encoding", "separator", "decimal", "date_order"])
def test_a_bad_option_is_named(table, option):
    with pytest.raises(InputError, match=f"`{option}`"):
        table(CLEAN, **{option: "nonsense"})


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "jsonl", "docx"])
def test_a_file_of_another_kind_is_one_line_of_error(table, suffix):
    with pytest.raises(FormatError, match=r"\A.*data\[1\].*\Z"):
        table(CLEAN, suffix).read()


def test_a_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError, match="no file"):
        read_back(tmp_path / "absent.csv")


def test_column_names(table):
    opened = table(", Text ,y,Y,y,*\n0,a,1,2,3,'=4\n")
    assert opened.read().columns == ["column_1", " Text ", "y", "Y", "y_5", "*"]
    assert opened.read().rows() == [("0", "a", "1", "2", "3", "=4")]
    assert (opened.column("text"), opened.column("Y")) == (" Text ", "Y")
    with pytest.raises(InputError, match="several columns"):
        table("text,text\na,b\n")
    with pytest.raises(InputError, match="no column 'text'; its columns are 'id', 'kind'"):
        table("id;kind\n1;text\n2;image\n")


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet"])
@pytest.mark.usefixtures("_blocks")
def test_batches_keep_the_order(tmp_path, suffix):
    frame = pl.DataFrame({"text": [f"row\n{i}" if i % 4 else None for i in range(25)]})
    write_table(frame.iter_slices(7), tmp_path / f"out.{suffix}")
    batches = list(open_table(tmp_path / f"out.{suffix}", [], TableOptions()).batches(10, ones))
    assert [batch.height for batch in batches] == [10, 10, 5]
    assert_frame_equal(pl.concat(batches), frame)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_no_rows_is_one_empty_batch(tmp_path, suffix):
    frame = pl.DataFrame(schema={"text": pl.String})
    write_table([frame], tmp_path / f"out.{suffix}")
    [batch] = open_table(tmp_path / f"out.{suffix}", [], TableOptions()).batches(10, ones)
    assert_frame_equal(batch, frame)


@pytest.mark.usefixtures("_blocks")
class TestJsonLines:
    def test_later_lines_widen_the_schema(self, table):
        lines = [
            '\ufeff{"text": "a", "y": 1, "id": 7}',
            "",
            '{"text": null, "y": NaN}',
            '{"y": 2.5}',
            '{"id": "x"}',
            '{"tags": ["b"]}',
        ]
        assert table("\r\n".join(lines), "jsonl").read().to_dict(as_series=False) == {
            "text": ["a", None, None, None, None],
            "y": [1.0, None, 2.5, None, None],
            "id": ["7", None, None, "x", None],
            "tags": [None, None, None, None, ["b"]],
        }

    @pytest.mark.parametrize("line", ['{"text": "cut', "[1]", '{"y":1}{"y":2}', "# note"])
    def test_a_fault_is_named(self, table, line):
        with pytest.raises(FormatError, match="line 3: "):
            table(f'{{"text": "a", "y": 1}}\n\n{line}\n{{"y": 2}}\n', "jsonl").read()

    def test_a_key_of_two_types_is_named(self, table):
        with pytest.raises(FormatError, match=r"line [12]: a value has another type"):
            table('{"text": "a", "y": 1}\n{"y": {"a": 1}}\n', "jsonl").read()


class TestWorkbook:
    def test_a_merged_cell_fills_its_rows(self, tmp_path):
        with xlsxwriter.Workbook(tmp_path / "data.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.merge_range("B2:F2", "Title")
            sheet.write_column("B3", ["text", "a", "b"])
            sheet.write("C3", "region")
            sheet.merge_range("C4:C5", "North")
        assert read_back(tmp_path / "data.xlsx").rows() == [("a", "North"), ("b", "North")]

    def test_cells_keep_their_types(self, table):
        rows = [
            ["Claims"],
            [],
            [None, "id", "Text", "y", "n", "day"],
            [None, "00123", "NA", 0.1234567890123, 1, date(2024, 1, 2)],
            [],
            [None, 124, "a\r\nb", None, 2, datetime(2024, 1, 3, 12)],
        ]
        frame = table({"Notes": [["About"]], "Data": rows}, "xlsx").read()
        assert frame["n"].dtype == pl.Int64
        assert frame.rows() == [
            ("00123", "NA", 0.1234567890123, 1, datetime(2024, 1, 2)),
            ("124", "a\r\nb", None, 2, datetime(2024, 1, 3, 12)),
        ]

    def test_totals_are_left_out(self, table):
        with pytest.warns(LexigamWarning, match="totals"):
            opened = table({"Data": [["text", "y"], ["a", 2], ["Total", 2]]}, "xlsx")
        assert opened.read().rows() == [("a", 2)]

    def test_a_choice_of_sheets_is_the_users(self, table):
        sheets = {"Old": [["text"], ["a"]], "New": [["text"], ["b"]]}
        with pytest.raises(InputError, match="'Old', 'New' with `sheet`"):
            table(sheets, "xlsx")
        with pytest.raises(InputError, match="no sheet 'Other'"):
            table(sheets, "xlsx", sheet="Other")
        assert table(sheets, "xlsx", sheet="new").read().item() == "b"

    def test_a_true_number_among_typed_ones_is_never_thousands(self, table):
        sheets = {"Data": [["text", "y"], ["a", "2,5"], ["b", 1.234]]}
        opened = table(sheets, "xlsx")
        with pytest.raises(InputError, match="`decimal`"):
            as_numbers(opened)
        opened = table(sheets, "xlsx", decimal=",")
        assert as_numbers(opened) == [2.5, 1.234]


class TestNumbers:
    @pytest.mark.parametrize(
        ("cells", "values"),
        [
            (["$1,234.50", "-$2", "($3.00)", "$ -", "4"], [1234.5, -2, -3, 0, 4]),
            (["1.234,50 €", "1.234", ",5"], [1234.5, 1234, 0.5]),
            (["(12.5)", "−3", "4-", "+5", " 1e3 ", "6."], [-12.5, -3, -4, 5, 1000, 6]),
            (["1 234", "1\u202f234", "1’234.5", "12,34,567"], [1234, 1234, 1234.5, 1234567]),
            (["12.5%", "50 %"], [0.125, 0.5]),
            (["１２．５", "3"], [12.5, 3]),
            (["1.234", "2"], [1.234, 2]),
            (["0,123", "1,234"], [0.123, 1.234]),
            (["", "NA", "n/a", "#N/A", "NaN", "-", "1"], [None] * 6 + [1]),
            ([], []),
        ],
    )
    def test_spellings(self, numbers, cells, values):
        assert numbers(cells) == values

    @pytest.mark.parametrize(
        ("cell", "separator", "point", "comma"),
        [("1,234", ",", 1234, 1.234), ("1.234", ";", 1.234, 1234), ("1.234 €", ",", 1.234, 1234)],
    )
    def test_an_ambiguous_column_needs_the_option(self, numbers, cell, separator, point, comma):
        with pytest.raises(InputError, match=f"column 'y', row 2: '{cell}'.*`decimal"):
            numbers(["5", cell], separator)
        assert numbers([cell], separator, decimal=".") == [point]
        assert numbers([cell], separator, decimal=",") == [comma]

    def test_another_column_can_show_the_decimal_mark(self, table):
        opened = table("text;y;z\na;1.234;0,5\n")
        assert as_numbers(opened) == [1234]

    @pytest.mark.parametrize(
        "cell", ["about 5", "1,5", "1,23,4", "1 2", "inf", "1e999", "#DIV/0!", "5%", "€5", "1-2"]
    )
    def test_a_faulty_cell_is_named(self, numbers, cell):
        with pytest.raises(InputError, match=f"column 'y', row 2: '{cell}'"):
            numbers(["$1.5", cell])

    def test_batches_share_the_decimal_mark_and_the_row_count(self, table):
        opened = table("text;y\na;1,5\nb;1.234\nc;many\n")
        opened.learn(roles := {"y": "number"})
        values = (
            opened.checked(it, roles, at).item() for at, it in enumerate(opened.batches(1, ones))
        )
        assert (next(values), next(values)) == (1.5, 1234)
        with pytest.raises(InputError, match="row 3: 'many'"):
            next(values)

    def test_typed_columns(self, table):
        opened = table(CLEAN)
        assert opened.checked(pl.DataFrame({"y": [1, None]}), {"y": "number"}).dtypes == [
            pl.Float64
        ]
        with pytest.raises(InputError, match="'y' holds Date"):
            opened.checked(pl.DataFrame({"y": [date(2024, 1, 2)]}), {"y": "number"})

    @pytest.mark.parametrize(
        ("cells", "expected"),
        [
            ([1, 2], True),
            (["0", "0.5", "$1,234", "NA", None], True),
            ([*map(str, range(50)), "typo"], True),
            (["00123", "45678"], False),
            (["1", "2", "3+"], False),
            (["NA", None], False),
            ([True], False),
        ],
    )
    def test_numbers_or_categories(self, cells, expected):
        assert (notation_of(pl.Series(cells).cast(pl.String)) is not None) is expected


@pytest.mark.parametrize("start", ["x^", "x\x01", "xڀ", "\ufeff", "é", '"a"', ""])
def test_the_fast_parser_takes_any_start_for_text(start):
    frame = parse_clean(f"{start},b\nc,d\n", 2)
    assert frame.fill_null("").rows() == [(start.strip('"'), "b"), ("c", "d")]
    for uneven in (",b,extra\n" + "c\n" * 6, "\nc,d\n", ",b\n" + "c\n" * 3):
        assert parse_clean(start + uneven, 2) is None
