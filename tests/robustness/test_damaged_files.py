"""The checks of the fuzz targets on seeded input, and each fault that has been found."""

import json
import runpy
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typing_extensions import TypeAliasType

import lexigam as lx
from lexigam._annotations import conforms
from lexigam.errors import FormatError

ROOT = Path(__file__).parents[2]
checks = runpy.run_path(str(ROOT / "fuzz" / "checks.py"))


def test_a_model_with_damaged_json_is_refused_or_works(tmp_path):
    files = map(checks["damaged_model"], range(300))
    assert {checks["model_file"](file, tmp_path) for file in files} == {True, False}


PIECES = ["a", "é", " ", "\t", "\r", "\n", ":", "0.5", "1e99", "-", "\0", "\ufeff"]
PIECES += ["__label__", "__weight__:"]


@given(
    st.lists(st.sampled_from([*map(str.encode, PIECES), b"\xff"]), max_size=30).map(b"".join),
    st.sampled_from(checks["TASKS"]),
    st.booleans(),
)
def test_any_training_file_is_refused_or_trains(tmp_path_factory, content, task, weighted):
    checks["training_file"](content, task, weighted, tmp_path_factory.mktemp("training"))


TABLE_PIECES = [
    "a,b\n",
    "a\tb\n",
    '{"a":1.10}\n',
    '{"a":"x"}',
    "Total",
    "1/13/17",
    *"a1é ,\t\r\n\"'-",
]


@given(
    st.lists(st.sampled_from(TABLE_PIECES), max_size=20).map("".join),
    st.sampled_from(["csv", "tsv", "jsonl"]),
    st.integers(1, 12),
)
def test_any_table_is_refused_or_read_alike_in_parts(tmp_path_factory, text, suffix, block_bytes):
    checks["table_file"](text.encode(), suffix, block_bytes, tmp_path_factory.mktemp("table"))
    checks["csv_rows"](text)


def test_odd_numbers_and_dates_are_refused_or_read_alike_in_prediction():
    columns = map(checks["odd_cells"], range(100))
    assert {checks["cell_column"](cells) for cells in columns} == {True, False}


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("text_gam", "fitted.variables.6.source", 3),
        ("text_gam", "fitted.variables.10.source", -1),
        ("text_gam", "fitted.variables.11.source", True),
        ("text_gam", "fitted.variables.6.kind", "x"),
        ("text_gam", "fitted.variables.11.levels", ["north"]),
        ("text_gam", "fitted.outcome.amount_factor", None),
        ("text_gam", "fitted.outcome.classes", [0, 1]),
        ("text_gam", "fitted.components.0.columns", [10, 6, 11]),
        ("text_gam", "fitted.components.0.stages.0.selected", 1),
        ("text_gam", "fitted.components.0.stages.0.path.1.0", "x"),
        ("text_gam", "fitted.components.0.stages.2.scale", 1e300),
        ("text_gam", "fitted.components.0.stages.2.family.name", "x"),
        ("text_gam", "fitted.profiles.0.shares", []),
        ("text_gam", "fitted.terms.0.1.0", "x"),
        ("text_gam", "fitted.calibration", []),
        ("text_gam", "state.columns_.texts", []),
        ("text_classes", "fitted.outcome.classes", ["fire", "other"]),
        ("three_stage", "state.n_features_in_", 2),
        ("tagspace", "record.columns", None),
    ],
)
def test_parts_that_do_not_fit_together_are_refused_on_loading(tmp_path, name, place, value):
    content = (ROOT / "tests" / "saved" / "format1" / f"{name}.lexigam").read_bytes()
    header, with_header = checks["header_of"](content)
    *path, last = (int(key) if key.isdigit() else key for key in place.split("."))
    reduce(getitem, path, header["model"])[last] = value
    (tmp_path / "model").write_bytes(with_header(header))
    with pytest.raises(FormatError, match="model: damaged"):
        lx.load(tmp_path / "model")


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("columns.0.name", "other"),
        ("columns.0.means", []),
        ("columns.0.importance", -1.0),
        ("columns.0.counts", [1]),
        ("columns.0.counts.0", -9),
        ("confusion.0.1.0", 7),
        ("thresholds.1.1.0", None),
        ("scores", {"accuracy": 1.0}),
        ("level_effects", []),
        ("provenance.folds", None),
    ],
)
def test_damaged_summaries_are_refused_on_loading(tmp_path, place, value):
    x = np.linspace(0, 1, 60)[:, np.newaxis]
    lx.ThreeStageGAM("binomial", cv=2).fit(x, np.arange(60) % 7 < 7 * x[:, 0]).save(tmp_path / "m")
    header, with_header = checks["header_of"]((tmp_path / "m").read_bytes())
    (tmp_path / "m").write_bytes(with_header(header))
    lx.load(tmp_path / "m")
    *path, last = (int(key) if key.isdigit() else key for key in place.split("."))
    reduce(getitem, path, header["model"]["fitted"])[last] = value
    (tmp_path / "m").write_bytes(with_header(header))
    with pytest.raises(FormatError, match="m: damaged"):
        lx.load(tmp_path / "m")


def test_a_number_that_the_first_release_saved_as_a_column_name_is_no_damage(tmp_path):
    sample = ROOT / "tests" / "saved" / "format1" / "text_classes.lexigam"
    header, with_header = checks["header_of"](sample.read_bytes())
    header["model"]["parameters"]["offset"] = header["model"]["state"]["columns_"]["offset"] = 0
    (tmp_path / "model").write_bytes(with_header(header))
    answers = checks["SAMPLES"]["answers"]
    assert answers(lx.load(tmp_path / "model")) == answers(lx.load(sample))


def test_fields_are_checked_through_a_type_statement():
    """NumPy 2.5 defines `NDArray` by one, and needs a later Python than our oldest."""
    item = TypeVar("item")
    array = TypeAliasType("array", np.ndarray[Any, np.dtype[item]], type_params=(item,))
    assert conforms(np.ones(1), array[np.float64])
    assert not conforms([1.0], array[np.float64])


def table_with(folder, **parts):
    """The vectors of a model folder whose `tokenizer.json` has these parts."""
    tokenizer = json.loads((ROOT / "fuzz" / "seeds" / "piece_tokenizer" / "bpe").read_bytes())
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer | parts))
    entry = {"dtype": "F32", "shape": [6, 2], "data_offsets": [0, 48]}
    header = json.dumps({"embeddings": entry}).encode()
    weights = len(header).to_bytes(8, "little") + header + bytes(48)
    (folder / "model.safetensors").write_bytes(weights)
    return lx.WordVectors.from_pretrained(folder)


def replacing(*pairs):
    rules = [{"type": "Replace", "pattern": {"String": old}, "content": new} for old, new in pairs]
    return {"type": "Sequence", "normalizers": rules}


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"model": {"type": "BPE", "vocab": {"a": 10**8}, "merges": []}}, "id 100000000"),
        ({"normalizer": replacing(*[("a", "a" * 11)] * 3)}, "over 1000 times as long"),
        ({"normalizer": {"type": "Precompiled", "precompiled_charsmap": "/////w=="}}, "its table"),
        ({"normalizer": {"type": "Precompiled", "precompiled_charsmap": "AAAAAA=="}}, "damaged"),
    ],
)
def test_a_tokenizer_that_would_exhaust_memory_or_panic_is_refused(tmp_path, parts, message):
    with pytest.raises(FormatError, match=rf"tokenizer\.json: .*{message}"):
        table_with(tmp_path, **parts)


def test_words_are_found_where_the_word_a_takes_two_pieces(tmp_path):
    """As in T5. Words are split behind an "a", as they would be inside a sentence."""
    spaces = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
    pieces = [[piece, -1.0] for piece in ("<u>", "▁", "a", "▁hail", "storm")]
    model = {"type": "Unigram", "unk_id": 0, "vocab": pieces}
    parts = {"normalizer": None, "pre_tokenizer": spaces, "decoder": spaces, "model": model}
    assert table_with(tmp_path, **parts).words == ["hail"]


def test_many_rules_that_do_not_feed_each_other_pass(tmp_path):
    rules = replacing(*[(chr(0x1F600 + it), "<emoji>") for it in range(50)])
    assert "ha" in table_with(tmp_path, normalizer=rules).words
