"""Files that released code wrote must go on opening whole, and giving the same answers."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import lexigam as lx

FOLDER = Path(__file__).parent
SAMPLES = sorted(FOLDER.glob("format*/*.lexigam"))
answers = runpy.run_path(str(FOLDER / "samples.py"))["answers"]
each_sample = pytest.mark.parametrize(
    "path", SAMPLES, ids=lambda path: f"{path.parent.name}-{path.stem}"
)


def leaves(value, place=()):
    """Each plain value under its place in the JSON, with the length of each list."""
    if isinstance(value, list):
        value = dict(enumerate(value)) | {"length": len(value)}
    if not isinstance(value, dict):
        return {place: value}
    return {at: it for key in value for at, it in leaves(value[key], (*place, key)).items()}


def stored(path):
    """The header and the tensors of a file, read as docs/files.md describes it."""
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    tensors = json.loads(content[8:start])
    header = json.loads(tensors.pop("__metadata__")["lexigam"])
    for entry in tensors.values():
        entry["bytes"] = content[start:][slice(*entry.pop("data_offsets"))]
    return header, tensors


def with_a_line_a_column(explanation):
    """Older releases gave a column's missing values a line of their own."""
    lines = pl.DataFrame(explanation).with_columns(pl.col("word").str.strip_suffix(" (missing)"))
    keys = [it for it in explanation if it != "contribution"]
    return lines.group_by(keys, maintain_order=True).sum().to_dict(as_series=False)


def test_every_kind_has_a_sample():
    kinds = {stored(path)[0]["kind"] for path in SAMPLES}
    assert kinds == {"WordVectors", "Space", "ThreeStageGAM", "TextGAM", "Scorecard"}


@each_sample
def test_a_saved_model_gives_the_answers_it_gave(path, request):
    model, tolerances = lx.load(path), (1e-5, 1e-6)
    if path.stem == "text_encoder":
        request.getfixturevalue("extra")
        # A mirror of the hub may lack the saved commit. The weights are still checked.
        model = model.with_encoder(model.encoder)
        # A transformer's rounding depends on the processor.
        tolerances = 1e-4, 1e-4
    recorded = json.loads(path.with_suffix(".json").read_text())
    if "word_effects" in recorded:
        recorded["words"] = with_a_line_a_column(recorded["words"])
    expected = leaves(recorded)
    found = leaves(answers(model))
    for place, value in expected.items():
        close = pytest.approx(value, *tolerances) if isinstance(value, float) else value
        assert found[place] == close, place


def test_a_gam_opens_without_loading_the_hubs_client():
    code = "import sys, lexigam; lexigam.load(sys.argv[1]); print('huggingface_hub' in sys.modules)"
    command = [sys.executable, "-c", code, FOLDER / "format2" / "text_gam.lexigam"]
    assert subprocess.check_output(command, text=True) == "False\n"


@each_sample
def test_opening_and_saving_loses_nothing(path, tmp_path):
    lx.load(path).save(tmp_path / "again")
    (header, tensors), (new_header, new_tensors) = stored(path), stored(tmp_path / "again")
    del header["written_by"], header["format"]
    tensors.pop("checksum", None)
    assert leaves(header).items() <= leaves(new_header).items()
    assert {name: new_tensors[name] for name in tensors} == tensors


@pytest.mark.parametrize("name", ["text_gam", "tagspace", "vectors"])
@pytest.mark.parametrize("memory_map", [False, True])
def test_a_flipped_bit_or_a_stretch_of_zeros_is_refused(name, memory_map, tmp_path):
    content = (FOLDER / "format2" / f"{name}.lexigam").read_bytes()
    for at in range(11, len(content) - 64, len(content) // 40):
        for change in (bytes([content[at] ^ 1]), bytes(64)):
            damaged = content[:at] + change + content[at + len(change) :]
            if damaged != content:
                (tmp_path / "model").write_bytes(damaged)
                with pytest.raises(lx.errors.FormatError):
                    lx.load(tmp_path / "model", memory_map=memory_map)
