"""Models among threads and processes, in long loops, and under files that change."""

import multiprocessing
import os
import subprocess
import sys

import pytest


def test_many_threads_on_one_model_get_the_answers_of_one(run_python):
    printed = run_python("""
        import sys
        from concurrent.futures import ThreadPoolExecutor
        sys.setswitchinterval(1e-5)
        texts = pl.DataFrame({"text": [f"storm w{i % 99} fire hail{i}" for i in range(9000)]})
        def use(model):
            if not hasattr(model, "embed") or getattr(model, "task", "") == "graph":
                return answers(model)
            lazy = texts.lazy().select(model.embed("text")).collect().to_series()
            assert lazy.equals(model.embed(texts["text"]))
            return answers(model), lazy.to_numpy().tobytes()
        with ThreadPoolExecutor(16) as threads:
            for path in SAMPLES:
                # Fresh, so that the threads also race for whatever is made on first use.
                found = list(threads.map(use, [lx.load(path)] * 24))
                print(found == [use(lx.load(path))] * 24)
    """)
    assert printed == ["True"] * 7


def test_threads_train_and_save_side_by_side(run_python):
    printed = run_python("""
        from concurrent.futures import ThreadPoolExecutor
        rows = {"text": [f"a{i % 50} b{i % 7}" for i in range(2000)], "labels": [0, 1] * 1000}
        def train(threads):
            lx.train_tagspace(rows, dim=8, epochs=1, threads=threads).save("same name")
            return lx.load("same name").word_matrix.tobytes()
        with ThreadPoolExecutor(8) as threads:
            print(set(threads.map(train, [1, 2, 3] * 5)) == {train(1)})
    """)
    assert printed == ["True"]


@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})
)
def test_a_child_process_gives_its_parents_answers(run_python, method):
    printed = run_python(f"""
        import multiprocessing
        TEXTS = [f"storm fire hail{{i}}" for i in range(20_000)]
        def use(model):
            if isinstance(model, lx.TextGAM):
                assert sample("text_classes").words_ == model.words_
                return model.predict_proba(TEXTS).tobytes()
            return model.embed(TEXTS).to_numpy().tobytes()
        if __name__ == "__main__":
            models = [sample(name) for name in ("vectors", "subwords", "tagspace", "text_classes")]
            # The parent's threads are running by the time that it forks.
            expected = list(map(use, models))
            with multiprocessing.get_context({method!r}).Pool(1) as pool:
                print(pool.map_async(use, models).get(60) == expected)
    """)
    assert printed == ["True"]


needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
ROWS = """
        import os, signal
        TEXTS, y = [f"storm fire hail{i % 9}" for i in range(90)], np.arange(90.0) % 9
        rows = {"text": TEXTS, "age": y / 9, "region": ["north"] * 90, "years": y + 1}
        def in_child(*calls):
            if (child := os.fork()) == 0:
                signal.alarm(120)
                for call in calls:
                    try:
                        print(call() is not None, flush=True)
                    except lx.LexigamError as error:
                        print(error, flush=True)
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
"""


@needs_fork
def test_a_forked_child_gets_advice_where_polars_would_hang(run_python):
    printed = run_python(f"""{ROWS}
        model, priced = sample("text_classes"), sample("text_gam")
        card = lx.load(SAMPLES[0].parents[1] / "format2/scorecard.lexigam")
        pl.DataFrame(rows).write_csv("rows.csv")
        model.explain(TEXTS)
        in_child(
            lambda: lx.TextGAM(vectors=model.vectors_).fit(TEXTS, y),
            lambda: lx.ThreeStageGAM().fit(np.c_[y, y**2], y),
            lambda: lx.fit(rows, "age"),
            lambda: lx.fit(pl.DataFrame(rows), "age"),
            lambda: lx.train_wordspace(rows),
            lambda: model.explain(TEXTS),
            lambda: model.explain(TEXTS, by="word"),
            lambda: model.evaluate(TEXTS, model.predict(TEXTS)),
            lambda: model.effects(),
            lambda: model.report("report.html"),
            lambda: priced.predict(rows),
            lambda: priced.scorecard(rows, y + 1),
            lambda: card.predict(rows),
            lambda: lx.batch.predict(model, "rows.csv", "out.csv"),
            lambda: model.predict(TEXTS),
        )
    """)
    assert ['get_context("spawn")' in it for it in printed] == [True] * 14 + [False]
    assert printed[-1] == "True"


@needs_fork
def test_a_worker_that_is_the_first_to_import_gets_the_advice():
    script = """if True:
        import multiprocessing, polars as pl
        def fit():
            import lexigam as lx
            try:
                lx.ThreeStageGAM().fit([[1.0], [2.0]], [1.0, 2.0])
            except lx.LexigamError as error:
                return str(error)
        pl.LazyFrame({"key": [1, 2]}).group_by("key").len().collect()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply_async(fit).get(120))
    """
    assert "spawn" in subprocess.check_output([sys.executable, "-c", script], text=True)


@needs_fork
def test_a_child_that_was_forked_before_polars_ran_can_fit(run_python):
    printed = run_python(f"""{ROWS}
        in_child(lambda: lx.ThreeStageGAM().fit(np.c_[y, y**2], y).explain(np.c_[y, y**2]))
    """)
    assert printed == ["True"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_thousand_models_in_a_loop_leave_nothing_behind(run_python):
    printed = run_python("""
        import gc, os
        def held():
            gc.collect()
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            return np.array([pages * os.sysconf("SC_PAGESIZE"), len(os.listdir("/proc/self/fd"))])
        # Each model holds 400 kB or more, so keeping those of one kind would show.
        words, frame = ["fire", *map(str, range(399))], pl.DataFrame({"text": ["fire 1"]})
        vectors = lx.WordVectors(words, np.random.default_rng(0).normal(size=(400, 256)))
        vectors.save("vectors")
        gam = lx.TextGAM("text", vectors, words=["fire"], select=False)
        gam.fit({"text": ["fire", "1", "2"] * 20}, np.arange(60) % 3).save("gam")
        rows = pl.DataFrame({"text": ["fire 1", "2"], "labels": ["a", "b"]})
        uses = [
            lambda: lx.load("vectors").similarity("text", ["fire"]),
            lambda: lx.load("vectors", memory_map=True).embed("text"),
            lambda: lx.load("gam").predict(),
            lambda: lx.train_tagspace(rows, ngrams=2, buckets=1024, epochs=1).predict("text"),
        ]
        for step in range(1100):
            if step == 100:
                before = held()
            frame.select(uses[step % 4]())
        print(*held() - before, sep="\\n")
    """)
    memory, files = map(int, printed)
    assert memory < 30e6
    assert files == 0


def test_a_file_that_is_replaced_under_a_loaded_model_changes_nothing(run_python):
    printed = run_python("""
        import shutil
        for path in SAMPLES:
            model = lx.load(shutil.copy(path, "model"))
            expected = answers(lx.load(path))
            # In place, as cp does: with another model, with zeros, and with nothing.
            for content in (SAMPLES[0].read_bytes(), bytes(30_000), b""):
                Path("model").write_bytes(content)
                print(answers(model) == expected)
    """)
    assert printed == ["True"] * 21
