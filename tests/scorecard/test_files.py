"""Saving, exporting, the command and batch jobs."""

import json
import pickle
import zipfile
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
from python_calamine import CalamineWorkbook

import lexigam as lx
from lexigam import _native, storage
from lexigam.cli import app
from lexigam.errors import FormatError, LexigamError

EXAMPLE = Path(__file__).parents[2] / "examples/claims.csv"


def lexigam(*arguments):
    app(list(map(str, arguments)), standalone_mode=False)


def test_a_saved_card_is_the_same(cards, family, new_rows, tmp_path):
    card = cards[family]
    card.save(tmp_path / "card")
    for loaded in (lx.load(tmp_path / "card"), pickle.loads(pickle.dumps(card))):
        assert loaded.table.equals(card.table)
        assert (loaded.to_sql(), loaded.summary()) == (card.to_sql(), card.summary())
        assert loaded.evaluate(new_rows, family) == card.evaluate(new_rows, family)


def test_the_expression_predicts_the_same(cards, family, new_rows):
    card, text = cards[family], new_rows.columns[0]
    expected = card.predict(new_rows).tolist()
    assert new_rows.lazy().select(card.predict()).collect()["prediction"].to_list() == expected
    assert new_rows.rename({text: "t"}).select(card.predict("t"))[:, 0].to_list() == expected
    assert len(card.predict(new_rows.clear())) == 0


def places(value, place=()):
    yield place
    if isinstance(value, dict | list):
        for key in list(value if isinstance(value, dict) else range(len(value)))[:9]:
            yield from places(value[key], (*place, key))


@pytest.mark.filterwarnings("ignore::lexigam.LexigamWarning")
@pytest.mark.parametrize("name", ["log", "binomial"])
def test_damage_is_refused_or_harmless(cards, name, new_rows):
    header, refused = cards[name]._contents().header, 0
    for *path, last in list(places(json.loads(header)["model"], ("model",))):
        for wrong in (None, "x", -1, [], {}):
            damaged = part = json.loads(header)
            for key in path:
                part = part[key]
            part[last] = wrong
            content = _native.model_bytes(storage.Contents(json.dumps(damaged), {}, None))
            try:
                card = storage.from_bytes(content)
            except FormatError:
                refused += 1
                continue
            assert card.summary()
            assert card.to_sql()
            if set(card.input_columns_) <= set(new_rows.columns):
                assert len(card.predict(new_rows.head(20))) == 20
    assert refused > 400


@pytest.mark.filterwarnings("ignore:.*unseen in training")
def test_a_card_of_format_2_keeps_its_rules(tmp_path):
    old = lx.load(Path(__file__).parents[1] / "saved/format2-0.3.0/scorecard.lexigam")
    old.save(tmp_path / "again")
    for card in (old, lx.load(tmp_path / "again")):
        columns = {it.kind: it for it in card._card.columns}
        assert columns["text"].read(["no. Fire"]).to_list() == [" no fire "]
        assert columns["factor"].read(["ⓝorth", "nan"]).to_list() == ["north", "nan"]


def test_a_cut_file_is_refused(cards, tmp_path):
    cards["gamma"].save(path := tmp_path / "card")
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(FormatError):
        lx.load(path)


def test_the_workbook_holds_text_and_no_formula(cards, tmp_path):
    card = cards["gamma"]
    card.export(path := tmp_path / "card.xlsx")
    book = CalamineWorkbook.from_path(path)
    header, *cells = book.get_sheet_by_name("Scorecard", load_merged_cells=False).to_python()
    assert header == card.table.columns
    assert [row[2] for row in cells] == card.table["entry"].to_list()
    assert [row[-1] for row in cells] == pytest.approx(card.table["factor"].to_list(), 1e-14)
    assert "=1+1" in card.table["entry"]
    with zipfile.ZipFile(path) as archive:
        assert b"<f>" not in archive.read("xl/worksheets/sheet1.xml")
    assert (
        f"{card.cv_error_:.4g}"
        in dict(book.get_sheet_by_name("About", load_merged_cells=False).to_python())["held out"]
    )


def test_the_workbook_says_how_a_level_matches(cards, new_rows, tmp_path):
    card = cards["gamma"]
    card.export(path := tmp_path / "card.xlsx")
    sheet = CalamineWorkbook.from_path(path).get_sheet_by_name("About", load_merged_cells=False)
    assert "another letter case or spacing" in dict(sheet.to_python())["level"]
    column = card.table.row(by_predicate=pl.col("entry") == "O'Brien", named=True)["column"]
    listed, respelt = (
        card.predict(new_rows.with_columns(pl.lit(it).alias(column)))
        for it in ("O'Brien", " o'brien ")
    )
    assert listed.tolist() == respelt.tolist()


def test_the_csv_protects_formulas(cards, tmp_path):
    cards["gamma"].export(tmp_path / "card.csv")
    found, table = pl.read_csv(tmp_path / "card.csv"), cards["gamma"].table
    assert "'=1+1" in found["entry"]
    assert found.equals(table.with_columns(pl.col("entry").replace("=1+1", "'=1+1")))


@pytest.mark.parametrize("name", ["card.pdf", "nowhere/card.xlsx"])
def test_a_failed_export_leaves_nothing(cards, name, tmp_path):
    with pytest.raises(LexigamError, match="cannot write"):
        cards["gamma"].export(tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["binomial", "tweedie"])
def test_a_batch_job_predicts_from_csv(cards, name, new_rows, tmp_path):
    card = cards[name]
    card.save(tmp_path / "card.lexigam")
    new_rows.fill_nan(None).write_csv(tmp_path / "rows.csv")
    lexigam("predict", tmp_path / "card.lexigam", tmp_path / "rows.csv", "--out", f"{tmp_path}/o/")
    found = pl.read_parquet(tmp_path / "o/*.parquet")
    assert found["prediction"].to_list() == card.predict(new_rows).tolist()
    if name == "binomial":
        np.testing.assert_allclose(found["prediction_yes"], card.predict_proba(new_rows)[:, 1])


def test_a_batch_job_nulls_a_bad_exposure(cards, new_rows, tmp_path):
    new_rows.head(3).with_columns(years=pl.Series([1, 0, None])).write_parquet(
        tmp_path / "a.parquet"
    )
    with pytest.warns(lx.LexigamWarning):
        lx.batch.predict(
            cards["gamma"], tmp_path / "a.parquet", tmp_path / "b.csv", on_error="null"
        )
    assert pl.read_csv(tmp_path / "b.csv")["prediction"].is_null().to_list() == [False, True, True]
    with pytest.raises(LexigamError, match="no word vectors"):
        lx.batch.embed(cards["gamma"], tmp_path / "a.parquet", tmp_path / "c.csv", text="zone")


@pytest.fixture(scope="module")
def saved(tmp_path_factory, default_vectors):
    path = tmp_path_factory.mktemp("scorecard") / "m.lexigam"
    model = lx.TextGAM("description", default_vectors, log_target=True)
    model.fit(pl.read_csv(EXAMPLE), "loss").save(path)
    return path


def test_the_command_writes_each_format(saved, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outs = [f"--out=card.{it}" for it in ("lexigam", "csv", "xlsx", "sql")]
    lexigam("scorecard", saved, EXAMPLE, "--target=loss", "--max-terms=12", *outs)
    printed, card, claims = capsys.readouterr().out, lx.load("card.lexigam"), pl.read_csv(EXAMPLE)
    assert card.table.equals(lx.load(saved).scorecard(claims, "loss", 12).table)
    assert f"{card.cv_error_:.4g} for this scorecard, {lx.load(saved).cv_error_:.4g}" in printed
    assert pl.read_csv("card.csv")["points"].equals(card.table["points"])
    assert zipfile.is_zipfile("card.xlsx")
    found = duckdb.read_csv(str(EXAMPLE)).select(f"description, {Path('card.sql').read_text()}")
    texts, values = zip(*found.fetchall(), strict=True)
    np.testing.assert_allclose(values, card.predict(texts), rtol=1e-12)
    lexigam("info", "card.lexigam")
    assert printed in capsys.readouterr().out
    lexigam("scorecard", "card.lexigam", "--dialect=postgres", "--out=pg.sql")
    assert Path("pg.sql").read_text(encoding="utf-8").strip() == card.to_sql("postgres")


def test_the_command_reads_every_kind_of_column(rows, quick_model, tmp_path):
    columns = {"covariates": rows.columns[1:6], "categorical": ["zone"], "weights": "years"}
    model = quick_model(rows, "binomial", family="binomial", time="day", **columns)
    model.save(tmp_path / "m")
    rows.fill_nan(None).write_csv(tmp_path / "rows.csv")
    out = tmp_path / "card.lexigam"
    lexigam("scorecard", tmp_path / "m", tmp_path / "rows.csv", "--target=binomial", "--out", out)
    expected = model.scorecard(rows, "binomial")
    np.testing.assert_allclose(lx.load(out).predict_proba(rows), expected.predict_proba(rows))
    assert lx.load(out).table.equals(expected.table)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([EXAMPLE, "--out=card.pdf"], "end the name in"),
        ([EXAMPLE, "--out=card.sql", "--dialect=oracle"], "--dialect must be one of"),
        ([EXAMPLE, "--out=card.sql", "--target=paid"], "paid"),
        ([EXAMPLE, "--out=taken.csv"], "overwrite=True"),
        (["--out=card.csv"], "training rows"),
    ],
)
def test_the_command_refuses_before_it_writes(saved, arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("taken.csv").write_text("mine")
    with pytest.raises(LexigamError, match=message):
        lexigam("scorecard", saved, *arguments)
    assert [it.read_text() for it in tmp_path.iterdir()] == ["mine"]
