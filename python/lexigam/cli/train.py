"""`lexigam train`."""

import glob
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import polars as pl
import typer

import lexigam as lx
from lexigam import _checks
from lexigam._files import as_path
from lexigam.cli import options
from lexigam.cli.outputs import check_output, is_model
from lexigam.errors import InputError
from lexigam.protocol import Role
from lexigam.tables import TableFile, TableOptions, open_table
from lexigam.tables.source import frame_bytes

_BATCH_BYTES = 16 << 20


def _column(tasks: str) -> Any:
    return typer.Option(metavar="COL", help=f"For {tasks}.")


def train(
    data: Annotated[
        str, typer.Argument(metavar="DATA", help="Tables, or a fastText or labelDoc file.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="MODEL", help="Where to save the model; .tsv is StarSpace's.")
    ],
    task: Annotated[
        str, typer.Option(help="tag, pair, page, doc, article, sentence, graph or word.")
    ] = "tag",
    text: Annotated[str | None, _column("tag, doc and word")] = None,
    labels: Annotated[str | None, _column("tag")] = None,
    query: Annotated[str | None, _column("pair")] = None,
    document: Annotated[str | None, _column("pair")] = None,
    user: Annotated[str | None, _column("page and doc")] = None,
    item: Annotated[str | None, _column("page")] = None,
    article: Annotated[str | None, _column("article")] = None,
    group: Annotated[str | None, _column("sentence")] = None,
    sentence: Annotated[str | None, _column("article and sentence")] = None,
    head: Annotated[str | None, _column("graph")] = None,
    relation: Annotated[str | None, _column("graph")] = None,
    tail: Annotated[str | None, _column("graph")] = None,
    weight: Annotated[str | None, _column("a weight on each row")] = None,
    label_separator: Annotated[
        str | None, typer.Option(help="Between the labels in one cell of a table.")
    ] = None,
    format: Annotated[
        str | None, typer.Option(help="table or starspace. [default: by the file's name]")
    ] = None,
    label_prefix: Annotated[str, typer.Option(help="In a StarSpace file.")] = "__label__",
    weighted: Annotated[
        bool, typer.Option("--weighted", help="A StarSpace file's tokens are word:weight.")
    ] = False,
    validation: Annotated[
        str | None, typer.Option(metavar="DATA", help="Held-out rows, or a share such as 0.1.")
    ] = None,
    init: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="A model or word vectors to go on from.")
    ] = None,
    dim: Annotated[int | None, typer.Option(help="The length of the vectors.")] = None,
    epochs: Annotated[int | None, typer.Option(help="Passes over the rows.")] = None,
    ngrams: Annotated[int | None, typer.Option(help="The longest run of words.")] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same model.")] = 0,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Any other option; may be repeated."),
    ] = None,
    overwrite: options.Overwrite = False,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
    sheet: options.Sheet = None,
) -> None:
    """Train a StarSpace model of texts, labels or items.

    \b
    Examples:
      lexigam train claims.csv --text description --labels peril --out m.lexigam
      lexigam train cooking.train --set loss=hinge --validation cooking.valid --out m.lexigam
    """
    from lexigam.batch.folder import find_inputs
    from lexigam.models import open_model
    from lexigam.space.tasks import TASKS
    from lexigam.space.train import train_task

    roles = TASKS[_checks.one_of("--task", task, TASKS)].columns
    named = {
        **{"text": text, "labels": labels, "query": query, "document": document, "user": user},
        **{"item": item, "article": article, "group": group, "sentence": sentence, "head": head},
        **{"relation": relation, "tail": tail, "weight": weight},
    }
    named = {role: name for role, name in named.items() if name is not None}
    for role in named.keys() - {*roles, "weight"}:
        raise InputError(f"--task {task} takes --{', --'.join(roles)}, but not --{role}")
    held_out = None if validation is None else _share_or_path(validation)
    sources = [data, held_out] if isinstance(held_out, str) else [data]
    is_named_table = TableFile(data).format and not data.lower().endswith((".txt", ".txt.gz"))
    guess = "table" if named or is_named_table or as_path(data).is_dir() else "starspace"
    is_table = _checks.one_of("--format", format or guess, ("table", "starspace")) == "table"
    files = {it: find_inputs(it) if is_table else [TableFile(str(as_path(it)))] for it in sources}
    inputs = [file.path for found in files.values() for file in found]
    check_output(out, inputs, overwrite, is_model)

    chosen: dict[str, Any] = {"dim": dim, "epochs": epochs, "ngrams": ngrams, "seed": seed}
    chosen |= dict(map(_parse_setting, settings or []))
    if isinstance(chosen.get("checkpoint"), str):
        for path in _checkpoints(chosen["checkpoint"]):
            check_output(path, inputs, overwrite, is_model)
    if is_table:
        columns = {role: role for role in roles} | {it: str(name) for it, name in named.items()}
        chosen["weight"] = weight
    elif named or encoding.lower() not in ("utf-8", "utf8"):
        raise InputError(
            f"{TableFile(data)} is read as a StarSpace file, which is UTF-8 and has no columns;"
            " for a table, pass --format table"
        )
    else:
        columns = {role: role for role in roles}
        chosen |= {"weight": "weight", "feature_weights": "feature_weights" if weighted else None}

    def rows(path: str) -> Any:
        if is_table:
            reading = TableOptions(encoding, separator, decimal, date_order, sheet)
            return _table_rows(files[path], columns, label_separator, reading)
        return lx.scan_starspace(path, task, label_prefix=label_prefix, weighted=weighted)

    chosen["validation"] = rows(held_out) if isinstance(held_out, str) else held_out
    chosen["init"] = None if init is None else open_model(init)
    space = train_task(task, rows(data), [columns[role] for role in roles], chosen)
    if out.suffix.lower() == ".tsv":
        space.save_tsv(out, label_prefix=label_prefix)
    else:
        space.save(out)

    print(space)
    for epoch, loss, held_out_loss in space.history.iter_rows():
        suffix = "" if held_out_loss is None else f", validation loss {held_out_loss:.4f}"
        print(f"epoch {epoch}:", "no pair" if loss is None else f"loss {loss:.4f}{suffix}")
    if isinstance(held_out, str) and task != "word":
        scores = space.evaluate(rows(held_out))
        count = scores.pop("queries")
        print(
            f"{count:,} validation queries:", ", ".join(f"{k} {v:.3f}" for k, v in scores.items())
        )
    print(f"Saved {out}", file=sys.stderr)


def _table_rows(
    files: list[TableFile],
    columns: dict[str, str],
    label_separator: str | None,
    reading: TableOptions,
) -> Iterator[pl.DataFrame]:
    """The batches of a table, with the columns spelt as the user spelt them."""
    needed = list(dict.fromkeys(columns.values()))
    roles: dict[str, Role] = dict.fromkeys(needed, "text")
    if "weight" in columns:
        roles[columns["weight"]] = "number"
    lists = {columns[role] for role in ("labels", "item") if role in columns}
    for table in (open_table(it, needed, reading) for it in files):
        table.learn(roles)
        rows_before = 0
        for cells in table.batches(_BATCH_BYTES, frame_bytes):
            batch = table.checked(cells, roles, rows_before)
            rows_before += batch.height
            strings = (batch[name] for name in lists if batch[name].dtype == pl.String)
            yield batch.with_columns(_labels(it, label_separator) for it in strings)


def _checkpoints(pattern: str) -> list[Path]:
    """The first that training writes, and those of any epoch that exist."""
    existing = glob.glob(glob.escape(str(as_path(pattern))).replace("{epoch}", "[0-9]*"))  # noqa: PTH207
    return [Path(pattern.replace("{epoch}", "1")), *map(Path, existing)]


def _labels(cells: pl.Series, separator: str | None) -> pl.Series:
    if not separator:
        return cells.str.strip_chars()
    # An empty cell is then an empty set of labels.
    return cells.fill_null("").str.split(separator).list.eval(pl.element().str.strip_chars())


def _share_or_path(validation: str) -> float | str:
    try:
        return float(validation)
    except ValueError:
        return validation


def _parse_setting(setting: str) -> tuple[str, Any]:
    name, equals, value = setting.partition("=")
    name = name.strip().replace("-", "_")
    if not equals:
        raise InputError(f"--set takes NAME=VALUE, such as loss=hinge, not {setting!r}")
    if name in ("init", "validation", "weight", "feature_weights", "tokenizer"):
        raise InputError(f"{name} cannot be given with --set; see lexigam train --help")
    if name == "char_ngrams" and (lengths := re.findall(r"\d+", value))[1:]:
        return name, [int(it) for it in lengths]
    for parse in (int, float, json.loads):
        try:
            return name, parse(value.lower())
        except ValueError:
            continue
    return name, value
