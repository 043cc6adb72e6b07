"""The training files of StarSpace and fastText, as frames."""

from pathlib import Path

import polars as pl

from lexigam import _checks, _native
from lexigam._files import FilePath, as_path, file_start
from lexigam.errors import FormatError
from lexigam.space.original import LABEL_PREFIX
from lexigam.space.tasks import TASKS

_WEIGHT = r"(?:^|[ \t])__weight__:([^ \t]+)"
_TOKEN = r"[^ \t\r]+"
_WEIGHTED_TOKEN = r"^(.+):(\d*\.?\d+(?:[eE][-+]?\d+)?)$"


def scan_starspace(
    path: FilePath,
    task: str = "tag",
    *,
    label_prefix: str = LABEL_PREFIX,
    weighted: bool = False,
) -> pl.LazyFrame:
    """Read a StarSpace or fastText training file as a frame for `train_<task>space`.

    >>> with open("rows.txt", "w") as file:
    ...     print("__label__weather hail hit the roof", file=file)
    >>> lx.scan_starspace("rows.txt").collect().to_dicts()
    [{'text': 'hail hit the roof', 'labels': ['weather'], 'weight': 1.0}]

    The frame has the task's default columns, and a `weight` from `__weight__:`. For the tasks tag
    and word, a line holds words and prefixed labels between spaces, and for page one user's items.
    For pair it holds a query and its documents between tabs, and for doc, article and sentence one
    group's texts between tabs. A line of a graph is a head, a relation and a tail.

    Args:
        path: A UTF-8 file, plain or gzip.
        task: Which task the rows are for.
        label_prefix: What the labels start with. It is taken off.
        weighted: Whether tokens are written `word:0.5`, which gives a column `feature_weights`.
    """
    _checks.one_of("task", task, TASKS)
    lines = pl.scan_lines(_source(path), glob=False, row_index_name="number", row_index_offset=1)
    line = pl.col("line").str.strip_prefix("\ufeff").str.strip_chars_end(" \t\r")
    return parse_lines(
        lines.with_columns(line).filter(pl.col("line") != ""), task, label_prefix, weighted
    )


def parse_lines(lines: pl.LazyFrame, task: str, label_prefix: str, weighted: bool) -> pl.LazyFrame:
    """The task's columns, parsed from the column `line`. A line's `number` names its group."""
    roles, line = TASKS[task].columns, pl.col("line")
    # A pair's leading tab ends an empty query; taking it off would make a document the query.
    leading = " " if task == "pair" else " \t"
    lines = lines.with_columns(
        line.str.replace(r"^ *__weight__:\S+\t", "")
        .str.replace(_WEIGHT, "")
        .str.strip_chars_start(leading)
        .str.strip_chars_end(" \t"),
        weight=line.str.extract(_WEIGHT).fill_null("1").cast(pl.Float32, strict=False),
    )
    columns = _columns(task, label_prefix)
    lines = lines.with_columns(tokens=line.str.extract_all(_TOKEN))
    rows = lines.select("weight", **dict(zip(roles, columns, strict=True)))
    if TASKS[task].is_grouped or task == "pair":
        rows = rows.explode(roles[1], empty_as_null=True)
    if weighted and task != "graph":
        rows = _split_weights(rows, task, roles)
    return rows.select(*roles, pl.exclude(roles))


def _source(path: FilePath) -> Path | bytes:
    """What Polars may read. It would unpack any archive that it knows, without a limit."""
    file = as_path(path)
    start = file_start(file)
    if start.startswith(b"\x1f\x8b"):
        _native.check_unpacked_size(file)
    if start.startswith((b"\x28\xb5\x2f\xfd", b"x\x01", b"x\x9c", b"x\xda")):
        raise FormatError(f"{path}: it is packed with zstd or zlib; unpack it, or use gzip")
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise FormatError(f"{path}: it is UTF-16; save it as UTF-8")
    # Polars takes a text that starts so for zlib, unless a byte-order mark comes first.
    return "\ufeff".encode() + file.read_bytes() if start.startswith(b"x^") else file


def _columns(task: str, prefix: str) -> list[pl.Expr]:
    line, token = pl.col("line"), pl.element()
    tokens, fields = pl.col("tokens"), line.str.split("\t")
    is_label, bare = token.str.starts_with(prefix), token.str.strip_prefix(prefix)
    text = tokens.list.filter(~is_label).list.join(" ")
    match task:
        case "tag":
            return [text, tokens.list.filter(is_label).list.eval(bare)]
        case "word":
            return [text]
        case "page":
            return [pl.col("number"), tokens.list.eval(bare)]
        case "graph":
            # Only tabs separate if there are any, so that a name may hold spaces.
            parts = pl.when(line.str.contains("\t")).then(fields).otherwise(tokens).list.eval(bare)
            return [
                pl.when(parts.list.len() == 3).then(parts.list.get(it, null_on_oob=True))
                for it in range(3)
            ]
        case "pair":
            return [fields.list.first(), fields.list.slice(1)]
        case _:
            return [pl.col("number"), fields]


def _split_weights(rows: pl.LazyFrame, task: str, roles: tuple[str, ...]) -> pl.LazyFrame:
    def bare(token: pl.Expr) -> pl.Expr:
        return token.str.replace(_WEIGHTED_TOKEN, "$1")

    def weight(token: pl.Expr) -> pl.Expr:
        return token.str.extract(_WEIGHTED_TOKEN, 2).fill_null("1").cast(pl.Float32)

    if task == "page":
        return rows.with_columns(bare(pl.col("item")), feature_weights=weight(pl.col("item")))
    tokens = pl.col(roles[TASKS[task].is_grouped]).str.extract_all(_TOKEN)
    columns = [
        tokens.list.eval(bare(pl.element())),
        tokens.list.eval(weight(pl.element())).alias("feature_weights"),
    ]
    if task in ("tag", "pair"):
        answers = pl.col("labels") if task == "tag" else pl.col("document").str.extract_all(_TOKEN)
        columns.append(answers.list.eval(bare(pl.element())))
    return rows.with_columns(columns)
