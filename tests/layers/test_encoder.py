"""`Encoder` on small models with random weights, against transformers one text at a time."""

import gc
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal, assert_series_equal
from threadpoolctl import threadpool_limits

import lexigam as lx
from lexigam.errors import FormatError, InputError, MissingFileError, TooLargeError

ROUNDING = {"abs_tol": 2e-5}
SPECIAL_IDS = {"bos_token_id": 2, "eos_token_id": 3, "cls_token_id": 2, "sep_token_id": 3}


@pytest.fixture
def layer_inputs(extra):
    """The shape of what each of BERT's layers is given, in order."""
    import torch

    def note(module, args, output):
        if type(module).__name__ == "BertLayer":
            shapes.append(tuple(args[0].shape[:2]))

    shapes = []
    with torch.nn.modules.module.register_module_forward_hook(note):
        yield shapes


def test_hidden_states_are_tidy(tiny, plain):
    states = tiny.hidden_states([None, "Windy café", ""], layers=[3, 0])
    tokens = ["[CLS]", "wind", "##y", "café", "[SEP]"]
    assert states.schema == {
        "text_id": pl.Int64,
        "token_id": pl.Int64,
        "token": pl.String,
        "layer": pl.Int64,
        "embedding": pl.Array(pl.Float32, 16),
        "last_layer": pl.Int64,
    }
    assert states.row(0) == (0, None, None, None, None, None)
    assert states.drop("embedding")[1:].rows() == [
        (text, at, token, layer, 3)
        for text, own in [(1, tokens), (2, ["[CLS]", "[SEP]"])]
        for at, token in enumerate(own)
        for layer in (3, 0)
    ]
    expected = plain("Windy café")[[3, 0]].transpose(1, 0, 2).reshape(-1, 16)
    assert_allclose(states["embedding"][1:11], expected, atol=1e-5)


@pytest.mark.parametrize("across_layers", ["concatenate", "mean", "min", "max"])
@pytest.mark.parametrize("across_tokens", ["mean", "min", "max", "concatenate", "normalize", None])
def test_embed_is_aggregate_layers_of_hidden_states(tiny, texts, across_layers, across_tokens):
    texts = [*texts, None, texts[0]]
    states = tiny.hidden_states(texts, layers=range(4))
    for chosen in [(None, None), (["[CLS]"], None), (None, ["[CLS]", "[SEP]", "the"])]:
        rules = ([3, -3], across_layers, across_tokens, *chosen)
        found = tiny.embed(texts, *rules).to_frame("embedding").with_row_index("text_id")
        if across_tokens is None:
            found = found.explode("embedding", empty_as_null=True).unnest("embedding")
        expected = lx.aggregate_layers(states, *rules)
        assert_frame_equal(found.cast({"text_id": pl.Int64}), expected, **ROUNDING)


def test_a_negative_layer_is_the_same_layer_in_kept_states(tiny, texts):
    states = tiny.hidden_states([None, *texts], layers=[-4, -2])
    for layer in (-4, -2):
        found = lx.aggregate_layers(states, layer)["embedding"][1:]
        assert_allclose(found, tiny.embed(texts, layer), atol=1e-5)
    with pytest.raises(InputError, match="no layer -1; the layers are 0, 2, or -4, -2"):
        lx.aggregate_layers(states, -1)


def test_a_prompt_leads_every_window(tiny, plain, texts):
    first, *own, last = plain.tokenizer(f"fire at {texts[7]}")["input_ids"]
    prompt, own = [first, *own[:2]], own[2:]
    a, b, c = (plain.of_ids([*prompt, *own[at : at + 30], last])[2] for at in (0, 23, 46))
    expected = [(a[:3] + b[:3] + c[:3]) / 3, a[3:29], b[6:29], c[6:-1], (a[-1] + b[-1] + c[-1]) / 3]
    states = tiny.hidden_states([texts[7]], 2, prompt="fire at ")
    assert_allclose(states["embedding"], np.vstack(expected), atol=1e-5)


def test_a_prompt_is_tokenised_with_the_text(tiny):
    # Alone, this prompt has more pieces than it has with the first text.
    found = tiny.embed(["x", " hail", "", None], prompt="windys")
    assert_series_equal(found, tiny.embed(["windysx", "windys hail", "windys", None]), **ROUNDING)


def test_a_lack_of_memory_is_too_large_an_input(tiny, tiny_folder, monkeypatch):
    import torch

    def allocate(*args, **options):
        torch.empty(2**60, dtype=torch.uint8)

    hook = torch.nn.modules.module.register_module_forward_hook(allocate)
    with hook, pytest.raises(TooLargeError, match=r"1 x 3 tokens .* lower batch_tokens"):
        tiny.embed(["hail"])
    monkeypatch.setattr("transformers.AutoModel.from_pretrained", allocate)
    with pytest.raises(TooLargeError, match="does not fit in memory"):
        lx.Encoder(tiny_folder)


def test_a_long_text_is_read_in_overlapping_windows(tiny, plain, texts):
    first, *own, last = plain.tokenizer(texts[1])["input_ids"]
    assert (len(own), tiny.max_length) == (80, 34)
    a, b, c = (plain.of_ids([first, *own[at : at + 32], last])[2] for at in (0, 24, 48))
    ends = (a + b + c) / 3
    expected = np.vstack([ends[0], a[1:29], b[5:29], c[5:-1], ends[-1]])
    states = tiny.hidden_states([texts[1]], layers=2)
    assert states["token"].to_list() == ["[CLS]", *texts[1].split(), "[SEP]"]
    assert_allclose(states["embedding"], expected, atol=1e-5)


def test_batching_changes_nothing(tiny, tiny_folder, texts):
    texts = [f"{text} {word}" for text in texts for word in ("", "hail", "fire")]
    alone = lx.Encoder(tiny_folder, batch_tokens=1)
    for how in ("max", "concatenate", None):
        expected = alone.embed(texts, "all", across_tokens=how)
        assert_series_equal(tiny.embed(texts, "all", across_tokens=how), expected, **ROUNDING)


def test_no_work_is_wasted(tiny, layer_inputs):
    tiny.embed(["hail storm", None, "roof fire", "hail storm"] * 50, layers=[0, 2])
    assert layer_inputs == [(2, 4)] * 2


def test_a_huge_text_is_read_within_the_batch_budget(tiny, layer_inputs):
    assert tiny.embed(["hail storm " * 3000], layers=1).null_count() == 0
    assert max(rows * length for rows, length in layer_inputs) <= 512


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("how", ["mean", "concatenate", None])
def test_expressions_on_several_columns(tiny, texts, engine, how):
    frame = pl.DataFrame({"a": [*texts, None], "b": [None, *texts]})
    query = pl.concat([frame[:3], frame[3:]]).lazy()
    query = query.with_columns(tiny.embed(pl.col("a", "b"), across_tokens=how))
    expected = frame.with_columns(tiny.embed(column, across_tokens=how) for column in frame)
    assert expected.columns == ["a", "b", "a_embedding", "b_embedding"]
    assert query.collect_schema() == expected.schema
    assert_frame_equal(query.collect(engine=engine), expected, **ROUNDING)


def test_two_settings_in_one_query_stay_apart(tiny, texts):
    query = pl.LazyFrame({"text": texts}).select(a=tiny.embed("text", 1), b=tiny.embed("text", 2))
    expected = pl.DataFrame({"a": tiny.embed(texts, 1), "b": tiny.embed(texts, 2)})
    assert_frame_equal(query.collect(), expected, **ROUNDING)


def test_expressions_in_any_context(tiny, texts):
    frame = pl.DataFrame({"text": texts, "group": np.arange(len(texts)) // 2})
    embed, expected = tiny.embed("text"), tiny.embed(texts)
    grouped = frame.group_by("group", maintain_order=True).agg(embed)
    for found in [
        frame.select(embed.over("group")),
        frame.select(pl.when(pl.col("group") >= 0).then(embed)),
        frame.select(pl.col("text").lex.embed(tiny, layers=2)),
        frame.cast({"text": pl.Categorical}).select(embed),
        frame.with_columns(lx.tokenize("text").alias("text")).select(embed),
        grouped.select(pl.col("text_embedding").explode(empty_as_null=False)),
    ]:
        assert_series_equal(found.to_series(), expected, **ROUNDING)


@pytest.mark.parametrize("texts", [[], [None], [None, None], pd.Series([np.nan])])
@pytest.mark.parametrize("how", ["mean", "concatenate", None])
def test_no_texts(tiny, texts, how):
    found = tiny.embed(texts, across_tokens=how)
    assert found.to_list() == [None] * len(texts)
    assert found.dtype == tiny.embed(["a"], across_tokens=how).dtype
    assert tiny.hidden_states(texts).rows() == [(at, *[None] * 5) for at in range(len(texts))]


def test_threads_that_want_different_layers_do_not_mix(tiny, texts):
    jobs = [0, 1, 2, 3] * 4
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda layer: tiny.embed(texts, layer), jobs))
    for layer, found in zip(jobs, results, strict=True):
        assert_series_equal(found, tiny.embed(texts, layer), **ROUNDING)


def test_a_pickle_keeps_the_settings_and_an_expression_its_model(tiny_folder, texts):
    encoder = lx.Encoder(tiny_folder, max_length=10)
    copy = pickle.loads(pickle.dumps(encoder))
    expression = copy.embed("text")
    del copy
    gc.collect()
    found = pl.DataFrame({"text": texts}).select(expression).to_series()
    assert_series_equal(found, encoder.embed(texts))


def test_a_pickle_refuses_a_folder_whose_weights_have_changed(folder, make_model):
    pickled = pickle.dumps(lx.Encoder(folder))
    shutil.copytree(make_model("bert", intermediate_size=8), folder, dirs_exist_ok=True)
    with pytest.raises(lx.errors.FileError, match="no longer has the weights"):
        pickle.loads(pickled)


def test_states_straight_from_transformers(tiny, plain):
    texts = ["hail", "wind damage to the roof"]
    inputs = plain.tokenizer(texts, padding=True, return_tensors="pt")
    states = plain.model(**inputs, output_hidden_states=True).hidden_states
    found = lx.aggregate_layers(states, mask=inputs["attention_mask"])["embedding"]
    assert_allclose(found, tiny.embed(texts, "all"), atol=1e-5)


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("albert", {"intermediate_size": 32, "embedding_size": 8}),
        ("convbert", {"intermediate_size": 32, "embedding_size": 16}),
        ("deberta-v2", {"intermediate_size": 32, "relative_attention": True}),
        ("modernbert", {"intermediate_size": 32, "local_attention": 8, **SPECIAL_IDS}),
        ("fnet", {"intermediate_size": 32}),
        ("gpt2", SPECIAL_IDS),
        ("llama", {"intermediate_size": 32}),
        ("mpnet", {"intermediate_size": 32}),
        ("t5", {"d_ff": 32, "d_kv": 8}),
    ],
)
def test_other_architectures(make_model, plain_model, texts, architecture, settings):
    folder = make_model(architecture, **settings)
    encoder, plain = lx.Encoder(folder), plain_model(folder)
    assert (encoder._reader.max_padding == 0) == (architecture in ("convbert", "fnet"))
    expected = np.stack([plain(text).mean(axis=1) for text in texts], axis=1)
    for layer in range(4):
        assert_allclose(encoder.embed(texts, layer), expected[layer], atol=1e-5)


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("big_bird", {"intermediate_size": 32, "initializer_range": 0.3, "sep_token_id": 3}),
        ("bigbird_pegasus", {"encoder_ffn_dim": 32, "decoder_layers": 1, "init_std": 0.3}),
    ],
)
def test_sparse_attention_suits_each_text(make_model, plain_model, texts, architecture, settings):
    folder = make_model(architecture, block_size=4, num_random_blocks=1, **settings)

    def means(text):
        # A new model, as a short text changes it for good. It pads a long one to whole blocks.
        plain = plain_model.__wrapped__(folder)
        ids = plain.tokenizer(text, return_tensors="pt")["input_ids"]
        states = plain.model(input_ids=ids, output_hidden_states=True).hidden_states
        return [it[0, : ids.shape[1]].mean(axis=0).detach().numpy() for it in states]

    encoder, expected = lx.Encoder(folder), np.stack(list(map(means, texts)), axis=1)
    for layer in range(4):
        assert_allclose(encoder.embed(texts, layer), expected[layer], atol=1e-4)


def test_the_limit_allows_for_positions_that_roberta_skips(make_model, texts):
    encoder = lx.Encoder(make_model("roberta", intermediate_size=32, max_position_embeddings=20))
    assert encoder.max_length == 19
    assert encoder.embed(texts).null_count() == 0


def test_bfloat16_is_close_and_warns_where_it_is_slow(tiny, tiny_folder, texts, monkeypatch):
    monkeypatch.setattr("lexigam.layers.loading.has_native_bfloat16", lambda device: False)
    with pytest.warns(lx.LexigamWarning, match="slower than 'float32'"):
        halved = lx.Encoder(tiny_folder, "bfloat16")
    cosines = lx.pairwise_similarity(halved.embed(texts), tiny.embed(texts)).diagonal()
    assert 0.999 < cosines.min() < 1 - 1e-6


@pytest.fixture
def x86(extra):
    import torch

    from lexigam.layers.linear import can_pack

    if not can_pack(torch.device("cpu"), "int8"):
        pytest.skip("int8 needs an x86 CPU")


class Without:
    """A namespace that lacks one name."""

    def __init__(self, whole, name):
        self.whole, self.name = whole, name

    def __getattr__(self, name):
        if name == self.name:
            raise AttributeError(f"no attribute {name!r}")
        return getattr(self.whole, name)


@pytest.mark.filterwarnings("ignore:this CPU has no bfloat16")
@pytest.mark.parametrize(
    ("space", "name", "precision"),
    [
        ("ops.mkldnn", "_reorder_linear_weight", "float32"),
        ("ops.mkldnn", "_linear_pointwise", "float32"),
        ("ops.mkldnn", "_is_mkldnn_bf16_supported", "bfloat16"),
        ("cpu", "_is_avx512_bf16_supported", "bfloat16"),
        ("ops.onednn", "qlinear_prepack", "int8"),
        ("ops.onednn", "qlinear_pointwise", "int8"),
    ],
)
def test_a_torch_without_a_private_operator(
    x86, tiny, tiny_folder, texts, monkeypatch, space, name, precision
):
    import torch

    monkeypatch.setattr(f"torch.{space}", Without(attrgetter(space)(torch), name))
    if precision == "int8":
        with pytest.raises(InputError, match=f"int8' needs an operator that torch.*{name}"):
            lx.Encoder(tiny_folder, precision)
    else:
        found = lx.Encoder(tiny_folder, precision).embed(texts)
        assert lx.pairwise_similarity(found, tiny.embed(texts)).diagonal().min() > 0.999


def test_int8_is_close_and_does_not_depend_on_the_batch(x86, tiny, tiny_folder, texts):
    found = lx.Encoder(tiny_folder, "int8").embed(texts)
    cosines = lx.pairwise_similarity(found, tiny.embed(texts)).diagonal()
    assert 0.998 < cosines.min() < 1 - 1e-6
    alone = lx.Encoder(tiny_folder, "int8", batch_tokens=1)
    assert_series_equal(alone.embed(texts), found, **ROUNDING)


def test_int8_reads_weights_that_are_not_aligned_in_their_file(x86, folder, tiny_folder, texts):
    content = (file := folder / "model.safetensors").read_bytes()
    size = int.from_bytes(content[:8], "little")
    header, weights = content[8 : 8 + size] + b" ", content[8 + size :]
    file.write_bytes(len(header).to_bytes(8, "little") + header + weights)
    found, expected = (lx.Encoder(it, "int8").embed(texts) for it in (folder, tiny_folder))
    assert_series_equal(found, expected, **ROUNDING)


@pytest.mark.parametrize("precision", ["int8", "bfloat16"])
def test_a_cpu_with_only_avx2_runs_every_precision(x86, tiny, tiny_folder, texts, precision):
    """It has no bfloat16 in oneDNN, and adds products of bytes in 16 bits."""
    script = f"""import sys, lexigam as lx
print(lx.Encoder(sys.argv[1], {precision!r}).embed(sys.argv[2:]).to_list())"""
    older = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    found = subprocess.check_output([sys.executable, "-c", script, tiny_folder, *texts], env=older)
    assert lx.pairwise_similarity(json.loads(found), tiny.embed(texts)).diagonal().min() > 0.997


def test_a_model_that_reads_its_linear_weights_keeps_them(x86, make_model, plain_model, texts):
    folder = make_model("bloom", pretraining_tp=2, slow_but_exact=True)
    expected = [plain_model(folder)(text)[-1].mean(axis=0) for text in texts[:3]]
    assert_allclose(lx.Encoder(folder).embed(texts[:3], -1), expected, atol=1e-5)
    with pytest.raises(InputError, match="does not suit the architecture"):
        lx.Encoder(folder, "int8")


def test_encoding_leaves_the_threads_of_torch_as_they_were(tiny_folder, texts):
    import torch

    before = torch.get_num_threads()
    lx.Encoder(tiny_folder, batch_tokens=1).embed(texts)
    with ThreadPoolExecutor(1) as other:
        assert torch.get_num_threads() == other.submit(torch.get_num_threads).result() == before


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda it: it.embed("text", 4), "no layer 4; the layers are 0 to 3, or -4 to -1"),
        (lambda it: it.embed("text", tokens_select="<s>"), r"no token '<s>'.*'\[CLS\]'"),
        (lambda it: it.embed("text", tokens_deselect=["windy"]), r"as \['wind', '##y'\]"),
        (lambda it: it.embed(pl.Series("id", [1])), '"id" has type Int64'),
        (lambda it: it.embed("text", prompt=1), "prompt must be a string"),
        (lambda it: it.embed("text", prompt="hail " * 32), "no room in 34 tokens"),
        (lambda it: it.hidden_states("hail"), "the texts themselves"),
    ],
)
def test_bad_arguments_name_what_exists(tiny, call, message):
    with pytest.raises(InputError, match=message):
        call(tiny)


def test_a_missing_column_suggests_a_list(tiny):
    with pytest.raises(pl.exceptions.PolarsError, match=r'pass a list: \["hail"\]'):
        pl.DataFrame({"text": ["a"]}).select(tiny.embed("hail"))


@pytest.mark.parametrize(
    "options",
    [
        {"precision": "float16"},
        {"device": "abacus"},
        {"device": "cuda:99"},
        {"max_length": 35},
        {"max_length": 2},
        {"batch_tokens": 0},
        {"trust_remote_code": "no"},
    ],
)
def test_bad_settings_are_named(tiny_folder, options):
    with pytest.raises(InputError, match=next(iter(options))):
        lx.Encoder(tiny_folder, **options)


@pytest.fixture
def folder(tiny_folder, tmp_path):
    return shutil.copytree(tiny_folder, tmp_path / "model")


def edit_config(folder, **changes):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "error", "message"),
    [
        (shutil.rmtree, MissingFileError, "not a folder"),
        (lambda it: (it / "config.json").unlink(), FormatError, "cannot load"),
        (lambda it: (it / "model.safetensors").write_text("<html>"), FormatError, "cannot load"),
        (lambda it: [file.unlink() for file in it.glob("tok*")], FormatError, "no tokenizer"),
        (lambda it: edit_config(it, num_hidden_layers=4), FormatError, "left random"),
    ],
)
def test_a_damaged_folder_is_refused(folder, damage, error, message):
    damage(folder)
    with pytest.raises(error, match=message):
        lx.Encoder(folder)


def test_a_models_own_code_runs_only_when_asked_for(folder, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    trace = tmp_path / "ran"
    (folder / "own.py").write_text(
        "from transformers import BertConfig, BertModel\n"
        f"open({str(trace)!r}, 'w').close()\n"
        "class Config(BertConfig): model_type = 'own'\n"
        "class Model(BertModel): config_class = Config\n"
    )
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    edit_config(folder, model_type="own", auto_map=classes)
    with pytest.raises(InputError, match="trust_remote_code=True"):
        lx.Encoder(folder)
    assert not trace.exists()
    assert_series_equal(lx.Encoder(folder, trust_remote_code=True).embed(["a"]), tiny.embed(["a"]))
    assert trace.exists()


@pytest.mark.parametrize(("threads", "most_batches"), [(1, 1), (2, 5)])
def test_ctrl_c_stops_at_the_batches_in_hand_and_leaves_the_encoder_whole(
    tiny_folder, texts, layer_inputs, threads, most_batches
):
    import torch

    def interrupt(module, args, output):
        if layer_inputs and once.acquire(blocking=False):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    once = threading.Lock()
    encoder = lx.Encoder(tiny_folder, batch_tokens=40)
    texts = [f"{texts[1]} {word}" for word in texts[1].split()[:40]]
    expected = encoder.embed(texts, layers=-1)
    layer_inputs.clear()
    hook = torch.nn.modules.module.register_module_forward_hook(interrupt)
    with hook, threadpool_limits(threads, "openmp"), pytest.raises(KeyboardInterrupt):
        encoder.embed(texts, layers=1)
    assert 1 <= len(layer_inputs) <= most_batches
    # A hook left behind would end this run after the first layer, and a lock would block it.
    assert_series_equal(encoder.embed(texts, layers=-1), expected)
