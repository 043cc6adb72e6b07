"""The roles and the family, without fitting."""

import uuid
from datetime import date, time, timedelta

import numpy as np
import polars as pl
import pytest

import lexigam as lx
from lexigam.errors import InputError

ROWS = 300
RANDOM = np.random.default_rng(0)
NOISE, OTHER = RANDOM.normal(size=(2, ROWS))
DRAWS = RANDOM.integers(10**6, size=ROWS)
DAYS = [date(2022, 1, 1) + timedelta(int(it % 900)) for it in DRAWS]


def each(spell):
    return [spell(int(it)) for it in DRAWS]


COLUMNS = {
    "numbers": (OTHER, "number", None),
    "distinct whole numbers": (DRAWS, "number", None),
    "flags": (OTHER > 0, "number", None),
    "typed dates": (DAYS, "date", None),
    "typed times": (each(lambda it: time(it % 24)), "number", None),
    "prices": (each(lambda it: f"${it / 100:,.2f}"), "number", "0.0 $"),
    "decimal commas": (each(lambda it: f"{it % 99},5 %"), "number", "0,0%"),
    "a stray word": (each(lambda it: str(it) if it % 7 else "unknown"), "number", "0 or missing"),
    "day first": ([f"{it:%d/%m/%Y}" for it in DAYS], "date", "dmy"),
    "month names": ([f"{it:%d-%b-%y}" for it in DAYS], "date", "date"),
    "full stops": ([f"{it:%d.%m.%y}" for it in DAYS], "date", "dmy"),
    "clock": (each(lambda it: f"{it % 24}:{it % 60:02}"), "number", "time"),
    "versions": (each(lambda it: f"{it % 3}.{it % 17}.{it % 13}"), "left out", None),
    "few levels": (each(lambda it: "abc"[it % 3]), "factor", None),
    "open-ended counts": (each(lambda it: ["1", "2", "3+"][it % 3]), "factor", None),
    "codes": (each(lambda it: f"{it % 90:05}"), "factor", None),
    "shop_id": (DRAWS % 90, "factor", None),
    "many levels": (each(lambda it: f"shop {it % 90}"), "factor", None),
    "one value or none": (each(lambda it: "Y" if it % 2 else None), "factor", None),
    "sentences": (each(lambda it: f"it was a fine day{it}"), "text", None),
    "no spaces": (each(lambda it: f"这家店的外卖送得很快{it}"), "text", None),
    "short titles": (each(lambda it: f"a{it % 50} b{it % 47}"), "text", None),
    "tags": (each(lambda it: f"a{it % 50}|b{it % 47}"), "text", None),
    "lists": (each(lambda it: ["Hot tub", f"a{it % 3}"]), "text", "list"),
    "row numbers": (RANDOM.permutation(ROWS * 5 // 4)[:ROWS] + 1000, "left out", None),
    "Policy No.": (DRAWS, "left out", None),
    "": ([str(it) for it in range(ROWS)], "left out", None),
    "*": (OTHER.astype(str), "number", "0.0"),
    "listingId": (DRAWS, "left out", None),
    "references": (each(lambda it: f"CL-2024-{it}"), "left out", None),
    "uuids": (each(lambda it: str(uuid.uuid5(uuid.NAMESPACE_URL, str(it)))), "left out", None),
    "links": (each(lambda it: f"https://example.org/a/b/c/d/{it}"), "left out", None),
    "constant": (["same"] * ROWS, "left out", None),
    "blank": ([None, " "] * (ROWS // 2), "left out", None),
    "lists of numbers": (each(lambda it: [it]), "left out", None),
    "structs": (each(lambda it: {"a": it}), "left out", None),
}


@pytest.mark.filterwarnings("ignore:.*read as missing")
@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_gets_its_role_and_notation(chosen, name):
    values, role, notation = COLUMNS[name]
    choice = chosen({name: values, "x": OTHER, "y": NOISE})
    assert [it[:2] for it in choice.roles] == [[name, role], ["x", "number"], ["y", "target"]]
    assert (choice.settings["notations"] or {}).get(name) == notation
    assert (name in choice.rows) == (role != "left out")
    assert choice.settings["categorical"] == ([name] if name == "shop_id" else None)


def test_twenty_distinct_sentences_are_no_levels(chosen):
    assert (
        chosen({"note": COLUMNS["sentences"][0][:20], "y": NOISE[:20]}).settings["text"] == "note"
    )


AMOUNTS = np.exp(7 + 1.5 * NOISE)
STARS = 1 + DRAWS % 5


@pytest.mark.parametrize(
    ("y", "given", "expected"),
    [
        (NOISE > 0, {}, "binomial"),
        (DRAWS % 2, {}, "binomial"),
        (each(lambda it: ["<=50K", ">50K"][it % 2]), {}, "binomial"),
        (each(lambda it: ["TRUE", "false", "true"][it % 3]), {}, "binomial"),
        (each(lambda it: ["None", "minor", "3D"][it % 3]), {}, "multinomial"),
        (each(lambda it: f"0{it % 3}"), {}, "multinomial"),
        (pl.Series(STARS).cast(pl.String).cast(pl.Categorical), {}, "multinomial"),
        (STARS, {}, "gaussian"),
        (np.r_[600_000_000, STARS[1:]], {}, "gaussian"),
        (AMOUNTS - 500, {}, "gaussian"),
        (AMOUNTS, {}, "log_target"),
        ([f"${it:,.2f}" for it in AMOUNTS], {}, "log_target"),
        (AMOUNTS.round() * (OTHER > 0), {}, "tweedie"),
        (np.exp(NOISE).astype(int), {}, "negative_binomial"),
        (DRAWS % 2, {"exposure": "x"}, "negative_binomial"),
        (AMOUNTS, {"offset": "x"}, "gaussian"),
        (AMOUNTS, {"log_target": False}, "gamma"),
        (AMOUNTS, {"power": 1.2}, "tweedie"),
        (AMOUNTS, {"family": "gamma"}, "gamma"),
        (STARS, {"log_target": True}, "log_target"),
    ],
)
def test_the_family_suits_the_target(chosen, y, given, expected):
    settings = chosen({"x": np.exp(OTHER), "z": DAYS[::-1], "y": y}, **given).settings
    assert ("log_target" if settings.get("log_target") else settings["family"]) == expected
    assert given.items() <= settings.items()


@pytest.mark.parametrize(
    ("usual", "odd", "example", "family"),
    [
        (["1", "2", "4.5"], "Unrated", "'Unrated'", "gaussian"),
        (["0", "1"], "", "''", "binomial"),
        (["yes", "no"], "N/A", "'N/A'", "binomial"),
        ([0.0, 1.0], float("nan"), "an empty cell", "binomial"),
        ([1.0, 2.0, 4.5], float("inf"), "'inf'", "gaussian"),
    ],
)
def test_rows_without_an_outcome_are_left_out(chosen, usual, odd, example, family):
    y = each(lambda it: usual[it % len(usual)])
    y[3], y[7] = odd, None
    with pytest.warns(lx.LexigamWarning, match=f"2 of 300 rows .* such as {example} in row 3 "):
        choice = chosen({"x": OTHER, "y": y}, cv=np.arange(ROWS) % 4)
    assert choice.settings["family"] == family
    assert choice.rows["x"].to_list() == np.delete(OTHER, [3, 7]).tolist()
    assert choice.settings["cv"].tolist() == np.delete(np.arange(ROWS) % 4, [3, 7]).tolist()


def test_each_argument_overrides_a_guess(chosen, table):
    def roles(*ignore, **settings):
        return {name: role for name, role, _ in chosen(table, *ignore, **settings).roles}

    usual = roles()
    assert roles("age") == usual | {"age": "left out"}
    changed = {"row": "factor", "region": "group", "age": "weights"}
    assert roles(categorical=["row"], group="region", weights="age") == usual | changed
    only = dict.fromkeys(usual, "left out") | {"y": "target"}
    assert roles(text="reference") == only | {"reference": "text"}
    assert roles(covariates=["row", "day"]) == only | {"row": "number", "day": "date"}


@pytest.mark.parametrize(
    ("column", "settings", "message"),
    [
        (OTHER, {"ignore": ["z"]}, "'z', which is no column"),
        (OTHER, {"ignore": "x", "group": "x"}, "also named as group"),
        (OTHER, {"text": "y"}, "also among the inputs"),
        (["same"] * ROWS, {}, "no column is left.*'x' is left out, as it is constant"),
        (
            each(lambda it: f"0{1 + it % 9}/03/2024"),
            {},
            "'x', row .*doubt.*'dmy' or 'mdy'.*`ignore`",
        ),
        (each(lambda it: f"{'$€'[it % 2]}{it}"), {}, "'x', row .*same unit"),
        (COLUMNS["a stray word"][0], {"covariates": ["x"]}, "'unknown' is not a n.*'0 or missing'"),
        (each(lambda it: f"${1 + it % 9},200"), {}, r"ambiguous.*'0\.0 \$' or '0,0 \$'"),
    ],
)
def test_what_cannot_be_chosen_is_named(chosen, column, settings, message):
    with pytest.raises(InputError, match=message):
        chosen({"x": column, "y": NOISE}, **settings)


def test_a_given_notation_settles_a_doubt(chosen):
    days = each(lambda it: f"0{1 + it % 9}/03/2024")
    choice = chosen({"x": days, "y": NOISE}, notations={"x": "mdy"})
    assert set(choice.rows["x"].dt.day()) == {3}


@pytest.mark.parametrize(
    ("leak", "y"),
    [
        (AMOUNTS * 0.9 + 20 * OTHER**2, AMOUNTS),
        (-NOISE, NOISE > 1),
        (each(lambda it: "abcdef"[it % 6]), each(lambda it: "xyz"[it % 3])),
        (np.where(NOISE > 0, OTHER, np.nan), NOISE > 0),
    ],
)
def test_a_column_that_gives_the_outcome_away_is_pointed_out(chosen, leak, y):
    with pytest.warns(lx.LexigamWarning, match="'paid' alone .* leak") as caught:
        chosen({"paid": leak, "x": RANDOM.normal(size=ROWS), "y": y})
    assert len(caught) == 1


def test_a_strong_predictor_or_a_sorted_table_is_no_leak(chosen):
    columns = {"x": NOISE + 0.5 * OTHER, "kind": COLUMNS["few levels"][0], "y": NOISE}
    assert chosen(pl.DataFrame(columns).sort("y")).settings["covariates"] == ["x", "kind"]
