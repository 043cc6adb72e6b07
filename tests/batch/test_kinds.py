from datetime import UTC, date, datetime
from pathlib import Path

import polars as pl
import pytest

import lexigam as lx
from lexigam.errors import LexigamWarning
from lexigam.tables import TableOptions, open_table
from lexigam.tables.categories import spelt_as, without_slips
from lexigam.tables.kinds import convert_leniently


def convert(cells):
    pl.DataFrame({"Loss Day": cells, "id": 1}).write_csv("in.csv")
    table = open_table(Path("in.csv"), ["loss_day"], TableOptions())
    frame, faults = convert_leniently(table, table.read(), {"loss_day": "number or date"})
    return frame.to_series().to_list(), [it.row for it in faults]


def test_dates_are_read_unless_ambiguous():
    clear = ["2023-03-04", "2023/3/4", "04.03.2023", "4 Mar 2023", "04-Mar-2023", "March 4, 2023"]
    clear += ["2023-03-04 00:00", "2023-03-04T01:00:00.0+01:00", "2023-03-04T00:00:00Z"]
    values, faults = convert(["04/03/2023", "04/03/23", "2023-02-30", "44989", "NA", *clear])
    assert values == [None] * 5 + [datetime(2023, 3, 4, tzinfo=UTC)] * len(clear)
    assert faults == [0, 1, 2, 3]


def test_one_faulty_cell_does_not_condemn_its_column():
    values, faults = convert(["maybe", "TRUE", "false", None])
    assert (values[1:], faults) == ([True, False, None], [0])


def test_rare_spellings_of_a_category_join_the_usual_one():
    with pytest.warns(LexigamWarning, match="'SOUTH' is read as 'South'"):
        found = without_slips(pl.Series(["South"] * 10 + ["SOUTH", "South.", "Ｓouth", None]))
    assert found.to_list() == ["South"] * 13 + [None]
    with pytest.warns(LexigamWarning, match="kept apart"):
        assert without_slips(pl.Series(["mW", "MW"])).to_list() == ["mW", "MW"]
    found = spelt_as(pl.Series(["south.", "mw", "MW", None]), ["South", "mW", "MW"])
    assert found.to_list() == ["South", "mw", "MW", None]


def test_serial_dates_are_reported():
    days = pl.date_range(date(2022, 1, 1), date(2022, 12, 31), eager=True).to_frame("day")
    model = lx.ThreeStageGAM(select=False).fit(days, [it % 100 for it in range(365)])
    Path("in.csv").write_text("day\n44989\n")
    with pytest.warns(LexigamWarning, match="serial dates"):
        lx.batch.predict(model, "in.csv", "out.csv")
