"""`lexigam info`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import lexigam as lx
from lexigam._files import as_path
from lexigam.cli.terminal import plain
from lexigam.errors import FormatError
from lexigam.storage import load_with_header


def info(
    model: Annotated[
        Path,
        typer.Argument(metavar="MODEL", help="A saved model, of StarSpace too, or word vectors."),
    ],
    in_full: Annotated[
        bool,
        typer.Option(
            "--all", help="For a GAM: list every word with a clear effect, and every term."
        ),
    ] = False,
) -> None:
    """Describe a saved model: its kind, what it reads and what it holds.

    \b
    Example:
      lexigam info m.lexigam
    """
    from lexigam.models import kind_of, open_model

    path = as_path(model)
    try:
        opened, header = load_with_header(path)
    except FormatError:
        opened, header = open_model(path), None
    kind = kind_of(opened)
    facts = {"kind": kind, "size": f"{path.stat().st_size:,} bytes"}
    if header:
        facts["saved by"] = f"lexigam {header['written_by']}, in format {header['format']}"
    describers: dict[str, Any] = {"WordVectors": _vectors, "Space": _space, "Scorecard": _card}
    facts |= describers.get(kind, _gam)(opened)
    width = max(map(len, facts))
    for name, value in facts.items():
        print(f"{name:{width}}  {plain(value)}")
    if kind == "Scorecard":
        print(f"\n{opened.summary()}")
    if kind.endswith("GAM"):
        from lexigam.cli.summary import describe

        print(f"\n{describe(opened.fitted_, in_full=in_full)}")


def _vectors(vectors: "lx.WordVectors | lx.Space") -> dict[str, str]:
    return {
        "words": f"{len(vectors.words):,}",
        "dimensions": str(vectors.dim),
        "tokenizer": _some(asdict(vectors.tokenizer)),
    }


def _space(space: "lx.Space") -> dict[str, str]:
    facts = {"task": space.task, "trained on": _some(space.columns)}
    facts |= _vectors(space)
    facts["labels"] = _some(space.labels.to_list())
    facts["options"] = _some({name: it for name, it in space.options.items() if it is not None})
    if losses := space.history["loss"].drop_nulls().to_list():
        facts["training"] = f"{space.history.height} epochs, to a loss of {losses[-1]:.4f}"
    return facts


def _card(card: "lx.Scorecard") -> dict[str, str]:
    return {"reads": _some(card.input_columns_)}


def _gam(model: Any) -> dict[str, str]:
    facts = {"family": ", ".join(filter(None, [model.family, model.fitted_.outcome.scale_note]))}
    if hasattr(model, "classes_"):
        facts["classes"] = _some(model.classes_.tolist())
    if (layers := model.fitted_.layers) is not None:
        facts["encoder"] = _some(asdict(layers.states.source))
    if hasattr(model, "input_columns_"):
        facts["reads"] = _some(model.input_columns_)
        return facts | _vectors(model.vectors_) if hasattr(model, "vectors_") else facts
    unnamed = f"{model.n_features_in_:,} unnamed columns"
    facts["reads"] = _some(model.feature_names_in_.tolist()) if model.has_names_ else unnamed
    facts["reads"] += ", and an offset or exposure" * model.has_offset_
    return facts


def _some(values: Any) -> str:
    """A setting, a list or a dict on one line, a long list cut short."""
    if isinstance(values, dict):
        # An empty list has no word in it, as "none" is also a negator.
        lists = {
            name: f"[{_some(it) if it else ''}]"
            for name, it in values.items()
            if isinstance(it, list | tuple)
        }
        pairs = (f"{name}={it}" for name, it in (values | lists).items())
        return ", ".join(pairs) or "none"
    more = f" and {len(values) - 20:,} more" if len(values) > 20 else ""
    return ", ".join(map(str, values[:20])) + more or "none"
