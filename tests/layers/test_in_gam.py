"""`TextGAM(encoder=...)`, on a tiny transformer whose states decide the outcome."""

import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import lexigam as lx
from lexigam.cli import main
from lexigam.errors import FileError, InputError
from lexigam.layers.word_states import WordStates

WORDS = ["storm", "wind", "hail", "fire", "roof", "damage", "to", "the", "school", "water"]
WORDS += ["stormy", "fireproof", "hydrants"]


@pytest.fixture(scope="module")
def vectors():
    return lx.WordVectors(WORDS, np.random.default_rng(1).normal(size=(len(WORDS), 24)))


@pytest.fixture(scope="module")
def rows(tiny):
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(WORDS, size)) for size in rng.integers(2, 7, 1200)]
    y = tiny.embed(texts, layers=2).to_numpy() @ rng.normal(size=tiny.dim)
    y = (y - y.mean()) / y.std() + rng.normal(0, 0.1, len(y))
    return pl.DataFrame({"text": texts, "other": texts[::-1], "y": y})


@pytest.fixture(scope="module")
def model(tiny, vectors, rows):
    return lx.TextGAM("text", vectors, encoder=tiny).fit(rows[:900], "y")


@pytest.fixture
def encoded(monkeypatch):
    """Every text that reaches the transformer."""
    from lexigam.layers.pieces import PieceTokenizer

    def note(self, texts):
        seen.extend(texts)
        return encode(self, texts)

    seen, encode = [], PieceTokenizer._encode
    monkeypatch.setattr(PieceTokenizer, "_encode", note)
    return seen


def sums(lines, *keys):
    return lines.group_by(*keys).agg(pl.col("contribution").sum()).sort(*keys)["contribution"]


def test_the_layers_find_what_the_words_cannot(model, vectors, rows):
    plain = lx.TextGAM("text", vectors).fit(rows[:900], "y")
    assert model.score(rows[900:], "y") > 0.95
    assert plain.score(rows[900:], "y") < 0.85


def test_the_score_is_linear_in_the_encoders_own_mean(tiny, vectors, rows):
    model = lx.TextGAM("text", vectors, encoder=tiny, layers=[3, 1]).fit(rows[:300], "y")
    # The last needs several windows.
    texts = [*rows["text"][:20], "stormy hail " * 40]
    fitted = model._fitted
    batch = fitted.batch(model._read(texts, None, None, None, None).inputs)
    ((weights,),) = fitted.layers.weights
    expected = tiny.embed(texts, [3, 1]).to_numpy() @ weights[:-1] + weights[-1]
    assert_allclose(fitted.layers.scores(batch)[0], expected, atol=1e-4)


def test_a_word_gets_the_share_of_its_own_pieces(model, tiny):
    fitted, texts = model._fitted, ["hail", None, "stormy roof, stormy", "hail"]
    batch = fitted.batch(model._read(texts, None, None, None, None).inputs)
    ((weights,),) = fitted.layers.weights
    states = tiny.hidden_states(["stormy roof stormy"], 2)["embedding"].to_numpy()
    first, storm, y, roof, storm_again, y_again, last = (states @ weights[:-1] + weights[-1]) / 7
    ends = (first + last) / 3
    (shares,) = fitted.layers.shares(batch)
    assert_allclose(
        shares[1:3, 0], [storm + y + storm_again + y_again + 2 * ends, roof + ends], atol=1e-5
    )
    assert len(shares) == 4
    assert shares[0] == shares[3]


def test_each_text_is_encoded_once(tiny, vectors, rows, encoded):
    twice = pl.concat([rows[:300], rows[:300]])
    model = lx.TextGAM("text", vectors, encoder=tiny).fit(twice, "y")
    assert sorted(encoded) == sorted(set(twice["text"]))
    encoded.clear()
    model.explain(twice, by="word")
    assert sorted(encoded) == sorted(set(twice["text"]))


def test_explanations_add_up(model, rows):
    texts = [*rows["text"][:30], None, "", "?!", "no hail, qzx", "roof " * 100, "火 🔥"]
    for by in ("word", "term"):
        assert_allclose(sums(model.explain(texts, by=by), "row"), model.predict(texts), atol=1e-5)
    assert np.ptp(model.predict([None, "", "?!"])) == 0
    assert model.predict(pl.Series([], dtype=pl.String)).shape == (0,)


def test_several_columns_and_classes(tiny, vectors, rows):
    rows = rows.with_columns(kind=(pl.col("y").rank("ordinal") - 1) // 400)
    model = lx.TextGAM(["other", "text"], vectors, family="multinomial", encoder=tiny)
    plain = clone(model).set_params(encoder=None).fit(rows[:900], "kind")
    model.fit(rows[:900], "kind")
    assert model.score(rows[900:], "kind") > plain.score(rows[900:], "kind") + 0.1
    eta = sums(model.explain(rows[:40], by="word"), "row", "class").to_numpy().reshape(-1, 3)
    odds = np.exp(eta)
    assert_allclose(odds / odds.sum(1, keepdims=True), model.predict_proba(rows[:40]), atol=1e-5)


def test_word_effects_hold_the_words_shares(model, rows, monkeypatch):
    def effects(model):
        return model.word_effects_.filter(pl.col("word").is_in(WORDS)).sort("word")["effect"]

    def zeros(self, weights, source, tokens):
        return np.zeros((len(tokens), weights.weights.shape[1]))

    monkeypatch.setattr("lexigam.gam.fitting.layers.LayerColumns.effects", zeros)
    added = effects(model) - effects(clone(model).fit(rows[:900], "y"))
    texts, fitted = rows["text"][:900].unique(), model._fitted
    (shares,) = fitted.layers.shares(fitted.batch(model._read(texts, *[None] * 4).inputs))
    words = [word for text in texts for word in dict.fromkeys(text.split())]
    means = [shares[np.array(words) == word].mean() for word in sorted(WORDS)]
    # The rest is the special tokens' part, which no deletion takes away.
    assert np.corrcoef(added, means)[0, 1] > 0.95


def test_a_word_that_is_left_out_never_reaches_the_encoder(model, tiny, vectors, rows, encoded):
    blind = model.without(["hail"])
    assert blind.predict(["roof hail damage"]) == model.predict(["roof damage"])
    lx.TextGAM("text", vectors, encoder=tiny, exclude_words=["hail"]).fit(rows[:200], "y")
    assert len(encoded) > 100
    assert not any("hail" in text for text in encoded)


def test_it_saves_pickles_and_runs_in_a_query(model, rows, tmp_path):
    expected = model.predict(rows)
    model.save(tmp_path / "model")
    loaded = lx.load(tmp_path / "model")
    assert_allclose(rows.lazy().select(loaded.predict()).collect().to_series(), expected, atol=1e-5)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(rows), expected, atol=1e-5)
    assert_allclose(clone(loaded).fit(rows[:900], "y").predict(rows), expected, atol=1e-4)


def test_a_saved_model_checks_its_encoder(tiny_folder, make_model, vectors, rows, tmp_path):
    folder = shutil.copytree(tiny_folder, tmp_path / "encoder")
    model = lx.TextGAM("text", vectors, encoder=folder).fit(rows[:300], "y")
    model.save(path := tmp_path / "model")
    moved = folder.rename(tmp_path / "moved")
    with pytest.raises(FileError, match="with_encoder"):
        lx.load(path).predict(["hail"])
    rows.write_parquet(table := tmp_path / "in.parquet")
    with pytest.raises(lx.LexigamError, match="encoder cannot be loaded"):
        lx.batch.predict(path, table, tmp_path / "out.parquet", on_error="null")
    shutil.copytree(make_model("bert", intermediate_size=32), folder)
    with pytest.raises(FileError, match="does not have the weights"):
        lx.load(path).predict(["hail"])
    with pytest.raises(FileError, match="does not have the weights"):
        model.with_encoder(folder)
    lx.load(path).with_encoder(moved).save(path)
    assert lx.load(path).predict(["hail"]) == model.predict(["hail"])


@pytest.mark.parametrize("max_length", [2, 35])
def test_a_saved_length_that_the_encoder_cannot_read_is_refused(model, max_length):
    damaged = replace(model._fitted.layers.states.source, max_length=max_length)
    with pytest.raises(FileError, match="max_length"):
        WordStates(damaged).encoder()


@pytest.mark.filterwarnings("ignore:this CPU has no bfloat16")
def test_the_same_weights_serve_in_another_precision(model, tiny_folder, rows, tmp_path):
    model.with_encoder(lx.Encoder(tiny_folder, "bfloat16")).save(tmp_path / "model")
    errors = lx.load(tmp_path / "model").predict(rows[:100]) - model.predict(rows[:100])
    assert 1e-4 < np.abs(errors).mean() < 0.05


def test_without_the_extra_it_can_be_read_but_not_run(model, tmp_path):
    model.save(tmp_path / "model")
    script = """import sys
class NoTorch:
    def find_spec(self, name, *rest):
        if name == "torch":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, NoTorch())
import lexigam as lx
model = lx.load(sys.argv[1])
print(len(model.word_effects_))
model.predict(["hail"])"""
    run = subprocess.run([sys.executable, "-c", script, tmp_path / "model"], capture_output=True)
    assert int(run.stdout) == len(model.word_effects_)
    assert b'pip install ".[transformers]"' in run.stderr.splitlines()[-1]


def test_the_commands(tiny_folder, model, vectors, rows, tmp_path, monkeypatch, capsys):
    def run(line):
        monkeypatch.setattr(sys, "argv", ["lexigam", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        assert stop.value.code == 0
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    rows[:900].write_parquet("in.parquet")
    vectors.save("words.lexigam")
    fit = "fit in.parquet --text text --target y --vectors words.lexigam --out m.lexigam"
    assert "layer 2 of bert" in run(f"{fit} --encoder {tiny_folder} --layers 2 --report m.html")
    assert str(tiny_folder) in run("info m.lexigam")
    run("predict m.lexigam in.parquet --out out --shard-rows 400")
    found = pl.read_parquet("out/*.parquet")["prediction"]
    assert_allclose(found, model.predict(rows[:900]), atol=1e-4)
    run("explain m.lexigam in.parquet --out why.parquet")
    assert pl.read_parquet("why.parquet").height >= 900


def test_bad_settings_are_named(tiny, vectors, rows):
    for settings, message in [
        ({"layers": -1}, "need `encoder`"),
        ({"encoder": tiny, "layers": 9}, "no layer 9"),
        ({"encoder": tiny, "lexicon": False}, "join the lexicon"),
        ({"encoder": 3}, "name on the hub or a folder"),
    ]:
        with pytest.raises(InputError, match=message):
            lx.TextGAM("text", vectors, **settings).fit(rows, "y")
