import json
import shutil

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

import lexigam as lx
from lexigam.vectors.hub import DEFAULT_MODEL, DEFAULT_REVISION


def hub_file(name):
    return hf_hub_download(DEFAULT_MODEL, name, revision=DEFAULT_REVISION)


@pytest.fixture(scope="module")
def raw():
    """The model's piece ids and input table, read without lexigam."""
    with open(hub_file("model.safetensors"), "rb") as file:  # noqa: PTH123
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        entry = header["embeddings.word_embeddings.weight"]
        table = np.fromfile(
            file, np.float32, np.prod(entry["shape"]), offset=entry["data_offsets"][0]
        )
    with open(hub_file("tokenizer.json"), "rb") as file:  # noqa: PTH123
        return json.load(file)["model"]["vocab"], table.reshape(entry["shape"])


def test_an_entry_has_its_own_row(default_vectors, raw):
    ids, table = raw
    assert np.array_equal(
        default_vectors.matrix, table[[ids[word] for word in default_vectors.words]]
    )
    plain = {word for word in ids if word.isascii() and word.isalnum()}
    assert plain <= set(default_vectors.words)
    assert not {"[UNK]", "[unused1]", "##ing"} & set(default_vectors.words)


def test_other_words_are_spelling_plus_pieces(default_vectors, raw):
    ids, table = raw
    rows = table[[ids["hydra"], ids["##nts"]]]
    pieces = [5, 3] @ (rows / np.linalg.norm(rows, axis=1, keepdims=True))
    spelling = default_vectors["hydrants"] - pieces / np.linalg.norm(pieces)
    assert np.linalg.norm(spelling) == pytest.approx(1, abs=1e-5)
    # The word and its 21 ngrams each add a sign, so every value is a multiple of one step.
    steps = spelling / np.abs(spelling[np.abs(spelling) > 1e-4]).min()
    np.testing.assert_allclose(steps, steps.round(), atol=1e-3)


def test_different_words_stay_different(default_vectors):
    words = [
        "😀",
        "😡",
        "år",
        "är",
        "ar",
        "1.5",
        "5.1",
        "пожар",
        "пожары",
        "φωτιά",
        "火",
        "灾",
        "fire",
        "banana",
        "x" * 200,
        "x" * 201 + "y",
    ]
    cosines = default_vectors.cosine(words, words)
    assert (cosines.diagonal() == 1).all()
    assert cosines[~np.eye(len(words), dtype=bool)].max() < 1
    for a, b, most in [
        ("😀", "😡", 0.2),
        ("1.5", "5.1", 0.2),
        ("år", "är", 0.6),
        ("fire", "banana", 0.2),
    ]:
        assert default_vectors.cosine([a], [b]) < most
    assert default_vectors.cosine(["hydrant"], ["hydrants"]) > 0.8
    assert default_vectors.unknown_share([" ".join(words)]).to_list() == [0]


def test_a_chinese_word_is_close_to_its_characters(default_vectors):
    cosines = default_vectors.cosine(["火灾"], ["火", "灾", "灾火", "fire", "现场"])[0]
    assert (cosines[:2] > 0.55).all()
    assert 0.8 < cosines[2] < 0.99
    assert cosines[4] < 0.3
    assert default_vectors.with_tokenizer(lx.Tokenizer(version=1)).cosine(["火灾"], ["灾"]) < 0.2


def test_saved_tables_compose_the_same_words(default_vectors, tmp_path):
    default_vectors.save(tmp_path / "v.lexigam")
    words = ["storm", "hydrants", "😀"]
    assert np.array_equal(lx.load(tmp_path / "v.lexigam")[words], default_vectors[words])


def test_a_sharded_half_precision_folder(default_vectors, raw, tmp_path):
    table = raw[1].astype(np.float16)
    name = "model.embed_tokens.weight"
    header = json.dumps(
        {name: {"dtype": "F16", "shape": table.shape, "data_offsets": [0, table.nbytes]}}
    ).encode()
    with pytest.raises(FileNotFoundError, match=r"no tokenizer\.json"):
        lx.WordVectors.from_pretrained(tmp_path)
    shutil.copy(hub_file("tokenizer.json"), tmp_path)
    with pytest.raises(FileNotFoundError, match="no input table"):
        lx.WordVectors.from_pretrained(tmp_path)
    (tmp_path / "part.safetensors").write_bytes(
        len(header).to_bytes(8, "little") + header + table.tobytes()
    )
    (tmp_path / "model.safetensors.index.json").write_text(
        json.dumps({"weight_map": {"x": "absent", name: "part.safetensors"}})
    )
    found = lx.WordVectors.from_pretrained(tmp_path)
    assert np.array_equal(found.matrix, default_vectors.matrix.astype(np.float16))


def test_a_byte_level_table_has_words_as_they_stand_in_a_sentence():
    vectors = lx.WordVectors.from_pretrained("distilbert/distilgpt2")
    assert {"storm", "Paris"} <= set(vectors.words)
    assert "storms" in vectors.nearest("storm", 5)["word"]
    assert vectors.cosine(["hydrant"], ["hydrants"]) > 0.6 > vectors.cosine(["😀"], ["😡"])
