"""A model's own embedding, on small models that sentence-transformers itself saves and runs."""

import json
import pickle
import shutil

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_series_equal

import lexigam as lx
from lexigam.cli import app
from lexigam.errors import FormatError
from lexigam.layers.pooling import MODES

TEXTS = ["Hail storm", "", "windy water damage to the roof at a school, it's fireproof.", "fire"]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "model"


@pytest.fixture
def save(tiny_folder, folder):
    """Saves the tiny model with a pooling and what follows it, and returns the peer's copy."""
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    def save(mode="mean", after=(), include_prompt=True, safe=True, **options):
        torch.manual_seed(0)
        steps = [modules.Transformer(str(tiny_folder)), modules.Pooling(16, mode, include_prompt)]
        steps += [getattr(modules, kind)(**settings) for kind, settings in after]
        model = SentenceTransformer(modules=steps, device="cpu", **options)
        model.save(str(folder), create_model_card=False, safe_serialization=safe)
        return SentenceTransformer(str(folder), device="cpu")

    return save


def dense(inputs, outputs, **settings):
    return "Dense", {"in_features": inputs, "out_features": outputs, **settings}


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.mark.parametrize("include_prompt", [True, False])
def test_every_pooling_with_every_prompt(save, folder, include_prompt):
    prompts = {"query": "the wind, ", "document": "roof "}
    peer = save(list(MODES)[::-1], (), include_prompt, prompts=prompts, default_prompt_name="query")
    encoder = lx.Encoder(folder)
    assert encoder.prompts == prompts
    for prompt in (None, "", "roof "):
        expected = peer.encode(TEXTS, prompt=prompt)
        assert_allclose(encoder.embed(TEXTS, prompt=prompt), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("after", "options"),
    [
        ([dense(16, 8), ("Normalize", {})], {"truncate_dim": 5}),
        ([dense(16, 24, bias=False, activation_function=None), dense(24, 4)], {"safe": False}),
        ([dense(16, 16, use_residual=True), dense(16, 8, use_residual=True)], {}),
        ([("LayerNorm", {"dimension": 16}), ("Dropout", {})], {}),
    ],
)
def test_the_modules_after_the_pooling(save, folder, after, options):
    expected = save("cls", after, **options).encode(TEXTS)
    assert_allclose(lx.Encoder(folder).embed(TEXTS), expected, atol=1e-5)


def test_the_settings_of_older_files(save, folder):
    peer = save()
    switches = {"word_embedding_dimension": 16} | dict.fromkeys(reversed(MODES.values()), True)
    (folder / "1_Pooling/config.json").write_text(json.dumps(switches))
    (folder / "sentence_bert_config.json").write_text('{"do_lower_case": true}')
    edit(folder / "tokenizer_config.json", do_lower_case=False)
    expected = type(peer)(str(folder), device="cpu").encode(TEXTS, prompt="The ")
    encoder = lx.Encoder(folder)
    assert encoder.hidden_states(["Hail"])["token"][1] == "[UNK]"
    assert_allclose(encoder.embed(TEXTS, prompt="The "), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["bert", "roberta", "xlm-roberta", "xlnet"])
def test_lower_case_spares_special_tokens_under_any_name_of_the_file(save, folder, name):
    peer = save("mean", (), False)
    (folder / "sentence_bert_config.json").unlink()
    (folder / f"sentence_{name}_config.json").write_text('{"do_lower_case": true}')
    edit(folder / "tokenizer_config.json", do_lower_case=False)
    texts, prompt = ["Hail [SEP] ROOF", "[MASK] [sep] Fire"], "The [SEP] "
    expected = type(peer)(str(folder), device="cpu").encode(texts, prompt=prompt)
    encoder = lx.Encoder(folder)
    assert_allclose(encoder.embed(texts, prompt=prompt), expected, atol=1e-5)
    assert encoder.hidden_states(["Hail"])["token"][1] == "[UNK]"


def test_a_long_text_is_read_whole_in_windows_of_the_models_length(save, folder, texts):
    save()
    edit(folder / "sentence_bert_config.json", max_seq_length=12)
    for asked, length in [(None, 12), (20, 20)]:
        expected = lx.Encoder(folder, max_length=length).embed(texts, layers=-1)
        assert_allclose(lx.Encoder(folder, max_length=asked).embed(texts), expected, atol=1e-5)


@pytest.mark.parametrize(
    "rules",
    [
        {"layers": -2},
        {"layers": np.array([1, 2])},
        {"across_layers": "mean"},
        {"across_tokens": "mean"},
        {"tokens_select": "[CLS]"},
        {"tokens_deselect": "[CLS]"},
    ],
)
def test_naming_anything_gives_the_bare_layers(save, folder, tiny, texts, rules):
    save("max", [dense(16, 4)], prompts={"query": "roof "}, default_prompt_name="query")
    assert_series_equal(lx.Encoder(folder).embed(texts, **rules), tiny.embed(texts, **rules))


@pytest.mark.parametrize("texts", [[], [None], [None, "hail", "fire", None, "hail"]])
def test_nulls_in_a_lazy_query_that_was_pickled(save, folder, texts):
    peer = save(["weightedmean", "cls"], [dense(32, 4)])
    expression = pickle.loads(pickle.dumps(lx.Encoder(folder).embed("text")))
    query = pl.LazyFrame({"text": texts}, {"text": pl.String}).select(expression)
    expected = [text and peer.encode(text).tolist() for text in texts]
    assert query.collect_schema() == {"text_embedding": pl.Array(pl.Float32, 4)}
    expected = pl.Series("text_embedding", expected, pl.Array(pl.Float32, 4))
    assert_series_equal(query.collect().to_series(), expected, abs_tol=1e-5)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("modules.json", "<html>", "not JSON"),
        ("modules.json", '[{"type": "own.Module", "path": ""}]', "own.Module"),
        ("1_Pooling/config.json", {"pooling_mode": "median"}, "median"),
        ("2_Dense/config.json", {"activation_function": "own.Curve"}, "not one of torch"),
        ("2_Dense/config.json", {"out_features": 5}, "state_dict"),
        ("3_Normalize/config.json", {"module_input_name": "token_embeddings"}, "Normalize module"),
        ("3_Normalize/config.json", {"module_output_name": "other"}, "Normalize module"),
        ("sentence_bert_config.json", {"transformer_task": "fill-mask"}, "fill-mask"),
        ("2_Dense", None, "could not be found"),
        ("sentence_bert_config.json", {"modality_config": {"message": {}}}, "chat template"),
        ("sentence_bert_config.json", {"config_args": {"is_decoder": True}}, "config_args"),
    ],
)
def test_steps_that_cannot_be_followed_are_refused_but_not_the_layers(
    save, folder, tiny, file, change, message
):
    save("mean", [dense(16, 4), ("Normalize", {})])
    if change is None:
        shutil.rmtree(folder / file)
    elif isinstance(change, str):
        (folder / file).write_text(change)
    else:
        edit(folder / file, **change)
    encoder = lx.Encoder(folder)
    with pytest.raises(FormatError, match=f"{message}.*layers=-1"):
        encoder.embed(TEXTS)
    assert_series_equal(encoder.embed(TEXTS, -1), tiny.embed(TEXTS, -1))


def test_the_command_and_scikit_learn_give_the_same(save, folder, tmp_path):
    texts = [text for text in TEXTS if text]
    peer = save("cls", [dense(16, 4)], prompts={"query": "roof "}, default_prompt_name="query")
    pl.DataFrame({"text": texts}).write_csv(table := tmp_path / "in.csv")
    for at, prompt in enumerate([None, "", "hail "]):
        expected, out = peer.encode(texts, prompt=prompt), tmp_path / f"{at}.parquet"
        arguments = ["embed", str(folder), str(table), "--text", "text", "--out", str(out)]
        app(arguments + ([] if prompt is None else ["--prompt", prompt]), standalone_mode=False)
        assert_allclose(pl.read_parquet(out)["text_embedding"], expected, atol=1e-5)
        step = lx.EmbeddingTransformer(lx.Encoder(folder), prompt=prompt)
        assert_allclose(step.fit_transform(texts), expected, atol=1e-5)


def test_a_job_knows_a_model_by_its_modules_too(save, folder, tmp_path):
    save("mean", [dense(16, 4)])
    pl.DataFrame({"text": TEXTS}).write_parquet(table := tmp_path / "in.parquet")
    assert lx.batch.embed(folder, table, tmp_path / "out", text="text").written == 1
    assert lx.batch.embed(folder, table, tmp_path / "out", text="text").written == 0
    edit(folder / "2_Dense/config.json", activation_function="torch.nn.ReLU")
    with pytest.raises(lx.LexigamError, match="another model"):
        lx.batch.embed(folder, table, tmp_path / "out", text="text")
