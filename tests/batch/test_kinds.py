from datetime import UTC, date, datetime, time
from pathlib import Path

import polars as pl
import pytest

import lexigam as lx
from lexigam.errors import InputError, LexigamWarning
from lexigam.gam.data.frames import as_levels
from lexigam.roles.misspellings import without_misspellings
from lexigam.tables import TableOptions, open_table, source, write_table

MARCH_4 = datetime(2023, 3, 4, tzinfo=UTC)


def convert(cells, **options):
    pl.DataFrame({"Loss Day": cells, "id": 1}).write_csv("in.csv")
    table = open_table(Path("in.csv"), ["loss_day"], TableOptions(**options))
    table.learn(roles := {"loss_day": "number or date"})
    frame, faults = table.convert(table.read(), roles)
    return frame.to_series().to_list(), [it.row for it in faults]


def test_dates_are_read_unless_ambiguous():
    clear = ["2023-03-04", "2023/3/4", "04.03.2023", "4 Mar 2023", "04-Mar-2023", "March 4, 2023"]
    clear += ["2023-03-04 00:00", "2023-03-04T01:00:00.0+01:00", "2023-03-04T00:00:00Z"]
    values, faults = convert(["04/03/2023", "04/03/23", "2023-02-30", "44989", "NA", *clear])
    assert values == [None] * 5 + [MARCH_4] * len(clear)
    assert faults == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("cells", "order"),
    [
        (["3/4/2023", "1/13/2017", "10/16/17 22:59", "10/16/2017 10:59 PM", "1/2/99"], "mdy"),
        (["4/3/2023", "13-1-2017", "16/10/17 22:59", "16.10.2017 22:59:00", "2/1/99"], "dmy"),
    ],
)
def test_dates_are_read_in_the_one_order_that_fits(cells, order):
    days = [(2023, 3, 4), (2017, 1, 13), *[(2017, 10, 16, 22, 59)] * 2, (1999, 1, 2)]
    expected = [datetime(*it, tzinfo=UTC) for it in days]
    assert convert(cells) == convert(cells, date_order=order) == (expected, [])
    assert convert(cells, date_order=order[1::-1] + "y")[1] == [1, 2, 3]


def test_an_order_is_not_guessed_where_both_fit_or_neither():
    assert convert(["3/4/2023", "1/1/2023"])[1] == [0]
    assert convert(["3/4/2023", "13/1/2023", "1/13/2023"])[1] == [0, 1, 2]
    assert convert(["23/03/04"], date_order="ymd") == ([MARCH_4], [])


def test_dates_with_a_short_year_or_a_months_name():
    cells = ["4-Mar-23", "04 MAR 23", "4.3.23", "Mar. 4th 2023", "4 March, 2023", "2023.03.04"]
    assert convert(cells) == ([MARCH_4] * len(cells), [])
    days = [(2024, 1, 21, 17, 18), (2017, 10, 16), (2017, 11, 1), (1999, 9, 5, 17, 30)]
    found = convert(["21-Jan-24 17:18", "16.10.17", "November 2017", "5 Sept 99, 5:30pm"])
    assert found == ([datetime(*it, tzinfo=UTC) for it in days], [])


def test_a_short_year_between_dashes_could_come_first():
    assert convert(["23-03-04", "24-01-21"])[1] == [0, 1]
    assert convert(["23-03-04"], date_order="ymd") == ([MARCH_4], [])
    assert convert(["03-04-23", "10-16-17"])[0][0] == MARCH_4


def test_times_of_day():
    values, faults = convert(["17:18", "9:05:30", "5:18 PM", "12:01am", "NA", "25:00"])
    assert values == [time(17, 18), time(9, 5, 30), time(17, 18), time(0, 1), None, None]
    assert faults == [5]


def test_one_faulty_cell_does_not_condemn_its_column():
    values, faults = convert(["maybe", "TRUE", "false", None])
    assert (values[1:], faults) == ([True, False, None], [0])


def test_rare_spellings_of_a_category_join_the_usual_one():
    rare = ["SOUTH", "South.", "Ｓouth", None]
    with pytest.warns(LexigamWarning, match="'SOUTH' is read as 'South'"):
        found = without_misspellings(pl.Series(["South"] * 10 + rare))
    assert found.to_list() == ["South"] * 13 + [None]
    with pytest.warns(LexigamWarning, match="kept apart"):
        assert without_misspellings(pl.Series(["mW", "MW"])).to_list() == ["mW", "MW"]
    found = as_levels(pl.Series(["south.", "mw", "MW", None]), ["South", "mW", "MW"])
    assert found.to_list() == ["South", "mw", "MW", None]


def test_missing_cells_do_not_outvote_the_others():
    assert convert(["NA", "NA", "2023-03-04"]) == ([None, None, MARCH_4], [])
    assert convert(["NA", "NA", "true"]) == ([None, None, True], [])


DAYS = pl.date_range(date(2022, 1, 1), date(2023, 12, 31), eager=True).to_frame("day")


def fit(days):
    return lx.ThreeStageGAM(select=False).fit(days, [it + it % 7 for it in range(len(days))])


@pytest.mark.parametrize("name", ["in.csv", "in.parquet"])
def test_a_serial_number_is_no_date(name):
    model = fit(DAYS)
    model.save("m.lexigam")
    write_table([pl.DataFrame({"id": [1, 2], "day": [None, 44989]})], Path(name))
    with pytest.raises(InputError, match=r"'day', row 2: '44989.* write 2024-01-31"):
        lx.batch.predict("m.lexigam", name, "out.csv")


def test_a_late_date_shows_the_order_to_every_shard(monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 1)
    Path("in.csv").write_text("day\n3/4/2023\n3/4/2023\n3/13/2023\n")
    model = fit(DAYS)
    lx.batch.predict(model, "in.csv", "out/", shard_rows=1)
    expected = model.predict(pl.DataFrame({"day": [date(2023, 3, it) for it in (4, 4, 13)]}))
    assert pl.read_parquet("out/*.parquet")["prediction"].to_list() == expected.tolist()


def test_a_date_is_read_whatever_its_neighbours():
    model = fit(DAYS)
    Path("in.csv").write_text("day\n44989\n44990\n2023-03-04\n")
    with pytest.warns(LexigamWarning, match="2 of 3 rows"):
        lx.batch.predict(model, "in.csv", "out.parquet", on_error="null")
    expected = model.predict(pl.DataFrame({"day": [MARCH_4]})).item()
    assert pl.read_parquet("out.parquet")["prediction"].to_list() == [None, None, expected]


def test_dates_and_numbers_do_not_stand_in_for_each_other():
    serials = DAYS.cast(pl.Int64) + 25_569
    of_dates, of_serials = fit(DAYS), fit(serials)
    for model, other in [(of_dates, serials), (of_serials, DAYS)]:
        with pytest.raises(InputError, match=r"'day' held (no )?dates in training"):
            model.predict(other)
        assert len(model.predict(other.clear(2))) == 2
    for name in ("in.csv", "in.parquet"):
        write_table([DAYS], Path(name))
        with pytest.raises(InputError, match=r"'day'.* not (a )?number"):
            lx.batch.predict(of_serials, name, "out.csv")


def test_percents_are_pointed_out_to_a_model_that_knows_no_notation():
    Path("in.csv").write_text("rate\n12%\n")
    with pytest.warns(LexigamWarning, match="12% is read as 0.12"):
        lx.batch.predict(fit(pl.DataFrame({"rate": range(50)})), "in.csv", "out.csv")


def test_numbers_that_only_look_like_serial_dates_are_predicted():
    Path("in.csv").write_text("day\n44989\n")
    with pytest.warns(lx.LexigamWarning, match="outside the training range"):
        assert lx.batch.predict(fit(DAYS.cast(pl.Int64)), "in.csv", "out.csv").rows == 1
