"""`aggregate_layers`, against R's `text` and against the definition. No torch is needed."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import lexigam as lx
from lexigam.errors import InputError

NAMES = np.array([["[CLS]", "roof", "[SEP]", "[PAD]"], ["[CLS]", "hail", "storm", "[SEP]"]])
MASK = NAMES != "[PAD]"
STATES = np.random.default_rng(0).normal(size=(4, 2, 4, 5)).astype(np.float32)


def tidy(states=STATES, mask=MASK, names=NAMES):
    rows = [
        (text, token_id, names[text, column], layer, states[layer, text, column].tolist())
        for text in range(len(mask))
        for token_id, column in enumerate(np.flatnonzero(mask[text]))
        for layer in range(len(states))
    ]
    frame = pl.DataFrame(rows, ["text_id", "token_id", "token", "layer", "embedding"], orient="row")
    return frame.cast({"embedding": pl.Array(pl.Float32, states.shape[-1])})


def combine(vectors, how):
    if how == "concatenate":
        return np.concatenate(vectors)
    if how == "normalize":
        return np.sum(vectors, axis=0) / np.linalg.norm(np.sum(vectors, axis=0))
    return getattr(np, how)(vectors, axis=0)


def test_all_36_settings_agree_with_r_text(shared):
    states = pl.read_parquet(shared / "data/rtext/raw_embeddings_1.parquet").select(
        "text_id",
        "token_id",
        token="tokens",
        layer="layer_number",
        embedding=pl.concat_arr(r"^dim\d+$"),
    )
    cases = json.loads((shared / "reference/layers/aggregation.json").read_text())
    assert len(cases) == 36
    for case in cases:
        expected = case.pop("expected")
        found = lx.aggregate_layers(states, **case)
        assert found["text_id"].to_list() == [1, 2, 3]
        np.testing.assert_allclose(found["embedding"], expected, rtol=0, atol=1e-5, err_msg=case)


@given(
    seed=st.integers(0, 1000),
    layers=st.lists(st.integers(0, 3), min_size=1, unique=True),
    across_layers=st.sampled_from(["concatenate", "mean", "min", "max"]),
    across_tokens=st.sampled_from(["concatenate", "mean", "min", "max", "normalize"]),
    select=st.sampled_from([None, ["a"], ["a", "b"]]),
    deselect=st.sampled_from([None, ["b"]]),
)
def test_frames_in_any_order_and_arrays_follow_the_definition(
    seed, layers, across_layers, across_tokens, select, deselect
):
    rng = np.random.default_rng(seed)
    states = rng.normal(size=(4, 6, 7, 3)).astype(np.float32)
    names, mask = rng.choice(["a", "b", "c"], (6, 7)), rng.random((6, 7)) < 0.6
    names[0, :2], mask[0, :2], mask[:, 3] = ["a", "b"], True, True
    states[:, ~mask] = np.nan
    rules = (layers, across_layers, across_tokens, select, deselect)
    shuffled = tidy(states, mask, names).sample(fraction=1, shuffle=True, seed=seed)
    from_frame = lx.aggregate_layers(pl.concat(shuffled.iter_slices(17)), *rules)
    from_array = lx.aggregate_layers(states, *rules, mask=mask, tokens=names)

    assert from_frame["text_id"].equals(shuffled["text_id"].unique(maintain_order=True))
    assert_frame_equal(from_frame.sort("text_id"), from_array, check_exact=True)
    kept = mask & np.isin(names, select or names) & ~np.isin(names, deselect or [])
    for text, found in enumerate(from_array["embedding"]):
        tokens = [
            combine(states[layers, text, at], across_layers) for at in kept[text].nonzero()[0]
        ]
        if tokens:
            np.testing.assert_allclose(found, combine(tokens, across_tokens), atol=1e-5)
        else:
            assert found is None


@pytest.mark.parametrize(
    ("layers", "meant"),
    [("all", [1, 2, 3]), (-1, [3]), ([-1, 0], [3, 0]), (range(-2, 0), [2, 3]), (np.int8(1), [1])],
)
def test_ways_to_name_layers(layers, meant):
    found = lx.aggregate_layers(tidy(), layers, tokens_select="[CLS]")["embedding"]
    assert found.dtype == pl.Array(pl.Float32, 5 * len(meant))
    np.testing.assert_array_equal(found, np.hstack(STATES[meant, :, 0]))


def test_negative_layers_count_back_from_the_models_last():
    some = tidy().filter(pl.col("layer").is_in([1, 3]))
    assert_frame_equal(lx.aggregate_layers(some, -3), lx.aggregate_layers(some, 1))
    of_four = some.with_columns(last_layer=4)
    assert_frame_equal(lx.aggregate_layers(of_four, -2), lx.aggregate_layers(some, 3))
    with pytest.raises(InputError, match="no layer -2; the layers are 1, 3, or -3, -1"):
        lx.aggregate_layers(some, -2)
    with pytest.raises(InputError, match="mixes models"):
        lx.aggregate_layers(some.with_columns(last_layer=pl.col("text_id") + 4))
    with pytest.raises(InputError, match="last_layer must be a whole number from 3"):
        lx.aggregate_layers(some.with_columns(last_layer=2))
    with pytest.raises(InputError, match="no layer 2; the layers are 1, 3"):
        lx.aggregate_layers(some, 2)


def test_a_row_per_token_keeps_a_text_without_any():
    found = lx.aggregate_layers(tidy(), [1, 2], "max", None, ["hail", "storm"])
    assert found.drop("embedding").rows() == [(0, None, None), (1, 1, "hail"), (1, 2, "storm")]
    assert found["embedding"][0] is None
    np.testing.assert_array_equal(found["embedding"][1:], STATES[1:3, 1, 1:3].max(axis=0))


def test_frames_from_elsewhere():
    foreign = tidy().with_columns(
        pl.col("text_id").replace_strict({0: "z", 1: "a"}),
        pl.col("token_id", "layer").cast(pl.UInt8),
        pl.col("token").cast(pl.Categorical),
        pl.col("embedding").cast(pl.List(pl.Float64)),
    )
    no_tokens = pl.DataFrame({"text_id": ["m"]})
    states = pl.concat([foreign, no_tokens], how="diagonal").lazy()
    found = lx.aggregate_layers(states, tokens_deselect="[SEP]")
    expected = lx.aggregate_layers(tidy(), tokens_deselect="[SEP]")["embedding"].to_list()
    assert found.rows() == list(zip("zam", [*expected, None], strict=True))


def test_layers_in_a_tuple_and_tokens_without_padding():
    unpadded = [names[mask].tolist() for names, mask in zip(NAMES, MASK, strict=True)]
    found = lx.aggregate_layers(tuple(STATES), across_tokens=None, mask=MASK, tokens=unpadded)
    assert_frame_equal(found, lx.aggregate_layers(tidy(), across_tokens=None))


def test_a_token_that_never_occurs_is_pointed_out():
    with pytest.warns(lx.LexigamWarning, match=r"tokens_select=\['<s>'\].*\[CLS\]"):
        assert lx.aggregate_layers(tidy(), tokens_select="<s>")["embedding"].null_count() == 2


@pytest.mark.parametrize(
    ("states", "options", "message"),
    [
        (tidy(), {"layers": 4}, "no layer 4; the layers are 0 to 3"),
        (tidy(), {"layers": -5}, "no layer -5"),
        (tidy(), {"layers": [3, -1]}, "layer 3 twice"),
        (tidy(), {"layers": []}, "chooses no layer"),
        (tidy(), {"layers": "last"}, "'all', a whole number"),
        (tidy(), {"layers": [1.0]}, "'all', a whole number"),
        (tidy(), {"across_layers": None}, "across_layers must be one of"),
        (tidy(), {"across_tokens": "sum"}, "across_tokens must be one of"),
        (tidy(), {"tokens_select": []}, "leaves no token"),
        (tidy(), {"tokens_select": [101]}, "must hold strings"),
        (tidy(), {"mask": MASK}, "go with an array"),
        (tidy().clear(), {}, "holds no token"),
        (tidy().drop("layer"), {}, "no column 'layer'"),
        (tidy().drop("token"), {"tokens_deselect": "[CLS]"}, "needs the tokens"),
        (tidy().cast({"layer": pl.String}), {}, "'layer' must hold whole numbers"),
        (tidy().with_columns(embedding=1.0), {}, "Array or List of numbers"),
        (tidy().with_columns(embedding=pl.int_ranges("layer")), {}, "one length"),
        (tidy().with_columns(pl.col("layer").replace(2, None)), {}, "row 2 of states has a null"),
        (tidy().with_columns(pl.col("layer") - 4), {}, "each layer must be .* from 0"),
        (tidy().head(-1), {}, "different tokens.*'text_id': 1, 'token_id': 3"),
        (pl.concat([tidy(), tidy()[5]]), {}, "more than one row.*'token_id': 1, 'layer': 1"),
        (STATES[0], {}, r"pass \[states\] and layers=0"),
        (STATES[:1], {}, "chooses no layer"),
        (STATES, {"mask": MASK.T}, r"mask must be .* \(2, 4\)"),
        (STATES, {"mask": MASK * 0.5}, "1 for a token"),
        (STATES, {"tokens": [["a"], ["b"]]}, r"tokens\[0\] has 1 items"),
        (STATES, {"tokens": ["a", "b"]}, "a list of strings for each"),
        ([[["x"]]], {}, "array of numbers"),
        ("states.parquet", {}, "a Polars frame or an array"),
    ],
)
def test_bad_input_names_its_cause(states, options, message):
    with pytest.raises(InputError, match=message):
        lx.aggregate_layers(states, **options)


def test_without_torch_only_the_encoder_is_missing():
    script = """
import sys
sys.modules["torch"] = sys.modules["transformers"] = None
import lexigam as lx
print(lx.aggregate_layers([[[[1.0], [3.0]]]], layers=0)["embedding"].to_list())
try:
    lx.Encoder("any")
except lx.LexigamError as error:
    print(isinstance(error, ImportError), error)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.startswith("[[2.0]]\nTrue ")
    assert 'pip install ".[transformers]"' in output
