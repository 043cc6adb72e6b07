"""A small model of each kind, from synthetic data, and what each one answers.

For a release, `python tests/saved/samples.py tests/saved/format3-0.4.0` adds a folder. Older
folders are never made again: they stand for the files that users hold.
"""

import json
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import lexigam as lx

WORDS = ["storm", "wind", "hail", "fire", "roof", "school", "water", "café", "Paris"]
TEXTS = ["Storm, and the roof", "fire at the school café", "hailstorms in paris", "🔥", "", None]
WRITTEN = ["ﬁre &amp; roof<br />", "the school's water-roof", "学校火灾 hail"]
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
LINKS = [[1, "next"], [4, "next^-1"], [2, "double"], [99, "next"]]
ROWS = pl.DataFrame(
    {
        "text": TEXTS,
        "age": [0.1, 0.5, None, 0.9, 2.0, 0.3],
        "region": ["north", "south", "east", None, "north", "east"],
        "years": [1.0, 0.5, 2.0, 1.0, 1.0, 3.0],
        "shop": ["shop 1", "Shop 2", "shop 7", None, "shop 59", "shop 3"],
        "filed": ["06/01/2024", "07/01/2024", "18/03/2024", None, "29/02/2024", "01/06/2024"],
    }
)


def subword_vectors(rng):
    pieces = ["[UNK]", "a", *map(str.lower, WORDS), "##s", "##storm"]
    prefix = {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
        "model": {"type": "WordPiece", "unk_token": "[UNK]", "vocab": vocabulary, **prefix},
    }
    table = rng.normal(size=(len(pieces), 8)).astype("<f4")
    entry = {"dtype": "F32", "shape": table.shape, "data_offsets": [0, table.nbytes]}
    header = json.dumps({"embeddings": entry}).encode()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tokenizer.json").write_text(json.dumps(tokenizer))
        weights = len(header).to_bytes(8, "little") + header + table.tobytes()
        Path(folder, "model.safetensors").write_bytes(weights)
        return lx.WordVectors.from_pretrained(folder)


def of_tables(vectors):
    """With a large factor, a special value, a weekday, a pair and a corrected word."""
    rng, count = np.random.default_rng(1), 3000
    shop, day = rng.integers(0, 60, count), rng.integers(0, 300, count)
    age = rng.uniform(size=count) * (rng.random(count) > 0.2)
    filler = [f"w{it}" for it in range(60)]
    rows = pl.DataFrame(
        {
            "text": [" ".join([rng.choice(WORDS), *rng.choice(filler, 3)]) for _ in range(count)],
            "age": age,
            "region": rng.choice(["north", "south", "east"], count),
            "shop": [f"shop {it}" for it in shop],
            "filed": pl.Series(np.datetime64("2024-01-01") + day).dt.to_string("%d/%m/%Y"),
        }
    )
    fire, hail = (rows["text"].str.contains(word).to_numpy() for word in ("fire", "hail"))
    pair = (rows["region"] == "north").to_numpy() * (2 * age - 1)
    eta = fire + (age == 0) + (day % 7 > 4) + rng.normal(0, 0.5, 60)[shop] + pair
    # Hail costs little more often than not, and more on average.
    loss = rng.gamma(8, np.exp(eta) / 8) * np.where(hail, rng.choice([0.2, 6], count), 1)
    stars = np.digitize(eta + rng.logistic(size=count), [-1, 0.5, 2]) + 1
    named = {"covariates": ["age", "region", "shop", "filed"], "notations": {"filed": "dmy"}}
    return {
        "table": lx.TextGAM(
            "text", vectors, family="gamma", interactions=[("age", "region")], **named
        ).fit(rows, loss),
        "ordinal": lx.TextGAM(
            "text", vectors, family="ordinal", interactions=[("text", "age")], **named
        ).fit(rows, stars),
        "no_text": lx.fit(rows.drop("text").with_columns(loss=loss), "loss"),
    }


def models():
    rng, count = np.random.default_rng(0), 600
    tokenizer = lx.Tokenizer(stopwords=["the"])
    plain = lx.WordVectors(WORDS, rng.normal(size=(len(WORDS), 8)), tokenizer=tokenizer)
    subwords = subword_vectors(rng)
    rows = pl.DataFrame(
        {
            "text": [" ".join(rng.choice(WORDS, rng.integers(1, 5))) for _ in range(count)],
            "age": rng.uniform(size=count),
            "region": rng.choice(["north", "south", "east"], count),
            "years": rng.uniform(0.5, 2, count),
        }
    )
    fire, storm = (rows["text"].str.contains(word).to_numpy() for word in ("fire", "storm"))
    base = np.sin(4 * rows["age"].to_numpy()) + (rows["region"] == "north").to_numpy()
    loss = rows["years"].to_numpy() * np.exp(base + 2 * fire + rng.normal(0, 0.3, count))
    perils = np.where(fire, "fire", np.where(storm, "weather", "other"))
    perils[::10] = rng.permutation(perils[::10])
    heads = list(range(10))
    triples = {
        "head": heads * 2,
        "relation": ["next"] * 10 + ["double"] * 10,
        "tail": [it + 1 for it in heads] + [it * 2 for it in heads],
    }
    tagging = {"ngrams": 2, "buckets": 32, "share_embeddings": False, "similarity": "dot", "p": 0.3}
    short = {"n_penalties": 12, "penalty_ratio": 0.7, "max_selected": 3}
    priced = lx.TextGAM("text", plain, ["age", "region"], "gamma", exposure="years", **short)
    sets = rows.with_columns(labels=pl.col("text").str.extract_all("fire|storm|roof"))
    label_sets = lx.train_tagspace(sets, dim=4, epochs=3, char_ngrams=True)
    return of_tables(plain) | {
        "label_sets": label_sets,
        "spelled": label_sets.word_vectors().weighted(rows["text"]),
        "scorecard": priced.fit(rows, loss).scorecard(rows, loss, 8),
        "vectors": plain,
        "subwords": subwords,
        "tagspace": lx.train_tagspace(
            rows.with_columns(labels=perils), dim=4, epochs=3, validation=0.2, **tagging
        ),
        "graphspace": lx.train_graphspace(triples, dim=4, epochs=3),
        "three_stage": lx.ThreeStageGAM("poisson", **short).fit(
            rows.drop("text"), rng.poisson(np.exp(base))
        ),
        "text_gam": lx.TextGAM(
            "text", subwords, ["age", "region"], log_target=True, exposure="years", **short
        ).fit(rows, loss),
        "text_curves": lx.TextGAM(
            "text",
            plain,
            ["age", "region"],
            "gamma",
            lexicon=False,
            monotone={"age": "increasing"},
            **short,
        ).fit(
            rows.with_columns(pl.when(pl.int_range(count) % 9 > 0).then(pl.col("age", "region"))),
            loss,
        ),
        "text_classes": lx.TextGAM("text", plain, family="multinomial", **short).fit(rows, perils),
        "text_encoder": lx.TextGAM("text", plain, encoder=ENCODER, layers=[2, 1], **short).fit(
            rows, np.log(loss) + rows["text"].str.starts_with("roof").to_numpy()
        ),
    }


def answers(model):
    """What a model tells and predicts, as JSON values."""
    # One age is out of range, and one shop is new.
    with warnings.catch_warnings(action="ignore", category=lx.LexigamWarning):
        return json.loads(json.dumps(told_by(model), default=as_plain))


def told_by(model):
    if isinstance(model, lx.WordVectors):
        found = {
            "words": model.words,
            "tokenizer": vars(model.tokenizer),
            "embed": model.embed(TEXTS),
            "written": model.embed(WRITTEN),
            "similarity": model.similarity(TEXTS, ["storm", "paris"]),
        }
    elif isinstance(model, lx.Space):
        queries = LINKS if model.task == "graph" else TEXTS
        found = {
            "options": model.options,
            "dictionary": model.dictionary,
            "history": model.history,
            "embed": model.embed(queries),
            "predict": model.predict(queries, 2),
        }
    elif isinstance(model, lx.Scorecard):
        found = {"table": model.table, "cv_error": model.cv_error_, "predict": model.predict(ROWS)}
    else:
        found = {
            "terms": model.terms_,
            "cv_error": model.cv_error_,
            "effects": model.effects(3),
            "predict": model.predict(ROWS),
        }
        if hasattr(model, "word_effects_"):
            found["word_effects"] = model.word_effects_
            found["words"] = model.explain(ROWS, by="word")
        if hasattr(model, "classes_"):
            found["probabilities"] = model.predict_proba(ROWS)
        else:
            found["intervals"] = model.prediction_intervals(ROWS)
    return found


def as_plain(value):
    if isinstance(value, pl.DataFrame):
        return value.to_dict(as_series=False)
    return value.to_list() if isinstance(value, pl.Series) else value.tolist()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    for name, model in models().items():
        model.save(folder / f"{name}.lexigam")
        (folder / f"{name}.json").write_text(json.dumps(answers(model)) + "\n")
