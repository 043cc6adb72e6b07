"""What holds for every row-wise function, however Polars calls it."""

import gc
import io
import multiprocessing
import os
import pickle
import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_series_equal
from scipy.sparse import csr_matrix

import lexigam as lx

TEXTS = [
    None,
    "Storm and wind",
    "",
    "?!",
    "zzqx",
    "hail on the roof, hail",
    None,
    "good food",
    None,
]


@pytest.fixture(params=["tokens", "ngrams", "embedding", "similarity", "unknown_share"])
def suffix(request):
    return request.param


@pytest.fixture
def function(suffix, vectors):
    return {
        "tokens": lx.tokenize,
        "ngrams": lx.ngram_hashes,
        "embedding": vectors.embed,
        "similarity": lambda texts: vectors.similarity(texts, ["wind", "fire"], "mean"),
        "unknown_share": vectors.unknown_share,
    }[suffix]


def same(a, b):
    assert_series_equal(a, b, check_names=False, check_exact=True)


def run_python(script, **environment):
    command = [sys.executable, "-c", textwrap.dedent(script)]
    return subprocess.run(
        command, capture_output=True, text=True, check=True, env=os.environ | environment
    ).stdout


def test_output_is_a_new_column_with_the_nulls_of_the_input(function, suffix):
    frame = pl.DataFrame({"note": TEXTS})
    result = frame.with_columns(function("note"))
    assert result.columns == ["note", f"note_{suffix}"]
    assert result.schema == frame.lazy().with_columns(function("note")).collect_schema()
    assert result[f"note_{suffix}"].is_null().to_list() == [text is None for text in TEXTS]
    assert_series_equal(function(frame["note"]), result[f"note_{suffix}"])


@pytest.mark.parametrize(
    "column",
    [
        pl.Series(["x", *TEXTS, "y"])[1:-1],
        pl.concat([pl.Series([text], dtype=pl.String) for text in TEXTS], rechunk=False),
        pl.Series(TEXTS, dtype=pl.Categorical),
        pl.Series(TEXTS, dtype=pl.Enum(sorted(set(filter(None, TEXTS)) | {""}))),
        lx.tokenize(["x y", *TEXTS])[1:],
        lx.tokenize(TEXTS).cast(pl.List(pl.Categorical)),
    ],
    ids=["sliced", "chunked", "categorical", "enum", "lists", "categorical lists"],
)
def test_the_layout_of_a_column_does_not_matter(function, column):
    same(function(column), function(TEXTS))
    same(column.to_frame("t").select(function("t")).to_series(), function(TEXTS))


@pytest.mark.parametrize(
    "texts",
    [
        tuple(TEXTS),
        np.array(TEXTS, dtype=object),
        np.array(TEXTS, dtype=object)[:, np.newaxis],
        np.array(TEXTS, dtype=object)[:, np.newaxis].view(np.matrix),
        pd.Series(TEXTS),
        pd.Series(TEXTS, dtype="string"),
        pd.Series(TEXTS, dtype="category"),
    ],
)
def test_any_sequence_of_texts_gives_a_series(function, texts):
    same(function(texts), function(TEXTS))


def test_empty_and_all_null_columns(function):
    assert function([]).dtype == function(TEXTS).dtype
    assert pl.DataFrame(schema={"t": pl.String}).select(function("t")).height == 0
    assert pl.DataFrame({"t": [None, None]}).select(function("t")).to_series().null_count() == 2


def test_contexts_give_the_values_of_the_plain_column(function):
    frame = pl.DataFrame({"t": TEXTS}).with_row_index("i").with_columns(g=pl.col("i") % 2)
    expected = function(TEXTS)
    same(frame.select(function("t").over("g")).to_series(), expected)
    same(frame.select(pl.when(pl.col("i") >= 0).then(function("t"))).to_series(), expected)
    grouped = (
        frame.group_by("g")
        .agg("i", out=function("t"))
        .explode("i", "out", empty_as_null=True)
        .sort("i")
    )
    same(grouped["out"], expected)


def test_streaming_in_chunks_gives_the_same_bits(function):
    words = np.random.default_rng(0).integers(0, 260, (30_000, 5))
    frame = pl.DataFrame({"t": [" ".join(f"w{word}" for word in row) for row in words]})
    with pl.Config(streaming_chunk_size=701):
        streamed = frame.lazy().select(function("t")).collect(engine="streaming").to_series()
    same(streamed, function(frame["t"]))
    same(streamed[17:18], function(frame["t"][17:18]))


def test_namespace_and_several_columns(vectors):
    frame = pl.DataFrame({"a": TEXTS, "b": TEXTS[::-1]})
    lex = pl.col("a", "b").lex
    result = frame.select(
        lex.tokenize(),
        lex.ngram_hashes(3),
        lex.embed(vectors),
        lex.similarity(vectors, ["wind"]),
        lex.unknown_share(vectors),
    )
    assert result.width == 10
    same(result["b_ngrams"], lx.ngram_hashes(frame["b"], 3))
    same(result["b_similarity"], vectors.similarity(frame["b"], ["wind"]))


def test_a_string_is_a_column_name():
    with pytest.raises(pl.exceptions.ComputeError, match=r'pass a list: \["hail damage"\]'):
        pl.DataFrame({"t": TEXTS}).select(lx.tokenize("hail damage"))


def test_numbers_are_not_text(function):
    frame = pl.DataFrame({"amount": [1, 2]})
    with pytest.raises(pl.exceptions.ComputeError, match=r'"amount" has type Int64'):
        frame.select(function("amount"))
    with pytest.raises(lx.LexigamError, match=r'"amount" has type Int64'):
        function(frame["amount"])
    with pytest.raises(lx.LexigamError, match=r"row 1 of the texts is 2 \(int\)"):
        function(["a", 2])


def test_a_sparse_column_is_not_text():
    with pytest.raises(lx.errors.InputError, match="not csr_matrix"):
        lx.tokenize(csr_matrix(np.ones((2, 1))))


def test_no_dtype_aborts_the_interpreter():
    printed = run_python("""
        import datetime as dt, decimal, polars as pl, lexigam as lx
        values = [True, 1.5, b"x", dt.date.today(), dt.time(), dt.timedelta(1), decimal.Decimal(1),
                  dt.datetime.now(dt.UTC), {"a": "b"}, [1], [["a"]], object()]
        widths = (pl.Int8, pl.Int128, pl.UInt128, pl.Float16)
        columns = [pl.Series("t", [value]) for value in values]
        columns += [pl.Series("t", [1]).cast(it) for it in widths]
        columns.append(pl.Series("t", [["a"]], pl.Array(pl.String, 1)))
        for column in columns:
            for call in (lx.tokenize, lambda it: it.to_frame().select(lx.tokenize("t"))):
                try:
                    call(column)
                except (lx.LexigamError, pl.exceptions.PolarsError):
                    print("refused")
    """)
    assert printed.split() == ["refused"] * 34


@pytest.mark.parametrize(
    "finish",
    [
        lambda query: query.collect(),
        lambda query: query.collect(engine="streaming"),
        lambda query: pl.concat(query.collect_batches()),
    ],
)
def test_an_expression_outlives_its_model(finish):
    def query():
        model = lx.WordVectors(["a"], [[2.0, 3.0]])
        return pl.LazyFrame({"t": ["a"]}).select(x=model.embed("t").alias("y").arr.sum() + 1)

    lazy = query()
    gc.collect()
    assert finish(lazy)["x"].to_list() == [6.0]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_models_made_in_a_loop_do_not_pile_up():
    growth = run_python("""
        import numpy as np, polars as pl, lexigam as lx
        def resident(): return int(open("/proc/self/statm").read().split()[1]) * 4096
        matrix, words = np.ones((100, 2500), np.float32), [f"w{i}" for i in range(100)]
        for step in range(500):
            if step == 20: start = resident()
            pl.DataFrame({"t": ["w1"]}).select(lx.WordVectors(words, matrix).embed("t"))
        print(resident() - start)
    """)
    assert int(growth) < 50e6


def test_a_plan_without_a_model_runs_anywhere():
    plan = pl.LazyFrame({"t": ["a b"]}).select(lx.tokenize("t")).serialize()
    assert pl.LazyFrame.deserialize(io.BytesIO(plan)).collect().to_dicts() == [
        {"t_tokens": ["a", "b"]}
    ]


def test_a_plan_that_has_lost_its_model_says_so():
    saved = pickle.dumps(lx.WordVectors(["a"], [[1.0]]).embed("t"))
    gc.collect()
    with pytest.raises(pl.exceptions.ComputeError, match="model is not in this process"):
        pl.DataFrame({"t": ["a"]}).select(pickle.loads(saved))


def test_the_thread_count_does_not_change_results():
    script = """
        import hashlib, numpy as np, lexigam as lx
        rng = np.random.default_rng(0)
        vectors = lx.WordVectors([f"w{i}" for i in range(500)], rng.normal(size=(500, 30)))
        texts = [" ".join(f"w{i}" for i in row) for row in rng.integers(0, 600, (20_000, 8))]
        matrix = vectors.similarity(texts, vectors.words[:99], "sum").to_numpy()
        print(hashlib.sha256(matrix).hexdigest())
    """
    assert run_python(script, POLARS_MAX_THREADS="1") == run_python(script, POLARS_MAX_THREADS="5")


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_gets_its_own_threads():
    printed = run_python("""
        import os, signal, numpy as np, lexigam as lx
        matrix = np.ones((500, 4))
        lx.pairwise_similarity(matrix)
        if os.fork() == 0:
            signal.alarm(30)
            print(lx.pairwise_similarity(matrix).sum(), flush=True)
            os._exit(0)
        os.wait()
    """)
    assert printed == "250000.0\n"


def test_importing_loads_no_heavy_library():
    loaded = run_python("import sys, lexigam; print(*sys.modules)").split()
    assert not {"numpy", "scipy", "sklearn", "pygam", "huggingface_hub", "torch"} & set(loaded)
